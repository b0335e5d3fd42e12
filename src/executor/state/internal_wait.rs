//! The rules for an *internal* wait: one made by a pool's own task, or by work that it forked.
//!
//! Each worker has one *permit*, the right to run one task at a time. An internal waiter that only
//! slept would keep a permit from the very task that it waits for. So while that task is queued, it
//! is run on the waiter's permit, along with the earlier tasks of its key, and nothing else. A
//! worker that waits for one task runs it itself. Other waiters lend the permit to a spare thread.
//!
//! A waiter that can do nothing yet enters the pool's [`BlockedWaits`], and is woken to look again:
//!
//! | When | By |
//! |---|---|
//! | its task's key comes free | whoever ran the key's last task, or declined to run the next |
//! | its periodic task is set again | the worker that ran it |
//! | its permit comes back | the spare |
//! | the task that forked it begins to wait | that task's worker |
//! | its task is taken away | `shutdown_now` |

use super::blocked::BlockedWaits;
use super::caller::Caller;
use super::workers::{WorkerSet, WorkerStatus};
use crate::executor::queue::{Readiness, TaskLocation, TaskQueue, Timers};
use crate::sync::Deadline;

/// What a waiter can do about its task now.
pub(crate) enum NextStep {
    /// Run it, or the first task of its key.
    Run,
    SleepUntil(Deadline),
    Return(StepOutcome),
    /// It is queued behind the waiter's own task, so the wait could never end.
    BehindOwnKey,
}

/// What came of one step of a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepOutcome {
    /// Something has happened, so the wait may be over.
    Progress,
    /// The task has started, or has left the pool.
    Gone,
    /// It has started, or else `shutdown_now` has taken it, and no worker will ever run it.
    Stopped,
}

/// When an internal wait for room ends in a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GiveUpWhen {
    /// No worker could make any room.
    Deadlocked,
    /// That, or the waiter's permit is free, so that it could make room by running a task.
    PermitIsFree,
}

/// The next step for a `caller` that holds up its worker, in a pool that has not been stopped.
pub(super) fn next_step(
    caller: Caller,
    location: TaskLocation,
    queue: &TaskQueue,
    timers: &Timers,
    workers: &WorkerSet,
) -> NextStep {
    let until_woken = NextStep::SleepUntil(Deadline::Never);
    match location {
        TaskLocation::Outside => return NextStep::Return(StepOutcome::Gone),
        TaskLocation::Queue(address) => match queue.readiness(address) {
            None => return NextStep::Return(StepOutcome::Gone),
            Some(Readiness::Behind(worker))
                if worker == caller.worker && !caller.may_be_detached =>
            {
                return NextStep::BehindOwnKey;
            }
            Some(Readiness::Behind(_)) => return until_woken,
            Some(Readiness::Ready) => {}
        },
        TaskLocation::Timer(timer) => match timers.due(timer) {
            None => return until_woken,
            Some(due) if !due.has_passed() => return NextStep::SleepUntil(due),
            Some(_) => {}
        },
    }
    if workers.has_lent(caller.worker) {
        until_woken
    } else {
        NextStep::Run
    }
}

/// Whether no thread can make room, because each is blocked on the pool or has nothing to take.
pub(super) fn is_deadlocked(
    queue: &TaskQueue,
    workers: &WorkerSet,
    blocked: &BlockedWaits,
) -> bool {
    let without_work = if queue.ready_at_most() > 0 {
        0
    } else {
        workers.idle()
    };
    let with_work = workers.size() + workers.count(WorkerStatus::BusySpare) - without_work;
    let holds_up = |caller| workers.is_held_up_by(caller);
    blocked.len() >= with_work && blocked.blocked_workers(holds_up) >= with_work
}
