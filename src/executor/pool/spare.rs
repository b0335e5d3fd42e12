//! Threads that run a task in the place of a worker that waits for it, and cannot run it itself.
//!
//! A spare is started like any worker, with the pool's hooks and stack size. It takes nothing from
//! the queue, and does not count towards the pool's size. Its lender starts no other task until
//! the place is back, so the number of tasks that run, and are not waiting, does not grow.

use std::sync::Arc;

use super::blocked::BlockedOn;
use super::caller::{Caller, LabelScope};
use super::lifecycle::Phase;
use super::state::PoolState;
use super::worker::ExecutorThread;
use super::workers::WorkerStatus;
use super::{Locked, Pool};
use crate::executor::queue::WorkerId;
use crate::sync::Deadline;
use crate::thread::MAX_THREADS;

impl Pool {
    /// Whether the pool runs one task at a time.
    pub fn has_one_permit(&self) -> bool {
        self.lock().limits.max == 1
    }

    /// A spare that has no task, unless there is none and none can be started.
    pub(super) fn find_spare(self: &Arc<Self>, state: &mut PoolState) -> Option<WorkerId> {
        state.workers.spare_in_reserve().or_else(|| {
            let may_start = state.workers.count(WorkerStatus::StandingIn) < MAX_THREADS;
            let start =
                || self.start_thread(state, WorkerStatus::InReserve, ExecutorThread::stand_in);
            may_start.then(start)?.ok()
        })
    }
}

impl ExecutorThread {
    /// Runs what it is given, until it has been idle for the keep-alive or the pool shuts down.
    fn stand_in(&self) {
        let pool = &self.pool;
        let mut state = pool.lock();
        let mut retire_at = Deadline::after(state.limits.keep_alive);
        loop {
            if let Some(work) = state.workers.take_assigned(self.id) {
                drop(state);
                let completed = || self.shared.count_completed();
                let label = LabelScope::new(pool, self.id);
                label.run(|stop| drop(pool.perform(work, stop, completed, Pool::lock)));
                state = self.reclaim_place(pool.lock());
                let lender = state.workers.give_back(self.id);
                state.blocked.wake_worker(lender);
                retire_at = Deadline::after(state.limits.keep_alive);
            } else if state.phase != Phase::Running || retire_at.has_passed() {
                return state.workers.set(self.id, WorkerStatus::Retired);
            } else {
                drop(state);
                self.shared.parker.park_until(retire_at);
                state = pool.lock();
            }
        }
    }

    /// Between tasks, waits for any spare that the last one left running in this thread's place.
    #[inline]
    pub(super) fn reclaim_place<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while state.workers.has_lent(self.id) {
            let caller = Caller::on_worker(self.id);
            (self.pool).stall(state, caller, BlockedOn::Other, Deadline::Never, |_| false);
            state = self.pool.lock();
        }
        state
    }
}
