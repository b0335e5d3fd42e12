//! Starting a pool, and ending it when its owner lets go.

use std::ops::Deref;
use std::sync::Arc;

use crate::error::BuildError;
use crate::forkjoin::base::Config;
use crate::forkjoin::registry::{Callbacks, Registry, shutdown};
use crate::forkjoin::worker::{self, Role, WorkerContext};
use crate::sync::Deadline;
use crate::task;

const CALLBACKS: Callbacks = Callbacks {
    spare_main: worker::run_spare,
    is_in_runaway: worker::is_in_runaway,
};

/// Owns a pool. Dropping it finishes the pool's work, and joins the threads that the pool started.
pub(crate) struct PoolHandle(Arc<Registry>);

impl PoolHandle {
    pub(crate) fn start(config: Config) -> Result<Self, BuildError> {
        // If a thread cannot be started, dropping this stops those that were.
        let pool = Self::without_workers(config);
        (0..pool.config().threads).try_for_each(|index| pool.start_worker(index))?;
        Ok(pool)
    }

    pub(crate) fn without_workers(config: Config) -> Self {
        Self(Registry::new(config, CALLBACKS))
    }

    pub(crate) fn start_worker(&self, index: usize) -> Result<(), BuildError> {
        let main = |registry: &Registry, index| {
            worker::run_worker(registry, index, Role::Worker(index));
        };
        (self.0.start_worker(index, main)).map_err(BuildError::Spawn)
    }

    /// A pool whose user gives each worker a thread.
    pub(crate) fn dedicated(config: Config) -> Self {
        Self(Registry::new_dedicated(config, CALLBACKS))
    }

    pub(crate) fn share(&self) -> Arc<Registry> {
        Arc::clone(&self.0)
    }

    /// `None` in a child of `fork()`, where the threads are gone and may have left any lock held.
    pub(crate) fn live(&self) -> Option<&Registry> {
        self.0.process().is_current().then_some(&self.0)
    }

    /// Returns false at `deadline`, or at once on a thread that the pool would wait for.
    pub(crate) fn await_termination(&self, deadline: Deadline) -> bool {
        self.live().is_none_or(|registry| {
            !WorkerContext::has_entered(registry)
                && !registry.is_own_thread()
                && task::while_blocked(|| registry.await_threads(deadline))
        })
    }
}

impl Deref for PoolHandle {
    type Target = Registry;

    #[inline]
    fn deref(&self) -> &Registry {
        &self.0
    }
}

impl Drop for PoolHandle {
    fn drop(&mut self) {
        self.live().inspect(|registry| shutdown::shutdown(registry));
        if self.rules().owns_threads() {
            self.await_termination(Deadline::Never);
        }
    }
}
