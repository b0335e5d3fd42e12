//! A task that reports its index once its handle is settled, and never before.

use std::cell::Cell;

use super::completion_queue::CompletionQueue;
use crate::executor::base::{Run, RunOutcome, Runnable};
use crate::executor::pool::Pool;
use crate::executor::queue::TaskLocation;
use crate::executor::submit::{TaskFactory, WithHandle};
use crate::task::{CancelToken, PendingTask, Task};

/// Makes a [`NotifyOnDone`] with the next index. The index is used up at once, because the task
/// will report it even if a custom rejection policy then panics.
#[derive(Clone, Copy)]
pub(super) struct Notifying<'a> {
    completions: &'a CompletionQueue,
    next_index: &'a Cell<usize>,
}

impl<'a> Notifying<'a> {
    pub fn new(completions: &'a CompletionQueue, next_index: &'a mut usize) -> Self {
        let next_index = Cell::from_mut(next_index);
        Self {
            completions,
            next_index,
        }
    }
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> TaskFactory<F> for Notifying<'_> {
    type Handle = (usize, (Task<T>, TaskLocation));

    #[inline(always)]
    fn make(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Self::Handle) {
        let index = self.next_index.replace(self.next_index.get() + 1);
        let (pending, task) = WithHandle::task(f, pool, location);
        let notify = NotifyOnDone {
            pending: Some(pending),
            completions: self.completions.clone(),
            index,
        };
        (Runnable::new(notify), (index, (task, location)))
    }
}

/// Running or dropping a pending task leaves its task settled, so the index is reported after
/// either.
struct NotifyOnDone {
    /// `None` once the index is reported.
    pending: Option<PendingTask>,
    completions: CompletionQueue,
    index: usize,
}

impl Run for NotifyOnDone {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        let ended = self.pending.run(stop);
        self.completions.push(self.index);
        ended
    }

    fn cancel(&self) {
        self.pending.cancel();
    }
}

impl Drop for NotifyOnDone {
    #[inline]
    fn drop(&mut self) {
        if let Some(pending) = self.pending.take() {
            drop(pending);
            self.completions.push(self.index);
        }
    }
}
