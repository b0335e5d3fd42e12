//! Getting a task into a pool.
//!
//! A place is reserved before the closure is packed, so that a refusal can return it as it came.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::blocked::{BlockedOn, BlockedWait, BlockedWaitId, Signal};
use super::caller::Caller;
use super::lifecycle::Phase;
use super::producers::{ProducerId, ProducerKind, RoomRequest};
use super::state::{Placement, PoolState};
use super::{Locked, Pool, pacing};
use crate::executor::queue::{QueueAddress, Route, WorkerId};
use crate::executor::timers::TimerId;
use crate::executor::{Runnable, backoff};
use crate::sync::Deadline;
use crate::sync::atomic::Ordering;
use crate::task::{RejectReason, Rejected, lend_while};

/// A place for one task. It holds the pool's lock, so no user code may run until it is filled.
pub(in crate::executor) struct Reservation<'a> {
    state: Locked<'a>,
    address: QueueAddress,
    /// The thread that was started for this task, if one was.
    worker: Option<WorkerId>,
}

impl<'a> Reservation<'a> {
    #[inline]
    fn new(mut state: Locked<'a>, route: Route, worker: Option<WorkerId>) -> Self {
        let address = state.queue.address(route);
        Self {
            state,
            address,
            worker,
        }
    }

    #[inline]
    pub fn address(&self) -> QueueAddress {
        self.address
    }

    #[inline]
    pub fn fill(mut self, task: Runnable) {
        match self.worker {
            None => self.state.queue.push(self.address, task),
            Some(worker) => {
                let task = self.state.queue.bypass(self.address, task, worker);
                self.state.workers.give_first_task(worker, task.into());
            }
        }
    }
}

/// Why there is no place.
#[derive(Clone, Copy)]
pub(in crate::executor) struct Refusal {
    reason: RejectReason,
    depth: usize,
    /// The pool is alive and has workers, so that room will come.
    pub is_overflow: bool,
}

impl Refusal {
    const FORKED: Self = Self::outright(RejectReason::Forked, 0);

    const fn outright(reason: RejectReason, depth: usize) -> Self {
        Self {
            reason,
            depth,
            is_overflow: false,
        }
    }

    pub fn hand_back<F>(self, closure: F) -> Rejected<F> {
        Rejected::new(closure, self.reason, self.depth)
    }
}

impl RoomRequest {
    #[inline]
    pub fn new(route: Route) -> Self {
        Self {
            route,
            may_start_thread: true,
        }
    }
}

impl Pool {
    /// Queues a task of priority 0 on credit, or gives `closure` back if there is none. `pack`
    /// runs under the lock.
    ///
    /// Everything here is inlined, so the task is built where it will lie.
    #[inline(always)]
    pub fn push_on_credit<F, R>(
        &self,
        route: Route,
        closure: F,
        pack: impl FnOnce(F, QueueAddress) -> (Runnable, R),
    ) -> Result<R, F> {
        if !self.process.is_current() {
            return Err(closure);
        }
        let mut state = backoff::lock(&self.state);
        let key_queue = state.queue.key_queue_len(route);
        if state.credit == 0 || key_queue.is_some_and(|len| len >= state.limits.per_key) {
            return Err(closure);
        }
        state.credit -= 1;
        let address = state.queue.address(route);
        let (task, handle) = pack(closure, address);
        state.queue.push(address, task);
        if key_queue.is_none() && !state.needs_worker {
            state.needs_worker = true;
            self.needs_worker.store(true, Ordering::Relaxed);
        }
        Ok(handle)
    }

