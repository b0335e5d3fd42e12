//! A work-stealing fork-join scheduler.

mod activity;
#[cfg(doctest)]
mod compile_fail;
mod erased;
mod error;
pub mod executor;
mod forkjoin;
mod frames;
mod panic;
pub mod par;
mod sync;
mod sys;
mod task;
mod thread;

#[cfg(feature = "timeline")]
pub use activity::timeline;
pub use error::BuildError;
pub use forkjoin::{
    ForkJoinPool, ForkJoinPoolBuilder, Forked, Pinning, PoolStats, RecursiveTask, Scope, TryScope,
    WorkerStats, blocking, current_num_threads, current_thread_index, embed, invoke_all, join,
    scope, spawn, try_join, try_scope,
};
pub use panic::Panic;
pub use task::{
    CancelReason, CancelToken, Cancelled, Canceller, RejectReason, Rejected, Task, TaskError,
    WaitError, cancel_reason, checkpoint,
};
