//! What a task needs from the pool that it belongs to.

use super::{TaskRef, Until};
use crate::panic::{PanicHandler, Payload};
use crate::sync::Deadline;

/// The pool that a task belongs to. Only [`wait`](Self::wait) may unwind.
pub(crate) trait Owner: Send + Sync {
    fn panic_handler(&self) -> &PanicHandler;

    /// False in a child of `fork()`.
    fn has_threads(&self) -> bool {
        true
    }

    /// A panic is about to drop the handle, and the task has not ended.
    fn detaching(&self, _task: &TaskRef) {}

    /// The task panicked, and no handle will read that.
    fn unread_panic(&self, payload: Payload) {
        self.panic_handler().report(payload);
    }

    /// `cancel` claimed the task before it started, so its pending task is stale. Runs before the closure
    /// is dropped.
    fn cancelled_in_queue(&self) {}

    /// Whether [`start_if_stalled`](Self::start_if_stalled) can do anything.
    fn may_stall(&self) -> bool {
        false
    }

    /// A thread has waited a while for `task`, which has not started. If the pool would not get to
    /// it, this has it started some other way, and returns true.
    fn start_if_stalled(&self, _task: &TaskRef) -> bool {
        false
    }

    /// Waits with no timeout. One of the pool's own threads should run the task if it has not started.
    fn wait(&self, task: &TaskRef, until: Until) {
        task.block(until, Deadline::Never);
    }
}
