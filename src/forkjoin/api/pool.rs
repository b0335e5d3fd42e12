//! The public handle to a pool.

use std::fmt;
use std::hint::cold_path;
use std::time::Duration;

use super::join::join;
use super::recursive::RecursiveTask;
use super::scope::{Scope, scope};
use crate::error::BuildError;
use crate::forkjoin::base::{PoolStats, Settings};
use crate::forkjoin::enter::submit::{self, Destination};
use crate::forkjoin::enter::{PoolHandle, in_pool};
use crate::forkjoin::registry::shutdown;
use crate::forkjoin::worker::WorkerContext;
use crate::sync::Deadline;
use crate::task::{Rejected, Task};

/// A work-stealing pool for fork-join computations.
///
/// The pool has as many *permits* as workers, and a thread needs one to run its work. A caller of
/// [`install`](Self::install), [`join`](Self::join), [`scope`](Self::scope) or
/// [`invoke`](Self::invoke) takes a free permit and runs on its own thread. If none is free, or the
/// pool has a start hook or a stack size, it waits while a worker runs the call.
///
/// Dropping the pool finishes the work that it has accepted and joins its threads. Dropped from one
/// of its own jobs, it returns at once and drains by itself.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(2)?;
/// let (words, bytes) = pool.join(|| "fork and join".split(' ').count(), || "fork and join".len());
/// assert_eq!((words, bytes), (3, 13));
/// # Ok::<(), forkweave::BuildError>(())
/// ```
pub struct ForkJoinPool {
    handle: PoolHandle,
}

// A panic leaves the pool intact.
impl std::panic::UnwindSafe for ForkJoinPool {}
impl std::panic::RefUnwindSafe for ForkJoinPool {}

impl ForkJoinPool {
    /// Starts a pool of `threads` workers, with the other settings at their defaults.
    ///
    /// # Errors
    ///
    /// If `threads` is not from 1 to 8,192, or the system refuses to start one.
    pub fn new(threads: usize) -> Result<Self, BuildError> {
        Self::start(Settings {
            threads: Some(threads),
            ..Settings::default()
        })
    }

    pub(super) fn start(settings: Settings) -> Result<Self, BuildError> {
        PoolHandle::start(settings.check()?).map(Self::from_handle)
    }

    pub(crate) fn from_handle(handle: PoolHandle) -> Self {
        Self { handle }
    }

    pub(crate) fn handle(&self) -> &PoolHandle {
        &self.handle
    }

    pub(super) fn into_handle(self) -> PoolHandle {
        self.handle
    }

    /// Runs `f` in this pool, so that the free functions that it calls use this pool too.
    ///
    /// ```
    /// let pool = forkweave::ForkJoinPool::new(2)?;
    /// assert_eq!(pool.install(|| forkweave::join(|| 1, || 2)), (1, 2));
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn install<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        in_pool(&self.handle, |_| f())
    }

    /// [`join`](crate::join) in this pool.
    #[inline]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        // A recursion through this method should cost no more than one through the function.
        if WorkerContext::with_current_in(&self.handle, |cx| cx.is_some()) {
            return join(a, b);
        }
        cold_path();
        self.install(|| join(a, b))
    }

    /// [`scope`](crate::scope) in this pool.
    pub fn scope<'scope, R: Send>(&self, f: impl FnOnce(&Scope<'scope>) -> R + Send) -> R {
        self.install(|| scope(f))
    }

    /// Computes `task` in this pool.
    pub fn invoke<T: RecursiveTask>(&self, task: T) -> T::Output {
        self.install(|| task.invoke())
    }

    /// [`spawn`](crate::spawn) in this pool. If the [queue](crate::ForkJoinPoolBuilder::queue_capacity) is
    /// full, this waits for room. After shutdown the task is
    /// [`Discarded`](crate::TaskError::Discarded).
    ///
    /// # Panics
    ///
    /// In a child process, if the pool was built before `fork()`.
    pub fn spawn<F, T>(&self, f: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        submit::spawn(&self.handle, Destination::Anywhere, f)
    }

    /// Like [`spawn`](Self::spawn), but hands `f` back if the queue is full or the pool is shut down.
    ///
    /// ```
    /// let pool = forkweave::ForkJoinPool::builder().queue_capacity(100).build()?;
    /// let answer = match pool.try_spawn(|| 42) {
    ///     Ok(task) => task.wait()?,
    ///     Err(refused) => refused.into_inner()(),
    /// };
    /// assert_eq!(answer, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Gives `f` back if the queue is full or the pool has been shut down.
    pub fn try_spawn<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        submit::try_spawn(&self.handle, f)
    }

    /// Like [`spawn`](Self::spawn), but `f` goes ahead of all ordinary jobs, and starts even while
    /// every permit is held. One extra thread serves urgent jobs in turn, so keep them short.
    ///
    /// ```
    /// let pool = forkweave::ForkJoinPool::new(1)?;
    /// let (send, receive) = std::sync::mpsc::channel();
    /// let long = pool.spawn(move || receive.recv());
    /// pool.spawn_urgent(move || send.send(())).wait()??;
    /// long.wait()??;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawn_urgent<F, T>(&self, f: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        submit::spawn(&self.handle, Destination::Urgent, f)
    }

    /// How many threads run the pool's work at once.
    pub fn num_threads(&self) -> usize {
        self.handle.config().threads
    }

    /// What the pool has done so far.
    pub fn stats(&self) -> PoolStats {
        self.handle.stats()
    }

    /// Stops accepting tasks from outside, and returns at once.
    ///
    /// Accepted work still runs, and may still fork and spawn. Later calls of `install`, `join`,
    /// `scope` and `invoke` from outside run on the caller alone, or on one new thread if the pool
    /// has a start hook or a stack size.
    ///
    /// ```
    /// let pool = forkweave::ForkJoinPool::new(2)?;
    /// let task = pool.spawn(|| 42);
    /// pool.shutdown();
    /// assert!(pool.await_termination(std::time::Duration::MAX));
    /// assert!(task.is_finished());
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn shutdown(&self) {
        if let Some(registry) = self.handle.live() {
            shutdown::shutdown(registry);
        }
    }

    /// Like [`shutdown`](Self::shutdown), but discards the spawned tasks that have not started, and
    /// makes [`checkpoint`](crate::checkpoint) fail in those that have. The parts of a `join`, a
    /// `scope` or a [`RecursiveTask`] are never skipped.
    pub fn shutdown_now(&self) {
        if let Some(registry) = self.handle.live() {
            shutdown::shutdown_now(registry);
        }
    }

    /// Waits until the pool has been shut down, its work is done and its threads have exited.
    ///
    /// Returns false after `timeout`, or at once in one of the pool's own jobs or threads,
    /// which could never see that. `Duration::MAX` means no timeout.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.handle.await_termination(Deadline::after(timeout))
    }

    /// Whether the pool has been shut down.
    pub fn is_shutdown(&self) -> bool {
        (self.handle.live()).is_none_or(|registry| registry.injector().is_closed())
    }

    /// Whether the pool has been shut down, and all its threads have finished.
    pub fn is_terminated(&self) -> bool {
        (self.handle.live()).is_none_or(|registry| registry.are_threads_gone())
    }
}

impl fmt::Debug for ForkJoinPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForkJoinPool")
            .field("name", &self.handle.config().thread.name)
            .field("threads", &self.num_threads())
            .field("shut_down", &self.is_shutdown())
            .finish_non_exhaustive()
    }
}
