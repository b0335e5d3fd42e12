//! Configuring an [`Executor`].

use std::sync::Arc;
use std::time::Duration;

use super::backlog::BacklogMonitor;
use super::config::{DEFAULT_KEEP_ALIVE, ExecutorConfig, Limits, setters};
use super::pool::Pool;
use super::{AdaptiveSizing, Backlog, Executor, RejectionPolicy};
use crate::error::BuildError;
use crate::sys;

const DEFAULT_CAPACITY: usize = 10_000;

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
    pub(super) config: ExecutorConfig,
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
        let backlog_monitor = self.backlog_monitor()?;
        let pool = Pool::start(self.config, limits, backlog_monitor, self.adaptive)?;
        Ok(Executor { pool })
    }

    fn sizes(&self) -> Result<(usize, usize), BuildError> {
        let Some(AdaptiveSizing { threads, .. }) = &self.adaptive else {
            let default_core = || sys::available_cpus().min(self.max.unwrap_or(usize::MAX));
            let core = self.core.unwrap_or_else(default_core);
            return Ok((core, self.max.unwrap_or(core.max(1))));
        };
        let (least, most) = (*threads.start(), *threads.end());
        let limit = crate::thread::MAX_THREADS;
        let reason = if self.core.or(self.max).is_some() {
            "it sets the size itself, so leave out core_threads and max_threads".to_owned()
        } else if least == 0 || least > most || most > limit {
            format!("must be a range of threads, not empty, within 1..={limit}")
        } else {
            return Ok((least, least));
        };
        Err(BuildError::invalid("adaptive", threads, reason))
    }

    fn backlog_monitor(&self) -> Result<Option<BacklogMonitor>, BuildError> {
        let invalid = |reason: String| {
            let error = BuildError::invalid("backlog_thresholds", self.thresholds, reason);
            Err(error)
        };
        let (high, low) = match (&self.config.on_backlog, self.thresholds, self.capacity) {
            (None, None, _) => return Ok(None),
            (None, Some(_), _) => return invalid("there is no on_backlog to call".into()),
            (Some(_), _, Some(0)) => {
                return invalid("on_backlog needs a queue_capacity above 0".into());
            }
            (Some(_), None, None) => {
                return invalid("on_backlog with an unbounded_queue needs them".into());
            }
            (Some(_), Some(thresholds), _) => thresholds,
            (Some(_), None, Some(capacity)) => {
                let high = capacity - capacity / 5;
                (high, high / 2)
            }
        };
        match self.capacity {
            _ if low >= high => invalid("the high one must be above the low one".into()),
            Some(capacity) if high > capacity => {
                invalid(format!("the high one is above queue_capacity = {capacity}"))
            }
            _ => Ok(Some(BacklogMonitor::new(high, low))),
        }
    }
}
