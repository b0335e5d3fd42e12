//! The atomic steps of a pool. See [the module above](super) for the rules that they keep.

use std::sync::Arc;
use std::task::Waker;
use std::{iter, mem};

use super::blocked::{BlockedOn, BlockedWait, BlockedWaitId, BlockedWaits};
use super::caller::{Caller, TaskLabel};
use super::internal_wait::{self, GiveUpWhen, NextStep, StepOutcome};
use super::placement::{self, Need, Placement, RoomRequest};
use super::producers::{ProducerId, ProducerKind, WaitingProducers};
use super::task_to_run::TaskToRun;
use super::workers::{ThreadKind, WorkerSet, WorkerShared, WorkerStatus};
use crate::executor::base::Runnable;
use crate::executor::base::tuning::MAX_SEARCHERS;
use crate::executor::config::Limits;
use crate::executor::monitoring::{Backlog, BacklogMonitor, Stats};
use crate::executor::queue::{
    Front, Key, QueueAddress, Route, TaskLocation, TaskQueue, TimerId, TimerShutdown, Timers,
    WorkerId,
};
use crate::sync::{Deadline, Instant};
use crate::thread::{JoinHandle, MAX_THREADS};

/// A pool only moves down this list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Running,
    /// New tasks are refused, and the accepted ones go on.
    Draining,
    /// The termination hook is running.
    Terminating,
    Terminated,
}

/// What must be done once the lock is released.
#[derive(Default)]
pub(crate) struct Wakeups {
    pub worker: Option<Arc<WorkerShared>>,
    /// A thread and a future.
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

/// What an idle worker must do next.
pub(crate) enum IdleAction {
    Run(TaskToRun),
    Retire,
    /// Poll the pool's `needs_worker` flag, and ask again.
    Search,
    SleepUntil(Deadline),
    /// The same, but this many futures have been woken to submit, and others wait behind them. In
    /// case nobody polls them, sleep only briefly and then call [`PoolState::wake_more_futures`].
    AwaitFutures(Deadline, usize),
}

/// The fields that a fast push writes come first, here and in the queue, so that they share the
/// lock's cache line.
#[repr(C)]
pub(crate) struct PoolState {
    /// How many more tasks of priority 0 are sure to find room, and to call for no wake-up.
    fast_pushes: usize,
    /// The last value of [`needs_worker`](Self::needs_worker) that searchers were given.
    published_need: bool,
    phase: Phase,
    /// Empty in a scheduled executor.
    queue: TaskQueue,
    workers: WorkerSet,
    limits: Limits,
    /// Empty in a plain executor.
    timers: Timers,
    producers: WaitingProducers,
    blocked: BlockedWaits,
    backlog_monitor: Option<BacklogMonitor>,
    /// Only the counters are kept up to date. Workers count most completions themselves.
    counts: Stats,
    /// Set by a shutdown that lets periodic tasks go on.
    keeps_periodic: bool,
    /// Set by `shutdown_now`.
    is_stopped: bool,
}

/// Construction and figures.
impl PoolState {
    pub fn new(limits: Limits, backlog_monitor: Option<BacklogMonitor>) -> Self {
        Self {
            fast_pushes: 0,
            published_need: false,
            phase: Phase::Running,
            queue: TaskQueue::default(),
            workers: WorkerSet::default(),
            limits,
            timers: Timers::default(),
            producers: WaitingProducers::default(),
            blocked: BlockedWaits::default(),
            backlog_monitor,
            counts: Stats::default(),
            keeps_periodic: false,
            is_stopped: false,
        }
    }

    pub fn front(&self) -> Front {
        self.queue.front()
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The number of workers, without spares.
    pub fn size(&self) -> usize {
        self.workers.size()
    }

    pub fn count(&mut self, counter: fn(&mut Stats) -> &mut u64) {
        *counter(&mut self.counts) += 1;
    }

    /// Takes account of the tasks that workers have popped without the lock.
    #[inline]
    pub fn recount(&mut self) {
        self.queue.recount();
    }

    /// The queue's depth as users see it. Exact after [`recount`](Self::recount).
    pub fn depth(&self) -> usize {
        self.queued()
            .min(self.limits.capacity.unwrap_or(usize::MAX))
    }

    pub fn stats(&mut self) -> Stats {
        self.recount();
        let queue_depth = self.depth();
        // Whatever exceeds the capacity was accepted for an idle worker, and counts as its task.
        let handed_off = self.queued() - queue_depth;
        Stats {
            pool_size: self.workers.size(),
            largest_pool_size: self.workers.largest(),
            core_threads: self.limits.core,
            max_threads: self.limits.max,
            active: self.workers.count(WorkerStatus::Busy) + handed_off,
            queue_depth,
            queue_capacity: self.limits.capacity,
            completed: self.counts.completed + self.workers.completed(),
            ..self.counts.clone()
        }
    }

    /// Whether tasks may be waiting for a worker or a key.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.queue.ready_at_most() + self.queue.held() > 0 || self.timers.is_behind()
    }

