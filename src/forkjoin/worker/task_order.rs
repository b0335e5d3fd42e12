//! Which queued task a thread runs next.
//!
//! It prefers the newest of its own, whose data is still in its cache. The rest of this file keeps that
//! preference from starving other tasks.

use super::context::WorkerContext;
use super::search::Search;
use super::targeted::pop_targeted_task;
use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::registry::{Priority, wake};

/// One task in this many comes from the injector first, so that tasks which keep spawning tasks cannot
/// shut out those from outside. It is prime, so that it falls in step with no pattern of spawns.
const PERIOD: u32 = 61;
/// Once in each period a task comes from another thread first, since that thread may be blocked.
const STEAL_TURN: u32 = PERIOD / 2;
/// A task of this generation goes to the back of the injector, so that a chain of tasks cannot shut out
/// the older ones beneath it. Trees are seldom this deep, so they still run depth first. It is less than
/// `PERIOD`, or a chain could add tasks to the injector faster than they are taken.
const LAST_GENERATION: u8 = 32;

/// Its first task comes from outside, if there is one.
#[derive(Default)]
pub(super) struct TaskOrder {
    turn: u32,
}

impl TaskOrder {
    pub(super) fn next(
        &mut self,
        cx: &WorkerContext<'_>,
        search: &mut Search<'_, '_>,
    ) -> Option<QueuedTask> {
        let (injector, turn) = (cx.registry().injector(), self.turn);
        self.turn = (turn + 1) % PERIOD;
        let own = || pop_own(cx);
        let outside = || pop_targeted_task(cx).or_else(|| injector.pop(Priority::Normal));
        injector.pop(Priority::Urgent).or_else(|| match turn {
            0 => outside().or_else(own),
            STEAL_TURN => search.steal_task().or_else(own).or_else(outside),
            _ => own().or_else(outside),
        })
    }
}

fn pop_own(cx: &WorkerContext<'_>) -> Option<QueuedTask> {
    loop {
        match cx.local().pop_task()? {
            QueuedTask::Spawned {
                pending,
                generation,
            } if generation >= LAST_GENERATION && cx.local().has_tasks() => {
                wake::requeue(cx.registry(), QueuedTask::spawned(pending));
            }
            task => return Some(task),
        }
    }
}
