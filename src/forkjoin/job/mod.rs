//! The units of work that are queued, as data. Running them is left to [`worker`](super::worker).
//!
//! | Unit | Made by | Waits in | May be run by |
//! |---|---|---|---|
//! | a frame | `join` | its thread's frame list | an idle thread, or a waiter that it descends from |
//! | a [`Job`] | `Scope::spawn`, `fork` | its level's deque, or its scope's inbox | likewise |
//! | a [`QueuedTask`] | `spawn`, a call from outside | its thread's task deque, or the injector | an idle thread, or its own waiter |

mod ancestry;
mod inbox;
mod queued_task;
mod scope;
mod steal_id;
mod tokens;

pub(crate) use ancestry::{Addresses, Ancestry, Awaited, Label, Origin};
pub(crate) use queued_task::{QueuedTask, QueuedTaskRef};
pub(crate) use scope::{Body, Job, RawScope, ScopeJob, ScopeShare, ScopeState, ScopeToken};
pub(crate) use steal_id::StealId;
