//! What every kind of pool shares: the task cell and its handle, cancellation and carried context.

mod ambient;
mod cell;
mod context;
mod dependents;
mod error;
mod handle;
mod inherited;
mod lend;
mod link;
#[cfg(all(test, forkweave_loom))]
mod models;
mod owner;
mod pooled_box;
mod sibling;
mod source;
mod stall;
#[cfg(all(test, not(forkweave_loom)))]
mod tests;
mod token;
mod wait;

pub(crate) use ambient::CancelScope;
pub use ambient::{cancel_reason, checkpoint, shielded};
pub(crate) use cell::{
    Outcome, PendingTask, Ran, RawHandle, TaskRef, new_borrowed, new_raw, run_borrowed,
};
pub(crate) use context::{CapturedContext, Propagators};
pub use error::{CancelReason, Cancelled, RejectReason, Rejected, TaskError, WaitError};
pub use handle::{Canceller, Task};
pub(crate) use inherited::OwnedCancelScope;
pub(crate) use lend::{BlockingHook, replace_blocking_hook, spin_then_block, while_blocked};
pub(crate) use owner::Owner;
pub(crate) use pooled_box::{PooledBox, Unbox, empty_depot, inline_or_pooled};
pub(crate) use sibling::CancelGroup;
pub(crate) use stall::{LONGEST_STALL_CHECK, StallWatch};
pub use token::CancelToken;
pub(crate) use wait::Until;

/// Makes a task in one allocation. The [`PendingTask`] goes in a queue, and the [`Task`] to the user.
///
/// Through `checkpoint`, the task sees the cancellation of the work that `parent` was captured in.
#[inline]
pub(crate) fn new<F, T, O>(closure: F, owner: O, parent: OwnedCancelScope) -> (PendingTask, Task<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
    O: Owner + 'static,
{
    let (pending, raw) = cell::new_raw(closure, owner, parent);
    (pending, Task::new(raw))
}
