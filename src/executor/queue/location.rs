//! How a handle finds its task again, to cancel it or to run it.

use super::route::QueueAddress;
use super::timers::TimerId;

/// Where a task waits until it starts.
#[derive(Clone, Copy)]
pub(crate) enum TaskLocation {
    Queue(QueueAddress),
    Timer(TimerId),
    /// The task overflowed and went to the rejection policy, so the pool does not hold it.
    Outside,
}
