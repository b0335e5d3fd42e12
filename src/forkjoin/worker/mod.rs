//! What one thread in a pool does, whether it is a worker, a spare or a guest.
//!
//! The thread's state is a [`WorkerContext`]. The rest are functions that take one, and each file uses
//! only those above it.
//!
//! | File | Holds |
//! |---|---|
//! | [`permit`], [`local`] | the thread's hold on a permit, and its own ends of its work queue |
//! | [`context`] | both together, and how code finds them |
//! | [`discard`](mod@discard) | dropping a user's value without letting a panic out |
//! | [`tasks`], [`targeted`] | running spawned tasks, and waiting for them; those for one worker |
//! | [`execute`] | running stolen work |
//! | [`activation`] | beginning and ending a stretch of work |
//! | [`search`] | finding something to steal |
//! | [`wait`] | waiting for stolen work, by helping with it |
//! | [`scope`] | a scope as its owner sees it |
//! | [`task_order`], [`main_loop`] | the life of a worker or a spare |
//! | [`dedicated`], [`yielding`] | running unrelated work in the middle of a job, as rayon does |

mod activation;
mod context;
pub(crate) mod dedicated;
mod discard;
mod execute;
mod local;
mod main_loop;
mod permit;
mod scope;
mod search;
mod targeted;
mod task_order;
mod tasks;
mod wait;
pub(crate) mod yielding;

pub(crate) use activation::activate;
pub(crate) use context::{Role, WorkerContext, capture_context, is_in_runaway};
pub(crate) use discard::{DiscardOnDrop, discard, discard_and_resume, report_panic};
pub(crate) use execute::{post, post_targeted, run_task};
pub(crate) use main_loop::{run_spare, run_worker};
pub(crate) use scope::{run_scope, scope_in};
pub(crate) use tasks::{TaskKind, TaskOwner, note_stale_task, push_task};
pub(crate) use wait::{Waitable, wait_for};
