//! A task that posts its index once its handle is settled, and never before.

use std::cell::Cell;

use super::inbox::Inbox;
use crate::executor::Runnable;
use crate::executor::parcel::{Pack, WithHandle};
use crate::executor::pool::{Berth, Pool};
use crate::executor::runnable::{Ended, Job};
use crate::task::{CancelToken, Task, Ticket};

/// Packs one closure as an [`Errand`]. That uses an index up, since its notice will come even if
/// the submission then panics.
#[derive(Clone, Copy)]
pub(super) struct Notifying<'a> {
    inbox: &'a Inbox,
    next_index: &'a Cell<usize>,
}

impl<'a> Notifying<'a> {
    pub fn new(inbox: &'a Inbox, next_index: &'a mut usize) -> Self {
        let next_index = Cell::from_mut(next_index);
        Self { inbox, next_index }
    }
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Pack<F> for Notifying<'_> {
    type Handle = (usize, (Task<T>, Berth));

    #[inline(always)]
    fn pack(self, f: F, pool: &Pool, berth: Berth) -> (Runnable, Self::Handle) {
        let index = self.next_index.replace(self.next_index.get() + 1);
        let (ticket, task) = WithHandle::task(f, pool, berth);
        let errand = Errand {
            ticket: Some(ticket),
            inbox: self.inbox.clone(),
            index,
        };
        (Runnable::new(errand), (index, (task, berth)))
    }
}

/// Running or dropping a ticket leaves its task settled, so the notice follows either.
struct Errand {
    /// `None` once the notice is posted.
    ticket: Option<Ticket>,
    inbox: Inbox,
    index: usize,
}

impl Job for Errand {
    fn run(&mut self, stop: &CancelToken) -> Ended {
        let ended = self.ticket.run(stop);
        self.inbox.post(self.index);
        ended
    }

    fn cancel(&self) {
        self.ticket.cancel();
    }
}

impl Drop for Errand {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            drop(ticket);
            self.inbox.post(self.index);
        }
    }
}
