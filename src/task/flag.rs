//! The shared state behind a [`CancelToken`](crate::CancelToken).

use std::ptr;

use super::dependents::Dependents;
use crate::sync::atomic::{AtomicBool, Ordering, fence};
use crate::sync::{Deadline, LocalArc};

/// A request to stop, and a deadline. Clones share them.
#[derive(Clone)]
pub(crate) struct CancelFlag(LocalArc<FlagState>);

struct FlagState {
    /// Set with release and read with acquire, so that cancelled work sees why.
    requested: AtomicBool,
    deadline: Deadline,
    dependents: Dependents,
}

impl CancelFlag {
    pub(super) fn new(deadline: Deadline) -> Self {
        Self(LocalArc::new(FlagState {
            requested: AtomicBool::new(false),
            deadline,
            dependents: Dependents::default(),
        }))
    }

    pub(super) fn request(&self) {
        if !self.is_requested() {
            self.dependents().invalidate();
            self.0.requested.store(true, Ordering::Release);
        }
    }

    #[inline]
    pub(super) fn is_requested(&self) -> bool {
        self.0.requested.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn deadline(&self) -> Deadline {
        self.0.deadline
    }

    pub(super) fn dependents(&self) -> &Dependents {
        &self.0.dependents
    }

    /// See [`LocalArc::labelled_clone`].
    pub(super) fn labelled_clone(&self, label: u64) -> Self {
        Self(self.0.labelled_clone(label))
    }

    pub(super) fn label(&self) -> u64 {
        self.0.label().unwrap_or(0)
    }

    /// See [`LocalArc::is_shared`].
    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// See [`LocalArc::address`].
    pub(super) fn address(&self) -> usize {
        self.0.address()
    }

    /// Whether requesting either requests both.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        ptr::eq::<FlagState>(&*self.0, &*other.0)
    }

    /// Whether anybody but the holder of this clone could still make the request. A local clone
    /// does not count the others, so it must assume so.
    pub(super) fn has_other_holders(&self) -> bool {
        let has_others = self.0.label().is_some() || self.is_shared();
        // Pairs with the release in the other clones' drop, so that their request is seen.
        fence(Ordering::Acquire);
        has_others
    }
}
