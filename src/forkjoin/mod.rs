//! The work-stealing scheduler. docs/architecture.md follows a `join`, a theft and a wake-up through
//! it, and has a glossary. Read [`frames`](crate::frames) first: `job` and `registry` use its terms.
//!
//! Each folder imports only from those above it in this list, and the files within a folder import
//! one another in one direction too.
//!
//! | Folder | Holds |
//! |---|---|
//! | [`base`] | settings, pinning, counters and timing constants |
//! | [`queue`] | concurrent containers, generic in their items |
//! | [`job`] | the units of work that are queued, as data |
//! | [`registry`] | what all of a pool's threads share |
//! | [`worker`] | what one thread in a pool does: run, steal, wait and sleep |
//! | [`enter`] | how calls and tasks get in from outside |
//! | [`api`] | the public names |

mod api;
mod base;
mod enter;
mod job;
#[cfg(all(test, forkweave_loom))]
mod models;
mod queue;
mod registry;
#[cfg(all(test, unix, not(forkweave_loom)))]
mod tests;
mod worker;

pub(crate) use api::has_idle_worker;
pub use api::{
    ForkJoinPool, ForkJoinPoolBuilder, Forked, RecursiveTask, Scope, TryScope, blocking,
    current_num_threads, current_thread_index, embed, invoke_all, join, scope, spawn, try_join,
    try_scope,
};
pub use base::{Pinning, PoolStats, WorkerStats};
pub(crate) use enter::as_pool_work;
pub(crate) use worker::discard;
