//! Turning a user's closure into a task in a pool.

mod factory;
pub(super) mod once;
mod periodic;
mod submission;

pub(super) use factory::{Detached, TaskFactory, WithHandle};
pub use periodic::MissedTicks;
pub(super) use periodic::{Cadence, schedule_periodic};
pub(super) use submission::Submission;
