//! A pool with a queue, and its builder.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use super::control::control_methods;
use super::setters::setters;
use super::submitter::Submitter;
use crate::error::BuildError;
use crate::executor::batch::{self, AllResults, InvokeAnyError};
use crate::executor::config::{
    AdaptiveSizing, DEFAULT_KEEP_ALIVE, ExecutorConfig, Limits, RejectionPolicy,
};
use crate::executor::monitoring::{Backlog, BacklogMonitor};
use crate::executor::pool::{Pool, PoolGuard, lifecycle};
use crate::executor::queue::TimerShutdown;
use crate::sys;
use crate::task::{Rejected, Task};

const DEFAULT_CAPACITY: usize = 10_000;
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
    pool: PoolGuard,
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
    /// As for [`execute`](Self::execute), and with [`StackExhausted`](crate::StackExhausted) if
    /// tasks that submit and wait for each other have used up a worker's stack.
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

    /// Runs every task, and gives their results in the same order. One failure stops nothing.
    ///
    /// Tasks are fed in as room appears, whatever the rejection policy, so a batch may be larger
    /// than the queue.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(4)?;
    /// let results = pool.invoke_all((1..=3).map(|n| move || n * n))?;
    /// assert_eq!(results.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool shuts down part of the way, the submitted tasks are cancelled and the rest are
    /// handed back.
    pub fn invoke_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> AllResults<T, F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_all`](Self::invoke_all), but after `timeout` it cancels whatever is
    /// unfinished, and gives [`Cancelled`](crate::TaskError::Cancelled) for that.
    ///
    /// # Errors
    ///
    /// As for [`invoke_all`](Self::invoke_all).
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> AllResults<T, F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        batch::invoke_all(&self.pool, tasks, timeout)
    }

    /// Gives the value of the first task to return `Ok`, and cancels the others. Some may never be
    /// submitted.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(4)?;
    /// let mirrors = ["down", "42", "busy"].map(|reply| move || reply.parse::<u32>());
    /// assert_eq!(pool.invoke_any(mirrors)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are no tasks, if all of them fail, or if the pool shuts down part of the way.
    pub fn invoke_any<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<T, InvokeAnyError<E, F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_any`](Self::invoke_any), but after `timeout` it cancels every task and fails.
    ///
    /// # Errors
    ///
    /// As for [`invoke_any`](Self::invoke_any), or if time runs out.
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeAnyError<E, F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        batch::invoke_any(&self.pool, tasks, timeout)
    }

    pub(super) fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    #[inline]
    fn submitter(&self) -> Submitter<'_> {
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
        lifecycle::set_limits(&self.pool, change)
    }

    /// Changes the keep-alive, also for threads that are idle now.
    ///
    /// # Errors
    ///
    /// If it is zero while core threads may time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), BuildError> {
        lifecycle::set_limits(&self.pool, |limits| limits.keep_alive = keep_alive)
    }

    /// Changes whether core threads exit after the keep-alive too.
    ///
    /// # Errors
    ///
    /// If that is asked for while the keep-alive is zero.
    pub fn set_core_timeout(&self, core_timeout: bool) -> Result<(), BuildError> {
        lifecycle::set_limits(&self.pool, |limits| limits.core_timeout = core_timeout)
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
        lifecycle::shutdown(&self.pool, TimerShutdown::default());
    }
}

/// The settings for an [`Executor`].
///
/// By default it has a thread for each CPU and a queue of 10,000, and refuses tasks when full.
///
/// ```
/// use std::time::Duration;
/// use forkweave::executor::{Executor, RejectionPolicy};
///
/// let pool = Executor::builder()
///     .core_threads(16)
///     .max_threads(32)
///     .keep_alive(Duration::from_secs(60))
///     .queue_capacity(500)
///     .name("order-worker")
///     .rejection(RejectionPolicy::CallerRuns)
///     .build()?;
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ExecutorBuilder {
    config: ExecutorConfig,
    core: Option<usize>,
    max: Option<usize>,
    keep_alive: Duration,
    core_timeout: bool,
    capacity: Option<usize>,
    per_key: usize,
    thresholds: Option<(usize, usize)>,
    adaptive: Option<AdaptiveSizing>,
}

impl Default for ExecutorBuilder {
    fn default() -> Self {
        Self {
            config: ExecutorConfig::named("executor"),
            core: None,
            max: None,
            keep_alive: DEFAULT_KEEP_ALIVE,
            core_timeout: false,
            capacity: Some(DEFAULT_CAPACITY),
            per_key: usize::MAX,
            thresholds: None,
            adaptive: None,
        }
    }
}

