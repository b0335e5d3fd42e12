//! Thread pools with a queue, for blocking work: Java's executors without their traps.
//!
//! An [`Executor`] makes the same admission decisions as `ThreadPoolExecutor`, and a
//! [`ScheduledExecutor`] runs timers. Queues are bounded, a refused closure comes back, every handle
//! is resolved, and a panic never costs a worker.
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

mod adaptive;
mod ascending_map;
mod backlog;
mod backoff;
mod batch;
mod builder;
mod completion;
mod config;
mod control;
mod latency;
#[cfg(all(test, forkweave_loom))]
mod models;
mod periodic;
mod policy;
mod pool;
mod queue;
#[cfg(all(test, not(forkweave_loom)))]
mod refused_threads;
mod runnable;
mod scheduled;
mod shrink;
pub mod sizing;
mod stats;
mod submission;
mod submitter;
mod thread_pool;
mod timers;

pub use adaptive::AdaptiveSizing;
pub use backlog::Backlog;
pub use batch::{Failure, InvokeAnyError};
pub use builder::ExecutorBuilder;
pub use completion::{Completion, CompletionService};
pub use latency::Percentiles;
pub use periodic::MissedTicks;
pub use policy::{CustomPolicy, Overflow, RejectionPolicy};
pub use runnable::Runnable;
pub use scheduled::{PendingTimers, ScheduledExecutor, ScheduledExecutorBuilder};
pub use stats::Stats;
pub use submitter::Submitter;
pub use thread_pool::Executor;
