//! What all of a pool's threads share. Each file uses only those above it.
//!
//! | File | Holds |
//! |---|---|
//! | [`permits`] | the right to run, and the state of the sleep protocol |
//! | [`injector`] | tasks from outside, admission and termination |
//! | [`runaways`], [`progress`], [`work_queue`], [`queue_table`] | each thread's work, as others see it |
//! | [`waiters`] | threads that sleep until stolen work ends |
//! | [`rules`], [`threads`], [`dedicated`] | the kinds of pool, and their threads |
//! | [`shared`] | the [`Registry`], which owns all of these |
//! | [`wake`] | adding work, and waking workers |
//! | [`targeted`], [`shutdown`], [`stall`] | tasks for one worker; closing; starting what the pool never would |

mod dedicated;
mod injector;
mod permits;
mod progress;
mod queue_table;
mod rules;
mod runaways;
mod shared;
pub(crate) mod shutdown;
pub(crate) mod stall;
mod targeted;
mod threads;
pub(crate) mod waiters;
pub(crate) mod wake;
mod work_queue;

pub(crate) use injector::{Admission, CapacityRule, Priority};
pub(crate) use permits::{Afterwards, Permit};
pub(crate) use progress::Progress;
pub(crate) use queue_table::QueueRef;
pub(crate) use shared::{Callbacks, KeepAlive, QUEUES_PER_LOOK, Registry};
pub(crate) use targeted::DedicatedPool;
pub(crate) use threads::{Assignment, StalledTask};
pub(crate) use waiters::{Awakening, Offer, Promise, Registration};
pub(crate) use work_queue::{LevelData, OwnedQueue, OwnerEnds, Peek, Stolen, Thief, WorkQueue};
