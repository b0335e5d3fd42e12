//! Thread pools with a queue, for blocking work: Java's executors without their traps.
//!
//! An [`Executor`] makes the same admission decisions as `ThreadPoolExecutor`, and a
//! [`ScheduledExecutor`] runs timers. Queues are bounded, a refused closure comes back, every
//! handle is resolved, and a panic never costs a worker.
//!
//! ```
//! use forkweave::executor::{Executor, RejectionPolicy};
//!
//! let pool = Executor::builder()
//!     .core_threads(2)
//!     .max_threads(8)
//!     .queue_capacity(100)
//!     .rejection(RejectionPolicy::CallerRuns)
//!     .build()?;
//! let length = pool.submit(|| "forkweave".len())?;
//! assert_eq!(length.wait()?, 9);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each folder imports only from those before it:
//
// base        containers, lock back-off, timing constants, and the type-erased task
// monitoring  statistics, percentiles and the backlog monitor
// config      limits, callbacks, rejection policies and adaptive sizing
// queue       the tasks and timers that have not started
// state       everything under the pool's lock, and why no wake-up is lost. Start reading here.
// pool        the lock itself, and what producers, workers and waiters do around it
// submit      how a closure becomes a task, or meets the rejection policy
// batch       `invoke_all`, `invoke_any`, and results in the order that they arrive
// api         the public types

mod api;
mod base;
mod batch;
mod config;
#[cfg(all(test, forkweave_loom))]
mod models;
mod monitoring;
mod pool;
mod queue;
pub mod sizing;
mod state;
mod submit;
#[cfg(all(test, not(forkweave_loom)))]
mod tests;

pub use api::{
    CompletionService, Executor, ExecutorBuilder, PendingTimers, ScheduledExecutor,
    ScheduledExecutorBuilder, Submitter,
};
pub use base::Runnable;
pub use batch::{Completion, Failure, InvokeAnyError};
pub use config::{AdaptiveSizing, CustomPolicy, Overflow, RejectionPolicy};
pub use monitoring::{Backlog, Percentiles, Stats};
pub use submit::MissedTicks;
