//! A work-stealing fork-join scheduler whose forks are cheap enough to need no cut-off.
//!
//! ```
//! fn fib(n: u32) -> u64 {
//!     if n < 2 {
//!         return n.into();
//!     }
//!     let (a, b) = forkweave::join(|| fib(n - 1), || fib(n - 2));
//!     a + b
//! }
//! assert_eq!(fib(25), 75_025);
//! ```
//!
//! | To | Use |
//! |---|---|
//! | split work that borrows | [`join`], [`scope`], [`RecursiveTask`] |
//! | run a chain of iterators in parallel, as in rayon | [`prelude`], [`iter`] |
//! | sort, scan, or map a stream in order | [`par`] |
//! | run something in the background, and wait or `.await` | [`spawn`], [`Task`] |
//! | stop early | [`try_join`], [`try_scope`], [`CancelToken`], [`checkpoint`], [`shielded`] |
//! | wait for I/O inside a job | [`blocking`] |
//! | choose threads, pinning and limits | [`ForkJoinPool`] |
//! | run a bounded pool or timers, as in Java | [`executor`] |
//!
//! Free functions use the pool that they are called in, and otherwise a global one that starts on
//! first use. The features `tracing`, `metrics` and `timeline` are off by default.

// Its `thread_local!` takes the place of std's throughout the crate.
#[cfg(forkweave_sim)]
#[macro_use]
extern crate machine;

mod activity;
#[cfg(doctest)]
mod compile_fail;
mod erased;
mod error;
pub mod executor;
mod exhaustion;
mod forkjoin;
mod frames;
pub mod iter;
#[cfg(doctest)]
mod manual;
mod panic;
pub mod par;
pub mod prelude;
mod scoped_ref;
pub mod slice;
mod stack;
pub mod str;
mod sync;
mod sys;
mod task;
mod thread;

#[cfg(feature = "timeline")]
pub use activity::timeline;
pub use error::BuildError;
pub use exhaustion::StackExhausted;
pub use forkjoin::{
    ForkJoinPool, ForkJoinPoolBuilder, Forked, Pinning, PoolStats, RecursiveTask, Scope, TryScope,
    WorkerStats, blocking, current_num_threads, current_thread_index, embed, invoke_all, join,
    scope, spawn, try_join, try_scope,
};
pub use panic::Panic;
pub use task::{
    CancelReason, CancelToken, Cancelled, Canceller, RejectReason, Rejected, Task, TaskError,
    WaitError, cancel_reason, checkpoint, shielded,
};
