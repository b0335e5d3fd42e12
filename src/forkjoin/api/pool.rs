//! The public handle to a scheduler.

use std::fmt;
use std::hint::cold_path;
use std::sync::Arc;
use std::time::Duration;

use crate::error::BuildError;
use crate::forkjoin::api::builder::{Config, ForkJoinPoolBuilder};
use crate::forkjoin::api::recursive::RecursiveTask;
use crate::forkjoin::api::scope::Scope;
use crate::forkjoin::base::stats::PoolStats;
use crate::forkjoin::enter::call::in_pool;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::registry::threads as crew;
use crate::forkjoin::worker::context::WorkerContext;
use crate::sync::Deadline;

use crate::task::{self, Rejected, Task};

/// A work-stealing pool for fork-join computations.
///
/// The pool has as many *places* as workers, and a thread needs one to run its work. A caller of
/// [`install`](Self::install), [`join`](Self::join), [`scope`](Self::scope) or
/// [`invoke`](Self::invoke) takes a free place and runs on its own thread. If none is free, or the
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
    pub(in crate::forkjoin) scheduler: Arc<Registry>,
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
        Self::builder().threads(threads).build()
    }

    /// Begins configuring a pool.
    pub fn builder() -> ForkJoinPoolBuilder {
        ForkJoinPoolBuilder::default()
    }

    pub(in crate::forkjoin) fn start(config: Config) -> Result<Self, BuildError> {
        // If a thread cannot be started, dropping this stops those that were.
        let pool = Self {
            scheduler: Registry::new(config),
        };
        let scheduler = pool.scheduler();
        for index in 0..scheduler.config.threads {
            scheduler
                .crew
                .start_worker(scheduler, index)
                .map_err(BuildError::Spawn)?;
        }
        Ok(pool)
    }

    pub(in crate::forkjoin) fn scheduler(&self) -> &Registry {
        &self.scheduler
    }

    /// Runs `f` in this pool, so that the free functions that it calls use this pool too.
    ///
    /// ```
    /// let pool = forkweave::ForkJoinPool::new(2)?;
    /// assert_eq!(pool.install(|| forkweave::join(|| 1, || 2)), (1, 2));
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn install<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        in_pool(&self.scheduler, |_| f())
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
        if WorkerContext::with_current(|cx| cx.is_some_and(|cx| cx.is_in(&self.scheduler))) {
            return crate::join(a, b);
        }
        cold_path();
        self.install(|| crate::join(a, b))
    }

    /// [`scope`](crate::scope) in this pool.
    pub fn scope<'scope, R: Send>(&self, f: impl FnOnce(&Scope<'scope>) -> R + Send) -> R {
        self.install(|| crate::scope(f))
    }

    /// Computes `task` in this pool.
    pub fn invoke<T: RecursiveTask>(&self, task: T) -> T::Output {
        self.install(|| task.invoke())
    }

    /// [`spawn`](crate::spawn) in this pool. If the [queue](ForkJoinPoolBuilder::queue_capacity) is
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
        self.scheduler.spawn(f, Queue::Normal)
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
        self.scheduler.try_spawn(f)
    }

    /// Like [`spawn`](Self::spawn), but `f` goes ahead of all ordinary jobs, and starts even while
    /// every place is held. One extra thread serves urgent jobs in turn, so keep them short.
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
        self.scheduler.spawn(f, Queue::Urgent)
    }

    /// How many threads run the pool's work at once.
    pub fn num_threads(&self) -> usize {
        self.scheduler.config.threads
    }

    /// What the pool has done so far.
    pub fn stats(&self) -> PoolStats {
        let Registry {
            places,
            injector,
            pins,
            config,
            ..
        } = self.scheduler();
        // Workers that are just starting will soon know where they are.
        if !config.dedicated && self.live().is_some() {
            pins.await_starts();
        }
        let workers = places
            .all()
            .iter()
            .enumerate()
            .map(|(index, place)| place.counters.snapshot(pins.core_of(index)));
        PoolStats {
            workers: workers.collect(),
            injector_depth: injector.depth(),
        }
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
        if let Some(scheduler) = self.live() {
            scheduler.shutdown();
        }
    }

    /// Like [`shutdown`](Self::shutdown), but discards the spawned tasks that have not started, and
    /// makes [`checkpoint`](crate::checkpoint) fail in those that have. The parts of a `join`, a
    /// `scope` or a [`RecursiveTask`] are never skipped.
    pub fn shutdown_now(&self) {
        if let Some(scheduler) = self.live() {
            scheduler.shutdown_now();
        }
    }

    /// Waits until the pool has been shut down, its work is done and its threads have exited.
    ///
    /// Returns false after `timeout`, or at once in one of the pool's own jobs or threads,
    /// which could never see that. `Duration::MAX` means no timeout.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.live().is_none_or(|scheduler| {
            WorkerContext::find(scheduler, |_| ()).is_none()
                && !crew::is_on_own_thread(scheduler)
                && task::lend_while(|| scheduler.crew.join_all(Deadline::after(timeout)))
        })
    }

    /// Whether the pool has been shut down.
    pub fn is_shutdown(&self) -> bool {
        self.live()
            .is_none_or(|scheduler| scheduler.injector.is_closed())
    }

    /// Whether the pool has been shut down, and all its threads have finished.
    pub fn is_terminated(&self) -> bool {
        self.live().is_none_or(|scheduler| scheduler.crew.is_gone())
    }

    /// `None` after `fork()`, when the threads are gone and may have left any lock held.
    fn live(&self) -> Option<&Registry> {
        Some(self.scheduler()).filter(|scheduler| scheduler.process.is_current())
    }
}

impl Drop for ForkJoinPool {
    fn drop(&mut self) {
        self.shutdown();
        if !self.scheduler.config.dedicated {
            self.await_termination(Duration::MAX);
        }
    }
}

impl fmt::Debug for ForkJoinPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForkJoinPool")
            .field("name", &self.scheduler.config.thread.name)
            .field("threads", &self.num_threads())
            .field("shut_down", &self.is_shutdown())
            .finish_non_exhaustive()
    }
}