    /// Reserves a place, if there is one now.
    pub fn reserve(self: &Arc<Self>, route: Route) -> Result<Reservation<'_>, Refusal> {
        let mut state = self.lock_unless_forked().ok_or(Refusal::FORKED)?;
        let worker = self.find_place(&mut state, &mut RoomRequest::new(route))?;
        Ok(Reservation::new(state, route, worker))
    }

    /// Decides on exact figures, and starts a thread if that is the decision.
    ///
    /// The lock is held while the thread starts, so a failure has nothing to undo.
    fn find_place(
        self: &Arc<Self>,
        state: &mut Locked<'_>,
        request: &mut RoomRequest,
    ) -> Result<Option<WorkerId>, Refusal> {
        state.queue.recount();
        if state.phase != Phase::Running {
            return Err(Refusal::outright(RejectReason::ShutDown, state.depth()));
        }
        loop {
            match state.placement(*request) {
                Placement::Queue => return Ok(None),
                Placement::NewWorker => match self.start_worker(state) {
                    Ok(worker) => return Ok(Some(worker)),
                    Err(_) => request.may_start_thread = false,
                },
                Placement::Nowhere => break,
            }
        }
        Err(Refusal {
            reason: if request.may_start_thread {
                RejectReason::Full
            } else {
                RejectReason::NoThread
            },
            depth: state.depth(),
            is_overflow: state.workers.size() > 0,
        })
    }

    /// Reserves a place, if need be that of the task which it also returns. It overflows only if
    /// the new task is the least urgent.
    pub fn reserve_evicting(
        self: &Arc<Self>,
        route: Route,
    ) -> Result<(Reservation<'_>, Option<Runnable>), Refusal> {
        let mut state = self.lock_unless_forked().ok_or(Refusal::FORKED)?;
        let mut request = RoomRequest::new(route);
        let refusal = match self.find_place(&mut state, &mut request) {
            Ok(worker) => return Ok((Reservation::new(state, route, worker), None)),
            Err(refusal) if refusal.is_overflow => refusal,
            Err(refusal) => return Err(refusal),
        };
        let per_key = state.limits.per_key;
        if let Some(evicted) = state.queue.evict_for(route, per_key) {
            state.counts.discarded += 1;
            return Ok((Reservation::new(state, route, None), Some(evicted)));
        }
        // Workers may have emptied the front since it was counted.
        let worker = (self.find_place(&mut state, &mut request)).map_err(|_| refusal)?;
        Ok((Reservation::new(state, route, worker), None))
    }

    /// Reserves a place whether or not there is room, for a task that one of the pool's own is
    /// about to take out again by waiting for it.
    pub fn reserve_beyond_capacity(
        self: &Arc<Self>,
        route: Route,
    ) -> Result<Reservation<'_>, Refusal> {
        let mut state = self.lock_unless_forked().ok_or(Refusal::FORKED)?;
        match self.find_place(&mut state, &mut RoomRequest::new(route)) {
            Err(refusal) if !refusal.is_overflow => Err(refusal),
            place => Ok(Reservation::new(state, route, place.unwrap_or(None))),
        }
    }

    /// Waits for a place until `deadline`, or until `gives_up`, which is asked before each sleep and
    /// may keep the waker to end it. The pool's own tasks wait only as far as `give_up_when` goes.
    pub fn reserve_blocking(
        self: &Arc<Self>,
        route: Route,
        deadline: Deadline,
        give_up_when: GiveUpWhen,
        mut gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<Reservation<'_>, Refusal> {
        let attempt = || match self.reserve(route) {
            Err(refusal) if refusal.is_overflow && !deadline.has_passed() => Err(refusal.depth),
            answer => Ok(answer),
        };
        if let Ok(answer) = attempt() {
            return answer;
        }
        // One of the pool's own tasks may be what keeps the queue full, so it does not poll.
        let caller = self.caller();
        if caller.is_none()
            && let Some(answer) = pacing::poll_for_room(attempt)
        {
            return answer;
        }
        // These wakers are ours, so they may be dropped while the slot holds the lock.
        let mut wait = RoomWait::of(ProducerKind::Thread, self, route);
        loop {
            let signal = Signal::new();
            let waker = Waker::from(Arc::clone(&signal));
            let stall = caller.map(|caller| BlockedWait {
                caller,
                cause: BlockedOn::Room,
                signal: Arc::clone(&signal),
            });
            match wait.attempt(&waker, stall, give_up_when) {
                Attempt::Answered(answer) => return answer,
                Attempt::InLine(refusal) if deadline.has_passed() || gives_up(&waker) => {
                    return Err(refusal);
                }
                Attempt::InLine(_) => lend_while(|| signal.sleep(deadline)),
            }
        }
    }

    /// Adds a timer whose task `pack` makes, under the lock, once it is sure to be accepted.
    #[inline]
    pub fn add_timer<F, R>(
        self: &Arc<Self>,
        due: Deadline,
        is_periodic: bool,
        closure: F,
        pack: impl FnOnce(F, TimerId) -> (Runnable, R),
    ) -> Result<R, Rejected<F>> {
        let mut state = match self.reserve_timer() {
            Ok(state) => state,
            Err(refusal) => {
                self.count(|counts| &mut counts.rejected);
                return Err(refusal.hand_back(closure));
            }
        };
        let (task, handle) = pack(closure, state.timers.next_id());
        state.timers.insert(due, is_periodic, task);
        Ok(handle)
    }

    fn reserve_timer(self: &Arc<Self>) -> Result<Locked<'_>, Refusal> {
        let mut state = self.lock_unless_forked().ok_or(Refusal::FORKED)?;
        if state.phase != Phase::Running {
            return Err(Refusal::outright(RejectReason::ShutDown, state.depth()));
        }
        let size = state.workers.size();
        if size < state.limits.max && self.start_worker(&mut state).is_err() && size == 0 {
            return Err(Refusal::outright(RejectReason::NoThread, state.depth()));
        }
        Ok(state)
    }
}

