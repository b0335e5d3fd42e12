//! Carries out a wait by one of a pool's own tasks, by the rules in `state::internal_wait`.

use std::sync::Arc;
use std::task::Waker;

use super::current_task::{self, LabelScope};
use super::running;
use super::shared::{Pool, StateGuard};
use crate::executor::base::tuning::RECHECK;
use crate::executor::queue::{TaskLocation, WorkerId};
use crate::executor::state::{
    BlockedOn, BlockedWait, Caller, NextStep, PoolState, Signal, StepOutcome, ThreadKind,
};
use crate::stack;
use crate::sync::Deadline;
use crate::task::RejectReason;

/// Which thread should run a queued task that an [`InternalWaiter`] waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunOn {
    /// The waiter's, if that is a worker. For a wait that nothing but this task can end.
    Waiter,
    /// A spare, so that the waiter is free to see another task end first.
    Spare,
}

/// One of a pool's tasks, or work that it forked, about to wait for others.
pub(crate) struct InternalWaiter {
    pool: Arc<Pool>,
    caller: Caller,
}

impl InternalWaiter {
    /// The running code, if it is part of one of the pool's tasks.
    ///
    /// Panics in a child of `fork()`, where no wait could end.
    #[inline]
    pub fn current(pool: &Arc<Pool>) -> Option<Self> {
        assert!(pool.process().is_current(), "{}", RejectReason::Forked);
        let caller = current_task::caller(pool)?;
        Some(Self::new(pool, caller))
    }

    pub(super) fn new(pool: &Arc<Pool>, caller: Caller) -> Self {
        let pool = Arc::clone(pool);
        Self { pool, caller }
    }

    /// Takes one step towards the end of the task at `location`: runs a task, lends the permit, or
    /// sleeps. `is_over` is as for [`Signal::block`].
    pub fn wait_for(
        &self,
        location: TaskLocation,
        run_on: RunOn,
        is_over: impl FnOnce(Waker) -> bool,
    ) -> StepOutcome {
        if self.caller.forked_by.is_some() {
            // This thread is not the pool's, so it lacks the pool's hooks and stack size.
            return self.step(location, RunOn::Spare, is_over);
        }
        stack::with_room(|| self.step(location, run_on, is_over))
    }

    /// Sleeps once, and counts as blocked meanwhile. `is_over` is as for [`Signal::block`].
    pub fn sleep(&self, deadline: Deadline, is_over: impl FnOnce(Waker) -> bool) {
        self.block(self.pool.lock(), BlockedOn::Other, deadline, is_over);
    }

    /// Releases the lock, and sleeps until `deadline` or a wake-up.
    pub(super) fn block(
        &self,
        mut state: StateGuard<'_>,
        cause: BlockedOn,
        deadline: Deadline,
        is_over: impl FnOnce(Waker) -> bool,
    ) {
        let signal = Signal::new();
        let id = state.add_blocked(BlockedWait::new(self.caller, cause, &signal));
        drop(state);
        signal.block(deadline, is_over);
        self.pool.lock().remove_blocked(id);
    }

    fn step(
        &self,
        location: TaskLocation,
        run_on: RunOn,
        is_over: impl FnOnce(Waker) -> bool,
    ) -> StepOutcome {
        let mut state = self.pool.lock();
        let deadline = match state.next_step(self.caller, location) {
            NextStep::Return(outcome) => return outcome,
            NextStep::BehindOwnKey => {
                drop(state);
                panic!("a task cannot wait for a later one of its own key")
            }
            NextStep::SleepUntil(deadline) => deadline,
            NextStep::Run if run_on == RunOn::Waiter => return self.run_here(state, location),
            // An idle worker is about to start it, unless a more urgent task arrives first.
            NextStep::Run if state.has_worker_for_each_task() => Deadline::after(RECHECK),
            NextStep::Run => match self.find_spare(&mut state) {
                Some(spare) => {
                    state.lend_permit(self.caller.worker, spare, location);
                    return StepOutcome::Progress;
                }
                None if self.caller.forked_by.is_none() => return self.run_here(state, location),
                None => Deadline::after(RECHECK),
            },
        };
        self.block(state, location.into(), deadline, is_over);
        StepOutcome::Progress
    }

    /// A spare that has no task, unless there is none and none can be started.
    fn find_spare(&self, state: &mut PoolState) -> Option<WorkerId> {
        match state.idle_spare() {
            None if state.may_start_spare() => {
                self.pool.start_thread(state, ThreadKind::Spare).ok()
            }
            idle => idle,
        }
    }

    /// Runs a task inside the one that waits for it, but not under that one's cancellation.
    fn run_here(&self, mut state: StateGuard<'_>, location: TaskLocation) -> StepOutcome {
        let Self { pool, caller } = self;
        if let Some(to_run) = state.take_for(location, caller.worker) {
            // Before the release, so that work which the waiter forked cannot lend the same permit.
            let scope = LabelScope::new(pool, caller.worker);
            drop(state);
            let count_completed = || pool.count(|counts| &mut counts.completed);
            scope.run(|stop| {
                drop(running::run_and_clean_up(
                    pool,
                    to_run,
                    stop,
                    count_completed,
                    Pool::lock,
                ))
            });
        }
        StepOutcome::Progress
    }
}
