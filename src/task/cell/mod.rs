//! The task cell: one allocation that holds a closure, and later its outcome.
//!
//! Three kinds of counted reference point at it. A [`PendingTask`] waits in a queue, a
//! [`RawHandle`] reads the outcome, and a [`TaskRef`] can only look, cancel or claim. Because any
//! of them can claim the closure where it lies, a waiter can run a task from the middle of a queue;
//! the `PendingTask` left behind is then stale, and running or dropping it does nothing.
//!
//! # Who may touch what
//!
//! - The cell's *stage* holds the closure until a thread sets `CLAIMED`. That thread alone owns the
//!   stage until it sets `FINISHED`, with release, having stored the outcome. It holds or borrows a
//!   reference throughout, and a `PendingTask` claims before it lets go. So an unfinished task
//!   always has a reference besides its handle's.
//! - Setting `FINISHED` hands the outcome to the handle if `HANDLE` is set and `CANCELLED` is not.
//!   Otherwise the finisher disposes of it. The handle clears `HANDLE` with acquire, and disposes
//!   of the outcome if it finds it handed over. Both are read-modify-writes of one word, so exactly
//!   one side does.
//! - `CANCELLED` is only ever set before `FINISHED`.
//! - A waiter stores its waker under the mutex and then sets `WAITING`. Whoever settles the task
//!   either sees `WAITING` and takes the waker, or was first, and the waiter sees the task settled.
//! - The last reference frees the allocation. By then the closure and the outcome are gone, so
//!   borrowed data is never touched late.
//!
//! # The common path
//!
//! A task that is run and then read costs two read-modify-writes. One claims it. The other sets
//! `FINISHED` and gives up the queue's reference together, which is allowed only when it leaves
//! nothing to wake or dispose of. The handle then sees by a plain load that it is alone, so the
//! cell is freed on the handle's thread, which is usually the one that made it.

mod ends;
mod layout;
mod outcome;
mod reference;
mod state;

pub(crate) use ends::{PendingTask, RawHandle, new_borrowed, new_raw, run_borrowed};
pub(super) use layout::ParentScope;
pub(super) use outcome::Outcome;
pub(crate) use outcome::Ran;
pub(crate) use reference::{Owner, TaskRef, Until};
