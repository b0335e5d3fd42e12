//! A thread's hold on one of its pool's [permits](crate::forkjoin::registry::Permit).

use std::cell::Cell;

use crate::forkjoin::registry::{Afterwards, Permit, Progress, Registry};

#[derive(Clone, Copy)]
enum Hold {
    Nothing,
    Held(Permit),
    /// The thread is blocked, and will take back the permit with this index.
    Lent(usize),
}

pub(crate) struct HeldPermit<'a> {
    registry: &'a Registry,
    /// Where other threads see what this one holds.
    progress: &'a Progress,
    /// Whether the thread is the worker that its permit wakes.
    is_worker: bool,
    hold: Cell<Hold>,
}

impl<'a> HeldPermit<'a> {
    #[inline]
    pub(super) fn new(registry: &'a Registry, progress: &'a Progress, is_worker: bool) -> Self {
        Self {
            registry,
            progress,
            is_worker,
            hold: Cell::new(Hold::Nothing),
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

    /// Records a permit that the thread has taken.
    pub(super) fn set(&self, permit: Permit) {
        self.record(Hold::Held(permit));
    }

    fn record(&self, hold: Hold) {
        self.hold.set(hold);
        self.progress.set_permit(self.get());
    }

    /// Returns true if the thread was the last holder of a permit.
    pub(super) fn release(&self, afterwards: Afterwards) -> bool {
        let permit = self.get();
        self.record(Hold::Nothing);
        permit.is_some_and(|permit| self.registry.permits().release(permit, afterwards))
    }

    /// Lets another thread run on the permit until [`resume`](Self::resume).
    pub(super) fn lend(&self) {
        let Some(permit) = self.get() else { return };
        self.record(Hold::Lent(permit.index()));
        self.registry.injector().note_lent();
        self.set_away(permit.index(), true);
        if self.registry.permits().release(permit, Afterwards::Sleep) {
            self.registry.ensure_searcher(None);
        }
    }

    /// Takes the permit back, without waiting for it to be free. Returns false if none was lent.
    pub(crate) fn resume(&self) -> bool {
        let Hold::Lent(index) = self.hold.get() else {
            return false;
        };
        self.set(self.registry.permits().resume(index));
        self.set_away(index, false);
        self.registry.injector().note_resumed();
        // We may have taken the permit from the last searcher.
        self.registry.ensure_searcher(None);
        true
    }

    fn set_away(&self, index: usize, is_away: bool) {
        if self.is_worker {
            self.registry.permits().set_worker_away(index, is_away);
        }
    }
}
