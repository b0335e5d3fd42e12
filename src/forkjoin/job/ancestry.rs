//! Which stolen work descends from which, so that a waiter runs only what it waits for.
//!
//! A frame, scope or fork is known by its address. A thread that runs one for somebody else carries
//! its [`Label`], and whatever is stolen from that thread meanwhile points back at the tag. A tag is
//! erased before its work is reported done, so an address that is reused never matches an old tag.

use std::sync::{Arc, Weak};

use crate::sync::atomic::{AtomicUsize, Ordering};

/// The addresses that waiters know a piece of work by: its own, and its scope's. Zero is neither.
pub(in crate::forkjoin) type Addresses = [usize; 2];

/// What a thread waits for.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) struct Awaited {
    pub(in crate::forkjoin) address: usize,
    /// The waiter's own depth. Nothing at this depth or above can be part of what it waits for.
    pub(in crate::forkjoin) depth: usize,
}

/// Where a piece of stolen work came from.
#[derive(Clone, Default)]
pub(in crate::forkjoin) struct Ancestry {
    /// Weak, so that a chain of forks that outlive one another keeps nothing alive.
    parent: Weak<Ancestor>,
    /// How many thefts lie between this work and the job that it is part of.
    pub(in crate::forkjoin) depth: usize,
}

impl Ancestry {
    pub(in crate::forkjoin) fn unknown(depth: usize) -> Self {
        Self {
            parent: Weak::new(),
            depth,
        }
    }
}

struct Ancestor {
    names: [AtomicUsize; 2],
    ancestry: Ancestry,
}

/// The work that a thread is running, as waiters see it.
#[derive(Default)]
pub(in crate::forkjoin) struct Label {
    names: Addresses,
    ancestry: Ancestry,
    /// Made by the first thief, so that work which nobody steals from allocates nothing.
    shared: Option<Arc<Ancestor>>,
}

impl Label {
    pub(in crate::forkjoin) fn new(names: Addresses, ancestry: Ancestry) -> Self {
        Self {
            names,
            ancestry,
            shared: None,
        }
    }

    pub(in crate::forkjoin) fn depth(&self) -> usize {
        self.ancestry.depth
    }

    /// Whether everything forked under this tag is part of `awaited`.
    pub(in crate::forkjoin) fn serves(&self, awaited: Awaited) -> bool {
        let parent = |ancestry: &Ancestry| {
            (ancestry.depth > awaited.depth).then(|| ancestry.parent.upgrade())?
        };
        self.names.contains(&awaited.address)
            || std::iter::successors(parent(&self.ancestry), |ancestor| {
                parent(&ancestor.ancestry)
            })
            .any(|ancestor| {
                ancestor
                    .names
                    .iter()
                    .any(|name| name.load(Ordering::Relaxed) == awaited.address)
            })
    }

    /// The ancestry of work that is stolen from under this tag.
    pub(in crate::forkjoin) fn bequeath(&mut self, names: Addresses) -> Ancestry {
        // A scope's jobs are siblings, however often they change hands.
        if names == self.names {
            return self.ancestry.clone();
        }
        let shared = self.shared.get_or_insert_with(|| {
            Arc::new(Ancestor {
                names: self.names.map(AtomicUsize::new),
                ancestry: self.ancestry.clone(),
            })
        });
        Ancestry {
            parent: Arc::downgrade(shared),
            depth: self.ancestry.depth + 1,
        }
    }
}

impl Drop for Label {
    fn drop(&mut self) {
        // A walker may keep the ancestor alive. Relaxed will do: reporting the work done comes
        // after this, and reusing its address after that.
        for name in self.shared.iter().flat_map(|shared| &shared.names) {
            name.store(0, Ordering::Relaxed);
        }
    }
}
