//! A worker that has no thread yet, and the ways of giving it one.

use std::{fmt, io, mem, thread};

use forkweave::embed::{PoolId, Worker};

use crate::panic::PanicHandler;

/// One of a pool's workers, which a [spawn handler](crate::ThreadPoolBuilder::spawn_handler) must
/// [`run`](Self::run) on a thread of its own.
pub struct ThreadBuilder {
    pub(crate) worker: Worker,
    pub(crate) pool: PoolId,
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) panic_handler: PanicHandler,
}

impl ThreadBuilder {
    /// The worker's index in its pool.
    pub fn index(&self) -> usize {
        self.worker.index()
    }

    /// The name from [`thread_name`](crate::ThreadPoolBuilder::thread_name), if that was called.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The size from [`stack_size`](crate::ThreadPoolBuilder::stack_size), if that was called.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool on the calling thread, until the pool has been dropped and has drained.
    pub fn run(self) {
        let _installed = self.panic_handler.install(self.pool);
        self.worker.run();
    }

    /// Makes the calling thread this worker for good, and returns.
    pub(crate) fn adopt(self) {
        mem::forget(self.panic_handler.install(self.pool));
        self.worker.adopt();
    }

    /// Calls `spawn` to start a thread with this worker's name and stack size.
    pub(crate) fn start<T>(
        self,
        spawn: impl FnOnce(thread::Builder, Self) -> io::Result<T>,
    ) -> io::Result<()> {
        let mut builder = thread::Builder::new();
        if let Some(name) = &self.name {
            builder = builder.name(name.clone());
        }
        if let Some(size) = self.stack_size {
            builder = builder.stack_size(size);
        }
        // Otherwise every thread of a pool that a pinned worker builds would inherit its one core.
        forkweave::blocking(|| spawn(builder, self)).map(drop)
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index())
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// How a builder starts its threads. Users meet it in signatures, but cannot name or implement it.
pub trait ThreadSpawn {
    /// Arranges for `worker` to be run.
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()>;
}

/// Starts detached threads through the standard library.
#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()> {
        worker.start(|builder, worker| builder.spawn(|| worker.run()))
    }
}

/// Starts threads through the user's spawn handler.
#[derive(Debug)]
pub struct CustomSpawn<F>(pub(crate) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()> {
        self.0(worker)
    }
}
