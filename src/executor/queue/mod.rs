//! Accepted tasks that have not started: an executor's [`TaskQueue`], and a scheduled one's
//! [`Timers`]. Apart from the queue's [`Front`], all of it is used under the pool's lock.

mod fifo;
mod item;
mod key_queue;
mod location;
mod ready;
mod route;
mod task_queue;
mod timers;

pub(super) use fifo::Front;
pub(super) use key_queue::WorkerId;
pub(super) use location::TaskLocation;
pub(super) use route::{Key, QueueAddress, Route};
pub(super) use task_queue::{Dequeued, Readiness, TaskQueue};
pub(super) use timers::{Fired, TimerId, TimerShutdown, Timers};