    fn queued(&self) -> usize {
        self.queue.ready_at_most() + self.queue.held() + self.timers.pending()
    }

    #[inline]
    fn backlog_at_most(&self) -> usize {
        placement::backlog_at_most(&self.queue, &self.workers)
    }
}

/// Releasing the lock.
impl PoolState {
    /// Restores [the rules](super). `publish_need` is told when the need for a worker changes.
    #[inline(always)]
    pub fn restore_invariants(&mut self, publish_need: impl FnOnce(bool)) -> Wakeups {
        let mut wakeups = Wakeups::default();
        self.queue.track_shortened_keys(!self.producers.is_empty());
        if self.producers.is_empty() && self.backlog_monitor.is_none() {
            self.queue.set_front_closed(self.workers_must_check_in());
        } else {
            self.notify_depth_observers(&mut wakeups);
        }
        let needs_worker = self.needs_worker();
        if self.published_need != needs_worker {
            self.published_need = needs_worker;
            publish_need(needs_worker);
        }
        if needs_worker {
            // One searcher is enough for progress. But on a busy machine it may be waiting for a
            // core, and a producer that has filled the queue meanwhile should not wait with it.
            let enough = if self.producers.is_empty() {
                1
            } else {
                MAX_SEARCHERS
            };
            wakeups.worker = self.workers.wake_one(enough);
        }
        self.fast_pushes = self.fast_push_allowance();
        wakeups
    }

    /// The event in [`Wakeups::backlog`] has been delivered, so the next may be.
    pub fn backlog_reported(&mut self) {
        self.backlog_monitor
            .iter_mut()
            .for_each(BacklogMonitor::reported);
    }

    /// Rules 3 and 4, for waiting producers and the backlog callback.
    fn notify_depth_observers(&mut self, wakeups: &mut Wakeups) {
        let at_most = self.backlog_at_most();
        let is_watched = !self.producers.is_empty()
            || (self.backlog_monitor).is_some_and(|monitor| monitor.needs_exact_depth(at_most));
        self.queue
            .set_front_closed(is_watched || self.workers_must_check_in());
        if is_watched {
            self.queue.recount();
        }
        let depth = self.backlog_at_most();
        wakeups.backlog =
            (self.backlog_monitor.as_mut()).and_then(|monitor| monitor.observe(depth));
        if !self.producers.is_empty() {
            let kinds = [ProducerKind::Thread, ProducerKind::Future];
            wakeups.producers = kinds.map(|kind| self.take_admissible_producer(kind));
            self.break_deadlock();
        }
    }

    /// Whether workers must take the lock between tasks, to retire or to get a lent permit back.
    #[inline]
    fn workers_must_check_in(&self) -> bool {
        self.is_above_max() || self.workers.count(WorkerStatus::BusySpare) > 0
    }

    /// Whether an idle worker may have something to do.
    #[inline]
    fn needs_worker(&self) -> bool {
        self.queue.ready_at_most() > 0
            || self.is_closing()
            || self.is_above_max()
            || self.has_unwatched_timer()
    }

    #[inline]
    fn is_above_max(&self) -> bool {
        self.workers.size() > self.limits.max
    }

    /// Whether a worker that finds nothing to run should exit at once.
    #[inline]
    fn is_closing(&self) -> bool {
        self.phase != Phase::Running && self.timers.pending() == 0
    }

    /// Whether a timer is due before any sleeping worker would wake.
    #[inline]
    fn has_unwatched_timer(&self) -> bool {
        self.timers.pending() > 0 && self.timers.earliest() < self.workers.timer_deadline()
    }

