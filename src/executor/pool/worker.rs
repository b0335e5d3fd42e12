//! The life of a pool's thread, as a worker or as a spare.

use std::sync::Arc;

use super::current_task::{self, LabelScope};
use super::internal_wait::InternalWaiter;
use super::pacing::Pacing;
use super::shared::{Pool, StateGuard};
use super::{lifecycle, running};
use crate::executor::base::tuning::RECHECK;
use crate::executor::queue::WorkerId;
use crate::executor::state::{
    BlockedOn, Caller, IdleAction, Phase, TaskToRun, ThreadKind, WorkerShared,
};
use crate::sync::Deadline;
use crate::task::CancelToken;

pub(super) fn thread_main(
    pool: Arc<Pool>,
    id: WorkerId,
    shared: Arc<WorkerShared>,
    kind: ThreadKind,
) {
    let thread = ExecutorThread { pool, id, shared };
    let pool = &thread.pool;
    pool.id().adopt_thread(Some(id));
    current_task::publish_waits(pool, &thread.shared, || {
        pool.config().threads.between_hooks(id, || {
            match kind {
                ThreadKind::Worker => thread.serve_as_worker(),
                ThreadKind::Spare => thread.serve_as_spare(),
            }
            pool.id().adopt_thread(None);
        });
    });
    let predecessor = pool.lock().remove_thread(id);
    lifecycle::try_terminate(pool);
    _ = predecessor.map(|thread| thread.join());
}

/// One of the pool's threads, as it sees itself.
struct ExecutorThread {
    pool: Arc<Pool>,
    id: WorkerId,
    shared: Arc<WorkerShared>,
}

impl ExecutorThread {
    fn serve_as_worker(&self) {
        let mut pacing = Pacing::default();
        // The start hook may have lent the permit.
        let mut state = self.reclaim_permit(self.pool.lock());
        let mut next = match state.take_assigned(self.id) {
            Some(first) => {
                drop(state);
                Some(first)
            }
            None => self.wait_for_task(state, &mut pacing),
        };
        while let Some(to_run) = next {
            let scope = LabelScope::new(&self.pool, self.id);
            next = scope.run(|stop| self.run_tasks(stop, to_run, &mut pacing));
        }
    }

    /// Runs tasks under one labelled `stop` token, until the worker retires.
    ///
    /// If a task leaves forked work behind that still holds the token, the next task needs another
    /// label, and is returned.
    fn run_tasks(
        &self,
        stop: &CancelToken,
        mut next: TaskToRun,
        pacing: &mut Pacing,
    ) -> Option<TaskToRun> {
        let pool = &self.pool;
        let count_completed = || self.shared.count_completed();
        loop {
            let lock = if pacing.locks_for_every_task() {
                Pool::lock_politely
            } else {
                Pool::lock
            };
            let state = running::run_and_clean_up(pool, next, stop, count_completed, lock)
                .unwrap_or_else(|| {
                    while !stop.is_shared()
                        && let Some(mut task) = pool.pop_front()
                    {
                        running::run_task(pool, &mut task, stop, count_completed);
                        pacing.took_from_front();
                    }
                    lock(pool)
                });
            let mut state = self.reclaim_permit(state);
            if state.retire_if_above_max(self.id) {
                return None;
            }
            next = match state.take_next(self.id) {
                Some(to_run) => {
                    pacing.took_under_lock(state.has_backlog());
                    to_run
                }
                None => self.wait_for_task(state, pacing)?,
            };
            if stop.is_shared() {
                return Some(next);
            }
        }
    }

    /// Idles until there is a task. `None` means that the worker has retired.
    fn wait_for_task<'a>(
        &'a self,
        mut state: StateGuard<'a>,
        pacing: &mut Pacing,
    ) -> Option<TaskToRun> {
        pacing.begin_idling();
        let mut expendable_since = None;
        loop {
            let action = state.idle_action(self.id, &mut expendable_since, pacing.should_search());
            let has_backlog = state.has_backlog();
            drop(state);
            match action {
                IdleAction::Run(to_run) => {
                    pacing.took_under_lock(has_backlog);
                    pacing.found_task();
                    return Some(to_run);
                }
                IdleAction::Retire => return None,
                IdleAction::Search => pacing.search(|| self.pool.needs_worker()),
                IdleAction::SleepUntil(deadline) => pacing.sleep(self.shared.parker(), deadline),
                IdleAction::AwaitFutures(deadline, unpolled) => {
                    self.await_futures(deadline, unpolled, pacing)
                }
            }
            state = self.pool.lock();
        }
    }

    #[cold]
    fn await_futures(&self, deadline: Deadline, unpolled: usize, pacing: &mut Pacing) {
        let recheck = Deadline::after(RECHECK);
        pacing.sleep(self.shared.parker(), deadline.min(recheck));
        if recheck.has_passed() {
            let futures = self.pool.lock().wake_more_futures(unpolled);
            self.pool.wake_producers(futures);
        }
    }

    /// Runs what it is given, until it has been idle for the keep-alive or the pool shuts down.
    fn serve_as_spare(&self) {
        let pool = &self.pool;
        let count_completed = || self.shared.count_completed();
        let mut state = pool.lock();
        let mut retire_at = Deadline::after(state.limits().keep_alive);
        loop {
            if let Some(to_run) = state.take_assigned(self.id) {
                drop(state);
                LabelScope::new(pool, self.id).run(|stop| {
                    drop(running::run_and_clean_up(
                        pool,
                        to_run,
                        stop,
                        count_completed,
                        Pool::lock,
                    ))
                });
                state = self.reclaim_permit(pool.lock());
                state.return_permit(self.id);
                retire_at = Deadline::after(state.limits().keep_alive);
            } else if state.phase() != Phase::Running || retire_at.has_passed() {
                return state.retire(self.id);
            } else {
                drop(state);
                self.shared.parker().park_until(retire_at);
                state = pool.lock();
            }
        }
    }

    /// Waits for any spare that the last task left running on this thread's permit. Starting
    /// another task before that would exceed the pool's size.
    #[inline]
    fn reclaim_permit<'a>(&'a self, mut state: StateGuard<'a>) -> StateGuard<'a> {
        while state.has_lent_permit(self.id) {
            let waiter = InternalWaiter::new(&self.pool, Caller::on_worker(self.id));
            waiter.block(state, BlockedOn::Other, Deadline::Never, |_| false);
            state = self.pool.lock();
        }
        state
    }
}
