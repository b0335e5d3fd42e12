//! The life of a pool's own threads: wait to be woken, search, run what turns up, and go back to sleep.

use std::mem;

use super::activation::activate;
use super::context::{Role, WorkerContext};
use super::execute::{ShouldStop, run_task, set_aside_unjoined};
use super::search::{LastLook, Patience, Search, SearchResult, Victim};
use super::targeted::has_targeted_task;
use super::task_order::TaskOrder;
use crate::activity::Activity;
use crate::forkjoin::base::Event;
use crate::forkjoin::registry::{Afterwards, Assignment, Permit, Priority, Registry, wake};
use crate::forkjoin::registry::{StalledTask, stall};
use crate::sync::Deadline;

/// Returns once the pool has terminated.
pub(crate) fn run_worker(registry: &Registry, index: usize, role: Role) {
    registry.pins().start(index);
    WorkerContext::enter(
        registry,
        registry.queues().own_as_worker(index),
        role,
        |cx| {
            between_hooks(cx, index, registry.permits().at_start(index), || {
                let park = || cx.local().queue().parker().park();
                work_until(cx, index, &|| registry.injector().is_terminated(), &park);
            });
        },
    );
}

/// Returns once the pool has no more use for this spare thread.
pub(crate) fn run_spare(registry: &Registry, index: usize, first: Assignment) {
    let run = |cx: &WorkerContext<'_>| {
        let permit = match first {
            Assignment::StandIn(permit_index) => registry.permits().take_searching(permit_index),
            Assignment::Urgent | Assignment::Stalled(..) => None,
        };
        between_hooks(cx, index, permit, || {
            let mut next = Some(first);
            while let Some(assignment) = next {
                let kind = assignment.kind();
                match assignment {
                    Assignment::StandIn(permit_index) => {
                        serve_permit(cx, permit_index, &|| registry.injector().is_terminated());
                    }
                    Assignment::Urgent => run_urgent_tasks(cx),
                    Assignment::Stalled(stalled) => run_stalled_task(cx, stalled),
                }
                next = wake::next_assignment(registry, kind);
            }
        });
    };
    (registry.queues()).borrow(0, |queue| {
        WorkerContext::enter(registry, queue, Role::GuestOrSpare, run)
    });
}

/// Runs the start hook, `work` and the exit hook. The thread is active during each hook, so that the
/// hook may use the pool. `permit` is held during the start hook, and then left searching.
fn between_hooks(
    cx: &WorkerContext<'_>,
    index: usize,
    permit: Option<Permit>,
    work: impl FnOnce(),
) {
    let (registry, thread) = (cx.registry(), &cx.registry().config().thread);
    let starting = activate(cx, registry.count_as_active(), permit);
    // If a spare's hook lent its permit, the next spare's hook would too, and so on up to the limit.
    let may_lend = (cx.role() == Role::GuestOrSpare).then(|| cx.permit().replace_may_lend(false));
    if thread.on_start.is_some() {
        // The hook may take long, and we may have been the last searcher.
        wake::ensure_searcher(registry, Some(cx.local().queue()));
    }
    let mut exiting = None;
    thread.between_hooks(index, || {
        may_lend.map(|may_lend| cx.permit().replace_may_lend(may_lend));
        // A hook that waits in a `join` may come out with another permit.
        starting.deactivate(match cx.permit().index() == permit.map(Permit::index) {
            true => Afterwards::Search,
            false => Afterwards::Sleep,
        });
        work();
        exiting = Some(activate(cx, registry.count_as_active(), None));
    });
    exiting.map(|active| active.deactivate(Afterwards::Sleep));
}

/// Acts as worker `index` until `is_done`. Whoever makes that true must then unpark the worker's parker,
/// on which `park` blocks.
pub(super) fn work_until(
    cx: &WorkerContext<'_>,
    index: usize,
    is_done: &dyn Fn() -> bool,
    park: &dyn Fn(),
) {
    let (registry, permits) = (cx.registry(), cx.registry().permits());
    while !is_done() {
        if permits.is_searching(index) || has_targeted_task(cx) && permits.wake(index) {
            serve_permit(cx, index, is_done);
        } else {
            cx.count(Event::Park, 1);
            Activity::Parked.during(|| registry.pins().while_asleep(index, park));
        }
    }
}