    #[inline]
    fn fast_push_allowance(&self) -> usize {
        let is_steady = self.phase == Phase::Running
            && self.workers.size() >= self.limits.core.max(1)
            && !self.workers.needs_wake_up();
        let capacity = self.limits.capacity.unwrap_or(usize::MAX);
        let limit = (self.backlog_monitor.as_ref())
            .map_or(capacity, |monitor| monitor.quiet_up_to().min(capacity));
        usize::from(is_steady) * limit.saturating_sub(self.backlog_at_most())
    }
}

/// Adding and removing tasks.
impl PoolState {
    /// Queues a task of priority 0 if that is sure to break no rule, and otherwise gives `closure`
    /// back. The lock may then be released without
    /// [`restore_invariants`](Self::restore_invariants).
    ///
    /// Everything here is inlined, so that the task is built directly in the queue.
    #[inline(always)]
    pub fn try_fast_push<F, R>(
        &mut self,
        route: Route,
        closure: F,
        make_task: impl FnOnce(F, QueueAddress) -> (Runnable, R),
        publish_need: impl FnOnce(bool),
    ) -> Result<R, F> {
        let key_queue_len = self.queue.key_queue_len(route);
        if self.fast_pushes == 0 || key_queue_len.is_some_and(|len| len >= self.limits.per_key) {
            return Err(closure);
        }
        self.fast_pushes -= 1;
        let address = self.queue.next_address(route);
        let (task, handle) = make_task(closure, address);
        self.queue.push(address, task);
        if key_queue_len.is_none() && !self.published_need {
            self.published_need = true;
            publish_need(true);
        }
        Ok(handle)
    }

    /// Exact after [`recount`](Self::recount).
    #[inline]
    pub fn placement(&self, request: RoomRequest) -> Placement {
        Need::of(request, &self.queue, &self.limits)
            .map_or(Placement::Nowhere, |need| self.placement_for(need))
    }

    #[inline]
    fn placement_for(&self, need: Need) -> Placement {
        Placement::of(need, &self.queue, &self.workers, &self.limits)
    }

    /// The address for the next call of [`push`](Self::push).
    #[inline]
    pub fn next_address(&mut self, route: Route) -> QueueAddress {
        self.queue.next_address(route)
    }

    /// Queues `task`, or gives it to the worker that was started for it.
    #[inline]
    pub fn push(&mut self, address: QueueAddress, task: Runnable, new_worker: Option<WorkerId>) {
        match new_worker {
            None => self.queue.push(address, task),
            Some(worker) => {
                let task = self.queue.bypass(address, task, worker);
                self.workers.give_first_task(worker, task.into());
            }
        }
    }

    /// Removes a task so that one on `route` fits, unless all of them are more urgent.
    pub fn evict_for(&mut self, route: Route) -> Option<Runnable> {
        let evicted = self.queue.evict_for(route, self.limits.per_key)?;
        self.counts.discarded += 1;
        Some(evicted)
    }

    #[inline]
    pub fn add_timer<R>(
        &mut self,
        due: Deadline,
        is_periodic: bool,
        make_task: impl FnOnce(TimerId) -> (Runnable, R),
    ) -> R {
        let (task, handle) = make_task(self.timers.next_id());
        self.timers.insert(due, is_periodic, task);
        handle
    }

    /// Counts a cancellation, and gives the task if the pool still holds it.
    pub fn remove_cancelled(&mut self, location: TaskLocation) -> Option<Runnable> {
        self.counts.cancelled += 1;
        match location {
            TaskLocation::Queue(address) => self.queue.remove(address),
            TaskLocation::Timer(timer) => self.timers.remove(timer),
            TaskLocation::Outside => None,
        }
    }

    /// A task of `key` has ended, so the next may start.
    #[inline]
    pub fn release_key(&mut self, key: Key) {
        self.queue.finish(key);
        self.offer_turn(key);
    }

