//! A closure that is being submitted, and each thing that can become of it.

use std::sync::Arc;
use std::task::Waker;

use super::factory::TaskFactory;
use crate::executor::base::{RunOutcome, Runnable, TaskMeta};
use crate::executor::config::CustomPolicy;
use crate::executor::pool::admission::{NotAdmitted, Reservation};
use crate::executor::pool::{Pool, current_task, room_wait};
use crate::executor::queue::{Route, TaskLocation};
use crate::executor::state::GiveUpWhen;
use crate::stack::with_room;
use crate::sync::{Deadline, Instant};
use crate::task::Rejected;

/// A closure on its way into a pool, which can still be handed back as it came.
pub(crate) struct Submission<'a, F, P> {
    pool: &'a Arc<Pool>,
    closure: F,
    meta: TaskMeta,
    factory: P,
}

impl<'a, F, P: TaskFactory<F>> Submission<'a, F, P> {
    /// Captures the submitter's context. That is user code, so it comes before any reservation.
    #[inline]
    pub fn new(pool: &'a Arc<Pool>, closure: F, factory: P) -> Self {
        let meta = pool.capture_meta(|| Some(Instant::now()));
        Self {
            pool,
            closure,
            meta,
            factory,
        }
    }

    #[inline]
    pub fn enqueue(self, reservation: Reservation<'_>) -> P::Handle {
        let (task, handle) = self.into_task(TaskLocation::Queue(reservation.address()));
        reservation.fill(task);
        handle
    }

    /// Waits for room as [`room_wait::reserve_blocking`] does.
    pub fn enqueue_blocking(
        self,
        route: Route,
        deadline: Deadline,
        give_up_when: GiveUpWhen,
        gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, (Self, NotAdmitted)> {
        match room_wait::reserve_blocking(self.pool, route, deadline, give_up_when, gives_up) {
            Ok(reservation) => Ok(self.enqueue(reservation)),
            Err(refusal) => Err((self, refusal)),
        }
    }

    pub fn run_here(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.caller_ran);
        let (mut task, handle) = self.into_task(TaskLocation::Outside);
        let stop = current_task::stop_token_for_caller(pool);
        if let RunOutcome::Panicked(Some(payload)) = task.run_under(&stop) {
            pool.handler().report(payload);
        }
        handle
    }

    pub fn discard(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.discarded);
        let (task, handle) = self.into_task(TaskLocation::Outside);
        pool.handler().discard(task);
        handle
    }

    /// Lets a custom policy take the task, and hands the closure back if it does not.
    pub fn offer_to(
        self,
        policy: &CustomPolicy,
        refusal: NotAdmitted,
    ) -> Result<P::Handle, Rejected<F>> {
        let pool = self.pool;
        pool.count(|counts| &mut counts.rejected);
        let (mut offered, mut handle) = (Some(self), None);
        let mut take = || {
            let submission = offered.take().expect("an overflow is taken once");
            let (task, new_handle) = submission.into_task(TaskLocation::Outside);
            handle = Some(new_handle);
            task
        };
        with_room(|| policy.call(&mut take, &pool.stats()));
        match offered {
            Some(declined) => Err(refusal.hand_back(declined.closure)),
            None => Ok(handle.expect("taking the task made its handle")),
        }
    }

    pub fn reject(self, refusal: NotAdmitted) -> Rejected<F> {
        self.pool.count(|counts| &mut counts.rejected);
        refusal.hand_back(self.closure)
    }

    /// Withdraws the submission, without counting it as rejected.
    pub fn into_closure(self) -> F {
        self.closure
    }

    #[inline]
    fn into_task(self, location: TaskLocation) -> (Runnable, P::Handle) {
        let (task, handle) = self.factory.make(self.closure, self.pool, location);
        (self.meta.attach(task), handle)
    }
}
