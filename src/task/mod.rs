//! What every kind of pool shares: the task cell and its handle, cancellation and captured context.
//!
//! Each part imports only from those above it:
//!
//! | Part | Holds |
//! |---|---|
//! | [`pooled_box`], [`blocking`], [`context`], [`error`] | memory for tasks, the hook that every wait calls, thread-local context, and errors |
//! | [`dependents`], [`flag`] | one request to stop, and the cached answers that it must withdraw |
//! | [`cell`] | one task: its closure, state and outcome, and the references to it |
//! | [`cancel`] | the chain of requests that the running code is subject to |
//! | [`stall`], [`wait`], [`handle`] | waiting for a task, and the public [`Task`] |

mod blocking;
mod cancel;
mod cell;
mod context;
mod dependents;
mod error;
mod flag;
mod handle;
#[cfg(all(test, forkweave_loom))]
mod models;
mod pooled_box;
mod stall;
mod step_count;
mod wait;

pub(crate) use blocking::{BlockingHook, replace_blocking_hook, spin_then_block, while_blocked};
pub(crate) use cancel::{CancelGroup, CancelScope, OwnedCancelScope};
pub use cancel::{CancelToken, cancel_reason, checkpoint, shielded};
pub(crate) use cell::{
    Owner, PendingTask, Ran, RawHandle, TaskRef, Until, new_borrowed, new_raw, run_borrowed,
};
pub(crate) use context::{CapturedContext, Propagators};
pub use error::{CancelReason, Cancelled, RejectReason, Rejected, TaskError};
pub(crate) use handle::new;
pub use handle::{Canceller, Task, WaitError};
pub(crate) use pooled_box::{PooledBox, Unbox, empty_depot, inline_or_pooled};
pub(crate) use stall::{LONGEST_STALL_CHECK, StallWatch};
pub(crate) use wait::block_on_task;
