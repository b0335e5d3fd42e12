//! The work-stealing scheduler. docs/architecture.md explains how the parts fit together.

mod api;
mod base;
mod enter;
mod job;
#[cfg(all(test, forkweave_loom))]
mod models;
mod queue;
mod registry;
mod worker;

pub use api::blocking::blocking;
pub use api::builder::ForkJoinPoolBuilder;
pub(crate) use api::current::has_idle_worker;
pub use api::current::{current_num_threads, current_thread_index};
pub use api::embed;
pub(crate) use api::fallible::until_error;
pub use api::fallible::{TryScope, try_join, try_scope};
pub use api::forked::Forked;
pub use api::invoke_all::invoke_all;
pub use api::join::join;
pub use api::pool::ForkJoinPool;
pub use api::recursive::RecursiveTask;
pub use api::scope::{Scope, scope};
pub use base::pinning::Pinning;
pub use base::stats::{PoolStats, WorkerStats};
pub(crate) use enter::call::as_pool_work;
pub use enter::submit::spawn;
pub(crate) use worker::discard::{DiscardOnDrop, discard};
