//! Getting a task into a pool.
//!
//! A place is reserved before the closure is packed, so that a refusal can return it as it came.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::lifecycle::Phase;
use super::state::Placement;
use super::waiters::{Request, Seniority};
use super::{Locked, Pool, pacing};
use crate::executor::queue::{Address, Route, WorkerId};
use crate::executor::timers::TimerId;
use crate::executor::{Runnable, backoff};
use crate::sync::atomic::Ordering;
use crate::sync::{Deadline, Parker};
use crate::task::{RejectReason, Rejected, lend_while};

/// A place for one task. It holds the pool's lock, so no user code may run until it is filled.
pub(in crate::executor) struct Slot<'a> {
    state: Locked<'a>,
    address: Address,
    /// The thread that was started for this task, if one was.
    worker: Option<WorkerId>,
}

impl<'a> Slot<'a> {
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
    pub fn address(&self) -> Address {
        self.address
    }

    #[inline]
    pub fn fill(mut self, task: Runnable) {
        match self.worker {
            None => self.state.queue.push(self.address, task),
            Some(worker) => {
                let task = self.state.queue.bypass(self.address, task, worker);
                self.state.crew.give_first_task(worker, task);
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

impl Request {
    #[inline]
    fn new(route: Route) -> Self {
        Self {
            route,
            may_start_thread: true,
            blocks_worker: false,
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
        pack: impl FnOnce(F, Address) -> (Runnable, R),
    ) -> Result<R, F> {
        if !self.process.is_current() {
            return Err(closure);
        }
        let mut state = backoff::lock(&self.state);
        let lane = state.queue.lane_len(route);
        if state.credit == 0 || lane.is_some_and(|len| len >= state.limits.per_key) {
            return Err(closure);
        }
        state.credit -= 1;
        let address = state.queue.address(route);
        let (task, handle) = pack(closure, address);
        state.queue.push(address, task);
        if lane.is_none() && !state.has_news {
            state.has_news = true;
            self.has_news.store(true, Ordering::Relaxed);
        }
        Ok(handle)
    }

    /// Reserves a place, if there is one now.
    pub fn reserve(self: &Arc<Self>, route: Route) -> Result<Slot<'_>, Refusal> {
        let mut state = self.try_enter().ok_or(Refusal::FORKED)?;
        let worker = self.find_place(&mut state, &mut Request::new(route))?;
        Ok(Slot::new(state, route, worker))
    }

    /// Decides on exact figures, and starts a thread if that is the decision.
    ///
    /// The lock is held while the thread starts, so a failure has nothing to undo.
    fn find_place(
        self: &Arc<Self>,
        state: &mut Locked<'_>,
        request: &mut Request,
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
            is_overflow: state.crew.size() > 0,
        })
    }

    /// Reserves a place, if need be that of the task which it also returns. It overflows only if
    /// the new task is the least urgent.
    pub fn reserve_evicting(
        self: &Arc<Self>,
        route: Route,
    ) -> Result<(Slot<'_>, Option<Runnable>), Refusal> {
        let mut state = self.try_enter().ok_or(Refusal::FORKED)?;
        let mut request = Request::new(route);
        let refusal = match self.find_place(&mut state, &mut request) {
            Ok(worker) => return Ok((Slot::new(state, route, worker), None)),
            Err(refusal) if refusal.is_overflow => refusal,
            Err(refusal) => return Err(refusal),
        };
        let per_key = state.limits.per_key;
        if let Some(evicted) = state.queue.evict_for(route, per_key) {
            state.counts.discarded += 1;
            return Ok((Slot::new(state, route, None), Some(evicted)));
        }
        // Workers may have emptied the front since it was counted.
        let worker = (self.find_place(&mut state, &mut request)).map_err(|_| refusal)?;
        Ok((Slot::new(state, route, worker), None))
    }

    /// Waits for a place until `deadline`, or until `gives_up`, which is asked before each sleep and
    /// may keep the parker to end it.
    pub fn reserve_blocking(
        self: &Arc<Self>,
        route: Route,
        deadline: Deadline,
        mut gives_up: impl FnMut(&Arc<Parker>) -> bool,
    ) -> Result<Slot<'_>, Refusal> {
        let attempt = || match self.reserve(route) {
            Err(refusal) if refusal.is_overflow && !deadline.has_passed() => None,
            answer => Some(answer),
        };
        if let Some(answer) = pacing::poll_for_room(attempt) {
            return answer;
        }
        let parker = Parker::current();
        let waker = Waker::from(Arc::clone(&parker));
        // This waker is ours, so it may be dropped while the slot holds the lock.
        let mut wait = RoomWait::new(self, route);
        wait.request.blocks_worker = self.this.id.current_worker().is_some();
        loop {
            match wait.attempt(&waker) {
                Attempt::Answered(answer) => return answer,
                Attempt::InLine(refusal) if deadline.has_passed() || gives_up(&parker) => {
                    return Err(refusal);
                }
                Attempt::InLine(_) => lend_while(|| parker.park_until(deadline)),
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
        let mut state = self.try_enter().ok_or(Refusal::FORKED)?;
        if state.phase != Phase::Running {
            return Err(Refusal::outright(RejectReason::ShutDown, state.depth()));
        }
        let size = state.crew.size();
        if size < state.limits.max && self.start_worker(&mut state).is_err() && size == 0 {
            return Err(Refusal::outright(RejectReason::NoThread, state.depth()));
        }
        Ok(state)
    }
}

enum Attempt<'a> {
    Answered(Result<Slot<'a>, Refusal>),
    InLine(Refusal),
}

/// One producer's wait for room. Dropping it withdraws from the line, and must come after the
/// [`Slot`] is filled.
pub(in crate::executor) struct RoomWait<'a> {
    pool: &'a Arc<Pool>,
    request: Request,
    seniority: Option<Seniority>,
    /// Wakers are user code, so those that turn up under the lock are dropped later.
    spent: [Option<Waker>; 2],
}

impl<'a> RoomWait<'a> {
    pub fn new(pool: &'a Arc<Pool>, route: Route) -> Self {
        Self {
            pool,
            request: Request::new(route),
            seniority: None,
            spent: [None, None],
        }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<Slot<'a>, Refusal>> {
        match self.attempt(waker) {
            Attempt::Answered(answer) => Poll::Ready(answer),
            Attempt::InLine(_) => Poll::Pending,
        }
    }

    fn attempt(&mut self, waker: &Waker) -> Attempt<'a> {
        self.drop_spent();
        let waker = waker.clone();
        let Some(mut state) = self.pool.try_enter() else {
            return Attempt::Answered(Err(Refusal::FORKED));
        };
        let seniority = self.seniority.take();
        self.spent[0] = seniority.and_then(|seniority| state.waiters.remove(seniority));
        self.request.may_start_thread = true;
        let place = self.pool.find_place(&mut state, &mut self.request);
        if let Err(refusal) = place
            && refusal.is_overflow
            && !(self.request.blocks_worker && state.is_gridlocked(1))
        {
            let seniority = seniority.unwrap_or_else(|| state.waiters.arrive());
            self.seniority = Some(seniority);
            state.waiters.insert(seniority, self.request, waker);
            return Attempt::InLine(refusal);
        }
        self.spent[1] = Some(waker);
        Attempt::Answered(place.map(|worker| Slot::new(state, self.request.route, worker)))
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
        let withdraw = |seniority| self.pool.try_enter()?.waiters.remove(seniority);
        self.pool
            .handler()
            .discard(self.seniority.and_then(withdraw));
        self.drop_spent();
    }
}
