//! A worker's life: starting, finding work, idling and retiring.

use std::sync::Arc;
use std::{io, iter};

use super::caller::{LabelScope, publish_waits};
use super::pacing::Pacing;
use super::producers::ProducerKind;
use super::running::Assignment;
use super::state::PoolState;
use super::waiting::RECHECK;
use super::workers::{WorkerShared, WorkerStatus};
use super::{Locked, Pool};
use crate::executor::queue::WorkerId;
use crate::sync::atomic::Ordering;
use crate::sync::{Deadline, Instant};
use crate::task::CancelToken;

/// More pollers than this would only take cores from the producers.
const MAX_SEARCHERS: usize = 2;

impl Pool {
    /// Starts an idle worker. It cannot look at the state until the caller releases the lock.
    pub(super) fn start_worker(self: &Arc<Self>, state: &mut PoolState) -> io::Result<WorkerId> {
        self.start_thread(state, WorkerStatus::Starting, ExecutorThread::serve)
    }

    pub(super) fn start_thread(
        self: &Arc<Self>,
        state: &mut PoolState,
        status: WorkerStatus,
        serve: fn(&ExecutorThread),
    ) -> io::Result<WorkerId> {
        let (id, shared) = (state.workers.next_id(), WorkerShared::new());
        let worker = ExecutorThread {
            pool: Arc::clone(self),
            id,
            shared: Arc::clone(&shared),
        };
        let thread = self.config.threads.spawn(id, move || worker.live(serve))?;
        state.workers.insert(status, shared, thread);
        Ok(id)
    }
}

/// One of the pool's threads, as it sees itself.
pub(super) struct ExecutorThread {
    pub pool: Arc<Pool>,
    pub id: WorkerId,
    pub shared: Arc<WorkerShared>,
}

impl ExecutorThread {
    fn live(self, serve: fn(&Self)) {
        let pool = &self.pool;
        pool.this.id.adopt_thread(Some(self.id));
        publish_waits(pool, &self.shared, || {
            pool.config.threads.between_hooks(self.id, || {
                serve(&self);
                pool.this.id.adopt_thread(None);
            });
        });
        let predecessor = pool.lock().workers.remove(self.id);
        pool.try_terminate();
        _ = predecessor.map(|thread| thread.join());
    }

    fn serve(&self) {
        let mut pacing = Pacing::default();
        let mut state = self.reclaim_place(self.pool.lock());
        let mut next = match state.workers.take_assigned(self.id) {
            Some(first) => {
                drop(state);
                Some(first)
            }
            None => self.find_work(state, &mut pacing),
        };
        while let Some(work) = next {
            let label = LabelScope::new(&self.pool, self.id);
            next = label.run(|stop| self.serve_under(stop, work, &mut pacing));
        }
    }

    /// Runs tasks until the worker retires. If one leaves a copy of `stop` behind, in work that it
    /// forked, this gives the next, which needs another label.
    fn serve_under(
        &self,
        stop: &CancelToken,
        mut work: Assignment,
        pacing: &mut Pacing,
    ) -> Option<Assignment> {
        let pool = &self.pool;
        let completed = || self.shared.count_completed();
        loop {
            let lock = if pacing.is_always_at_lock() {
                Pool::lock_politely
            } else {
                Pool::lock
            };
            let state = pool
                .perform(work, stop, completed, lock)
                .unwrap_or_else(|| {
                    while !stop.is_shared()
                        && let Some(mut task) = pool.front.pop()
                    {
                        pool.run_task(&mut task, stop, completed);
                        pacing.took_from_front();
                    }

                    lock(pool)
                });
            let mut state = self.reclaim_place(state);
            if state.is_above_max() {
                state.workers.set(self.id, WorkerStatus::Retired);
                return None;
            }
            work = match self.take_work(&mut state, pacing) {
                Some(work) => work,
                None => self.find_work(state, pacing)?,
            };
            if stop.is_shared() {
                return Some(work);
            }
        }
    }

