//! The engine behind both kinds of executor: what threads do between their steps on the
//! [`PoolState`](super::state::PoolState).
//!
//! [`Pool`] holds the lock and what is shared without it. The other files are the procedures of one
//! kind of thread: a producer ([`admission`], [`room_wait`]), a worker ([`worker`], [`running`]), a
//! waiter ([`owner`], [`internal_wait`]), or whoever resizes or ends the pool ([`lifecycle`]).
//!
//! # Locks
//!
//! One lock guards the state, so admission, shutdown, resizing and going to sleep are each atomic.
//! Workers mostly avoid it: they pop from the queue's front, which has its own lock, and take the
//! pool's once a chunk. Whoever holds both took the pool's first. Wakers, callbacks and destructors
//! are user code, and run under neither.

pub(super) mod admission;
pub(super) mod current_task;
mod guard;
mod identity;
mod internal_wait;
pub(super) mod lifecycle;
mod owner;
mod pacing;
pub(super) mod room_wait;
mod running;
mod shared;
mod worker;

pub(super) use guard::PoolGuard;
pub(super) use internal_wait::{InternalWaiter, RunOn};
pub(super) use owner::ExecutorOwner;
pub(super) use shared::Pool;
