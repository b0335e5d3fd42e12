//! A pool with timers, and its builder.

use std::time::Duration;

use super::control::control_methods;
use super::setters::setters;
use crate::error::BuildError;
use crate::executor::config::{DEFAULT_KEEP_ALIVE, ExecutorConfig, Limits};
use crate::executor::pool::{PoolGuard, lifecycle};
use crate::executor::queue::TimerShutdown;
use crate::executor::submit::{
    Cadence, Detached, MissedTicks, WithHandle, once, schedule_periodic,
};
use crate::sync::Deadline;
use crate::task::{Rejected, Task};
use crate::thread::MAX_THREADS;

/// A pool that runs tasks after a delay, or periodically.
///
/// The workers keep time themselves: an idle one sleeps until the earliest timer, so nothing ticks,
/// and a slow task delays no timer while a worker is free. The number of timers is not limited.
///
/// Dropping the pool cancels the timers that are not yet due, finishes the rest, and joins the
/// threads.
///
/// ```
/// use std::time::Duration;
/// use forkweave::executor::ScheduledExecutor;
///
/// let timers = ScheduledExecutor::new(2)?;
/// let task = timers.schedule(Duration::from_millis(10), || 42)?;
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ScheduledExecutor {
    pool: PoolGuard,
    missed_ticks: MissedTicks,
    at_shutdown: TimerShutdown,
}

control_methods!(ScheduledExecutor);

/// What a shutdown does with one-shot timers that are not yet due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingTimers {
    /// Each runs when it is due, and the pool terminates after the last.
    Run,
    /// Their handles say [`Cancelled`](crate::TaskError::Cancelled).
    Cancel,
}

impl ScheduledExecutor {
    /// A pool of up to `threads`, with the default settings.
    ///
    /// # Errors
    ///
    /// If `threads` is zero or too large.
    pub fn new(threads: usize) -> Result<Self, BuildError> {
        Self::builder().threads(threads).build()
    }

    /// Settings for a new pool.
    pub fn builder() -> ScheduledExecutorBuilder {
        ScheduledExecutorBuilder::default()
    }

    /// Runs `f` once, no sooner than `delay` from now. `Duration::MAX` means never.
    ///
    /// Cancelling the handle drops `f` at once.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down.
    pub fn schedule<F, T>(&self, delay: Duration, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.check_stack();
        once::schedule(&self.pool, Deadline::after(delay), f, WithHandle)
    }

    /// Runs `f` after `initial`, and then at each further multiple of `period`.
    ///
    /// Runs never overlap, and [`MissedTicks`] says what happens after a long one. The series ends
    /// when it is cancelled, when the pool shuts down, or when `f` panics. The handle never gives
    /// `Ok`. A panic goes to the panic handler at once, and its message to the handle.
    ///
    /// ```
    /// use std::time::Duration;
    /// use forkweave::executor::ScheduledExecutor;
    ///
    /// let timers = ScheduledExecutor::new(1)?;
    /// let (beat, beats) = std::sync::mpsc::channel();
    /// let period = Duration::from_millis(5);
    /// let heart = timers.schedule_at_fixed_rate(period, period, move || _ = beat.send(()))?;
    /// assert_eq!(beats.iter().take(3).count(), 3);
    /// heart.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Hands `f` back if `period` is zero, or the pool is shut down.
    pub fn schedule_at_fixed_rate<F>(
        &self,
        initial: Duration,
        period: Duration,
        f: F,
    ) -> Result<Task<()>, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        let cadence = Cadence::Rate(period, self.missed_ticks);
        schedule_periodic(&self.pool, initial, cadence, f)
    }

    /// Runs `f` after `initial`, and then `delay` after each run ends. In all else it is like
    /// [`schedule_at_fixed_rate`](Self::schedule_at_fixed_rate).
    ///
    /// # Errors
    ///
    /// Hands `f` back if `delay` is zero, or the pool is shut down.
    pub fn schedule_with_fixed_delay<F>(
        &self,
        initial: Duration,
        delay: Duration,
        f: F,
    ) -> Result<Task<()>, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        schedule_periodic(&self.pool, initial, Cadence::Delay(delay), f)
    }

    /// Runs `f` as soon as it can, with no handle.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn execute<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        once::schedule(&self.pool, Deadline::after(Duration::ZERO), f, Detached)
    }

    /// [`schedule`](Self::schedule) with no delay.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn submit<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.schedule(Duration::ZERO, f)
    }

    /// Refuses new tasks. It does not wait.
    ///
    /// Unless the builder said otherwise, periodic tasks are cancelled, and one-shot timers still
    /// run when they are due. A timer that would never be due is cancelled.
    pub fn shutdown(&self) {
        lifecycle::shutdown(&self.pool, self.at_shutdown);
    }

    /// Refuses new tasks, cancels the periodic ones, and treats the other timers as told.
    ///
    /// ```
    /// use std::time::Duration;
    /// use forkweave::executor::{PendingTimers, ScheduledExecutor};
    ///
    /// let timers = ScheduledExecutor::new(1)?;
    /// let distant = timers.schedule(Duration::from_secs(3600), || ())?;
    /// timers.shutdown_with(PendingTimers::Cancel);
    /// assert!(distant.wait().is_err() && timers.await_termination(Duration::MAX));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_with(&self, pending: PendingTimers) {
        lifecycle::shutdown(
            &self.pool,
            TimerShutdown {
                keeps_delayed: pending == PendingTimers::Run,
                keeps_periodic: false,
            },
        );
    }
}

