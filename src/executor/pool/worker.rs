//! A worker's life: starting, finding work, idling and retiring.

use std::sync::Arc;
use std::{io, iter};

use super::caller::{Labelled, publish_waits};
use super::crew::{Activity, Post};
use super::pacing::Pacing;
use super::running::Work;
use super::state::State;
use super::waiters::Kind;
use super::waiting::RECHECK;
use super::{Locked, Pool};
use crate::executor::queue::WorkerId;
use crate::sync::atomic::Ordering;
use crate::sync::{Deadline, Instant};
use crate::task::CancelToken;

/// More pollers than this would only take cores from the producers.
const MAX_SEARCHERS: usize = 2;

impl Pool {
    /// Starts an idle worker. It cannot look at the state until the caller releases the lock.
    pub(super) fn start_worker(self: &Arc<Self>, state: &mut State) -> io::Result<WorkerId> {
        self.start_thread(state, Activity::Starting, Worker::serve)
    }

    pub(super) fn start_thread(
        self: &Arc<Self>,
        state: &mut State,
        activity: Activity,
        serve: fn(&Worker),
    ) -> io::Result<WorkerId> {
        let (id, post) = (state.crew.next_id(), Post::new());
        let worker = Worker {
            pool: Arc::clone(self),
            id,
            post: Arc::clone(&post),
        };
        let thread = self
            .settings
            .threads
            .spawn(id, move || worker.live(serve))?;
        state.crew.enrol(activity, post, thread);
        Ok(id)
    }
}

/// One of the pool's threads, as it sees itself.
pub(super) struct Worker {
    pub pool: Arc<Pool>,
    pub id: WorkerId,
    pub post: Arc<Post>,
}

impl Worker {
    fn live(self, serve: fn(&Self)) {
        let pool = &self.pool;
        pool.this.id.adopt_thread(Some(self.id));
        publish_waits(pool, &self.post, || {
            pool.settings.threads.between_hooks(self.id, || {
                serve(&self);
                pool.this.id.adopt_thread(None);
            });
        });
        let predecessor = pool.lock().crew.depart(self.id);
        pool.try_terminate();
        _ = predecessor.map(|thread| thread.join());
    }

    fn serve(&self) {
        let mut pacing = Pacing::default();
        let mut state = self.reclaim_place(self.pool.lock());
        let mut next = match state.crew.take_assigned(self.id) {
            Some(first) => {
                drop(state);
                Some(first)
            }
            None => self.find_work(state, &mut pacing),
        };
        while let Some(work) = next {
            let label = Labelled::new(&self.pool, self.id);
            next = label.run(|stop| self.serve_under(stop, work, &mut pacing));
        }
    }

    /// Runs tasks until the worker retires. If one leaves a copy of `stop` behind, in work that it
    /// forked, this gives the next, which needs another label.
    fn serve_under(&self, stop: &CancelToken, mut work: Work, pacing: &mut Pacing) -> Option<Work> {
        let pool = &self.pool;
        let completed = || self.post.count_completed();
        loop {
            let lock = if pacing.is_always_at_lock() {
                Pool::lock_or_stand_aside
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
            if state.is_overstaffed() {
                state.crew.set(self.id, Activity::Retired);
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
    fn take_work(&self, state: &mut State, pacing: &mut Pacing) -> Option<Work> {
        let queued = state.queue.pop(self.id).map(Work::from);
        let work = queued.or_else(|| state.timers.fire_earliest().map(Work::from))?;
        pacing.took_at_lock(state.has_backlog());
        Some(work)
    }

    /// Idles until there is a task, or retires.
    fn find_work<'a>(&'a self, mut state: Locked<'a>, pacing: &mut Pacing) -> Option<Work> {
        pacing.begin_idling();
        let mut expendable_since = None;
        loop {
            state.crew.set(self.id, Activity::Searching);
            if self.is_surplus(&mut state) {
                break;
            }
            if let Some(work) = self.take_work(&mut state, pacing) {
                state.crew.set(self.id, Activity::Busy);
                pacing.found_work();
                return Some(work);
            }
            let retire_at = Self::retirement(&state, &mut expendable_since);
            // A future has been woken for this worker's sake, and others wait behind it.
            let is_expecting = state.answerable_producer(Kind::Future).is_some();
            if state.is_closing() || (retire_at.has_passed() && !is_expecting) {
                break;
            }
            if pacing.should_search()
                && state.crew.count(Activity::Searching) <= MAX_SEARCHERS
                && !state.has_unwatched_timer()
            {
                drop(state);
                pacing.search(|| self.pool.has_news.load(Ordering::Relaxed));
            } else if is_expecting {
                self.sleep_or_wake_futures(state, pacing);
            } else {
                let wake_at = self.fall_asleep(state).min(retire_at);
                pacing.sleep(|| self.post.parker.park_until(wake_at));
            }
            state = self.pool.lock();
        }
        state.crew.set(self.id, Activity::Retired);
        None
    }

    /// Sleeps briefly. If no future has come back by then, wakes as many again as have failed to.
    #[cold]
    fn sleep_or_wake_futures(&self, state: Locked<'_>, pacing: &mut Pacing) {
        let (unanswered, recheck) = (state.waiters.unanswered, Deadline::after(RECHECK));
        let wake_at = self.fall_asleep(state).min(recheck);
        pacing.sleep(|| self.post.parker.park_until(wake_at));
        if recheck.has_passed() {
            let mut state = self.pool.lock();
            let more = unanswered.min(state.waiters.unanswered);
            let futures = iter::from_fn(|| state.call_producer(Kind::Future));
            let futures = Vec::from_iter(futures.take(more));
            drop(state);
            self.pool.wake(futures);
        }
    }

    /// Whether this idle worker is beyond the maximum, and no task was accepted on its account.
    fn is_surplus(&self, state: &mut State) -> bool {
        state.is_overstaffed() && {
            state.queue.recount();
            state.queue.ready_at_most() < state.crew.idle()
        }
    }

    /// When an idle worker's keep-alive ends. It runs only while the pool could do without it.
    fn retirement(state: &State, expendable_since: &mut Option<Instant>) -> Deadline {
        let needed = (state.limits.resident()).max(usize::from(state.timers.pending() > 0));
        if state.crew.size() <= needed {
            *expendable_since = None;
            return Deadline::Never;
        }
        let since = *expendable_since.get_or_insert_with(Instant::now);
        Deadline::since(since, state.limits.keep_alive)
    }

    /// Gives the time at which this worker must wake for a timer.
    fn fall_asleep(&self, mut state: Locked<'_>) -> Deadline {
        state.crew.set(self.id, Activity::Asleep);
        if !state.has_unwatched_timer() {
            return Deadline::Never;
        }
        let due = state.timers.earliest();
        state.crew.watch_timer(self.id, due);
        due
    }
}
