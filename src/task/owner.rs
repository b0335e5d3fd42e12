//! What a task needs from the pool that it belongs to.

use super::{TaskId, TaskRef};
use crate::panic::{PanicHandler, Payload};
use crate::sync::Deadline;

/// The pool that a task belongs to. Only the methods that a waiter calls may unwind.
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

    /// `cancel` claimed the task before it started, so its ticket is stale. Runs before the closure
    /// is dropped.
    fn cancelled_in_queue(&self, _task: TaskId) {}

    /// A thread is about to wait, with no timeout, for a task that has not started. If it is one of
    /// the pool's own, it should run the task through [`TaskRef::ticket`].
    fn help(&self, _task: &TaskRef) {}

    /// Stands around a wait with no timeout, and returns once the task is settled. `block` waits for
    /// that, or until its argument.
    fn supervise_wait(&self, _task: &TaskRef, block: &mut dyn FnMut(Deadline)) {
        block(Deadline::Never);
    }

    /// Stands around a wait for a cancelled task's closure to end, which is what `block` does.
    fn supervise_ending(&self, block: &mut dyn FnMut()) {
        block();
    }
}
