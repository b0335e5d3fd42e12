//! Building another library's API on the scheduler. Applications do not need this module.
//!
//! It offers what thread-per-worker APIs such as rayon's promise and a [`ForkJoinPool`] does not:
//! threads that the caller starts, lifelong indices, jobs for one worker, and yielding.
//!
//! ```
//! use forkweave::ForkJoinPool;
//! use forkweave::embed::{self, PoolRef};
//!
//! let (pool, workers) = embed::dedicated(ForkJoinPool::builder().threads(2))?;
//! for worker in workers {
//!     std::thread::spawn(|| worker.run());
//! }
//! let indices = PoolRef::from(&pool).broadcast(|_| forkweave::current_thread_index());
//! assert_eq!(indices, [Some(0), Some(1)]);
//! # Ok::<(), forkweave::BuildError>(())
//! ```

use std::sync::Arc;
use std::{fmt, ptr};

use super::builder::ForkJoinPoolBuilder;
use super::pool::ForkJoinPool;
use super::scope::{Scope, scope, scope_elsewhere};
use crate::error::BuildError;
pub use crate::forkjoin::base::PoolId;
use crate::forkjoin::base::{Pinning, environment};
use crate::forkjoin::enter::submit::{self, Destination};
use crate::forkjoin::enter::{self, PoolHandle, global};
use crate::forkjoin::registry::{DedicatedPool, Registry};
pub use crate::forkjoin::worker::yielding::Reach;
use crate::forkjoin::worker::{self, Role, WorkerContext};
use crate::panic::abort_on_unwind;
use crate::stack;

/// Builds a pool that starts no thread: give each [`Worker`] one.
///
/// Work runs only on the workers, each of which keeps its index. Callers from outside always wait
/// for one, and no permit is ever lent. A worker that waits for another pool or for a
/// [`broadcast`](PoolRef::broadcast) runs other jobs meanwhile. Dropping the pool shuts it down
/// without waiting.
///
/// The jobs that a waiting worker runs lie on top of the one that waits. So in such a pool a job
/// must wait only on the handles of tasks and forks that it made itself.
///
/// # Errors
///
/// If a setting is out of range.
pub fn dedicated(builder: ForkJoinPoolBuilder) -> Result<(ForkJoinPool, Vec<Worker>), BuildError> {
    let pool = PoolHandle::dedicated(builder.into_settings().check()?);
    let worker = |index| Worker {
        registry: pool.share(),
        index,
        has_thread: false,
    };
    let workers = (0..pool.config().threads).map(worker).collect();
    Ok((ForkJoinPool::from_handle(pool), workers))
}

/// One worker of a [dedicated] pool, which has yet to be given a thread.
///
/// Until it is run or adopted, the pool does without it, and jobs that were sent to it wait. If it is
/// dropped instead, those jobs go to the other workers.
pub struct Worker {
    registry: Arc<Registry>,
    index: usize,
    has_thread: bool,
}

impl Worker {
    /// The worker's index for life.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Works on the calling thread until the pool has been shut down and has drained.
    pub fn run(mut self) {
        self.has_thread = true;
        let role = Role::Dedicated(self.index);
        abort_on_unwind(|| worker::run_worker(&self.registry, self.index, role));
    }

    /// Makes the calling thread this worker for good, and returns. The thread runs the pool's work
    /// only while it waits or calls [`run_one`]. The pool's memory is never freed.
    ///
    /// # Panics
    ///
    /// If the thread is in a pool already.
    pub fn adopt(mut self) {
        worker::dedicated::adopt(Box::leak(Box::new(Arc::clone(&self.registry))), self.index);
        self.has_thread = true;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.has_thread
            && let Some(pool) = DedicatedPool::of(&self.registry)
        {
            pool.abandon(self.index);
        }
        self.registry.note_thread_exit(self.index);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("index", &self.index)
            .finish_non_exhaustive()
    }
}

/// The most threads that a pool may have.
pub const MAX_THREADS: usize = crate::thread::MAX_THREADS;

/// The number in `FORKWEAVE_THREADS`, if there is one.
///
/// # Errors
///
/// If the variable is neither `auto` nor a number of threads.
pub fn threads_from_env() -> Result<Option<usize>, BuildError> {
    environment::threads()
}

/// The setting in `FORKWEAVE_PINNING`, if there is one.
///
/// # Errors
///
/// If the variable is not understood, or names a core that the process may not use.
pub fn pinning_from_env() -> Result<Option<Pinning>, BuildError> {
    environment::pinning()
}

/// Makes the pool that `build` returns the global one. Returns false, without calling `build`, if
/// the global pool has started.
///
/// # Errors
///
/// Whatever `build` fails with. The global pool can then still be started.
pub fn start_global<E>(build: impl FnOnce() -> Result<ForkJoinPool, E>) -> Result<bool, E> {
    global::start_with(|| build().map(ForkJoinPool::into_handle))
}

