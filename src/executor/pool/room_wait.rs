//! Waiting for room in a full pool, as a thread or as a future.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::admission::{self, NotAdmitted, Reservation};
use super::shared::Pool;
use super::{current_task, pacing};
use crate::executor::queue::Route;
use crate::executor::state::{
    BlockedOn, BlockedWait, BlockedWaitId, GiveUpWhen, PoolState, ProducerId, ProducerKind,
    RoomRequest, Signal,
};
use crate::sync::Deadline;
use crate::task::while_blocked;

/// Blocks until there is room, `deadline` passes or `gives_up`. That is asked before each sleep,
/// and may keep the waker to end it. The pool's own tasks are also refused as `give_up_when` says.
pub(crate) fn reserve_blocking(
    pool: &Arc<Pool>,
    route: Route,
    deadline: Deadline,
    give_up_when: GiveUpWhen,
    mut gives_up: impl FnMut(&Waker) -> bool,
) -> Result<Reservation<'_>, NotAdmitted> {
    let attempt = || match admission::reserve(pool, route) {
        Err(refusal) if refusal.is_overflow() && !deadline.has_passed() => Err(refusal.depth()),
        answer => Ok(answer),
    };
    if let Ok(answer) = attempt() {
        return answer;
    }
    // One of the pool's own tasks may be what keeps the queue full, so it does not poll.
    let caller = current_task::caller(pool);
    if caller.is_none()
        && let Some(answer) = pacing::poll_for_room(attempt)
    {
        return answer;
    }
    // This wait's wakers run no user code, so it may be dropped while the reservation holds the
    // lock.
    let mut wait = RoomWait::new(ProducerKind::Thread, pool, route);
    loop {
        let signal = Signal::new();
        let waker = Waker::from(Arc::clone(&signal));
        let blocked = caller.map(|caller| BlockedWait::new(caller, BlockedOn::Room, &signal));
        match wait.attempt(&waker, blocked, give_up_when) {
            RoomAttempt::Answered(answer) => return answer,
            RoomAttempt::InLine(refusal) if deadline.has_passed() || gives_up(&waker) => {
                return Err(refusal);
            }
            RoomAttempt::InLine(_) => while_blocked(|| signal.sleep(deadline)),
        }
    }
}

enum RoomAttempt<'a> {
    Answered(Result<Reservation<'a>, NotAdmitted>),
    /// The producer will be woken to try again. This is its answer if it stops waiting.
    InLine(NotAdmitted),
}

/// One producer's wait for room. Dropping it withdraws from the line. A future's must be dropped
/// after its [`Reservation`] is filled.
pub(crate) struct RoomWait<'a> {
    pool: &'a Arc<Pool>,
    request: RoomRequest,
    kind: ProducerKind,
    /// Set while it is in line, or has been woken and not yet tried again.
    producer: Option<ProducerId>,
    /// Set likewise, if the producer is one of the pool's own tasks.
    blocked: Option<BlockedWaitId>,
    /// Wakers that were finished with under the lock. Dropping one is user code, so that comes
    /// later.
    spent_wakers: [Option<Waker>; 2],
}

impl<'a> RoomWait<'a> {
    pub fn for_future(pool: &'a Arc<Pool>, route: Route) -> Self {
        Self::new(ProducerKind::Future, pool, route)
    }

    fn new(kind: ProducerKind, pool: &'a Arc<Pool>, route: Route) -> Self {
        Self {
            pool,
            request: RoomRequest::new(route),
            kind,
            producer: None,
            blocked: None,
            spent_wakers: [None, None],
        }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<Reservation<'a>, NotAdmitted>> {
        match self.attempt(waker, None, GiveUpWhen::Deadlocked) {
            RoomAttempt::Answered(answer) => Poll::Ready(answer),
            RoomAttempt::InLine(_) => Poll::Pending,
        }
    }

    fn attempt(
        &mut self,
        waker: &Waker,
        blocked: Option<BlockedWait>,
        give_up_when: GiveUpWhen,
    ) -> RoomAttempt<'a> {
        self.drop_spent_wakers();
        let waker = waker.clone();
        let Some(mut state) = self.pool.lock_unless_forked() else {
            return RoomAttempt::Answered(Err(NotAdmitted::FORKED));
        };
        let (previous, route) = (self.producer, self.request.route);
        self.spent_wakers[0] = self.withdraw(&mut state);
        self.request = RoomRequest::new(route);
        let admitted = admission::admit(self.pool, &mut state, &mut self.request);
        if let Err(refusal) = admitted
            && refusal.is_overflow()
        {
            let caller = blocked.as_ref().map(BlockedWait::caller);
            // Entered first, so that the test for a deadlock counts this wait too.
            self.blocked = blocked.map(|wait| state.add_blocked(wait));
            if !caller.is_some_and(|caller| state.must_refuse(caller, route, give_up_when)) {
                self.producer = Some(state.add_producer(previous, self.kind, self.request, waker));
                return RoomAttempt::InLine(refusal);
            }
            self.withdraw(&mut state);
        }
        self.spent_wakers[1] = Some(waker);
        RoomAttempt::Answered(admitted.map(|worker| Reservation::new(state, route, worker)))
    }

    /// Gives the waker, if it was still in line.
    fn withdraw(&mut self, state: &mut PoolState) -> Option<Waker> {
        if let Some(wait) = self.blocked.take() {
            state.remove_blocked(wait);
        }
        state.withdraw_producer(self.producer.take()?)
    }

    fn drop_spent_wakers(&mut self) {
        for waker in &mut self.spent_wakers {
            self.pool.handler().discard(waker.take());
        }
    }
}

impl Drop for RoomWait<'_> {
    fn drop(&mut self) {
        // If this producer had been woken, the release of the lock wakes the next in its stead.
        let pool = self.pool;
        let waker = (self.producer).and_then(|_| self.withdraw(&mut *pool.lock_unless_forked()?));
        pool.handler().discard(waker);
        self.drop_spent_wakers();
    }
}
