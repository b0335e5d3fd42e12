//! Who must hear of a cancellation, because they have cached the absence of one.
//!
//! The protocol is in `cancel/node.rs`.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Weak};

use super::step_count::note_step;
use crate::sync::Mutex;

/// A cached answer that some work is not cancelled.
pub(super) trait Dependent: Send + Sync {
    /// Whether the cancellation that it subscribed to can no longer affect it.
    fn is_spent(&self) -> bool;

    /// Withdraws the answer, for good.
    fn mark_stale(&self);

    /// The answers that rest on this one.
    fn dependents(&self) -> &Dependents;
}

/// A set of subscribers, which is closed for good just before its owner is cancelled.
#[derive(Default)]
pub(super) struct Dependents(Mutex<DependentSet>);

#[derive(Default)]
struct DependentSet {
    is_closed: bool,
    /// By address. A tree, because it gives memory back as it empties.
    members: BTreeMap<usize, Weak<dyn Dependent>>,
}

impl Dependents {
    /// Returns false, and adds nothing, if the set is closed.
    pub fn add(&self, member: &Weak<dyn Dependent>) -> bool {
        let mut set = self.0.lock();
        if !set.is_closed {
            set.members.insert(member.as_ptr().addr(), member.clone());
        }
        !set.is_closed
    }

    pub fn remove(&self, address: usize) {
        self.0.lock().members.remove(&address);
    }

    /// Withdraws every answer that rests on this set's owner, whose flag the caller is about to
    /// set.
    ///
    /// It may drop the last reference to a task, so the caller holds no lock.
    pub fn invalidate(&self) {
        let members = |set: &Self| set.close().into_iter().filter_map(|weak| weak.upgrade());
        // Stopping a pool does not cancel what was left behind by a task that has ended.
        let mut pending: Vec<_> = members(self).filter(|member| !member.is_spent()).collect();
        if pending.is_empty() {
            return;
        }
        let (mut seen, mut visited) = (HashSet::new(), Vec::new());
        while let Some(member) = pending.pop() {
            note_step();
            if seen.insert(Arc::as_ptr(&member).addr()) {
                member.mark_stale();
                pending.extend(members(member.dependents()));
                visited.push(member);
            }
        }
        // Only now, or a second canceller could find a set empty while answers below it still
        // stand.
        visited
            .iter()
            .for_each(|member| member.dependents().clear());
        self.clear();
    }

    /// Refuses new members from now on, and gives the present ones, which also stay in the set.
    pub fn close(&self) -> Vec<Weak<dyn Dependent>> {
        let mut set = self.0.lock();
        set.is_closed = true;
        set.members.values().cloned().collect()
    }

    fn clear(&self) {
        self.0.lock().members.clear();
    }
}
