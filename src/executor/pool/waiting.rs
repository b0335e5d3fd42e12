//! What a pool does when somebody waits for one of its tasks.
//!
//! A caller from outside only sleeps. One of the pool's own tasks, or work that it forked, would
//! keep a worker from the very task that it waits for. So while that task is queued, it is run in
//! the waiter's *place*, along with those before it in its key's queue, and nothing else. A worker
//! that waits for one task runs it itself. Other producers lend the place to a [spare](super::spare).
//!
//! A place runs one task at a time. A waiter that can do nothing yet enters the pool's
//! [`BlockedWaits`](super::blocked::BlockedWaits), and is woken to look again:
//!
//! | When | By |
//! |---|---|
//! | the turn of its key comes free | [`PoolState::offer_turn`] |
//! | its periodic task is rearmed | the worker that ran it |
//! | its place comes back | the spare |
//! | the task that forked it begins to wait | that task's worker |
//! | its task is taken away | `shutdown_now` |

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::blocked::{BlockedOn, BlockedWait, Signal};
use super::caller::{Caller, LabelScope};
use super::running::Assignment;
use super::state::PoolState;
use super::{Locked, Pool, PoolRef};
use crate::executor::queue::{Key, QueueAddress, Readiness, WorkerId};
use crate::executor::timers::TimerId;
use crate::stack;
use crate::sync::Deadline;
use crate::task::RejectReason;

/// How soon to look again at something that should happen by itself, but may not, and would tell
/// nobody.
pub(super) const RECHECK: Duration = Duration::from_millis(1);

impl PoolRef {
    /// The running code, if it is part of one of this pool's tasks.
    ///
    /// Panics in a child of `fork()`, where no wait could end.
    #[inline]
    pub fn insider(&self) -> Option<InternalWaiter> {
        assert!(self.has_threads(), "{}", RejectReason::Forked);
        let (pool, caller) = self.caller()?;
        Some(InternalWaiter { pool, caller })
    }

    /// On a worker, panics if there is no stack left to wait for another task on.
    ///
    /// Called before a task is accepted. If only the wait panicked, the task would stay queued, and
    /// a runaway recursion would start again from there.
    #[inline]
    pub fn check_stack(&self) {
        if self.id.owns_thread() {
            stack::check();
        }
    }

    /// Sleeps once, whoever the caller is. `is_over` is as for [`InternalWaiter::wait_for`].
    pub fn sleep(&self, is_over: impl FnOnce(Waker) -> bool) {
        match self.insider() {
            Some(insider) => insider.sleep(Deadline::Never, is_over),
            None => Signal::new().block(Deadline::Never, is_over),
        }
    }
}

/// One of a pool's tasks, or work that it forked, about to wait for others.
pub(in crate::executor) struct InternalWaiter {
    pool: Arc<Pool>,
    caller: Caller,
}

/// Who should run a queued task that an [`InternalWaiter`] waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::executor) enum RunOn {
    /// The waiter, if it is on a worker. For a wait that nothing but this task can end.
    Waiter,
    /// A spare, so that the waiter is free to see another task end first.
    Spare,
}

/// What came of [`InternalWaiter::wait_for`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::executor) enum StepOutcome {
    /// Something has happened, so the wait may be over.
    Progress,
    /// The task has started, or has left the pool.
    Gone,
    /// It has started, or else `shutdown_now` has taken it, and no worker will ever run it.
    Stopped,
}

/// What a waiter can do about its task now.
enum NextStep {
    Run,
    SleepUntil(Deadline),
    Over(StepOutcome),
    BehindOwnKey,
}

impl InternalWaiter {
    /// Takes one step towards the end of the task in `location`: runs a task, lends the place, or
    /// sleeps. `is_over` is asked before a sleep, and if it says no, must keep the waker to end it.
    pub fn wait_for(
        &self,
        location: TaskLocation,
        runner: RunOn,
        is_over: impl FnOnce(Waker) -> bool,
    ) -> StepOutcome {
        if self.caller.forked_by.is_some() {
            return self.step(location, RunOn::Spare, is_over);
        }
        stack::with_room(|| self.step(location, runner, is_over))
    }

    /// Sleeps, and counts as blocked meanwhile. `is_over` is as for [`wait_for`](Self::wait_for).
    pub fn sleep(&self, deadline: Deadline, is_over: impl FnOnce(Waker) -> bool) {
        (self.pool).stall(
            self.pool.lock(),
            self.caller,
            BlockedOn::Other,
            deadline,
            is_over,
        );
    }

