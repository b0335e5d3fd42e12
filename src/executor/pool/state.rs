//! Everything under the pool's lock, and the decisions that follow from it alone.

use std::sync::Arc;
use std::task::Waker;

use super::crew::{Activity, Crew, Post};
use super::lifecycle::Phase;
use super::waiters::{Request, Waiters};
use crate::executor::backlog::Alarm;
use crate::executor::queue::{Queue, Route};
use crate::executor::settings::Limits;
use crate::executor::timers::Timers;
use crate::executor::{Backlog, Stats};

/// What the common submission writes comes first, here and in the queue, so that it lies beside
/// the lock.
#[repr(C)]
pub(super) struct State {
    /// How many more tasks of priority 0 are sure to find room, and to call for no wake-up.
    pub credit: usize,
    /// What searchers were last told.
    pub has_news: bool,
    pub phase: Phase,
    /// Empty in a scheduled executor.
    pub queue: Queue,
    pub crew: Crew,
    pub limits: Limits,
    /// Empty in a plain executor.
    pub timers: Timers,
    pub waiters: Waiters,
    /// How many workers are blocked until another of the pool's tasks ends.
    pub awaiting: usize,
    pub alarm: Option<Alarm>,
    /// Only the counters are kept up to date. Workers count most completions themselves.
    pub counts: Stats,
    /// Set by a shutdown that lets periodic tasks go on.
    pub keeps_periodic: bool,
}

/// Where a new task goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    NewWorker,
    Queue,
    Nowhere,
}

/// What must be done once the lock is released.
#[derive(Default)]
pub(super) struct Wakeups {
    pub worker: Option<Arc<Post>>,
    pub producer: Option<Waker>,
    pub backlog: Option<Backlog>,
}

impl Wakeups {
    #[inline]
    pub fn any(&self) -> bool {
        self.worker.is_some() || self.producer.is_some() || self.backlog.is_some()
    }
}

impl State {
    pub fn new(limits: Limits, alarm: Option<Alarm>) -> Self {
        Self {
            phase: Phase::Running,
            limits,
            crew: Crew::default(),
            queue: Queue::default(),
            timers: Timers::default(),
            waiters: Waiters::default(),
            awaiting: 0,
            alarm,
            counts: Stats::default(),
            keeps_periodic: false,
            has_news: false,
            credit: 0,
        }
    }

    /// The tasks that take up room. One that an idle worker is about to take does not, so what is
    /// accepted never depends on how fast a thread wakes. Exact after `Queue::recount`.
    #[inline]
    fn backlog_at_most(&self) -> usize {
        self.queue.held() + self.queue.ready_at_most().saturating_sub(self.crew.idle())
    }

    /// Java's order: a core thread, the queue, an extra thread. Unless the queue has just been
    /// recounted, only a `Queue` or a core thread is sure.
    #[inline]
    pub fn placement(&self, request: Request) -> Placement {
        let lane = self.queue.lane_len(request.route);
        let may_start = lane.is_none() && request.may_start_thread;
        let size = self.crew.size();
        let has_room = || {
            self.limits
                .capacity
                .is_none_or(|capacity| self.backlog_at_most() < capacity)
        };
        let fits = match lane {
            Some(len) => len < self.limits.per_key && has_room(),
            None => has_room() || self.queue.ready_at_most() < self.crew.idle(),
        };
        if may_start && size < self.limits.core {
            Placement::NewWorker
        } else if fits && size > 0 {
            Placement::Queue
        } else if may_start && size < self.limits.max {
            Placement::NewWorker
        } else {
            Placement::Nowhere
        }
    }

    /// Whether no worker can make room, if `more` besides those now blocked were to block.
    pub fn is_gridlocked(&self, more: usize) -> bool {
        let has_ready = self.queue.ready_at_most() > 0;
        let without_work = if has_ready { 0 } else { self.crew.idle() };
        self.waiters.workers() + self.awaiting + without_work + more >= self.crew.size()
    }

    #[inline]
    pub fn is_overstaffed(&self) -> bool {
        self.crew.size() > self.limits.max
    }

    /// Whether a worker that finds nothing to run should exit at once.
    #[inline]
    pub fn is_closing(&self) -> bool {
        self.phase != Phase::Running && self.timers.pending() == 0
    }

