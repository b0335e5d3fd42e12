//! Running unrelated work in the middle of a job, when that job asks for it.

use super::context::WorkerContext;
use super::execute::{run_stolen, run_targeted_task, run_unrelated_task};
use super::search::Search;
use super::targeted::has_targeted_task;
use crate::forkjoin::registry::{Priority, Stolen};

/// Where [`run_one`](crate::embed::run_one) looks for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// What the calling thread has forked or spawned, or has been sent.
    Local,
    /// That, and then the rest of the pool.
    Anywhere,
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
