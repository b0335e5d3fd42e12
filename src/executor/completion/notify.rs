//! A task that posts its index once its handle is settled, and never before.

use std::cell::Cell;

use super::completions::CompletionQueue;
use crate::executor::Runnable;
use crate::executor::pool::{Pool, TaskLocation};
use crate::executor::runnable::{Run, RunOutcome};
use crate::executor::submission::{TaskFactory, WithHandle};
use crate::task::{CancelToken, Task, Ticket};

/// Packs one closure as an [`NotifyOnDone`]. That uses an index up, since its notice will come even if
/// the submission then panics.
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
    fn pack(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Self::Handle) {
        let index = self.next_index.replace(self.next_index.get() + 1);
        let (ticket, task) = WithHandle::task(f, pool, location);
        let notify = NotifyOnDone {
            ticket: Some(ticket),
            completions: self.completions.clone(),
            index,
        };
        (Runnable::new(notify), (index, (task, location)))
    }
}

/// Running or dropping a ticket leaves its task settled, so the notice follows either.
struct NotifyOnDone {
    /// `None` once the notice is posted.
    ticket: Option<Ticket>,
    completions: CompletionQueue,
    index: usize,
}

impl Run for NotifyOnDone {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        let ended = self.ticket.run(stop);
        self.completions.push(self.index);
        ended
    }

    fn cancel(&self) {
        self.ticket.cancel();
    }
}

impl Drop for NotifyOnDone {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            drop(ticket);
            self.completions.push(self.index);
        }
    }
}
