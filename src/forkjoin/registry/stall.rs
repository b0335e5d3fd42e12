//! Starting a task for its waiter when the pool never would.
//!
//! A waiter that is not one of the pool's jobs leaves its task in a queue. That task would wait for
//! ever if the waiter holds a lock on which every permit's holder is blocked, or if every permit is
//! lent and no spare is left. So such a waiter wakes now and then, and checks whether the pool has
//! *stalled* in one of these ways. If so, it has a spare thread run that one task.

use std::cell::Cell;

use super::injector::ActiveCount;
use super::permits::{Afterwards, Permit};
use super::shared::{KeepAlive, Registry};
use super::threads::{Assignment, StalledTask};
use super::wake;
use crate::exhaustion::{Cause, StackExhausted};
use crate::forkjoin::base::timing::{FURTHER_STALL, PARTIAL_STALL, STALL};
use crate::forkjoin::job::{QueuedTask, QueuedTaskRef};
use crate::sync::{Instant, const_thread_local};

/// An endless recursion through such waits would take threads until the system had none left.
const MAX_DEPTH: usize = 1024;

const_thread_local! {
    /// That of the [`StalledTask`] which this thread is running.
    static DEPTH: Cell<usize> = Cell::new(0);
}

/// Comes before queueing a task that the caller may wait for. Panics if such waits are too deep.
#[inline]
pub(crate) fn check_depth() {
    if DEPTH.with(Cell::get) >= MAX_DEPTH && !std::thread::panicking() {
        StackExhausted::new(Cause::Threads(MAX_DEPTH)).raise();
    }
}

/// For the spare: passes `run` the task, and what the waiter has taken for it.
pub(crate) fn take_over<'a>(
    registry: &'a Registry,
    stalled: StalledTask,
    run: impl FnOnce(QueuedTask, Permit, KeepAlive<'a>),
) {
    DEPTH.with(|depth| depth.set(stalled.depth));
    run(
        stalled.task.into(),
        stalled.permit,
        registry.take_over(stalled.active),
    );
    DEPTH.with(|depth| depth.set(0));
}

/// Has a spare thread run `task`, if the pool has stalled. Returns true if one will.
pub(crate) fn start_if_stalled(registry: &Registry, task: QueuedTaskRef) -> bool {
    let Some(alive) = (registry.rules().has_spares().then(|| registry.keep_alive())).flatten()
    else {
        return false;
    };
    let Some(permit) =
        (registry.permits().take_lent_and_asleep()).or_else(|| share_blocked(registry))
    else {
        return false;
    };
    let depth = DEPTH.with(Cell::get) + 1;
    let stalled = StalledTask {
        task,
        permit,
        depth,
        active: alive.hand_over(),
    };
    let is_started = registry.assign(Assignment::Stalled(stalled));
    if !is_started {
        // The count was dropped with the assignment.
        let _alive = registry.take_over(ActiveCount(()));
        registry.permits().release(permit, Afterwards::Sleep);
        wake::ensure_searcher(registry, None);
    }
    is_started
}

/// Oversubscribes a permit, if the holders of every permit are blocked, or those of one have been for
/// much longer.
fn share_blocked(registry: &Registry) -> Option<Permit> {
    let (permits, now) = (registry.permits(), Instant::now());
    let mut blocked: Vec<_> = (registry.queues().active(0))
        .filter_map(|queue| queue.progress().observe(now))
        .filter(|&(_, blocked_for)| blocked_for >= FURTHER_STALL)
        .collect();
    blocked.sort_unstable();
    let mut stalled: Vec<_> = (blocked.chunk_by(|a, b| a.0 == b.0))
        .filter_map(|holders| Some((holders.len(), *holders.last()?)))
        .filter(|&(holders, (index, longest))| {
            longest >= STALL && holders == permits.holders(index)
        })
        .collect();
    if stalled.len() < registry.config().threads {
        stalled.retain(|&(_, (_, longest))| longest >= PARTIAL_STALL);
    }
    let (holders, (index, _)) = stalled.into_iter().min()?;
    permits.share_with(index, holders)
}
