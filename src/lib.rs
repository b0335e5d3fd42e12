//! A work-stealing fork-join scheduler.
#![allow(dead_code, unused_imports)] // Until the schedulers use the shared layers.

mod error;
mod frames;
mod panic;
mod sync;
mod sys;
mod task;
mod thread;

pub use error::BuildError;
pub use panic::Panic;
pub use task::{
    CancelReason, CancelToken, Cancelled, Canceller, RejectReason, Rejected, Task, TaskError,
    WaitError, cancel_reason, checkpoint,
};