    /// Sets the next run of a periodic task, or gives the task back if its series has ended.
    pub fn rearm(
        &mut self,
        id: TimerId,
        task: Runnable,
        next_run: Option<Deadline>,
    ) -> Option<Runnable> {
        let may_go_on = |due: &Deadline| {
            self.phase == Phase::Running || (self.keeps_periodic && *due != Deadline::Never)
        };
        let ended = match next_run.filter(may_go_on) {
            Some(due) => self.timers.rearm(id, due, task).err(),
            None => Some(task),
        };
        match ended {
            Some(_) => _ = self.timers.remove(id),
            None => self.blocked.wake_on_timer(id),
        }
        ended
    }
}

/// Producers that wait for room.
impl PoolState {
    /// Puts a producer in line. One that gives its `previous` id keeps its position.
    pub fn add_producer(
        &mut self,
        previous: Option<ProducerId>,
        kind: ProducerKind,
        request: RoomRequest,
        waker: Waker,
    ) -> ProducerId {
        let id = previous.unwrap_or_else(|| self.producers.new_id(kind, request.route.key()));
        self.producers.insert(id, request, waker);
        id
    }

    /// Gives the producer's waker, unless it has been woken.
    pub fn withdraw_producer(&mut self, id: ProducerId) -> Option<Waker> {
        self.producers.withdraw(id)
    }

    /// Gives as many more futures to wake as have failed to return since
    /// [`IdleAction::AwaitFutures`] reported `unpolled`. So their number doubles each time.
    pub fn wake_more_futures(&mut self, unpolled: usize) -> Vec<Waker> {
        let more = unpolled.min(self.producers.unpolled_futures());
        let futures = iter::from_fn(|| self.take_admissible_producer(ProducerKind::Future));
        futures.take(more).collect()
    }

    /// The earliest producer of a kind that would be admitted now.
    fn admissible_producer(&mut self, kind: ProducerKind) -> Option<ProducerId> {
        if self.producers.is_empty() {
            return None;
        }
        for key in self.queue.take_shortened_keys() {
            self.producers.reconsider(key);
        }
        let met = Need::ALL.map(|need| self.placement_for(need) != Placement::Nowhere);
        let need_of = |request| Need::of(request, &self.queue, &self.limits);
        self.producers
            .find(kind, |need| met[need as usize], need_of)
    }

    fn take_admissible_producer(&mut self, kind: ProducerKind) -> Option<Waker> {
        let id = self.admissible_producer(kind)?;
        self.producers.take_waker(id)
    }
}

/// A thread's life.
impl PoolState {
    /// The id that the next call of [`add_thread`](Self::add_thread) will use.
    pub fn next_thread_id(&self) -> WorkerId {
        self.workers.next_id()
    }

    pub fn add_thread(
        &mut self,
        kind: ThreadKind,
        shared: Arc<WorkerShared>,
        thread: JoinHandle<()>,
    ) {
        self.workers.insert(kind, shared, thread);
    }

    /// A worker's first task, or a spare's next.
    pub fn take_assigned(&mut self, id: WorkerId) -> Option<TaskToRun> {
        self.workers.take_assigned(id)
    }

    /// The next queued task or due timer.
    #[inline(always)]
    pub fn take_next(&mut self, id: WorkerId) -> Option<TaskToRun> {
        let queued = self.queue.pop(id).map(TaskToRun::from);
        queued.or_else(|| self.timers.fire_earliest().map(TaskToRun::from))
    }

    /// Retires a worker between tasks if the pool has too many, and says whether it did.
    #[inline]
    pub fn retire_if_above_max(&mut self, id: WorkerId) -> bool {
        let is_above_max = self.is_above_max();
        if is_above_max {
            self.retire(id);
        }
        is_above_max
    }

    pub fn retire(&mut self, id: WorkerId) {
        self.workers.set(id, WorkerStatus::Retired);
    }

    /// Decides what an idle worker does, and gives it the status to match.
    ///
    /// The worker keeps `expendable_since`, the start of its keep-alive, for as long as it is idle.
    pub fn idle_action(
        &mut self,
        id: WorkerId,
        expendable_since: &mut Option<Instant>,
        wants_to_search: bool,
    ) -> IdleAction {
        self.workers.set(id, WorkerStatus::Searching);
        // Even above the maximum, a worker stays if a task was accepted because it was idle.
        if self.is_above_max() && self.ready_tasks() < self.workers.idle() {
            self.retire(id);
            return IdleAction::Retire;
        }
        if let Some(to_run) = self.take_next(id) {
            self.workers.set(id, WorkerStatus::Busy);
            return IdleAction::Run(to_run);
        }
        let retire_at = self.keep_alive_deadline(expendable_since);
        let awaits_futures = self.admissible_producer(ProducerKind::Future).is_some();
        if self.is_closing() || (retire_at.has_passed() && !awaits_futures) {
            self.retire(id);
            IdleAction::Retire
        } else if wants_to_search
            && self.workers.count(WorkerStatus::Searching) <= MAX_SEARCHERS
            && !self.has_unwatched_timer()
        {
            IdleAction::Search
        } else if awaits_futures {
            IdleAction::AwaitFutures(self.fall_asleep(id), self.producers.unpolled_futures())
        } else {
            IdleAction::SleepUntil(self.fall_asleep(id).min(retire_at))
        }
    }