/// Has `build` make the global pool if it is used before it has been started. The first call counts.
pub fn set_global_default(build: fn() -> ForkJoinPool) {
    global::set_default(move || build().into_handle());
}

/// Calls `f` with the pool that this thread is in, if any.
#[inline]
pub fn with_current_pool<R>(f: impl FnOnce(Option<PoolRef<'_>>) -> R) -> R {
    WorkerContext::with_current(|cx| f(cx.map(|cx| PoolRef(cx.registry()))))
}

/// Runs one waiting job, whatever it belongs to, and says whether there was one. Gives `None`
/// outside any pool.
pub fn run_one(reach: Reach) -> Option<bool> {
    WorkerContext::with_current(|cx| {
        let run_one = |cx| abort_on_unwind(|| worker::yielding::run_one(cx, reach));
        cx.map(|cx| stack::with_room(|| run_one(cx)))
    })
}

/// Whether this thread has forked or spawned work that nobody has started. Gives `None` outside any
/// pool.
pub fn has_local_work() -> Option<bool> {
    WorkerContext::with_current(|cx| cx.map(worker::yielding::has_local_work))
}

/// [`Scope::spawn`], for the worker that [`PoolRef::spawn_on`] would pick.
pub fn scope_spawn_on<'scope>(
    scope: &Scope<'scope>,
    index: usize,
    f: impl FnOnce(&Scope<'scope>) + Send + 'scope,
) {
    scope.spawn_on(index, f);
}

/// A pool that is borrowed, whether from its owner, from the process or from the running job.
#[derive(Clone, Copy)]
pub struct PoolRef<'a>(&'a Registry);

impl<'a> From<&'a ForkJoinPool> for PoolRef<'a> {
    fn from(pool: &'a ForkJoinPool) -> Self {
        Self(pool.handle())
    }
}

impl<'a> From<&'a Scope<'_>> for PoolRef<'a> {
    fn from(scope: &'a Scope<'_>) -> Self {
        Self(scope.registry())
    }
}

impl PoolRef<'_> {
    /// Tells this pool from every other that the process has had.
    #[inline]
    pub fn id(self) -> PoolId {
        self.0.id()
    }

    /// The global pool, which this starts if need be.
    pub fn global() -> PoolRef<'static> {
        PoolRef(global::registry())
    }

    /// Whether this is the pool that the calling thread is in.
    #[inline]
    pub fn is_current(self) -> bool {
        with_current_pool(|current| current.is_some_and(|current| ptr::eq(current.0, self.0)))
    }

    /// As [`ForkJoinPool::num_threads`].
    #[inline]
    pub fn num_threads(self) -> usize {
        self.0.config().concurrency()
    }

    /// As [`ForkJoinPool::install`].
    pub fn install<R: Send>(self, f: impl FnOnce() -> R + Send) -> R {
        enter::in_pool(self.0, |_| f())
    }

    /// Opens a scope whose jobs run in this pool, while `f` runs wherever the caller is.
    pub fn in_place_scope<'scope, R>(self, f: impl FnOnce(&Scope<'scope>) -> R) -> R {
        if self.is_current() {
            scope(f)
        } else {
            scope_elsewhere(self.0, f)
        }
    }

    /// Spawns a job that has no handle and inherits no cancellation.
    pub fn spawn(self, f: impl FnOnce() + Send + 'static) {
        submit::spawn_detached(self.0, Destination::Anywhere, f);
    }

    /// Like [`spawn`](Self::spawn), for one worker of a [dedicated] pool. Any other pool runs the
    /// job where it likes, because its indices do not belong to threads.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`num_threads`](Self::num_threads).
    pub fn spawn_on(self, index: usize, f: impl FnOnce() + Send + 'static) {
        self.0.config().check_worker_index(index);
        submit::spawn_detached(self.0, Destination::Worker(index), f);
    }

    /// Calls `f` with each index, as by [`spawn_on`](Self::spawn_on), and returns the results in
    /// order. If any call panics, the first panic continues once all have ended.
    pub fn broadcast<R: Send>(self, f: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let mut results: Vec<_> = (0..self.num_threads()).map(|_| None).collect();
        let f = &f;
        // From outside even on a worker, so that the wait runs other jobs.
        scope_elsewhere(self.0, |scope| {
            for (index, result) in results.iter_mut().enumerate() {
                scope.spawn_on(index, move |_| *result = Some(f(index)));
            }
        });
        results.into_iter().flatten().collect()
    }
}

impl fmt::Debug for PoolRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolRef")
            .field("threads", &self.num_threads())
            .finish_non_exhaustive()
    }
}
