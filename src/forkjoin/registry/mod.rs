//! What all of a pool's threads share. [`Registry`] ties the parts together, and holds the rules for
//! waking workers and for shutting down.

mod dedicated;
mod injector;
mod permits;
mod progress;
mod queue_table;
mod runaways;
mod shared;
pub(crate) mod stall;
mod threads;
mod waiters;
mod work_queue;

pub(crate) use injector::{Admission, CapacityRule, Priority};
pub(crate) use permits::{Afterwards, Permit};
pub(crate) use progress::Progress;
pub(crate) use queue_table::QueueRef;
pub(crate) use shared::{Callbacks, KeepAlive, Registry};
pub(crate) use threads::{Assignment, StalledTask};
#[cfg(doc)]
pub(crate) use waiters::Waiters;
pub(crate) use waiters::{Awakening, Offer, Promise, Registration};
pub(crate) use work_queue::{LevelData, OwnedQueue, OwnerEnds, Peek, Stolen, Thief, WorkQueue};
