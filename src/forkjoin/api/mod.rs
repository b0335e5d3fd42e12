//! The public names. Each finds the calling thread's context or enters a pool, and hands over to the
//! layers below.

mod blocking;
mod builder;
mod current;
pub mod embed;
mod fallible;
mod forked;
mod invoke_all;
mod join;
mod pool;
mod recursive;
mod scope;
mod spawn;

pub use blocking::blocking;
pub use builder::ForkJoinPoolBuilder;
pub(crate) use current::has_idle_worker;
pub use current::{current_num_threads, current_thread_index};
pub use fallible::{TryScope, try_join, try_scope};
pub use forked::Forked;
pub use invoke_all::invoke_all;
pub use join::join;
pub use pool::ForkJoinPool;
pub use recursive::RecursiveTask;
pub use scope::{Scope, scope};
pub use spawn::spawn;
