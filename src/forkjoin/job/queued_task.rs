//! Work that is not part of any level, and so is run only by an idle thread or by its own waiter.

use crate::task::{PendingTask, TaskRef};

/// An item of the injector, or of a thread's task deque.
pub(crate) enum QueuedTask {
    /// It came from `spawn`, and `shutdown_now` skips it.
    Spawned {
        pending: PendingTask,
        /// How many tasks in a row have spawned one another, down to this one, without passing through
        /// the injector.
        generation: u8,
    },
    /// It is part of a computation that somebody may be waiting for, so it always runs.
    Required(PendingTask),
}

impl QueuedTask {
    /// A spawned task of generation zero.
    pub(crate) fn spawned(pending: PendingTask) -> Self {
        Self::Spawned {
            pending,
            generation: 0,
        }
    }

    /// Whether it was cancelled, or was run by its waiter, while it was queued.
    pub(crate) fn is_stale(&self) -> bool {
        let (Self::Spawned { pending, .. } | Self::Required(pending)) = self;
        pending.task().is_claimed()
    }
}

/// Refers to a [`QueuedTask`] that a thread is waiting for. Dropping this does not discard the task.
pub(crate) enum QueuedTaskRef {
    Spawned(TaskRef),
    Required(TaskRef),
}

impl From<QueuedTaskRef> for QueuedTask {
    fn from(awaited: QueuedTaskRef) -> Self {
        match awaited {
            QueuedTaskRef::Spawned(task) => Self::spawned(PendingTask::duplicate(&task)),
            QueuedTaskRef::Required(task) => Self::Required(PendingTask::duplicate(&task)),
        }
    }
}