impl ExecutorBuilder {
    /// The threads that start before anything is queued, and stay when idle. The default is the
    /// number of CPUs, or `max_threads` if that is less.
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.core = Some(threads);
        self
    }

    /// The size to which the pool grows once its queue is full. The default is the core size.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max = Some(threads);
        self
    }

    /// How long a thread beyond the core size stays idle before it exits. The default is a minute,
    /// and `Duration::MAX` means for ever.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.keep_alive = keep_alive;
        self
    }

    /// Lets core threads exit after the keep-alive too.
    pub fn core_timeout(mut self, core_timeout: bool) -> Self {
        self.core_timeout = core_timeout;
        self
    }

    /// How many tasks may wait. No memory is reserved for them.
    ///
    /// Zero is a hand-off: a task is accepted only if a thread is idle or can be started.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.capacity = Some(capacity);
        self
    }

    /// Lets the queue grow until memory runs out.
    pub fn unbounded_queue(mut self) -> Self {
        self.capacity = None;
        self
    }

    /// How many tasks of one [key](Executor::with_key) may wait, so that a hot key leaves room in
    /// the queue for the others. Beyond that, the rejection policy applies to that key alone.
    pub fn max_queued_per_key(mut self, limit: usize) -> Self {
        self.per_key = limit;
        self
    }

    /// What to do with a task for which there is no room. The default hands it back.
    pub fn rejection(mut self, policy: RejectionPolicy) -> Self {
        self.config.rejection = policy;
        self
    }

    /// Is told when the queue becomes 80% full, and again when it has fallen to half of that.
    ///
    /// It runs on the thread that caused the change, never twice at once, and should be quick.
    ///
    /// ```
    /// use forkweave::executor::{Backlog, Executor};
    ///
    /// let pool = Executor::builder()
    ///     .on_backlog(|event| match event {
    ///         Backlog::High { depth } => eprintln!("{depth} tasks are waiting"),
    ///         Backlog::Cleared { .. } => eprintln!("back to normal"),
    ///     })
    ///     .build()?;
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn on_backlog(mut self, callback: impl Fn(Backlog) + Send + Sync + 'static) -> Self {
        self.config.on_backlog = Some(Arc::new(callback));
        self
    }

    /// The depths at which [`on_backlog`](Self::on_backlog) hears `High` and `Cleared`.
    pub fn backlog_thresholds(mut self, high: usize, low: usize) -> Self {
        self.thresholds = Some((high, low));
        self
    }

    /// Lets the pool choose its own size, in place of `core_threads` and `max_threads`.
    pub fn adaptive(mut self, sizing: AdaptiveSizing) -> Self {
        self.adaptive = Some(sizing);
        self
    }

    setters!();

    /// Makes the pool.
    ///
    /// # Errors
    ///
    /// If settings conflict, or a thread that [`prestart`](Self::prestart) asks for cannot start.
    pub fn build(self) -> Result<Executor, BuildError> {
        let (core, max) = self.sizes()?;
        let limits = Limits {
            core,
            max,
            capacity: self.capacity,
            per_key: self.per_key,
            keep_alive: self.keep_alive,
            core_timeout: self.core_timeout,
            // An adaptive pool shrinks only as tasks end, so an idle one must not keep its peak.
            max_resident: self.adaptive.as_ref().map_or(usize::MAX, |_| core),
        };
        limits.validate()?;
        if self.capacity == Some(0)
            && let policy @ RejectionPolicy::DiscardOldest = &self.config.rejection
        {
            let reason = "a hand-off (queue_capacity = 0) holds no task to discard";
            return Err(BuildError::invalid("rejection", policy, reason));
        }
        let backlog_monitor = BacklogMonitor::from_settings(
            self.config.on_backlog.is_some(),
            self.thresholds,
            self.capacity,
        )?;
        let pool = PoolGuard::start(self.config, limits, backlog_monitor, self.adaptive)?;
        Ok(Executor { pool })
    }

    /// The core size and the maximum.
    fn sizes(&self) -> Result<(usize, usize), BuildError> {
        if let Some(adaptive) = &self.adaptive {
            let size = adaptive.initial_size(self.core.or(self.max).is_some())?;
            return Ok((size, size));
        }
        let default_core = || sys::available_cpus().min(self.max.unwrap_or(usize::MAX));
        let core = self.core.unwrap_or_else(default_core);
        Ok((core, self.max.unwrap_or(core.max(1))))
    }
}
