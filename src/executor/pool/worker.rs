//! A worker's life: starting, finding work, idling and retiring.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::crew::{Activity, Post};
use super::pacing::Pacing;
use super::running::Work;
use super::state::State;
use super::{Locked, Pool};
use crate::executor::queue::WorkerId;
use crate::sync::Deadline;
use crate::sync::atomic::Ordering;

/// More pollers than this would only take cores from the producers.
const MAX_SEARCHERS: usize = 2;

impl Pool {
    /// Starts an idle worker. It cannot look at the state until the caller releases the lock.
    pub(super) fn start_worker(self: &Arc<Self>, state: &mut State) -> io::Result<WorkerId> {
        let (id, post) = (state.crew.next_id(), Post::new());
        let worker = Worker {
            pool: Arc::clone(self),
            id,
            post: Arc::clone(&post),
        };
        let thread = self.settings.threads.spawn(id, move || worker.live())?;
        state.crew.enrol(post, thread);
        Ok(id)
    }
}

struct Worker {
    pool: Arc<Pool>,
    id: WorkerId,
    post: Arc<Post>,
}

impl Worker {
    fn live(self) {
        let pool = &self.pool;
        pool.this.id.adopt_thread(Some(self.id));
        pool.settings.threads.between_hooks(self.id, || {
            pool.stop.run(|| self.serve());
            pool.this.id.adopt_thread(None);
        });
        let predecessor = pool.lock().crew.depart(self.id);
        pool.try_terminate();
        _ = predecessor.map(|thread| thread.join());
    }

    fn serve(&self) {
        let pool = &self.pool;
        let completed = || self.post.count_completed();
        let mut pacing = Pacing::default();
        let mut state = pool.lock();
        let mut next = match state.crew.take_first_task(self.id) {
            Some(first) => {
                drop(state);
                Some(first.into())
            }
            None => self.find_work(state, &mut pacing),
        };
        while let Some(work) = next {
            let lock = if pacing.is_always_at_lock() {
                Pool::lock_or_stand_aside
            } else {
                Pool::lock
            };
            let mut state = pool.perform(work, completed, lock).unwrap_or_else(|| {
                while let Some(mut task) = pool.front.pop() {
                    pool.run_task(&mut task, completed);
                    pacing.took_from_front();
                }
                pacing.let_tasks_gather(|| pool.this.awaited());
                lock(pool)
            });
            if state.is_overstaffed() {
                return state.crew.set(self.id, Activity::Retired);
            }
            next = match self.take_work(&mut state, &mut pacing) {
                None => self.find_work(state, &mut pacing),
                work => work,
            };
        }
    }

    /// The next task, if there is one now.
    #[inline(always)]
    fn take_work(&self, state: &mut State, pacing: &mut Pacing) -> Option<Work> {
        let queued = state.queue.pop(self.id).map(Work::from);
        let work = queued.or_else(|| state.timers.fire_earliest().map(Work::from))?;
        pacing.took_at_lock(state.queue.newest_id(), state.has_backlog());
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
                pacing.end_search(true);
                return Some(work);
            }
            let retire_at = Self::retirement(&state, &mut expendable_since);
            if state.is_closing() || retire_at.has_passed() {
                break;
            }
            if pacing.should_search()
                && state.crew.count(Activity::Searching) <= MAX_SEARCHERS
                && !state.has_unwatched_timer()
            {
                drop(state);
                pacing.search(|| self.pool.has_news.load(Ordering::Relaxed));
            } else {
                let wake_at = self.fall_asleep(state).min(retire_at);
                pacing.end_search(false);
                self.post.parker.park_until(wake_at);
            }
            state = self.pool.lock();
        }
        state.crew.set(self.id, Activity::Retired);
        None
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
