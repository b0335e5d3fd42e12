//! The work-stealing scheduler. docs/architecture.md explains how the parts fit together.

mod appetite;
mod blocking;
mod builder;
mod crew;
mod dedicated;
mod depth;
mod deque;
pub mod embed;
mod entry;
mod fallible;
mod global;
mod hunt;
mod injector;
mod invoke_all;
mod job;
mod join;
mod lineage;
#[cfg(all(test, forkweave_loom))]
mod models;
mod places;
mod pool;
mod recursive;
mod runner;
mod scheduler;
mod scope;
mod seat;
mod spawn;
mod stats;
mod wait;
mod worker;

pub use blocking::blocking;
pub use builder::{ForkJoinPoolBuilder, Pinning};
pub(crate) use depth::with_headroom;
pub(crate) use entry::has_idle_worker;
pub use entry::{current_num_threads, current_thread_index};
pub(crate) use fallible::until_error;
pub use fallible::{TryScope, try_join, try_scope};
pub use invoke_all::invoke_all;
pub use join::join;
pub(crate) use join::panic_handler;
pub use pool::ForkJoinPool;
pub use recursive::{Forked, RecursiveTask};
pub use scope::{Scope, scope};
pub use spawn::spawn;
pub use stats::{PoolStats, WorkerStats};
