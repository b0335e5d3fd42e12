//! A task that posts its index once its handle is settled, and never before.

use std::cell::Cell;

use super::inbox::Inbox;
use crate::executor::Runnable;
use crate::executor::parcel::{Pack, WithHandle};
use crate::executor::pool::{Berth, Pool};
use crate::executor::runnable::{Ended, Job};
use crate::task::{CancelToken, Task, Ticket};

/// The most references to the inbox that are made at once.
const STOCK: usize = 64;

/// What a service's next tasks will carry.
#[derive(Default)]
pub(super) struct Supplies {
    next_index: usize,
    /// Made in bursts, since workers that drop theirs take the count's cache line away.
    inboxes: Vec<Inbox>,
}

impl Supplies {
    #[inline]
    pub fn packer(&mut self, inbox: &Inbox) -> Notifying<'_> {
        if self.inboxes.is_empty() {
            (self.inboxes).resize(self.next_index.clamp(1, STOCK), inbox.clone());
        }
        Notifying(Cell::from_mut(self))
    }
}

/// Packs one closure as an [`Errand`]. That uses an index up, since its notice will come even if
/// the submission then panics.
#[derive(Clone, Copy)]
pub(super) struct Notifying<'a>(&'a Cell<Supplies>);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Pack<F> for Notifying<'_> {
    type Handle = (usize, (Task<T>, Berth));

    #[inline(always)]
    fn pack(self, f: F, pool: &Pool, berth: Berth) -> (Runnable, Self::Handle) {
        let mut supplies = self.0.take();
        let (index, inbox) = (supplies.next_index, supplies.inboxes.pop());
        supplies.next_index += 1;
        self.0.set(supplies);
        let (ticket, task) = WithHandle::task(f, pool, berth);
        let errand = Errand {
            ticket: Some(ticket),
            inbox: inbox.expect("a packer is used once"),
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
