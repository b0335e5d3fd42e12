//! How calls and tasks get into a pool from outside.
//!
//! A caller that may do so becomes a *guest*: it takes a free permit and runs the call on its own thread.
//! Any other queues its call as a task, and waits for a worker to run it.
//!
//! | File | Holds |
//! |---|---|
//! | [`handle`], [`global`] | starting and ending a pool; the one that is used outside any other |
//! | [`external_wait`] | how a caller waits for a pool that it is not in |
//! | [`guest`] | running a call on the caller's thread |
//! | [`call`] | choosing whether to queue it; calls on a pool that has been shut down |
//! | [`scope`] | a scope whose owner is outside |
//! | [`submit`] | admitting a spawned task |

mod call;
pub(crate) mod external_wait;
pub(crate) mod global;
mod guest;
mod handle;
mod scope;
pub(crate) mod submit;

pub(crate) use call::{as_pool_work, call_here, call_here_if_allowed, in_current_pool, in_pool};
pub(crate) use guest::may_run_here;
pub(crate) use handle::PoolHandle;
pub(crate) use scope::{OwnerMode, scope_from_outside};
