//! Adding work to a pool, and waking workers for it.
//!
//! While any permit is asleep, one of two things holds. Either some permit is searching, or no work is
//! queued and every active work queue will notify the pool of its next push. So an idle pool needs no
//! timer, and a push wakes a worker only when nobody is searching. Whoever adds work calls
//! [`notify_work`] or [`notify_fork`], and whoever may have been the last searcher calls
//! [`ensure_searcher`]. [`permits`](super::permits) has the orderings.

use std::ptr;

use super::injector::{Admission, Priority};
use super::queue_table::QueueRef;
use super::shared::Registry;
use super::threads::{Assignment, AssignmentKind, Threads};
use super::work_queue::WorkQueue;
use crate::forkjoin::job::{Awaited, QueuedTask};
use crate::sync::atomic::{Ordering, fence};

/// The most sleepers that one thread wakes at a time. Each costs it a system call.
const FAN_OUT: usize = 3;

pub(crate) fn inject(
    registry: &Registry,
    admission: Admission,
    task: QueuedTask,
    priority: Priority,
) {
    registry.injector().push(admission, task, priority);
    notify_work(registry);
    if priority == Priority::Urgent {
        registry.assign(Assignment::Urgent);
    }
}

/// Puts work that was accepted earlier in the injector. Gives it back if the pool has terminated.
pub(crate) fn try_requeue(registry: &Registry, task: QueuedTask) -> Result<(), QueuedTask> {
    let Some(admission) = registry.injector().admit_continuation() else {
        return Err(task);
    };
    inject(registry, admission, task, Priority::Normal);
    Ok(())
}

/// Like [`try_requeue`], for a caller that keeps the pool from terminating.
pub(crate) fn requeue(registry: &Registry, task: QueuedTask) {
    assert!(
        try_requeue(registry, task).is_ok(),
        "the pool has terminated"
    );
}

/// Notes that a task which may be in the injector was cancelled, or was run by its waiter.
pub(crate) fn note_stale_task(registry: &Registry) {
    if registry.injector().note_stale()
        && let Some(_alive) = registry.keep_alive()
    {
        registry.injector().purge();
        if !registry.injector().is_empty() {
            notify_work(registry);
        }
    }
}

/// Follows any push that the searchers may have missed.
pub(crate) fn notify_work(registry: &Registry) {
    // Pairs with the fence after each change of a permit's state.
    fence(Ordering::SeqCst);
    wake_unless_searching(registry);
}

/// Like [`notify_work`], for what the owner of `queue` has just forked. Sleeping
/// waiters that may run it come first, since waking one needs no spare thread.
pub(crate) fn notify_fork(registry: &Registry, queue: &WorkQueue) {
    // Pairs with the fence after a waiter has registered, and with that after a permit has changed.
    fence(Ordering::SeqCst);
    let (waiters, permits) = (registry.waiters(), registry.permits());
    // Of those that have given up their permits we need at most one, to take the place of a searcher.
    let mut is_searcher_needed = permits.idle_counts().need_searcher();
    if waiters.any_watching() || is_searcher_needed && waiters.any_asleep() {
        for address in queue.forking_for() {
            waiters.wake_to_help(address, |index| {
                let permit = is_searcher_needed.then(|| permits.take_asleep(index))?;
                is_searcher_needed = false;
                permit
            });
            if !is_searcher_needed && !waiters.any_watching() {
                break;
            }
        }
    }
    wake_unless_searching(registry);
}

/// The caller has fenced.
pub(super) fn all_waiters(registry: &Registry) {
    registry
        .waiters()
        .wake_all(|index| registry.permits().take_asleep(index));
}

fn wake_unless_searching(registry: &Registry) {
    if registry.permits().idle_counts().need_searcher() {
        wake_one(registry);
    }
}

/// For a worker that was woken, has found work, and sees more. Since each wakes several in its turn,
/// a sleeping pool fills in a logarithmic number of steps.
pub(crate) fn several(registry: &Registry) {
    for _ in 0..FAN_OUT {
        if registry.permits().idle_counts().asleep() > 0 {
            wake_one(registry);
        }
    }
}

