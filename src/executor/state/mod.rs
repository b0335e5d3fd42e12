//! Everything under a pool's lock. Nothing here blocks, starts a thread or runs user code.
//!
//! [`PoolState`] owns the queue, the timers and three lists of threads: the workers, the producers
//! that wait for room, and the pool's own tasks that are blocked on it. Its methods are the pool's
//! atomic steps.
//!
//! # Why no wake-up is lost
//!
//! A step does not decide whom to wake. Instead, every release of the lock calls
//! [`PoolState::restore_invariants`], which makes these true again:
//!
//! 1. *If something needs a worker and one is asleep, one is searching.* A searcher takes the lock
//!    again before it runs a task, sleeps or exits, and that release wakes the next if need be.
//!    Popping from the queue's front only lessens the need, so it may skip the lock.
//! 2. *The earliest timer needs a worker, unless a sleeping worker's timeout covers it.*
//! 3. *If a waiting producer would now be admitted, one such is woken:* one thread, and one future.
//!    It takes the lock again, to submit or to withdraw, and that release wakes the next. A future
//!    that nobody polls never does, so an idle worker wakes more until one has.
//! 4. *While a pop matters to another thread, the front is closed,* and workers pop under the
//!    pool's lock. The front is closed before rule 3 counts the queue, so a pop is either in that
//!    count or is followed by a release.
//!
//! The one exception is [`PoolState::try_fast_push`]. Each release works out how many tasks of
//! priority 0 could arrive without breaking a rule, and that many submissions only push. A task
//! with a key qualifies too: it adds at most one ready item, and counts once towards the depth.
//!
//! A worker that is unparked before it parks does not sleep. The pool's own tasks are woken as
//! [`internal_wait`] describes.
//!
//! # Why no task is stranded
//!
//! A task is accepted under the lock, only while the pool is running and has a worker. A worker
//! retires under the lock, and the last one does so only when it finds no task and no timer.

mod blocked;
mod caller;
mod internal_wait;
mod placement;
mod pool_state;
mod producers;
mod signal;
mod task_to_run;
mod workers;

pub(super) use blocked::{BlockedOn, BlockedWait, BlockedWaitId};
pub(super) use caller::{Caller, TaskLabel, WaitingTask};
pub(super) use internal_wait::{GiveUpWhen, NextStep, StepOutcome};
pub(super) use placement::{Placement, RoomRequest};
pub(super) use pool_state::{IdleAction, Phase, PoolState, Wakeups};
pub(super) use producers::{ProducerId, ProducerKind};
pub(super) use signal::Signal;
pub(super) use task_to_run::{Cleanup, TaskToRun};
pub(super) use workers::{ThreadKind, WorkerShared};
