//! Everything under the pool's lock, and the decisions that follow from it alone.

use std::sync::Arc;
use std::task::Waker;

use super::blocked::{BlockedOn, BlockedWaits};
use super::caller::Caller;
use super::lifecycle::Phase;
use super::producers::{Need, ProducerId, ProducerKind, RoomRequest, WaitingProducers};
use super::workers::{WorkerSet, WorkerShared, WorkerStatus};
use crate::executor::backlog::BacklogMonitor;
use crate::executor::config::Limits;
use crate::executor::queue::TaskQueue;
use crate::executor::timers::Timers;
use crate::executor::{Backlog, Stats};

/// What the common submission writes comes first, here and in the queue, so that it lies beside
/// the lock.
#[repr(C)]
pub(super) struct PoolState {
    /// How many more tasks of priority 0 are sure to find room, and to call for no wake-up.
    pub credit: usize,
    /// What searchers were last told.
    pub needs_worker: bool,
    pub phase: Phase,
    /// Empty in a scheduled executor.
    pub queue: TaskQueue,
    pub workers: WorkerSet,
    pub limits: Limits,
    /// Empty in a plain executor.
    pub timers: Timers,
    pub producers: WaitingProducers,
    pub blocked: BlockedWaits,
    pub backlog_monitor: Option<BacklogMonitor>,
    /// Only the counters are kept up to date. Workers count most completions themselves.
    pub counts: Stats,
    /// Set by a shutdown that lets periodic tasks go on.
    pub keeps_periodic: bool,
    /// Set by `shutdown_now`.
    pub is_stopped: bool,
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
    pub worker: Option<Arc<WorkerShared>>,
    pub producers: [Option<Waker>; 2],
    pub backlog: Option<Backlog>,
}

impl Wakeups {
    #[inline]
    pub fn any(&self) -> bool {
        self.worker.is_some()
            || self.producers.iter().any(Option::is_some)
            || self.backlog.is_some()
    }
}

/// What would let a task in. `None` if its key's queue is full.
#[inline]
fn need_of(request: RoomRequest, queue: &TaskQueue, limits: &Limits) -> Option<Need> {
    match queue.key_queue_len(request.route) {
        Some(len) => (len < limits.per_key).then_some(Need::Room),
        None if request.may_start_thread => Some(Need::RoomOrThread),
        None => Some(Need::RoomOrIdleWorker),
    }
}

impl PoolState {
    pub fn new(limits: Limits, backlog_monitor: Option<BacklogMonitor>) -> Self {
        Self {
            phase: Phase::Running,
            limits,
            workers: WorkerSet::default(),
            queue: TaskQueue::default(),
            timers: Timers::default(),
            producers: WaitingProducers::default(),
            blocked: BlockedWaits::default(),
            backlog_monitor,
            counts: Stats::default(),
            keeps_periodic: false,
            is_stopped: false,
            needs_worker: false,
            credit: 0,
        }
    }

    /// The tasks that take up room. One that an idle worker is about to take does not, so what is
    /// accepted never depends on how fast a thread wakes. Exact after `TaskQueue::recount`.
    #[inline]
    fn backlog_at_most(&self) -> usize {
        self.queue.held()
            + self
                .queue
                .ready_at_most()
                .saturating_sub(self.workers.idle())
    }

    /// Java's order: a core thread, the queue, an extra thread. Unless the queue has just been
    /// recounted, only a `Queue` or a core thread is sure.
    #[inline]
    pub fn placement(&self, request: RoomRequest) -> Placement {
        let need = need_of(request, &self.queue, &self.limits);
        need.map_or(Placement::Nowhere, |need| self.placement_for(need))
    }