/// Follows a change to a permit, by a thread that will not search: if no searcher is left and there
/// may be work, wakes one. `own` is skipped in looking for work, so pass it only if the caller is active
/// and nothing in that queue needs another thread.
pub(crate) fn ensure_searcher(registry: &Registry, own: Option<&WorkQueue>) {
    if registry.permits().idle_counts().need_searcher() && !is_quiet(registry, own) {
        wake_one(registry);
    }
}

/// Whether no work is in sight, and none can appear without a notification.
fn is_quiet(registry: &Registry, own: Option<&WorkQueue>) -> bool {
    let is_quiet = |queue: QueueRef<'_>| {
        own.is_some_and(|own| ptr::eq(own, &*queue))
            || queue.frames().signals().notifies_on_push()
                && queue.peek(registry.thief(None)).is_none()
    };
    let is_alone = registry.injector().active_threads() <= usize::from(own.is_some());
    registry.injector().is_empty() && (is_alone || registry.queues().active(0).all(is_quiet))
}

/// Sets one permit searching. One whose worker is away needs a spare thread, and so comes last.
fn wake_one(registry: &Registry) {
    let permits = registry.permits();
    // The caller's core is evidently busy, so begin with the next.
    let start = registry.pins().local_worker().map_or(0, |local| local + 1);
    let tour = |is_away| {
        ((start..registry.config().threads).chain(0..start))
            .filter(move |&index| permits.is_worker_away(index) == is_away)
    };
    // Three passes: workers that are present, permits that need a spare, and present workers again. While
    // we ask for a spare the permit counts as searching, so another worker may go to sleep without its last
    // look. If no spare comes, the third pass wakes that worker.
    for index in tour(false).chain(tour(true)).chain(tour(false)) {
        if !permits.wake(index) {
            continue;
        }
        if !permits.is_worker_away(index) {
            return registry.queues().of_worker(index).parker().unpark();
        }
        if wake_waiter_instead_of_spare(registry, index)
            || registry.assign(Assignment::StandIn(index))
            || !permits.sleep(index)
        {
            return;
        }
        // Likewise a spare that came free meanwhile saw a searcher, and did not look for work.
        if registry.threads().is_some_and(Threads::has_free_stand_in) {
            return wake_one(registry);
        }
    }
}

/// Gives permit `index`, which is searching, to a sleeping waiter that may have work to help with, so that a lone computation seldom
/// starts a thread. Returns false if there is none.
fn wake_waiter_instead_of_spare(registry: &Registry, index: usize) -> bool {
    // In a large pool a waiter sleeps without a last look, so it would be woken again at once.
    if registry.is_large() || !registry.waiters().any_asleep() {
        return false;
    }
    registry.queues().active(0).any(|queue| {
        queue.forking_for().into_iter().any(|address| {
            let origin = queue.origin();
            let waiter = registry.thief(Some(Awaited { address, origin }));
            let mut is_woken = false;
            if !queue.frames().signals().notifies_on_push() || queue.peek(waiter).is_some() {
                registry.waiters().wake_to_help(address, |_| {
                    registry
                        .permits()
                        .take_searching(index)
                        .inspect(|_| is_woken = true)
                });
            }
            is_woken
        })
    })
}

/// Counts `awaited` among the [runaways](super::runaways) while `wait` runs.
pub(crate) fn while_runaway(registry: &Registry, awaited: Awaited, wait: impl FnOnce()) {
    registry.runaways().add(awaited);
    scopeguard::defer! {
        registry.runaways().remove(awaited);
        // If the panic is caught, the rest of the computation goes on, and can be stolen again.
        notify_work(registry);
        all_waiters(registry);
    }
    wait();
}

/// For a spare that has finished an assignment of this `kind`. Blocks until it has another, or should
/// exit.
pub(crate) fn next_assignment(registry: &Registry, kind: AssignmentKind) -> Option<Assignment> {
    let threads = registry.threads()?;
    let stays = threads.finish(kind);
    // A call for a spare may have been turned down while this one still counted as busy.
    if registry.injector().has_urgent() {
        registry.assign(Assignment::Urgent);
    }
    ensure_searcher(registry, None);
    stays.then(|| threads.await_assignment())?
}
