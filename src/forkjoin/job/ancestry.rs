//! Which stolen work descends from which, so that a waiter runs only what it waits for. This is
//! transitive leapfrogging.
//!
//! A frame, scope or fork is identified by its address. A thread that has stolen one puts a [`Label`]
//! with that address on all that it forks meanwhile, and whatever is stolen from it in turn points
//! back at the label. A waiter follows those pointers to see whether some work is part of what it
//! waits for. A label is erased before its work is reported done, so an address that is reused never
//! matches an old label.

use std::iter::successors;
use std::sync::{Arc, Weak};

use crate::sync::atomic::{AtomicUsize, Ordering};

/// The addresses by which waiters know a piece of work: its own, and its scope's. Zero means none.
pub(crate) type Addresses = [usize; 2];

/// Where in a computation some work lies. A computation is a task or a call, with all that it forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    /// The index of the work queue in which the computation began.
    root: usize,
    /// How many thefts lie between the two.
    depth: usize,
}

impl Origin {
    /// That of a scope whose owner is not in the pool.
    pub(crate) const OUTSIDE: Self = Self::root(usize::MAX);

    pub(crate) const fn root(queue: usize) -> Self {
        Self {
            root: queue,
            depth: 0,
        }
    }

    /// That of work which is stolen from here.
    pub(crate) fn child(self) -> Self {
        let depth = self.depth + 1;
        Self { depth, ..self }
    }

    pub(crate) fn is_in_computation_of(self, other: Self) -> bool {
        self.root == other.root
    }
}

/// What a thread waits for.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub(crate) address: usize,
    /// The waiter's own. Work that it waits for is deeper.
    pub(crate) origin: Origin,
}

/// Where a piece of stolen work came from.
#[derive(Clone)]
pub(crate) struct Ancestry {
    /// Weak, so that a chain of forks that outlive one another keeps nothing alive.
    parent: Weak<Ancestor>,
    origin: Origin,
}

impl Ancestry {
    /// For work that came through a queue which does not record its parent.
    pub(crate) fn unknown(origin: Origin) -> Self {
        Self {
            parent: Weak::new(),
            origin,
        }
    }
}

/// The part of a label that its descendants point at.
struct Ancestor {
    addresses: [AtomicUsize; 2],
    ancestry: Ancestry,
}

/// Says what the work that a thread is forking is part of.
pub(crate) struct Label {
    addresses: Addresses,
    ancestry: Ancestry,
    /// Made by the first thief, so that work which nobody steals from allocates nothing.
    as_ancestor: Option<Arc<Ancestor>>,
    /// The work queues of those that have stolen from under this label, each with what it took. They are
    /// hints that lead a waiter to the descendants of its work.
    thieves: Vec<(usize, Addresses)>,
}

impl Label {
    pub(crate) fn new(addresses: Addresses, ancestry: Ancestry) -> Self {
        Self {
            addresses,
            ancestry,
            as_ancestor: None,
            thieves: Vec::new(),
        }
    }

    /// For work that is part of nothing.
    pub(crate) fn root(origin: Origin) -> Self {
        Self::new([0, 0], Ancestry::unknown(origin))
    }

    pub(crate) fn origin(&self) -> Origin {
        self.ancestry.origin
    }

    /// Whether everything forked under this label is part of `awaited`.
    pub(crate) fn descends_from(&self, awaited: Awaited) -> bool {
        (self.addresses_deeper_than(awaited.origin.depth)).any(|address| address == awaited.address)
    }

    /// Those of all the work that everything forked under this label is part of, innermost first.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = usize> {
        self.addresses_deeper_than(0)
    }

    fn addresses_deeper_than(&self, depth: usize) -> impl Iterator<Item = usize> {
        let parent = move |ancestry: &Ancestry| {
            (ancestry.origin.depth > depth).then(|| ancestry.parent.upgrade())?
        };
        let ancestors = successors(parent(&self.ancestry), move |child| parent(&child.ancestry));
        let load = |ancestor: Arc<Ancestor>| {
            (ancestor.addresses.each_ref()).map(|address| address.load(Ordering::Relaxed))
        };
        (self.addresses.into_iter().chain(ancestors.flat_map(load))).filter(|&address| address != 0)
    }

    pub(crate) fn note_thief(&mut self, queue: usize, stolen: Addresses) {
        self.thieves.retain(|&(earlier, _)| earlier != queue);
        self.thieves.push((queue, stolen));
    }

    /// Follows the end of the work at `address`.
    pub(crate) fn forget_thieves_of(&mut self, address: usize) {
        self.thieves
            .retain(|(_, stolen)| !stolen.contains(&address));
    }

    /// The work queues of those that have stolen part of `awaited` from under this label.
    pub(crate) fn thieves_of(&self, awaited: Awaited) -> impl Iterator<Item = usize> {
        let is_all_awaited = !self.thieves.is_empty() && self.descends_from(awaited);
        (self.thieves.iter())
            .filter(move |(_, stolen)| is_all_awaited || stolen.contains(&awaited.address))
            .map(|&(queue, _)| queue)
    }

    /// The ancestry of work with these `addresses` that is stolen from under this label.
    pub(crate) fn child(&mut self, addresses: Addresses) -> Ancestry {
        // A scope's jobs are siblings, however often they change hands.
        if addresses == self.addresses {
            return self.ancestry.clone();
        }
        let parent = self.as_ancestor.get_or_insert_with(|| {
            Arc::new(Ancestor {
                addresses: self.addresses.map(AtomicUsize::new),
                ancestry: self.ancestry.clone(),
            })
        });
        Ancestry {
            parent: Arc::downgrade(parent),
            origin: self.origin().child(),
        }
    }
}

impl Drop for Label {
    fn drop(&mut self) {
        // A waiter that is following pointers may keep the ancestor alive. Relaxed will do: reporting
        // the work done comes after this, and reusing its address after that.
        for address in self.as_ancestor.iter().flat_map(|it| &it.addresses) {
            address.store(0, Ordering::Relaxed);
        }
    }
}
