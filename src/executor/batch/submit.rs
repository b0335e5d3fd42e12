//! Submitting one task of a batch. It waits for room whatever the rejection policy, so a batch may
//! be larger than the queue.

use std::iter;
use std::sync::Arc;
use std::task::Waker;

use crate::executor::pool::{Pool, admission};
use crate::executor::queue::Route;
use crate::executor::state::GiveUpWhen;
use crate::executor::submit::{Submission, TaskFactory, once};
use crate::sync::Deadline;
use crate::task::Rejected;

/// Why a closure was not submitted.
pub(super) enum NotSubmitted<F> {
    /// The deadline passed, or the caller had a reason of its own to stop waiting.
    GaveUp(F),
    /// The caller is one of the pool's own tasks, and must make room by waiting for a task that it
    /// submitted earlier.
    MustMakeRoom(F),
    Rejected(Rejected<F>),
}

/// Waits as [`Submission::enqueue_blocking`] does.
#[inline(always)]
pub(super) fn submit_when_room<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    f: F,
    factory: P,
    deadline: Deadline,
    give_up_when: GiveUpWhen,
    gives_up: impl FnMut(&Waker) -> bool,
) -> Result<P::Handle, NotSubmitted<F>> {
    once::try_submit_fast(pool, Route::default(), f, factory)
        .or_else(|f| wait_for_room(pool, f, factory, deadline, give_up_when, gives_up))
}

#[inline(never)]
fn wait_for_room<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    f: F,
    factory: P,
    deadline: Deadline,
    give_up_when: GiveUpWhen,
    mut gives_up: impl FnMut(&Waker) -> bool,
) -> Result<P::Handle, NotSubmitted<F>> {
    let submission = Submission::new(pool, f, factory);
    let mut gave_up = false;
    let queued = submission.enqueue_blocking(Route::default(), deadline, give_up_when, |waker| {
        gave_up = gives_up(waker);
        gave_up
    });
    queued.map_err(|(submission, refusal)| match deadline {
        _ if !refusal.is_overflow() => NotSubmitted::Rejected(submission.reject(refusal)),
        _ if gave_up || deadline.has_passed() => NotSubmitted::GaveUp(submission.into_closure()),
        Deadline::Never => NotSubmitted::MustMakeRoom(submission.into_closure()),
        // Making room means running a task, which could overrun the deadline.
        Deadline::At(_) => NotSubmitted::Rejected(submission.reject(refusal)),
    })
}

/// For a batch that [must make room](NotSubmitted::MustMakeRoom), and has no queued task to wait
/// for.
pub(super) fn submit_beyond_capacity<F, P: TaskFactory<F>>(
    pool: &Arc<Pool>,
    f: F,
    factory: P,
) -> Result<P::Handle, NotSubmitted<F>> {
    let submission = Submission::new(pool, f, factory);
    match admission::reserve_beyond_capacity(pool, Route::default()) {
        Ok(reservation) => Ok(submission.enqueue(reservation)),
        Err(refusal) => Err(NotSubmitted::Rejected(submission.reject(refusal))),
    }
}

/// Extends the rejection of one closure to the `rest` of its batch.
pub(super) fn with_rest<F>(
    rejected: Rejected<F>,
    rest: impl Iterator<Item = F>,
) -> Rejected<Vec<F>> {
    let (reason, depth) = (rejected.reason(), rejected.queue_depth());
    let closures = iter::once(rejected.into_inner()).chain(rest).collect();
    Rejected::new(closures, reason, depth)
}
