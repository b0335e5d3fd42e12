//! The task cell: one allocation that holds a closure, and later its outcome.
//!
//! Three kinds of counted reference point at it. A [`PendingTask`] waits in a queue, a [`RawHandle`]
//! reads the outcome, and a [`TaskRef`] can only look, cancel or claim. Because any of them can
//! claim the closure where it lies, a waiter can run a task from the middle of a queue; the pending task
//! left behind is then stale, and running or dropping it does nothing.
//!
//! # Who may touch what
//!
//! - The stage holds the closure until a thread sets `CLAIMED`. That thread alone owns the stage
//!   until it sets `FINISHED`, with release, having stored the outcome. It holds or borrows a
//!   reference throughout, and a pending task claims before it lets go. So an unfinished task always has
//!   a reference besides its handle's.
//! - Setting `FINISHED` hands the outcome to the handle if `HANDLE` is set and `CANCELLED` is not.
//!   Otherwise the finisher disposes of it. The handle clears `HANDLE` with acquire, and disposes of
//!   the outcome if it finds it handed over. Both are read-modify-writes of one word, so exactly one
//!   side does.
//! - `CANCELLED` is only ever set before `FINISHED`.
//! - A waiter stores its waker under the mutex and then sets `WAITING`. Whoever settles the task
//!   either sees `WAITING` and takes the waker, or was first, and the waiter sees the task settled.
//! - The last reference frees the allocation. By then the closure and the outcome are gone, so
//!   borrowed data is never touched late.
//!
//! # The common path
//!
//! A task that is run and then read costs two read-modify-writes. One claims it. The other sets
//! `FINISHED` and gives up the pending task's reference together, which is allowed only when it leaves
//! nothing to wake or dispose of. The handle then sees by a plain load that it is alone, so the
//! cell is freed on the handle's thread, which is usually the one that made it.
#![expect(unsafe_code)]

mod layout;
mod pending;
mod raw_handle;
mod reference;
mod state;

pub(crate) use pending::PendingTask;
pub(crate) use raw_handle::RawHandle;
pub(crate) use reference::TaskRef;

use super::{OwnedCancelScope, Owner};
use crate::exhaustion::{self, Cause, StackExhausted};
use crate::panic::{Payload, abort_on_unwind};

/// How a task ended.
pub(crate) enum Outcome<T> {
    Returned(T),
    Panicked(Payload),
    Cancelled,
    Discarded,
}

impl<T> Outcome<T> {
    /// The value of a fork or a queued call, or the continuation of its panic.
    pub(crate) fn unwrap_required(self) -> T {
        match self {
            Self::Returned(value) => value,
            Self::Panicked(payload) => exhaustion::resume(payload),
            // Such a task is skipped only when its recursion has run out of stack.
            Self::Cancelled | Self::Discarded => StackExhausted::new(Cause::Sibling).raise(),
        }
    }
}

/// What running a pending task came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ran {
    Returned,
    Panicked,
    /// The task was cancelled by its own handle.
    Cancelled,
    /// Somebody else had claimed the task.
    Stale,
}

#[inline]
pub(crate) fn new_raw<F, T, O>(
    closure: F,
    owner: O,
    parent: OwnedCancelScope,
) -> (PendingTask, RawHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
    O: Owner + 'static,
{
    // SAFETY: nothing is borrowed.
    unsafe { new_borrowed(closure, owner, parent) }
}

/// Makes a task that borrows, and returns its outcome once `run` has seen to it that the task has ended.
/// The process is aborted if `run` unwinds or returns sooner.
pub(crate) fn run_borrowed<F, T, O>(
    closure: F,
    owner: O,
    parent: OwnedCancelScope,
    run: impl FnOnce(PendingTask, &TaskRef),
) -> Outcome<T>
where
    F: FnOnce() -> T + Send,
    T: Send,
    O: Owner + 'static,
{
    // SAFETY: this call does not end until the closure is gone, and the outcome has been taken.
    let (pending, handle) = unsafe { new_borrowed(closure, owner, parent) };
    abort_on_unwind(|| {
        run(pending, handle.task());
        assert!(handle.task().has_ended() && !handle.task().state().is_cancelled());
    });
    handle.into_outcome()
}

/// Makes a task that borrows.
///
/// # Safety
///
/// All that `F` and `T` borrow must outlive both the handle's use and the call that claims the task,
/// whether that runs it or drops its pending task.
#[inline]
pub(crate) unsafe fn new_borrowed<F, T, O>(
    closure: F,
    owner: O,
    parent: OwnedCancelScope,
) -> (PendingTask, RawHandle<T>)
where
    F: FnOnce() -> T + Send,
    T: Send,
    O: Owner + 'static,
{
    let header = layout::allocate(closure, owner, parent);
    // SAFETY: a new cell counts two references, one of them the handle's, and its output is a `T`.
    unsafe {
        let pending = PendingTask::new(TaskRef::from_raw(header));
        (pending, RawHandle::new(TaskRef::from_raw(header)))
    }
}