    #[inline]
    fn placement_for(&self, need: Need) -> Placement {
        let (may_start, size) = (need == Need::RoomOrThread, self.workers.size());
        let has_room = (self.limits.capacity).is_none_or(|limit| self.backlog_at_most() < limit);
        let has_idle_worker = self.queue.ready_at_most() < self.workers.idle();
        let fits = has_room || (need != Need::Room && has_idle_worker);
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

    /// Whether no worker can make room, because each is blocked on the pool or has nothing to take.
    pub fn is_deadlocked(&self) -> bool {
        let has_ready = self.queue.ready_at_most() > 0;
        let without_work = if has_ready { 0 } else { self.workers.idle() };
        let able =
            self.workers.size() + self.workers.count(WorkerStatus::StandingIn) - without_work;
        let holds_up = |caller: Caller| self.workers.is_held_up_by(caller);
        self.blocked.len() >= able && self.blocked.blocked_workers(holds_up) >= able
    }

    /// Whether workers must come to the lock between tasks, to retire or to wait for a spare.
    #[inline]
    fn must_review_workers(&self) -> bool {
        self.is_above_max() || self.workers.count(WorkerStatus::StandingIn) > 0
    }

    #[inline]
    pub fn is_above_max(&self) -> bool {
        self.workers.size() > self.limits.max
    }

    /// Whether a worker that finds nothing to run should exit at once.
    #[inline]
    pub fn is_closing(&self) -> bool {
        self.phase != Phase::Running && self.timers.pending() == 0
    }

    #[inline]
    pub fn has_unwatched_timer(&self) -> bool {
        self.timers.pending() > 0 && self.timers.earliest() < self.workers.timer_watch()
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
            || self.is_above_max()
            || self.has_unwatched_timer()
    }

    /// Restores the rules in [the module's documentation](super), before every release of the lock.
    #[inline(always)]
    pub fn settle(&mut self, tell_searchers: impl FnOnce(bool)) -> Wakeups {
        let mut wakeups = Wakeups::default();
        self.queue.track_shortened_keys(!self.producers.is_empty());
        if self.producers.is_empty() && self.backlog_monitor.is_none() {
            self.queue.set_front_closed(self.must_review_workers());
        } else {
            self.settle_observers(&mut wakeups);
        }
        let needs_worker = self.needs_worker();
        if self.needs_worker != needs_worker {
            self.needs_worker = needs_worker;
            tell_searchers(needs_worker);
        }
        if needs_worker {
            wakeups.worker = self.workers.wake_one();
        }
        self.credit = self.plain_tasks_without_consequence();
        wakeups
    }

    #[inline]
    fn plain_tasks_without_consequence(&self) -> usize {
        let is_steady = self.phase == Phase::Running
            && self.workers.size() >= self.limits.core.max(1)
            && !self.workers.needs_wake_up();
        let capacity = self.limits.capacity.unwrap_or(usize::MAX);
        let limit = (self.backlog_monitor.as_ref()).map_or(capacity, |backlog_monitor| {
            backlog_monitor.quiet_up_to().min(capacity)
        });
        usize::from(is_steady) * limit.saturating_sub(self.backlog_at_most())
    }

    /// The part of `settle` for those who care how deep the queue is.
    fn settle_observers(&mut self, wakeups: &mut Wakeups) {
        let at_most = self.backlog_at_most();
        let is_watched = !self.producers.is_empty()
            || (self.backlog_monitor)
                .is_some_and(|backlog_monitor| backlog_monitor.needs_exact_depth(at_most));
        self.queue
            .set_front_closed(is_watched || self.must_review_workers());
        if is_watched {
            self.queue.recount();
        }
        let depth = self.backlog_at_most();
        wakeups.backlog = self
            .backlog_monitor
            .as_mut()
            .and_then(|backlog_monitor| backlog_monitor.observe(depth));
        if !self.producers.is_empty() {
            wakeups.producers =
                [ProducerKind::Thread, ProducerKind::Future].map(|kind| self.call_producer(kind));
            self.break_deadlock();
        }
    }

    /// The most senior producer of a kind that would find a place now.
    pub fn answerable_producer(&mut self, kind: ProducerKind) -> Option<ProducerId> {
        if self.producers.is_empty() {
            return None;
        }
        for key in self.queue.take_shortened_keys() {
            self.producers.reconsider(key);
        }
        let met = Need::ALL.map(|need| self.placement_for(need) != Placement::Nowhere);
        let need_of = |request| need_of(request, &self.queue, &self.limits);
        self.producers
            .find(kind, |need| met[need as usize], need_of)
    }

    pub fn call_producer(&mut self, kind: ProducerKind) -> Option<Waker> {
        let producer = self.answerable_producer(kind)?;
        self.producers.call(producer)
    }

    /// Wakes one of the pool's own producers, if that must be refused for the rest to go on.
    fn break_deadlock(&self) {
        let mut for_room = self
            .blocked
            .between(BlockedOn::Room, BlockedOn::Room)
            .peekable();
        if for_room.peek().is_some()
            && self.is_deadlocked()
            && let Some(stall) = for_room.find(|stall| self.workers.is_held_up_by(stall.caller))
        {
            stall.wake();
        }
    }

    /// Exact after `TaskQueue::recount`.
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
            pool_size: self.workers.size(),
            largest_pool_size: self.workers.largest(),
            core_threads: self.limits.core,
            max_threads: self.limits.max,
            active: self.workers.count(WorkerStatus::Busy) + handed_off,
            queue_depth: self.depth(),
            queue_capacity: self.limits.capacity,
            completed: self.counts.completed + self.workers.completed(),
            ..self.counts.clone()
        }
    }
}