/// How long one of the pool's own tasks waits for room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::executor) enum GiveUpWhen {
    /// For as long as some worker could make any.
    Deadlocked,
    /// Only while, besides, its own place is in use.
    PermitIsFree,
}

impl PoolState {
    /// Whether `caller`, which counts as blocked already, must stop waiting for room on `route`.
    fn must_refuse(&self, caller: Caller, route: Route, give_up_when: GiveUpWhen) -> bool {
        let has_filled_own_key_queue = !caller.may_be_detached
            && route.key().and_then(|key| self.queue.worker_running(key)) == Some(caller.worker)
            && self.queue.key_queue_len(route) >= Some(self.limits.per_key);
        self.workers.is_held_up_by(caller)
            && (has_filled_own_key_queue
                || (give_up_when == GiveUpWhen::PermitIsFree
                    && self.workers.has_permit_for(caller))
                || self.is_deadlocked())
    }
}

enum Attempt<'a> {
    Answered(Result<Reservation<'a>, Refusal>),
    InLine(Refusal),
}

/// One producer's wait for room. Dropping it withdraws from the line, and must come after the
/// [`Reservation`] is filled.
pub(in crate::executor) struct RoomWait<'a> {
    pool: &'a Arc<Pool>,
    request: RoomRequest,
    kind: ProducerKind,
    producer: Option<ProducerId>,
    /// Its entry among the waits of the pool's own tasks.
    stall: Option<BlockedWaitId>,
    /// Wakers are user code, so those that turn up under the lock are dropped later.
    spent: [Option<Waker>; 2],
}

impl<'a> RoomWait<'a> {
    pub fn new(pool: &'a Arc<Pool>, route: Route) -> Self {
        Self::of(ProducerKind::Future, pool, route)
    }

    fn of(kind: ProducerKind, pool: &'a Arc<Pool>, route: Route) -> Self {
        Self {
            pool,
            request: RoomRequest::new(route),
            kind,
            producer: None,
            stall: None,
            spent: [None, None],
        }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<Reservation<'a>, Refusal>> {
        match self.attempt(waker, None, GiveUpWhen::Deadlocked) {
            Attempt::Answered(answer) => Poll::Ready(answer),
            Attempt::InLine(_) => Poll::Pending,
        }
    }

    fn attempt(
        &mut self,
        waker: &Waker,
        stall: Option<BlockedWait>,
        give_up_when: GiveUpWhen,
    ) -> Attempt<'a> {
        self.drop_spent();
        let waker = waker.clone();
        let Some(mut state) = self.pool.lock_unless_forked() else {
            return Attempt::Answered(Err(Refusal::FORKED));
        };
        let (producer, route) = (self.producer, self.request.route);
        self.spent[0] = self.withdraw(&mut state);
        self.request.may_start_thread = true;
        let place = self.pool.find_place(&mut state, &mut self.request);
        if let Err(refusal) = place
            && refusal.is_overflow
        {
            let caller = stall.as_ref().map(|stall| stall.caller);
            self.stall = stall.map(|stall| state.blocked.enter(stall));
            if !caller.is_some_and(|caller| state.must_refuse(caller, route, give_up_when)) {
                let producer =
                    producer.unwrap_or_else(|| state.producers.arrive(self.kind, route.key()));
                self.producer = Some(producer);
                state.producers.insert(producer, self.request, waker);
                return Attempt::InLine(refusal);
            }
            self.withdraw(&mut state);
        }
        self.spent[1] = Some(waker);
        Attempt::Answered(place.map(|worker| Reservation::new(state, route, worker)))
    }

    /// Gives the waker, if it was still in line.
    fn withdraw(&mut self, state: &mut PoolState) -> Option<Waker> {
        if let Some(stall) = self.stall.take() {
            state.blocked.leave(stall);
        }
        state.producers.withdraw(self.producer.take()?)
    }

    fn drop_spent(&mut self) {
        for waker in &mut self.spent {
            self.pool.handler().discard(waker.take());
        }
    }
}

impl Drop for RoomWait<'_> {
    fn drop(&mut self) {
        // If this producer was woken, the release passes its turn on.
        let pool = self.pool;
        let waker = self
            .producer
            .and_then(|_| self.withdraw(&mut *pool.lock_unless_forked()?));
        pool.handler().discard(waker);
        self.drop_spent();
    }
}
