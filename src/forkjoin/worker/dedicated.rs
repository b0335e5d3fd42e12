//! What only the workers of a [dedicated](Registry::new_dedicated) pool do.
//!
//! Such a pool has no spare threads, so a worker that must wait for another pool cannot lend its permit.
//! As in rayon, it runs its own pool's work meanwhile, on top of the job that waits.

use std::sync::Arc;

use super::activation::activate;
use super::context::{Role, WorkerContext};
use super::execute::{run_targeted_task, run_unrelated_task};
use super::main_loop::work_until;
use crate::forkjoin::registry::{Afterwards, DedicatedPool, Permit, Registry, wake};
use crate::sync::Parker;

/// A dedicated worker that is running a job on its own permit.
#[derive(Clone, Copy)]
pub(crate) struct BusyWorker<'c, 'a> {
    cx: &'c WorkerContext<'a>,
    permit: Permit,
}

impl<'c, 'a> BusyWorker<'c, 'a> {
    pub(crate) fn of(cx: &'c WorkerContext<'a>) -> Option<Self> {
        cx.role().dedicated_index()?;
        let permit = cx.permit().get().filter(|permit| permit.is_exclusive())?;
        Some(Self { cx, permit })
    }

    /// What the pool unparks when it has work for this worker.
    pub(crate) fn parker(self) -> &'a Arc<Parker> {
        (self.cx.registry().queues().of_worker(self.permit.index())).parker()
    }

    /// Runs any of the pool's work until `is_done`. `park` blocks on the [`parker`](Self::parker).
    ///
    /// It is as if the permit were lent to a spare on this same thread. That spare has a work queue of
    /// its own, and steals from ours like any other thief.
    pub(crate) fn help_until(self, is_done: &dyn Fn() -> bool, park: &dyn Fn()) {
        let (cx, registry, index) = (self.cx, self.cx.registry(), self.permit.index());
        let _alive = cx.keep_alive_if_adopted();
        while !is_done()
            && let Some(own) = cx.local().pop_task()
        {
            run_unrelated_task(cx, own);
        }
        // The worker's own part in its broadcast is often all that is left.
        while !is_done() && run_targeted_task(cx) {}
        if is_done() {
            return;
        }
        cx.local().publish_all();
        registry.permits().release(self.permit, Afterwards::Search);
        registry.queues().borrow(index, |queue| {
            WorkerContext::enter(registry, queue, Role::Dedicated(index), |inner| {
                work_until(inner, index, is_done, park);
            });
        });
        registry.permits().resume(index);
        wake::ensure_searcher(registry, None);
    }
}

/// Makes the calling thread worker `index` for the rest of its life, and returns.
///
/// # Panics
///
/// If the thread is in a pool already.
pub(crate) fn adopt(registry: &'static Registry, index: usize) {
    let cx = WorkerContext::enter_for_good(registry, index);
    let permit = registry.permits().at_start(index);
    let alive = activate(cx, registry.count_as_active(), permit).for_good();
    DedicatedPool::of(registry)
        .expect("the pool is dedicated")
        .adopt(index, alive.hand_over());
}
