//! The reference that waits in a queue.

use std::mem;

use super::layout::ClaimAction;
use super::{Ran, TaskRef};
use crate::task::CancelToken;

/// A task's place in a queue. Dropping it resolves the handle as discarded, so no path can forget to.
pub(crate) struct PendingTask(TaskRef);

impl PendingTask {
    #[inline]
    pub(super) fn new(task: TaskRef) -> Self {
        Self(task)
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Runs the task, which sees `stop` through `checkpoint`. Never unwinds.
    #[inline]
    pub(crate) fn run(self, stop: &CancelToken) -> Ran {
        let state = &self.0.header().state;
        if !state.claim() {
            return Ran::Stale;
        }
        // SAFETY: we have just claimed the task.
        let ran = unsafe { self.0.resolve(ClaimAction::Run(stop)) };
        let is_stopped = stop.is_requested();
        if !is_stopped && state.try_finish_and_release() {
            // Our reference is spent, and the cell may be gone already.
            mem::forget(self);
            return ran;
        }
        // SAFETY: we have just resolved the task.
        unsafe { self.0.finish(ran, is_stopped) }
    }
}

impl Drop for PendingTask {
    #[inline]
    fn drop(&mut self) {
        self.0.discard();
    }
}
