//! What only the workers of a [dedicated](Registry::new_dedicated) pool do.
//!
//! Such a pool has no spare threads, so a worker that must wait for another pool cannot lend its permit.
//! As in rayon, it runs its own pool's work meanwhile, on top of the job that waits.

use std::sync::Arc;

use super::activation::activate;
use super::context::{Role, WorkerContext};
use super::execute::{has_targeted_task, run_stolen, run_targeted_task, run_unrelated_task};
use super::main_loop::work_until;
use super::search::Search;
use crate::forkjoin::registry::{Afterwards, Permit, Priority, Registry, Stolen};
use crate::sync::Parker;

/// Where [`run_one`](crate::embed::run_one) looks for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// What the calling thread has forked or spawned, or has been sent.
    Local,
    /// That, and then the rest of the pool.
    Anywhere,
}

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
        registry.ensure_searcher(None);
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
    std::mem::forget(activate(cx, registry.count_as_active(), permit));
    registry.adopt(index);
}

/// Whether the thread has forked or spawned work that nobody has started.
pub(crate) fn has_local_work(cx: &WorkerContext<'_>) -> bool {
    cx.local().publish_all();
    cx.local().queue().peek(cx.registry().thief(None)).is_some()
}

/// Runs one piece of work, whatever it is part of. Returns false if there was none.
pub(crate) fn run_one(cx: &WorkerContext<'_>, reach: Reach) -> bool {
    let _alive = cx.keep_alive_if_adopted();
    let (registry, local) = (cx.registry(), cx.local());
    let run_task = |task| run_unrelated_task(cx, task);
    let run = |stolen: Stolen<'_>| match stolen {
        Stolen::Tasks(only, _) => run_task(only),
        forked => run_stolen(cx, forked, &|| false),
    };
    let run_own = || {
        local.pop_task().map(run_task).is_some()
            || local
                .queue()
                .steal(registry.thief(None), |_| 0)
                .map(run)
                .is_some()
    };
    let run_others = || {
        Search::new(cx, None).steal_now(run)
            || registry
                .injector()
                .pop(Priority::Normal)
                .map(run_task)
                .is_some()
    };
    local.publish_all();
    let has_run = run_own()
        || reach == Reach::Anywhere && !has_targeted_task(cx) && run_others()
        || run_targeted_task(cx);
    cx.keep_promise_and_go_on();
    has_run
}
