//! A pool's settings, and checking them.

use super::directory::PoolId;
use super::pinning::{Pinning, PinningPlan};
use crate::error::BuildError;
use crate::task::Propagators;
use crate::thread::{MAX_THREADS, ThreadConfig};
use crate::{stack, sys};

/// Settings that have been checked. It is plain data, which never changes once a pool has it.
#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub(crate) threads: usize,
    pub(crate) pinning: PinningPlan,
    pub(crate) thread: ThreadConfig,
    pub(crate) propagators: Propagators,
    pub(crate) queue_capacity: usize,
    pub(crate) max_spares: usize,
    pub(crate) max_stack_growth: usize,
    /// The pool that has been shut down, if this one only runs a late call for it.
    pub(crate) substitutes_for: Option<PoolId>,
}

impl Config {
    /// The settings of a substitute for the pool `original`, whose settings these are.
    pub(crate) fn for_substitute(&self, original: PoolId, threads: usize) -> Self {
        Self {
            threads,
            pinning: PinningPlan::default(),
            substitutes_for: Some(original),
            ..self.clone()
        }
    }

    /// How many threads run at once. A substitute may have none of its own, and runs on its caller.
    #[inline]
    pub(crate) fn concurrency(&self) -> usize {
        self.threads.max(1)
    }

    /// Panics if there is no such worker. A substitute answers for all those of the stopped pool.
    pub(crate) fn check_worker_index(&self, index: usize) {
        let exists = index < self.threads || self.substitutes_for.is_some();
        assert!(exists, "forkweave: the pool has no worker {index}");
    }
}

/// Settings as a builder collects them. The defaults of the first two depend on the machine.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) threads: Option<usize>,
    pub(crate) pinning: Option<Pinning>,
    /// The rest, not yet checked. Its own `threads` and `pinning` are ignored.
    pub(crate) others: Config,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: None,
            pinning: None,
            others: Config {
                threads: 0,
                pinning: PinningPlan::default(),
                thread: ThreadConfig::named("forkweave"),
                propagators: Propagators::default(),
                queue_capacity: usize::MAX,
                max_spares: 256,
                max_stack_growth: stack::DEFAULT_LIMIT,
                substitutes_for: None,
            },
        }
    }
}

impl Settings {
    pub(crate) fn check(self) -> Result<Config, BuildError> {
        let config = self.others;
        config.thread.validate()?;
        if config.queue_capacity == 0 {
            let reason = "must be at least 1";
            return Err(BuildError::invalid("queue_capacity", 0, reason));
        }
        if config.max_spares > MAX_THREADS {
            let reason = format!("must be at most {MAX_THREADS}");
            return Err(BuildError::invalid("max_spares", config.max_spares, reason));
        }
        let (pinning, allowed) = (self.pinning.unwrap_or_default(), sys::allowed_cpus());
        pinning
            .check(&allowed)
            .map_err(|reason| BuildError::invalid("pinning", &pinning, reason))?;
        let threads = self.threads.unwrap_or_else(|| match &pinning {
            Pinning::Cores(cores) => cores.len(),
            Pinning::Strict if !allowed.is_empty() => allowed.len(),
            _ => sys::available_cpus().min(MAX_THREADS),
        });
        check_threads(threads).map_err(|reason| BuildError::invalid("threads", threads, reason))?;
        Ok(Config {
            threads,
            pinning: pinning.plan(threads, allowed),
            ..config
        })
    }
}

pub(super) fn check_threads(threads: usize) -> Result<usize, String> {
    Some(threads)
        .filter(|threads| (1..=MAX_THREADS).contains(threads))
        .ok_or_else(|| format!("must be from 1 to {MAX_THREADS}"))
}
