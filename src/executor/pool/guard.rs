//! The user's reference to a pool, which starts it and ends it.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::shared::Pool;
use super::{lifecycle, worker};
use crate::error::BuildError;
use crate::executor::config::{AdaptiveSizing, ExecutorConfig, Limits};
use crate::executor::monitoring::BacklogMonitor;
use crate::executor::queue::TimerShutdown;
use crate::executor::state::PoolState;
use crate::task::{empty_depot, while_blocked};

/// Dropping it finishes the accepted tasks and joins the threads.
pub(crate) struct PoolGuard(Arc<Pool>);

impl PoolGuard {
    pub fn start(
        config: ExecutorConfig,
        limits: Limits,
        backlog_monitor: Option<BacklogMonitor>,
        adaptive: Option<AdaptiveSizing>,
    ) -> Result<Self, BuildError> {
        config.threads.validate()?;
        let state = PoolState::new(limits, backlog_monitor);
        let pool = Self(Pool::new(config, state, adaptive, worker::thread_main));
        if pool.config().prestart {
            lifecycle::prestart(&pool).1.map_err(BuildError::Spawn)?;
        }
        Ok(pool)
    }
}

impl Deref for PoolGuard {
    type Target = Arc<Pool>;

    #[inline]
    fn deref(&self) -> &Arc<Pool> {
        &self.0
    }
}

impl Drop for PoolGuard {
    fn drop(&mut self) {
        if !self.process().is_current() {
            // `fork()` may have caught the state half changed, so it must not be taken apart.
            return mem::forget(Arc::clone(self));
        }
        lifecycle::shutdown(self, TimerShutdown::default());
        if !self.id().owns_thread() && lifecycle::await_termination(self, Duration::MAX) {
            let last = self.lock().take_last_thread();
            // A worker contains every panic, so there is no error to pass on.
            while_blocked(|| _ = last.map(|thread| thread.join()));
            empty_depot();
        }
    }
}