    /// Forgets a retired thread, and gives the one that exited before it, for it to join.
    pub fn remove_thread(&mut self, id: WorkerId) -> Option<JoinHandle<()>> {
        self.workers.remove(id)
    }

    /// Once the pool has terminated, joining this thread joins them all.
    pub fn take_last_thread(&mut self) -> Option<JoinHandle<()>> {
        self.workers.take_last_exited()
    }

    /// When an idle worker's keep-alive ends. It runs only while the pool could do without the
    /// worker.
    fn keep_alive_deadline(&self, expendable_since: &mut Option<Instant>) -> Deadline {
        let needed = (self.limits.resident()).max(usize::from(self.timers.pending() > 0));
        if self.workers.size() <= needed {
            *expendable_since = None;
            return Deadline::Never;
        }
        let since = *expendable_since.get_or_insert_with(Instant::now);
        Deadline::since(since, self.limits.keep_alive)
    }

    /// Gives the time at which the worker must wake for a timer.
    fn fall_asleep(&mut self, id: WorkerId) -> Deadline {
        self.workers.set(id, WorkerStatus::Asleep);
        if !self.has_unwatched_timer() {
            return Deadline::Never;
        }
        let due = self.timers.earliest();
        self.workers.set_timer_leader(id, due);
        due
    }

    fn ready_tasks(&mut self) -> usize {
        self.queue.recount();
        self.queue.ready_at_most()
    }
}

/// [Internal waits](internal_wait).
impl PoolState {
    /// Whether the caller's worker can go no further until the caller does.
    pub fn is_held_up_by(&self, caller: Caller) -> bool {
        self.workers.is_held_up_by(caller)
    }

    pub fn next_step(&self, caller: Caller, location: TaskLocation) -> NextStep {
        if !self.is_held_up_by(caller) {
            // The permit is in use by the task that forked the caller.
            NextStep::SleepUntil(Deadline::Never)
        } else if self.is_stopped && !matches!(location, TaskLocation::Outside) {
            NextStep::Return(StepOutcome::Stopped)
        } else {
            internal_wait::next_step(caller, location, &self.queue, &self.timers, &self.workers)
        }
    }

    pub fn has_worker_for_each_task(&mut self) -> bool {
        self.ready_tasks().max(1) <= self.workers.idle()
    }

    /// What `thread` must run for [`NextStep::Run`], unless a worker has just taken it from the
    /// front.
    pub fn take_for(&mut self, location: TaskLocation, thread: WorkerId) -> Option<TaskToRun> {
        match location {
            TaskLocation::Queue(address) => {
                self.queue.take_for(address, thread).map(TaskToRun::from)
            }
            TaskLocation::Timer(timer) => self.timers.fire(timer).map(TaskToRun::from),
            TaskLocation::Outside => None,
        }
    }

    pub fn idle_spare(&self) -> Option<WorkerId> {
        self.workers.idle_spare()
    }

    pub fn may_start_spare(&self) -> bool {
        self.workers.count(WorkerStatus::BusySpare) < MAX_THREADS
    }

    /// Has `spare` take the [`NextStep::Run`] for `location`, on the permit of `lender`.
    pub fn lend_permit(&mut self, lender: WorkerId, spare: WorkerId, location: TaskLocation) {
        if let Some(to_run) = self.take_for(location, spare) {
            self.workers.lend_permit(lender, spare, to_run);
        }
    }

    #[inline]
    pub fn has_lent_permit(&self, id: WorkerId) -> bool {
        self.workers.has_lent(id)
    }

    pub fn return_permit(&mut self, spare: WorkerId) {
        let lender = self.workers.return_permit(spare);
        self.blocked.wake_worker(lender);
    }

    pub fn add_blocked(&mut self, wait: BlockedWait) -> BlockedWaitId {
        self.blocked.insert(wait)
    }