    fn step(
        &self,
        location: TaskLocation,
        runner: RunOn,
        is_over: impl FnOnce(Waker) -> bool,
    ) -> StepOutcome {
        let Self { pool, caller } = self;
        let mut state = pool.lock();
        let deadline = match state.prospect(*caller, location) {
            NextStep::Over(awaited) => return awaited,
            NextStep::BehindOwnKey => {
                drop(state);
                panic!("a task cannot wait for a later one of its own key")
            }
            NextStep::SleepUntil(deadline) => deadline,
            NextStep::Run if runner == RunOn::Waiter => return self.run_here(state, location),
            // It is about to start, unless something more urgent comes first.
            NextStep::Run if state.has_worker_for_each_task() => Deadline::after(RECHECK),
            NextStep::Run => match pool.find_spare(&mut state) {
                Some(spare) => {
                    if let Some(work) = state.take_for(location, spare) {
                        state.workers.lend(caller.worker, spare, work);
                    }
                    return StepOutcome::Progress;
                }
                None if caller.forked_by.is_none() => return self.run_here(state, location),
                None => Deadline::after(RECHECK),
            },
        };
        pool.stall(state, *caller, location.cause(), deadline, is_over);
        StepOutcome::Progress
    }

    /// Runs a task inside the one that waits for it, but not under that one's cancellation.
    fn run_here(&self, mut state: Locked<'_>, location: TaskLocation) -> StepOutcome {
        let Self { pool, caller } = self;
        if let Some(work) = state.take_for(location, caller.worker) {
            // Before the release, so that forked work cannot lend the same place.
            let label = LabelScope::new(pool, caller.worker);
            drop(state);
            let completed = || pool.count(|counts| &mut counts.completed);
            label.run(|stop| drop(pool.perform(work, stop, completed, Pool::lock)));
        }
        StepOutcome::Progress
    }
}

impl Pool {
    /// Releases the lock, and sleeps until `deadline` or a wake-up.
    pub(super) fn stall(
        &self,
        mut state: Locked<'_>,
        caller: Caller,
        cause: BlockedOn,
        deadline: Deadline,
        is_over: impl FnOnce(Waker) -> bool,
    ) {
        let signal = Signal::new();
        let id = state.blocked.enter(BlockedWait {
            caller,
            cause,
            signal: Arc::clone(&signal),
        });
        drop(state);
        signal.block(deadline, is_over);
        let mut state = self.lock();
        state.blocked.leave(id);
        if let BlockedOn::KeyQueue(key, _) = cause {
            // This waiter may have been offered the turn, and have no more use for it.
            state.offer_turn(key);
        }
    }
}

impl PoolState {
    fn prospect(&self, caller: Caller, location: TaskLocation) -> NextStep {
        let until_woken = NextStep::SleepUntil(Deadline::Never);
        if !self.workers.is_held_up_by(caller) {
            return until_woken;
        }
        match location {
            TaskLocation::Outside => return NextStep::Over(StepOutcome::Gone),
            _ if self.is_stopped => return NextStep::Over(StepOutcome::Stopped),
            TaskLocation::Queue(address) => match self.queue.readiness(address) {
                None => return NextStep::Over(StepOutcome::Gone),
                Some(Readiness::Behind(runner)) => {
                    let is_own = runner == caller.worker && !caller.may_be_detached;
                    return if is_own {
                        NextStep::BehindOwnKey
                    } else {
                        until_woken
                    };
                }
                Some(Readiness::Ready) => {}
            },
            TaskLocation::Timer(timer) => match self.timers.due(timer) {
                None => return until_woken,
                Some(due) if !due.has_passed() => return NextStep::SleepUntil(due),
                Some(_) => {}
            },
        }
        if self.workers.has_lent(caller.worker) {
            until_woken
        } else {
            NextStep::Run
        }
    }

    fn has_worker_for_each_task(&mut self) -> bool {
        self.queue.recount();
        self.queue.ready_at_most().max(1) <= self.workers.idle()
    }

    fn take_for(&mut self, location: TaskLocation, worker: WorkerId) -> Option<Assignment> {
        match location {
            TaskLocation::Queue(address) => {
                self.queue.take_for(address, worker).map(Assignment::from)
            }
            TaskLocation::Timer(timer) => self.timers.fire(timer).map(Assignment::from),
            TaskLocation::Outside => None,
        }
    }

    /// If the turn of `key` is free, wakes the first waiter in its key queue that has a place to run it in.
    #[inline]
    pub(super) fn offer_turn(&self, key: Key) {
        if self.blocked.len() > 0 && self.queue.worker_running(key).is_none() {
            let (first, last) = (
                BlockedOn::KeyQueue(key, 0),
                BlockedOn::KeyQueue(key, u64::MAX),
            );
            let mut producers = self.blocked.between(first, last);
            let able = producers.find(|stall| self.workers.has_permit_for(stall.caller));
            able.into_iter().for_each(BlockedWait::wake);
        }
    }
}

/// Where a task waits until it starts.
#[derive(Clone, Copy)]
pub(in crate::executor) enum TaskLocation {
    Queue(QueueAddress),
    Timer(TimerId),
    /// The task overflowed, and the pool does not hold it.
    Outside,
}

impl TaskLocation {
    fn cause(self) -> BlockedOn {
        match self {
            Self::Queue(address) => {
                (address.key()).map_or(BlockedOn::Other, |key| BlockedOn::KeyQueue(key, address.id))
            }
            Self::Timer(timer) => BlockedOn::Timer(timer.serial),
            Self::Outside => BlockedOn::Other,
        }
    }
}