    #[inline]
    pub fn has_unwatched_timer(&self) -> bool {
        self.timers.pending() > 0 && self.timers.earliest() < self.crew.timer_watch()
    }

    /// Whether tasks are waiting for a worker or a key, as far as is known.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.queue.ready_at_most() + self.queue.held() > 0 || self.timers.is_behind()
    }

    /// Whether an idle worker may have something to do.
    #[inline]
    pub fn needs_worker(&self) -> bool {
        self.queue.ready_at_most() > 0
            || self.is_closing()
            || self.is_overstaffed()
            || self.has_unwatched_timer()
    }

    /// Restores the rules in [the module's documentation](super), before every release of the lock.
    #[inline(always)]
    pub fn settle(&mut self, tell_searchers: impl FnOnce(bool)) -> Wakeups {
        let mut wakeups = Wakeups::default();
        if self.waiters.is_empty() && self.alarm.is_none() {
            self.queue.set_detour(self.is_overstaffed());
        } else {
            self.settle_observers(&mut wakeups);
        }
        let needs_worker = self.needs_worker();
        if self.has_news != needs_worker {
            self.has_news = needs_worker;
            tell_searchers(needs_worker);
        }
        if needs_worker {
            wakeups.worker = self.crew.rouse();
        }
        self.credit = self.plain_tasks_without_consequence();
        wakeups
    }

    #[inline]
    fn plain_tasks_without_consequence(&self) -> usize {
        let is_steady = self.phase == Phase::Running
            && self.crew.size() >= self.limits.core.max(1)
            && !self.crew.can_rouse();
        let capacity = self.limits.capacity.unwrap_or(usize::MAX);
        let limit =
            (self.alarm.as_ref()).map_or(capacity, |alarm| alarm.quiet_up_to().min(capacity));
        usize::from(is_steady) * limit.saturating_sub(self.backlog_at_most())
    }

    /// The part of `settle` for those who care how deep the queue is.
    fn settle_observers(&mut self, wakeups: &mut Wakeups) {
        let at_most = self.backlog_at_most();
        let is_watched = !self.waiters.is_empty()
            || (self.alarm).is_some_and(|alarm| alarm.needs_exact_depth(at_most));
        self.queue.set_detour(is_watched || self.is_overstaffed());
        if is_watched {
            self.queue.recount();
        }
        let depth = self.backlog_at_most();
        wakeups.backlog = self.alarm.as_mut().and_then(|alarm| alarm.observe(depth));
        wakeups.producer = self.producer_to_wake();
    }

    fn producer_to_wake(&mut self) -> Option<Waker> {
        if self.waiters.is_empty() {
            return None;
        }
        let is_answerable = |request: Request| {
            self.phase != Phase::Running || self.placement(request) != Placement::Nowhere
        };
        // Nobody is easier to place than this, so a full pool is told apart without a search.
        let easiest = Request {
            route: Route::default(),
            may_start_thread: true,
            blocks_worker: false,
        };
        let answerable = is_answerable(easiest).then(|| self.waiters.find(is_answerable));
        let hopeless = || {
            let is_gridlocked = self.waiters.workers() > 0 && self.is_gridlocked(0);
            is_gridlocked.then(|| self.waiters.find(|request| request.blocks_worker))?
        };
        let chosen = answerable.flatten().or_else(hopeless)?;
        self.waiters.remove(chosen)
    }

    /// Exact after `Queue::recount`.
    pub fn depth(&self) -> usize {
        self.queued()
            .min(self.limits.capacity.unwrap_or(usize::MAX))
    }

    fn queued(&self) -> usize {
        self.queue.ready_at_most() + self.queue.held() + self.timers.pending()
    }

    pub fn stats(&mut self) -> Stats {
        self.queue.recount();
        // Whatever exceeds the capacity was accepted for an idle worker, and counts as its task.
        let handed_off = self.queued() - self.depth();
        Stats {
            pool_size: self.crew.size(),
            largest_pool_size: self.crew.largest(),
            core_threads: self.limits.core,
            max_threads: self.limits.max,
            active: self.crew.count(Activity::Busy) + handed_off,
            queue_depth: self.depth(),
            queue_capacity: self.limits.capacity,
            completed: self.counts.completed + self.crew.completed(),
            ..self.counts.clone()
        }
    }
}
