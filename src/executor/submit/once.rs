//! Submitting a closure that runs once, and applying the rejection policy if it does not fit.

use std::future::poll_fn;
use std::sync::Arc;

use super::factory::TaskFactory;
use super::submission::Submission;
use crate::executor::config::RejectionPolicy;
use crate::executor::pool::Pool;
use crate::executor::pool::admission::{self, NotAdmitted};
use crate::executor::pool::room_wait::RoomWait;
use crate::executor::queue::{Route, TaskLocation};
use crate::executor::state::GiveUpWhen;
use crate::stack::with_room;
use crate::sync::Deadline;
use crate::task::Rejected;

#[inline]
pub(crate) fn submit<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    route: Route,
    f: F,
    factory: P,
) -> Result<P::Handle, Rejected<F>> {
    try_submit_fast(pool, route, f, factory).or_else(|f| submit_slow(pool, route, f, factory))
}

/// Awaits room, whatever the rejection policy.
pub(crate) async fn submit_async<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    route: Route,
    f: F,
    factory: P,
) -> Result<P::Handle, Rejected<F>> {
    let submission = match try_submit_fast(pool, route, f, factory) {
        Ok(handle) => return Ok(handle),
        Err(f) => Submission::new(pool, f, factory),
    };
    let mut wait = RoomWait::for_future(pool, route);
    match poll_fn(|context| wait.poll(context.waker())).await {
        Ok(reservation) => Ok(submission.enqueue(reservation)),
        Err(refusal) => Err(submission.reject(refusal)),
    }
}

/// Sets a timer for `f`.
pub(crate) fn schedule<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    due: Deadline,
    f: F,
    factory: P,
) -> Result<P::Handle, Rejected<F>> {
    let meta = pool.capture_meta(|| due.instant());
    admission::add_timer(pool, due, false, f, |f, timer| {
        let (task, handle) = factory.make(f, pool, TaskLocation::Timer(timer));
        (meta.attach(task), handle)
    })
}

/// The common submission, which only pushes. It gives `f` back if anything more has to be done.
#[inline(always)]
pub(crate) fn try_submit_fast<F, P: TaskFactory<F>>(
    pool: &Pool,
    route: Route,
    f: F,
    factory: P,
) -> Result<P::Handle, F> {
    if !(route.priority == 0 && pool.needs_no_meta()) {
        return Err(f);
    }
    pool.try_fast_push(
        route,
        f,
        #[inline(always)]
        |f, address| factory.make(f, pool, TaskLocation::Queue(address)),
    )
}

#[inline(never)]
fn submit_slow<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    route: Route,
    f: F,
    factory: P,
) -> Result<P::Handle, Rejected<F>> {
    let submission = Submission::new(pool, f, factory);
    let refusal = match admission::reserve(pool, route) {
        Ok(reservation) => return Ok(submission.enqueue(reservation)),
        Err(refusal) => refusal,
    };
    apply_policy(pool, route, submission, refusal)
}

#[cold]
fn apply_policy<'a, F, P: TaskFactory<F>>(
    pool: &'a Arc<Pool>,
    route: Route,
    submission: Submission<'a, F, P>,
    refusal: NotAdmitted,
) -> Result<P::Handle, Rejected<F>> {
    let block = |submission: Submission<'a, F, P>, deadline| {
        let queued =
            submission.enqueue_blocking(route, deadline, GiveUpWhen::Deadlocked, |_| false);
        queued.map_err(|(submission, refusal)| submission.reject(refusal))
    };
    match &pool.config().rejection {
        _ if !refusal.is_overflow() => Err(submission.reject(refusal)),
        RejectionPolicy::Abort => Err(submission.reject(refusal)),
        RejectionPolicy::CallerRuns if route.key().is_none() => {
            Ok(with_room(|| submission.run_here()))
        }
        RejectionPolicy::CallerRuns | RejectionPolicy::Block => block(submission, Deadline::Never),
        RejectionPolicy::BlockFor(timeout) => block(submission, Deadline::after(*timeout)),
        RejectionPolicy::Discard => Ok(submission.discard()),
        RejectionPolicy::DiscardOldest => match admission::reserve_evicting(pool, route) {
            Ok((reservation, evicted)) => {
                let handle = submission.enqueue(reservation);
                pool.handler().discard(evicted);
                Ok(handle)
            }
            Err(refusal) if refusal.is_overflow() => Ok(submission.discard()),
            Err(refusal) => Err(submission.reject(refusal)),
        },
        RejectionPolicy::Custom(policy) => submission.offer_to(policy, refusal),
    }
}