/// The settings for a [`ScheduledExecutor`].
///
/// ```
/// use forkweave::executor::{MissedTicks, ScheduledExecutor};
///
/// let timers = ScheduledExecutor::builder().threads(2).missed_ticks(MissedTicks::CatchUp).build()?;
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScheduledExecutorBuilder {
    config: ExecutorConfig,
    threads: usize,
    missed_ticks: MissedTicks,
    at_shutdown: TimerShutdown,
}

impl Default for ScheduledExecutorBuilder {
    fn default() -> Self {
        Self {
            config: ExecutorConfig::named("timer"),
            threads: 1,
            missed_ticks: MissedTicks::default(),
            at_shutdown: TimerShutdown {
                keeps_delayed: true,
                keeps_periodic: false,
            },
        }
    }
}

impl ScheduledExecutorBuilder {
    /// The number of threads, which start as tasks are scheduled. The default is 1.
    ///
    /// Zero means one thread that exits after a minute with no timers.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// What fixed-rate tasks do about missed ticks. The default skips them.
    pub fn missed_ticks(mut self, missed_ticks: MissedTicks) -> Self {
        self.missed_ticks = missed_ticks;
        self
    }

    /// What [`shutdown`](ScheduledExecutor::shutdown) does with one-shot timers. By default they
    /// run.
    pub fn pending_at_shutdown(mut self, pending: PendingTimers) -> Self {
        self.at_shutdown.keeps_delayed = pending == PendingTimers::Run;
        self
    }

    /// Lets periodic tasks go on after [`shutdown`](ScheduledExecutor::shutdown), until they are
    /// cancelled, or the pool is stopped or dropped.
    pub fn periodic_after_shutdown(mut self, go_on: bool) -> Self {
        self.at_shutdown.keeps_periodic = go_on;
        self
    }

    setters!();

    /// Makes the pool.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a thread that [`prestart`](Self::prestart) asks for cannot
    /// start.
    pub fn build(self) -> Result<ScheduledExecutor, BuildError> {
        if self.threads > MAX_THREADS {
            let reason = format!("must be at most {MAX_THREADS}");
            return Err(BuildError::invalid("threads", self.threads, reason));
        }
        let limits = Limits {
            core: self.threads,
            max: self.threads.max(1),
            capacity: None,
            per_key: usize::MAX,
            keep_alive: DEFAULT_KEEP_ALIVE,
            core_timeout: false,
            max_resident: usize::MAX,
        };
        Ok(ScheduledExecutor {
            pool: PoolGuard::start(self.config, limits, None, None)?,
            missed_ticks: self.missed_ticks,
            at_shutdown: self.at_shutdown,
        })
    }
}
