//! The settings that can change while a pool runs.

use std::time::Duration;

use crate::error::BuildError;
use crate::thread::MAX_THREADS;

pub(crate) const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);

/// How far a pool and its queue may grow.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub core: usize,
    pub max: usize,
    /// `None` is unbounded, and zero is a hand-off.
    pub capacity: Option<usize>,
    /// How many tasks of one key may be queued.
    pub per_key: usize,
    pub keep_alive: Duration,
    /// Whether the keep-alive applies to core threads too.
    pub core_timeout: bool,
    /// Core threads beyond this many time out in any case.
    pub max_resident: usize,
}

impl Limits {
    pub fn validate(&self) -> Result<(), BuildError> {
        let Self { core, max, .. } = *self;
        let too_many = || format!("must be at most {MAX_THREADS}");
        let bad_max = |reason: String| Err(BuildError::invalid("max_threads", max, reason));
        if core > MAX_THREADS {
            Err(BuildError::invalid("core_threads", core, too_many()))
        } else if max > MAX_THREADS {
            bad_max(too_many())
        } else if max == 0 {
            bad_max("must be at least 1".into())
        } else if max < core {
            bad_max(format!("must be at least core_threads = {core}"))
        } else if max > core && self.capacity.is_none() {
            bad_max(format!(
                "an unbounded_queue is never full, so the pool would not grow past \
                 core_threads = {core}"
            ))
        } else if self.core_timeout && self.keep_alive.is_zero() {
            let reason = "must be above zero when core_timeout is set";
            Err(BuildError::invalid("keep_alive", self.keep_alive, reason))
        } else if self.per_key == 0 {
            let reason = "must be at least 1";
            Err(BuildError::invalid("max_queued_per_key", 0, reason))
        } else {
            Ok(())
        }
    }

    /// The size below which idle workers stay.
    pub fn resident(&self) -> usize {
        if self.core_timeout {
            0
        } else {
            self.core.min(self.max_resident)
        }
    }
}