/// Searches on permit `index` and runs what turns up, until the permit is asleep, another thread has it,
/// or `is_done`.
fn serve_permit(cx: &WorkerContext<'_>, index: usize, is_done: &dyn Fn() -> bool) {
    let (registry, permits) = (cx.registry(), cx.registry().permits());
    let is_interrupted = || {
        !permits.is_searching(index)
            || !registry.injector().is_empty()
            || has_targeted_task(cx)
            || is_done()
    };
    let should_stop = || must_leave(cx, index) || is_done();
    let mut search = Search::new(cx, None);
    let mut patience = Patience::Adaptive;
    let mut was_asleep = true;
    loop {
        if registry.has_too_many_searchers() {
            patience = Patience::OneLook;
        }
        let victim = match search.run(patience, &is_interrupted) {
            SearchResult::Found(victim) => Some(victim),
            SearchResult::Interrupted if is_done() => return,
            SearchResult::Interrupted => None,
            SearchResult::TimedOut => match try_sleep(cx, index, &search, is_done) {
                Some(again) => {
                    patience = again;
                    continue;
                }
                None => return,
            },
        };
        let Some(permit) = permits.take_searching(index) else {
            return;
        };
        let active = activate(cx, registry.count_as_active(), Some(permit));
        let was_asleep = mem::take(&mut was_asleep);
        Activity::Running.during(|| {
            run_found(cx, victim, was_asleep, &mut search, &should_stop);
            // While one look finds more, we keep the permit and write nothing that the pool shares.
            while !should_stop()
                && let Some(victim) = search.look_once()
            {
                cx.refresh_propagation();
                run_found(cx, Some(victim), false, &mut search, &should_stop);
            }
        });
        let afterwards = match may_search_on(cx, index) {
            true => Afterwards::Search,
            false => Afterwards::Sleep,
        };
        if !active.deactivate(afterwards) {
            return;
        }
        patience = Patience::Adaptive;
    }
}

/// Whether the thread still has permit `index`, and is the one to serve it. It may have come out of a
/// wait with another, and a spare stands in only while the worker is away.
fn may_search_on(cx: &WorkerContext<'_>, index: usize) -> bool {
    cx.permit().index() == Some(index)
        && (cx.role() != Role::GuestOrSpare || cx.registry().permits().is_worker_away(index))
}

/// Whether the thread should start nothing more on the permit that it holds.
fn must_leave(cx: &WorkerContext<'_>, index: usize) -> bool {
    !may_search_on(cx, index)
        || cx.permit().is_promised()
        || cx.registry().permits().holders(index) > 1
}

/// Puts permit `index` to sleep. If the caller was the last searcher and must search again, returns for
/// how long.
fn try_sleep(
    cx: &WorkerContext<'_>,
    index: usize,
    search: &Search<'_, '_>,
    is_done: &dyn Fn() -> bool,
) -> Option<Patience> {
    let (registry, permits) = (cx.registry(), cx.registry().permits());
    let is_needed = || permits.idle_counts().need_searcher();
    if !permits.sleep(index) || !is_needed() {
        return None;
    }
    let last_look = match registry.injector().is_empty() {
        true => search.last_look(),
        false => LastLook::Work,
    };
    let patience = match last_look {
        LastLook::Nothing => return None,
        LastLook::Work => Patience::Full,
        // The permit is asleep, so any fork wakes a worker. Only the frames of owners in long leaves
        // depend on our coming back.
        LastLook::Unsure(pause) => {
            let queue = match cx.role().worker_index() {
                Some(index) => registry.queues().of_worker(index),
                None => cx.local().queue(),
            };
            Activity::Parked.during(|| queue.parker().park_until(Deadline::after(pause)));
            Patience::OneLook
        }
    };
    if is_needed() && !is_done() && permits.wake(index) {
        return Some(patience);
    }
    wake::ensure_searcher(registry, None);
    None
}

/// Runs a queued task or else steals from `victim`, and then runs queued tasks until there are none.
fn run_found(
    cx: &WorkerContext<'_>,
    victim: Option<Victim<'_>>,
    was_asleep: bool,
    search: &mut Search<'_, '_>,
    should_stop: ShouldStop<'_>,
) {
    let registry = cx.registry();
    let wake_others = |is_more_in_sight: &dyn Fn() -> bool| match was_asleep && is_more_in_sight() {
        true => wake::several(registry),
        // We may have been the last searcher.
        false => wake::ensure_searcher(registry, Some(cx.local().queue())),
    };
    let mut order = TaskOrder::default();
    if let Some(task) = order.next(cx, search) {
        wake_others(&|| !registry.injector().is_empty());
        run_task(cx, task);
    } else if let Some(victim) = &victim
        && let Some(theft) = victim.steal()
    {
        wake_others(&|| victim.has_more());
        theft.run(cx, should_stop);
    } else {
        return;
    }
    loop {
        set_aside_unjoined(cx);
        let Some(task) = (!should_stop()).then(|| order.next(cx, search)).flatten() else {
            return;
        };
        cx.refresh_propagation();
        run_task(cx, task);
    }
}

/// Runs them on a permit if one is free, and otherwise without.
fn run_urgent_tasks(cx: &WorkerContext<'_>) {
    let registry = cx.registry();
    let active = activate(cx, registry.count_as_active(), registry.take_free_permit());
    wake::ensure_searcher(registry, Some(cx.local().queue()));
    while !cx.permit().is_promised()
        && let Some(task) = registry.injector().pop(Priority::Urgent)
    {
        Activity::Running.during(|| run_task(cx, task));
        set_aside_unjoined(cx);
    }
    active.deactivate(Afterwards::Sleep);
}

fn run_stalled_task(cx: &WorkerContext<'_>, stalled: StalledTask) {
    stall::take_over(cx.registry(), stalled, |task, permit, alive| {
        let active = activate(cx, alive, Some(permit));
        Activity::Running.during(|| run_task(cx, task));
        wake::note_stale_task(cx.registry());
        active.deactivate(Afterwards::Sleep);
    });
}