    /// The next task, if there is one now.
    #[inline(always)]
    fn take_work(&self, state: &mut PoolState, pacing: &mut Pacing) -> Option<Assignment> {
        let queued = state.queue.pop(self.id).map(Assignment::from);
        let work = queued.or_else(|| state.timers.fire_earliest().map(Assignment::from))?;
        pacing.took_at_lock(state.has_backlog());
        Some(work)
    }

    /// Idles until there is a task, or retires.
    fn find_work<'a>(&'a self, mut state: Locked<'a>, pacing: &mut Pacing) -> Option<Assignment> {
        pacing.begin_idling();
        let mut expendable_since = None;
        loop {
            state.workers.set(self.id, WorkerStatus::Searching);
            if self.is_surplus(&mut state) {
                break;
            }
            if let Some(work) = self.take_work(&mut state, pacing) {
                state.workers.set(self.id, WorkerStatus::Busy);
                pacing.found_work();
                return Some(work);
            }
            let retire_at = Self::retirement(&state, &mut expendable_since);
            // A future has been woken for this worker's sake, and others wait behind it.
            let is_expecting = state.answerable_producer(ProducerKind::Future).is_some();
            if state.is_closing() || (retire_at.has_passed() && !is_expecting) {
                break;
            }
            if pacing.should_search()
                && state.workers.count(WorkerStatus::Searching) <= MAX_SEARCHERS
                && !state.has_unwatched_timer()
            {
                drop(state);
                pacing.search(|| self.pool.needs_worker.load(Ordering::Relaxed));
            } else if is_expecting {
                self.sleep_or_wake_futures(state, pacing);
            } else {
                let wake_at = self.fall_asleep(state).min(retire_at);
                pacing.sleep(|| self.shared.parker.park_until(wake_at));
            }
            state = self.pool.lock();
        }
        state.workers.set(self.id, WorkerStatus::Retired);
        None
    }

    /// Sleeps briefly. If no future has come back by then, wakes as many again as have failed to.
    #[cold]
    fn sleep_or_wake_futures(&self, state: Locked<'_>, pacing: &mut Pacing) {
        let (unanswered, recheck) = (state.producers.unanswered, Deadline::after(RECHECK));
        let wake_at = self.fall_asleep(state).min(recheck);
        pacing.sleep(|| self.shared.parker.park_until(wake_at));
        if recheck.has_passed() {
            let mut state = self.pool.lock();
            let more = unanswered.min(state.producers.unanswered);
            let futures = iter::from_fn(|| state.call_producer(ProducerKind::Future));
            let futures = Vec::from_iter(futures.take(more));
            drop(state);
            self.pool.wake(futures);
        }
    }

    /// Whether this idle worker is beyond the maximum, and no task was accepted on its account.
    fn is_surplus(&self, state: &mut PoolState) -> bool {
        state.is_above_max() && {
            state.queue.recount();
            state.queue.ready_at_most() < state.workers.idle()
        }
    }

    /// When an idle worker's keep-alive ends. It runs only while the pool could do without it.
    fn retirement(state: &PoolState, expendable_since: &mut Option<Instant>) -> Deadline {
        let needed = (state.limits.resident()).max(usize::from(state.timers.pending() > 0));
        if state.workers.size() <= needed {
            *expendable_since = None;
            return Deadline::Never;
        }
        let since = *expendable_since.get_or_insert_with(Instant::now);
        Deadline::since(since, state.limits.keep_alive)
    }

    /// Gives the time at which this worker must wake for a timer.
    fn fall_asleep(&self, mut state: Locked<'_>) -> Deadline {
        state.workers.set(self.id, WorkerStatus::Asleep);
        if !state.has_unwatched_timer() {
            return Deadline::Never;
        }
        let due = state.timers.earliest();
        state.workers.watch_timer(self.id, due);
        due
    }
}
