//! Starting a task for its waiter when the pool never would.
//!
//! A waiter that is not one of the pool's jobs leaves its task in a queue. That task would wait for
//! ever if the waiter holds a lock on which every permit's holder is blocked, or if every permit is
//! lent and no spare is left. So such a waiter wakes now and then, and checks whether the pool has
//! *stalled* in one of these ways. If so, it has a spare thread run that one task.

use super::permits::{Afterwards, Permit};
use super::shared::Registry;
use super::threads::Assignment;
use crate::forkjoin::base::timing::{FURTHER_STALL, STALL};
use crate::forkjoin::job::AwaitedTask;
use crate::sync::Instant;

/// Has a spare thread run `task`, if the pool has stalled. Returns true if one will.
pub(crate) fn start_if_stalled(registry: &Registry, task: AwaitedTask) -> bool {
    let Some(_alive) = (registry.starts_threads().then(|| registry.keep_alive())).flatten() else {
        return false;
    };
    let Some(permit) = (registry.permits().take_unserved()).or_else(|| share_blocked(registry))
    else {
        return false;
    };
    let is_started = registry.assign(Assignment::Awaited(task, permit));
    if !is_started {
        registry.permits().release(permit, Afterwards::Sleep);
        registry.ensure_searcher(None);
    }
    is_started
}

/// Oversubscribes a permit, if all the holders of all the permits are blocked.
fn share_blocked(registry: &Registry) -> Option<Permit> {
    let (permits, now) = (registry.permits(), Instant::now());
    let mut blocked: Vec<_> = (registry.queues().active(0))
        .filter_map(|queue| queue.progress().observe(now))
        .filter(|&(_, blocked_for)| blocked_for >= FURTHER_STALL)
        .collect();
    blocked.sort_unstable();
    // Each stalled permit's number of holders, and its index.
    let stalled = blocked.chunk_by(|a, b| a.0 == b.0).filter_map(|holders| {
        let &(index, longest) = holders.last()?;
        (longest >= STALL && holders.len() == permits.holders(index))
            .then_some((holders.len(), index))
    });
    let stalled: Vec<_> = stalled.collect();
    let &(holders, index) = stalled.iter().min()?;
    (stalled.len() == registry.config().threads).then(|| permits.share_with(index, holders))?
}
