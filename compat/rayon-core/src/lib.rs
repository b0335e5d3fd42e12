//! The API of rayon-core 1.13 on forkweave's scheduler.
//!
//! Patched in for the original, it moves rayon and everything that uses rayon to forkweave:
//!
//! ```toml
//! [patch.crates-io]
//! rayon-core = { git = "<forkweave's repository>" }
//! ```
//!
//! It schedules nothing itself. Each pool is a dedicated [`forkweave`] pool, and the global one
//! serves both APIs. docs/rayon.md lists the differences from the original.

mod broadcast;
mod builder;
mod current;
mod deprecated;
mod error;
mod global;
mod join;
mod panic;
mod pool;
mod queued;
mod scope;
mod spawn;
mod thread;

pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::{ThreadPoolBuilder, max_num_threads};
pub use current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index,
    yield_local, yield_now,
};
#[expect(deprecated)]
pub use deprecated::{Configuration, initialize};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_fifo};
pub use thread::ThreadBuilder;

/// Makes the manual's snippets doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rayon.md")]
mod manual {}