    pub fn remove_blocked(&mut self, id: BlockedWaitId) {
        if let Some(BlockedOn::KeyedTask(key, _)) = self.blocked.remove(id) {
            // This waiter may have been offered the key's turn, and not come back to use it.
            self.offer_turn(key);
        }
    }

    /// See [`BlockedWaits::wake_forked_by`].
    pub fn wake_forked_by(&self, task: TaskLabel) -> bool {
        self.blocked.wake_forked_by(task)
    }

    /// Whether `caller`, which counts as blocked already, must stop waiting for room on `route`.
    pub fn must_refuse(&self, caller: Caller, route: Route, give_up_when: GiveUpWhen) -> bool {
        let has_filled_own_key_queue = !caller.may_be_detached
            && route.key().and_then(|key| self.queue.worker_running(key)) == Some(caller.worker)
            && self.queue.key_queue_len(route) >= Some(self.limits.per_key);
        self.is_held_up_by(caller)
            && (has_filled_own_key_queue
                || (give_up_when == GiveUpWhen::PermitIsFree
                    && self.workers.has_permit_for(caller))
                || self.is_deadlocked())
    }

    /// If no task of `key` is running, wakes the first waiter for one that has a permit to run it
    /// on.
    #[inline]
    fn offer_turn(&self, key: Key) {
        if self.blocked.len() > 0
            && self.queue.worker_running(key).is_none()
            && let Some(wait) =
                (self.blocked.on_key(key)).find(|wait| self.workers.has_permit_for(wait.caller()))
        {
            wait.wake();
        }
    }

    /// In a deadlock, wakes one internal producer. It is then refused, which lets the rest go on.
    fn break_deadlock(&self) {
        let mut producers = self.blocked.on_room().peekable();
        if producers.peek().is_some()
            && self.is_deadlocked()
            && let Some(wait) = producers.find(|wait| self.is_held_up_by(wait.caller()))
        {
            wait.wake();
        }
    }

    fn is_deadlocked(&self) -> bool {
        internal_wait::is_deadlocked(&self.queue, &self.workers, &self.blocked)
    }
}

/// Resizing and shutdown.
impl PoolState {
    /// Gives the producers that must be woken.
    pub fn set_limits(&mut self, limits: Limits) -> Vec<Waker> {
        let old = mem::replace(&mut self.limits, limits);
        if limits.resident() < old.resident() || limits.keep_alive != old.keep_alive {
            self.workers.wake_all();
        }
        if limits.max > old.max {
            // Many may fit now. If only one were woken, a future that nobody polls would block the
            // rest.
            self.producers.take_all_wakers()
        } else {
            Vec::new()
        }
    }

    /// Whether the pool is below its core size, and has a task that no worker is free for.
    pub fn needs_core_worker(&mut self) -> bool {
        self.workers.size() < self.limits.core && self.ready_tasks() > self.workers.idle()
    }

    /// Refuses new tasks. Gives the timers that must be cancelled, and the producers to wake.
    pub fn shut_down(&mut self, timers: TimerShutdown) -> (Vec<Runnable>, Vec<Waker>) {
        let producers = self.close(timers.keeps_periodic);
        (self.timers.remove_at_shutdown(timers), producers)
    }

    /// Refuses new tasks. Gives every task that has not started, and the producers to wake.
    pub fn stop(&mut self) -> (Vec<Runnable>, Vec<Waker>) {
        let producers = self.close(false);
        let mut tasks = self.queue.drain();
        tasks.append(&mut self.timers.drain());
        self.is_stopped = true;
        self.blocked.wake_all();
        (tasks, producers)
    }

    /// True once, when the pool is shut down and its last thread has been removed.
    pub fn begin_termination(&mut self) -> bool {
        let is_due = self.phase == Phase::Draining && !self.workers.has_threads();
        if is_due {
            self.phase = Phase::Terminating;
        }
        is_due
    }

    pub fn finish_termination(&mut self) {
        self.phase = Phase::Terminated;
    }

    fn close(&mut self, keeps_periodic: bool) -> Vec<Waker> {
        // A later shutdown may end the periodic tasks, but cannot revive them.
        if self.phase == Phase::Running {
            (self.phase, self.keeps_periodic) = (Phase::Draining, true);
        }
        self.keeps_periodic &= keeps_periodic;
        self.workers.wake_all();
        self.producers.take_all_wakers()
    }
}
