//! Who must hear of a cancellation, because they have cached the absence of one.

use std::collections::BTreeMap;
use std::sync::Weak;

use crate::sync::Mutex;

/// A set of subscribers, which is closed for good just before its owner is cancelled.
#[derive(Debug)]
pub(super) struct Dependents<T>(Mutex<Set<T>>);

#[derive(Debug)]
struct Set<T> {
    is_closed: bool,
    /// By address. A tree, because it gives memory back as it empties.
    members: BTreeMap<usize, Weak<T>>,
}

impl<T> Dependents<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Set {
            is_closed: false,
            members: BTreeMap::new(),
        }))
    }

    /// Returns false, and adds nothing, if the set is closed.
    pub(super) fn add(&self, member: &Weak<T>) -> bool {
        let mut set = self.0.lock();
        if !set.is_closed {
            set.members.insert(member.as_ptr().addr(), member.clone());
        }
        !set.is_closed
    }

    pub(super) fn remove(&self, address: usize) {
        self.0.lock().members.remove(&address);
    }

    /// Refuses new members from now on, and gives the present ones, which also stay in the set.
    pub(super) fn close(&self) -> Vec<Weak<T>> {
        let mut set = self.0.lock();
        set.is_closed = true;
        set.members.values().cloned().collect()
    }

    pub(super) fn clear(&self) {
        self.0.lock().members.clear();
    }
}
