//! Getting a task into a pool without waiting.
//!
//! Room is reserved before the closure becomes a task, so that a refusal can return it as it came.

use std::sync::Arc;

use super::shared::{Pool, StateGuard};
use crate::executor::base::Runnable;
use crate::executor::queue::{QueueAddress, Route, TimerId, WorkerId};
use crate::executor::state::{Phase, Placement, PoolState, RoomRequest, ThreadKind};
use crate::sync::Deadline;
use crate::task::{RejectReason, Rejected};

/// Room for one task. It holds the pool's lock, so no user code may run until it is filled.
pub(crate) struct Reservation<'a> {
    state: StateGuard<'a>,
    address: QueueAddress,
    /// The worker that was started for this task, if one was.
    new_worker: Option<WorkerId>,
}

impl<'a> Reservation<'a> {
    #[inline]
    pub(super) fn new(
        mut state: StateGuard<'a>,
        route: Route,
        new_worker: Option<WorkerId>,
    ) -> Self {
        let address = state.next_address(route);
        Self {
            state,
            address,
            new_worker,
        }
    }

    #[inline]
    pub fn address(&self) -> QueueAddress {
        self.address
    }

    #[inline]
    pub fn fill(mut self, task: Runnable) {
        self.state.push(self.address, task, self.new_worker);
    }
}

/// Why a task was not admitted.
#[derive(Clone, Copy)]
pub(crate) struct NotAdmitted {
    reason: RejectReason,
    depth: usize,
    is_overflow: bool,
}

impl NotAdmitted {
    pub(super) const FORKED: Self = Self::outright(RejectReason::Forked, 0);

    /// A refusal to which no rejection policy applies.
    const fn outright(reason: RejectReason, depth: usize) -> Self {
        Self {
            reason,
            depth,
            is_overflow: false,
        }
    }

    /// Whether the pool is only full: it is running and has workers, so room will come.
    pub fn is_overflow(self) -> bool {
        self.is_overflow
    }

    pub(super) fn depth(self) -> usize {
        self.depth
    }

    pub fn hand_back<F>(self, closure: F) -> Rejected<F> {
        Rejected::new(closure, self.reason, self.depth)
    }
}

/// Applies the admission rule. Gives the worker that it started for the task, or `None` if the task
/// is to be queued.
///
/// The lock is held while the thread starts, so a failure has nothing to undo.
pub(super) fn admit(
    pool: &Arc<Pool>,
    state: &mut PoolState,
    request: &mut RoomRequest,
) -> Result<Option<WorkerId>, NotAdmitted> {
    state.recount();
    if state.phase() != Phase::Running {
        return Err(NotAdmitted::outright(RejectReason::ShutDown, state.depth()));
    }
    loop {
        match state.placement(*request) {
            Placement::Queue => return Ok(None),
            Placement::NewWorker => match pool.start_thread(state, ThreadKind::Worker) {
                Ok(worker) => return Ok(Some(worker)),
                Err(_) => request.may_start_thread = false,
            },
            Placement::Nowhere => break,
        }
    }
    Err(NotAdmitted {
        reason: if request.may_start_thread {
            RejectReason::Full
        } else {
            RejectReason::NoThread
        },
        depth: state.depth(),
        is_overflow: state.size() > 0,
    })
}

/// Reserves room, if there is any now.
pub(crate) fn reserve(pool: &Arc<Pool>, route: Route) -> Result<Reservation<'_>, NotAdmitted> {
    let mut state = pool.lock_unless_forked().ok_or(NotAdmitted::FORKED)?;
    let worker = admit(pool, &mut state, &mut RoomRequest::new(route))?;
    Ok(Reservation::new(state, route, worker))
}

/// Reserves room, if need be by evicting a task, which it also returns. It overflows only if the
/// new task is the least urgent.
pub(crate) fn reserve_evicting(
    pool: &Arc<Pool>,
    route: Route,
) -> Result<(Reservation<'_>, Option<Runnable>), NotAdmitted> {
    let mut state = pool.lock_unless_forked().ok_or(NotAdmitted::FORKED)?;
    let mut request = RoomRequest::new(route);
    let refusal = match admit(pool, &mut state, &mut request) {
        Ok(worker) => return Ok((Reservation::new(state, route, worker), None)),
        Err(refusal) if refusal.is_overflow => refusal,
        Err(refusal) => return Err(refusal),
    };
    if let Some(evicted) = state.evict_for(route) {
        return Ok((Reservation::new(state, route, None), Some(evicted)));
    }
    // Workers may have emptied the front since it was counted.
    let worker = admit(pool, &mut state, &mut request).map_err(|_| refusal)?;
    Ok((Reservation::new(state, route, worker), None))
}

/// Reserves room even in a full queue. It is for an internal caller that will at once take the task
/// out again, by waiting for it.
pub(crate) fn reserve_beyond_capacity(
    pool: &Arc<Pool>,
    route: Route,
) -> Result<Reservation<'_>, NotAdmitted> {
    let mut state = pool.lock_unless_forked().ok_or(NotAdmitted::FORKED)?;
    match admit(pool, &mut state, &mut RoomRequest::new(route)) {
        Err(refusal) if !refusal.is_overflow => Err(refusal),
        admitted => Ok(Reservation::new(state, route, admitted.unwrap_or(None))),
    }
}

/// Adds a timer. `make_task` runs under the lock, once the timer is sure to be accepted.
#[inline]
pub(crate) fn add_timer<F, R>(
    pool: &Arc<Pool>,
    due: Deadline,
    is_periodic: bool,
    closure: F,
    make_task: impl FnOnce(F, TimerId) -> (Runnable, R),
) -> Result<R, Rejected<F>> {
    match admit_timer(pool) {
        Ok(mut state) => Ok(state.add_timer(due, is_periodic, |id| make_task(closure, id))),
        Err(refusal) => {
            pool.count(|counts| &mut counts.rejected);
            Err(refusal.hand_back(closure))
        }
    }
}

fn admit_timer(pool: &Arc<Pool>) -> Result<StateGuard<'_>, NotAdmitted> {
    let mut state = pool.lock_unless_forked().ok_or(NotAdmitted::FORKED)?;
    if state.phase() != Phase::Running {
        return Err(NotAdmitted::outright(RejectReason::ShutDown, state.depth()));
    }
    let size = state.size();
    if size < state.limits().max
        && pool.start_thread(&mut state, ThreadKind::Worker).is_err()
        && size == 0
    {
        return Err(NotAdmitted::outright(RejectReason::NoThread, state.depth()));
    }
    Ok(state)
}
