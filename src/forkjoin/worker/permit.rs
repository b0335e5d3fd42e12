//! A thread's hold on one of its pool's [permits](crate::forkjoin::registry::Permit).

use std::cell::Cell;

use crate::forkjoin::registry::{Afterwards, Offer, Permit, Progress, Promise, Registry, wake};

#[derive(Clone, Copy)]
enum Hold {
    Nothing,
    Held(Permit),
    /// The thread is blocked, and held the permit with this index last.
    Lent(usize),
}

pub(crate) struct HeldPermit<'a> {
    registry: &'a Registry,
    /// Where other threads see what this one holds.
    progress: &'a Progress,
    /// The permit that wakes this thread, if it is a worker.
    own_index: Option<usize>,
    hold: Cell<Hold>,
    may_lend: Cell<bool>,
    /// The permit is owed to a sleeping waiter, so the thread must start nothing more on it.
    promise: Cell<Option<Promise>>,
}

impl<'a> HeldPermit<'a> {
    #[inline]
    pub(super) fn new(
        registry: &'a Registry,
        progress: &'a Progress,
        own_index: Option<usize>,
    ) -> Self {
        Self {
            registry,
            progress,
            own_index,
            hold: Cell::new(Hold::Nothing),
            may_lend: Cell::new(registry.rules().has_spares()),
            promise: Cell::new(None),
        }
    }

    /// `None` while the permit is lent.
    #[inline]
    pub(crate) fn get(&self) -> Option<Permit> {
        match self.hold.get() {
            Hold::Held(permit) => Some(permit),
            Hold::Nothing | Hold::Lent(_) => None,
        }
    }

    /// The index of the permit that the thread holds or has lent.
    #[inline]
    pub(super) fn index(&self) -> Option<usize> {
        match self.hold.get() {
            Hold::Held(permit) => Some(permit.index()),
            Hold::Lent(index) => Some(index),
            Hold::Nothing => None,
        }
    }

    /// The permit that the thread would rather have next.
    pub(super) fn preferred(&self) -> Option<usize> {
        self.own_index.or(self.index())
    }

    #[inline]
    pub(super) fn is_promised(&self) -> bool {
        self.promise.get().is_some()
    }

    /// Records a permit that the thread has taken.
    pub(super) fn set(&self, permit: Permit) {
        self.record(Hold::Held(permit));
    }

    fn record(&self, hold: Hold) {
        self.hold.set(hold);
        self.progress.set_permit(self.get());
        if let Some(own_index) = self.own_index {
            let is_away = match hold {
                Hold::Nothing => false,
                Hold::Held(permit) => permit.index() != own_index,
                Hold::Lent(_) => true,
            };
            self.registry.permits().set_worker_away(own_index, is_away);
        }
    }

    /// Gives the permit to the waiter that it was promised to, or else back to the pool. Returns true if
    /// it is now free.
    fn let_go(&self, hold: Hold, afterwards: Afterwards) -> bool {
        let permit = self.get();
        self.record(hold);
        permit.is_some_and(|permit| match self.promise.take() {
            Some(promise) => {
                self.registry.waiters().keep_promise(promise, permit);
                false
            }
            None => self.registry.permits().release(permit, afterwards),
        })
    }

    /// Returns true if the thread was the last holder of a permit.
    pub(super) fn release(&self, afterwards: Afterwards) -> bool {
        self.let_go(Hold::Nothing, afterwards)
    }

    /// Lets another thread run on the permit until this one resumes.
    pub(super) fn lend(&self) {
        if let Some(permit) = self.get()
            && self.let_go(Hold::Lent(permit.index()), Afterwards::Sleep)
        {
            wake::ensure_searcher(self.registry, None);
        }
    }

    /// Like [`lend`](Self::lend), but takes no lock. It keeps a permit that is promised, and leaves it to
    /// the caller to ensure that there is a searcher.
    pub(super) fn lend_quietly(&self) {
        if let Some(permit) = self.get().filter(|_| !self.is_promised()) {
            self.let_go(Hold::Lent(permit.index()), Afterwards::Sleep);
        }
    }

    /// Takes the permit back, without waiting for it to be free. Returns false if none was lent.
    pub(super) fn resume(&self) -> bool {
        let Hold::Lent(index) = self.hold.get() else {
            return false;
        };
        self.resume_with(self.registry.permits().resume(index));
        true
    }

    pub(super) fn resume_with(&self, permit: Permit) {
        self.set(permit);
        // The permit may have been the last searcher's.
        wake::ensure_searcher(self.registry, None);
    }

    /// Returns what was set before.
    pub(super) fn replace_may_lend(&self, may_lend: bool) -> bool {
        self.may_lend.replace(may_lend)
    }

    pub(super) fn can_lend(&self) -> bool {
        self.may_lend.get() && self.get().is_some()
    }

    /// Calls `mark_done`, which says whether the work at `address` is now complete. If its waiter needs a
    /// permit and none is free, this one [is promised](Self::is_promised) to it.
    pub(super) fn complete(&self, address: usize, mark_done: impl FnOnce() -> bool) {
        let offer = |preferred| match self.registry.permits().take_any(Some(preferred)) {
            Some(free) => Offer::Free(free),
            None if self.can_lend() && !self.is_promised() => Offer::Own,
            None => Offer::Nothing,
        };
        if let Some(promise) = self.registry.waiters().complete(address, mark_done, offer) {
            self.promise.set(Some(promise));
        }
    }
}
