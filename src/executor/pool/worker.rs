//! A worker's life, and what surrounds each task that it runs.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::crew::{Activity, Post};
use super::lifecycle::Phase;
use super::pacing::Pacing;
use super::state::State;
use super::{Locked, Pool};
use crate::executor::queue::{Key, Taken, WorkerId};
use crate::executor::runnable::Ended;
use crate::executor::timers::{Fired, TimerId};
use crate::executor::{Runnable, backoff};
use crate::panic::Panic;
use crate::sync::Deadline;
use crate::sync::atomic::Ordering;

/// More pollers than this would only take cores from the producers.
const MAX_SEARCHERS: usize = 2;

/// A task that has left the queue or the timers.
pub(super) struct Work {
    task: Runnable,
    sequel: Sequel,
}

/// What must be given back to the pool after a task.
enum Sequel {
    Nothing,
    Turn(Key),
    Series(TimerId),
}

impl From<Taken> for Work {
    fn from(Taken { task, key }: Taken) -> Self {
        let sequel = key.map_or(Sequel::Nothing, Sequel::Turn);
        Self { task, sequel }
    }
}

impl From<Fired> for Work {
    fn from(Fired { task, series }: Fired) -> Self {
        let sequel = series.map_or(Sequel::Nothing, Sequel::Series);
        Self { task, sequel }
    }
}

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

    /// Runs `work`, and any tasks of its key that somebody waits for. `completed` counts each.
    ///
    /// Returns with the lock if it needed it, so that a worker can give a turn or a timer back and
    /// take it again without waking anybody.
    pub(super) fn perform<'a>(
        self: &'a Arc<Self>,
        mut work: Work,
        completed: impl Fn(),
        lock: fn(&Self) -> Locked<'_>,
    ) -> Option<Locked<'a>> {
        loop {
            let Work { mut task, sequel } = work;
            let next_run = self.run_task(&mut task, &completed);
            match sequel {
                Sequel::Nothing => return None,
                Sequel::Series(id) => return self.continue_series(id, task, next_run),
                Sequel::Turn(key) => {
                    drop(task);
                    let mut state = lock(self);
                    match state.queue.finish(key) {
                        Some(awaited) => work = awaited.into(),
                        None => return Some(state),
                    }
                }
            }
        }
    }

    fn continue_series(
        &self,
        id: TimerId,
        task: Runnable,
        next_run: Option<Deadline>,
    ) -> Option<Locked<'_>> {
        let mut state = self.lock();
        let may_go_on = |due: &Deadline| {
            state.phase == Phase::Running || (state.keeps_periodic && *due != Deadline::Never)
        };
        let ended = match next_run.filter(may_go_on) {
            Some(due) => state.timers.rearm(id, due, task).err(),
            None => Some(task),
        };
        let Some(task) = ended else {
            return Some(state);
        };
        state.timers.remove(id);
        drop(state);
        self.cancel(task);
        None
    }

    /// Runs one task between its hooks, and gives its next due time if it has one.
    #[inline]
    fn run_task(self: &Arc<Self>, task: &mut Runnable, completed: impl Fn()) -> Option<Deadline> {
        let settings = &self.settings;
        if let Some(hook) = &settings.before_task {
            self.handler().contain(&**hook);
        }
        let ended = if self.measures() {
            self.run_measured(task)
        } else {
            task.job().run(&self.stop)
        };
        let (has_run, next_run) = match ended {
            Ended::Returned => (true, None),
            Ended::Again(due) => (true, Some(due)),
            Ended::Skipped => (false, None),
            Ended::Panicked(payload) => {
                self.after_panic(payload.map(Panic::new));
                completed();
                return None;
            }
        };
        self.after_task(None);
        if has_run {
            completed();
        }
        next_run
    }

    #[inline]
    fn after_task(&self, panic: Option<&Panic>) {
        if let Some(hook) = &self.settings.after_task {
            self.handler().contain(|| hook(panic));
        }
    }

    #[cold]
    fn after_panic(&self, unclaimed: Option<Panic>) {
        self.count(|counts| &mut counts.panicked);
        self.after_task(unclaimed.as_ref());
        if let Some(panic) = unclaimed {
            self.handler().report(panic.into_payload());
        }
    }

    #[inline(never)]
    fn run_measured(self: &Arc<Self>, task: &mut Runnable) -> Ended {
        let start = Instant::now();
        let waited = start.saturating_duration_since(task.job().ready_since().unwrap_or(start));
        let ended = task.job().run(&self.stop);
        if matches!(ended, Ended::Skipped) {
            return ended;
        }
        let end = Instant::now();
        if let Some(latency) = &self.latency {
            latency.queue_wait.record(waited);
            latency.run_time.record(end - start);
        }
        let size = (self.controller.as_ref())
            .and_then(|controller| backoff::lock(controller).observe(waited, end - start, end));
        if let Some(size) = size {
            // The controller keeps to limits that the builder has checked.
            _ = self.set_limits(|limits| (limits.core, limits.max) = (size, size));
        }
        ended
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
            next = self.find_work(state, &mut pacing);
        }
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
            let queued = state.queue.pop(self.id).map(Work::from);
            if let Some(work) = queued.or_else(|| state.timers.fire_earliest().map(Work::from)) {
                state.crew.set(self.id, Activity::Busy);
                pacing.took_at_lock(state.queue.newest_id(), state.has_backlog());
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
                pacing.sleep(|| self.post.parker.park_until(wake_at));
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
