//! The public face of a pool with a queue.

use std::hash::Hash;
use std::time::Duration;

use super::config::Limits;
use super::control::control_methods;
use super::pool::{PoolGuard, TimerShutdown};
use super::{ExecutorBuilder, RejectionPolicy, Submitter};
use crate::error::BuildError;
use crate::task::{Rejected, Task};

const CACHED_MAX_THREADS: usize = 1024;

/// A pool of threads behind a bounded queue, with the admission rules of Java's
/// `ThreadPoolExecutor`.
///
/// A task goes to a new core thread, or else into the queue, or else to a new extra thread, or else
/// to the [`RejectionPolicy`]. Share the pool by reference or in an `Arc`. Dropping it finishes the
/// accepted tasks and joins the threads; from one of its own tasks, or work that the task is
/// waiting for, that returns at once.
///
/// ```
/// use forkweave::executor::Executor;
///
/// let pool = Executor::fixed(4)?;
/// pool.execute(|| println!("detached"))?;
/// let task = pool.submit(|| 6 * 7)?;
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Executor {
    pub(super) pool: PoolGuard,
}

control_methods!(Executor);

impl Executor {
    /// Settings for a new pool.
    pub fn builder() -> ExecutorBuilder {
        ExecutorBuilder::default()
    }

    /// A pool of `threads` with a queue of 10,000, whose submissions wait when that is full.
    ///
    /// # Errors
    ///
    /// If `threads` is zero or too large.
    pub fn fixed(threads: usize) -> Result<Self, BuildError> {
        let builder = Self::builder().core_threads(threads).max_threads(threads);
        builder.rejection(RejectionPolicy::Block).build()
    }

    /// [`fixed(1)`](Self::fixed): tasks run one at a time, in order.
    ///
    /// # Errors
    ///
    /// These settings are always valid. The `Result` matches that of [`fixed`](Self::fixed).
    pub fn single() -> Result<Self, BuildError> {
        Self::fixed(1)
    }

    /// A pool that gives each task an idle thread or a new one, and lets threads go after an idle
    /// minute. Submissions wait while 1,024 threads are busy.
    ///
    /// # Errors
    ///
    /// These settings are always valid. The `Result` matches that of [`fixed`](Self::fixed).
    pub fn cached() -> Result<Self, BuildError> {
        let builder = (Self::builder().core_threads(0)).max_threads(CACHED_MAX_THREADS);
        (builder.queue_capacity(0).rejection(RejectionPolicy::Block)).build()
    }

    /// Runs `f` on the pool, with no handle. Its panic goes to the panic handler.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or is full and its policy refuses.
    ///
    /// # Panics
    ///
    /// If a custom rejection policy does.
    #[inline]
    pub fn execute<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.submitter().execute(f)
    }

    /// Runs `f` on the pool, and gives a handle to its result.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    ///
    /// # Panics
    ///
    /// As for [`execute`](Self::execute), and with [`StackExhausted`](crate::StackExhausted) if tasks
    /// that submit and wait for each other have used up a worker's stack.
    #[inline]
    pub fn submit<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submitter().submit(f)
    }

    /// Like [`execute`](Self::execute), but awaits room in place of applying the rejection policy.
    /// Dropping the future before it is ready submits nothing.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn execute_async<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.submitter().execute_async(f).await
    }

    /// Like [`submit`](Self::submit), but awaits room in place of applying the rejection policy.
    /// Dropping the future before it is ready submits nothing.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = forkweave::executor::Executor::fixed(2)?;
    /// let task = pool.submit_async(|| 6 * 7).await?;
    /// assert_eq!(task.await?, 42);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn submit_async<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submitter().submit_async(f).await
    }

    /// Submits tasks that leave the queue ahead of all those with a lower `priority`, and in order
    /// among equals. Plain tasks have priority 0.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(2)?;
    /// pool.with_priority(-1).execute(|| println!("when nothing else waits"))?;
    /// pool.with_priority(10).execute(|| println!("first"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_priority(&self, priority: i32) -> Submitter<'_> {
        self.submitter().with_priority(priority)
    }

    /// Submits tasks that run one at a time, in order, with all others of the same `key`.
    ///
    /// Different keys run in parallel and take turns, so a busy key occupies one worker at most.
    /// Keys are told apart by a 64-bit hash.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(4)?;
    /// let (log, entries) = std::sync::mpsc::channel();
    /// for step in 0..100 {
    ///     let log = log.clone();
    ///     pool.with_key("order 17").execute(move || log.send(step).unwrap())?;
    /// }
    /// assert!(entries.iter().take(100).eq(0..100));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_key(&self, key: impl Hash) -> Submitter<'_> {
        self.submitter().with_key(key)
    }

    #[inline]
    pub(super) fn submitter(&self) -> Submitter<'_> {
        Submitter::new(&self.pool)
    }

    /// Changes the core size. Raising it starts threads for tasks that are queued. After lowering
    /// it, the surplus goes when it has been idle for the keep-alive.
    ///
    /// # Errors
    ///
    /// If the builder would refuse the result, or the pool is adaptive. Nothing changes then.
    pub fn set_core_threads(&self, core: usize) -> Result<(), BuildError> {
        self.resize("core_threads", core, |limits| limits.core = core)
    }

    /// Changes the maximum size. After lowering it, surplus threads go as soon as they are idle.
    ///
    /// # Errors
    ///
    /// As for [`set_core_threads`](Self::set_core_threads).
    pub fn set_max_threads(&self, max: usize) -> Result<(), BuildError> {
        self.resize("max_threads", max, |limits| limits.max = max)
    }

    /// Changes both sizes in one step, so that their order does not matter.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(2)?;
    /// assert!(pool.set_core_threads(8).is_err());
    /// pool.set_threads(8, 8)?;
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`set_core_threads`](Self::set_core_threads).
    pub fn set_threads(&self, core: usize, max: usize) -> Result<(), BuildError> {
        self.resize("core_threads", core, |limits| {
            (limits.core, limits.max) = (core, max);
        })
    }

    fn resize(
        &self,
        setting: &'static str,
        value: usize,
        change: impl FnOnce(&mut Limits),
    ) -> Result<(), BuildError> {
        if self.pool.is_adaptive() {
            let reason = "an adaptive pool sets its own size";
            return Err(BuildError::invalid(setting, value, reason));
        }
        self.pool.set_limits(change)
    }

    /// Changes the keep-alive, also for threads that are idle now.
    ///
    /// # Errors
    ///
    /// If it is zero while core threads may time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), BuildError> {
        (self.pool).set_limits(|limits| limits.keep_alive = keep_alive)
    }

    /// Changes whether core threads exit after the keep-alive too.
    ///
    /// # Errors
    ///
    /// If that is asked for while the keep-alive is zero.
    pub fn set_core_timeout(&self, core_timeout: bool) -> Result<(), BuildError> {
        (self.pool).set_limits(|limits| limits.core_timeout = core_timeout)
    }

    /// Refuses new tasks, and lets the accepted ones finish. It does not wait.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(2)?;
    /// pool.shutdown();
    /// assert!(pool.execute(|| ()).is_err());
    /// assert!(pool.await_termination(std::time::Duration::MAX));
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn shutdown(&self) {
        self.pool.shutdown(TimerShutdown::default());
    }
}
