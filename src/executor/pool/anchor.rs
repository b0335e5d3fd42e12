//! A way back to a pool that costs nothing to copy or to drop.
//!
//! Every task with a handle needs one, and few ever use it. An `Arc` would have each of them write
//! the pool's one count twice. So they point at an anchor instead, which is never freed: when its
//! pool ends, it serves the next one to be built.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};

use crossbeam_utils::CachePadded;

use super::Pool;
use super::identity::PoolId;
use crate::sync::unmodelled::{AtomicU64, Ordering};
use crate::sys::Process;

/// The anchors that one process has made and is not using.
///
/// A child of `fork()` starts a store of its own, so it meets no lock that was left taken.
struct Store {
    process: Process,
    vacant: Mutex<Vec<&'static Anchor>>,
}

impl Store {
    fn new() -> Self {
        Self {
            process: Process::current(),
            vacant: Mutex::default(),
        }
    }

    /// Threads that race to be first may each add a store, which does no harm.
    fn current() -> &'static Self {
        static STORES: boxcar::Vec<Store> = boxcar::Vec::new();
        let mut stores = STORES.iter().map(|(_, store)| store);
        let ours = stores.find(|store| store.process.is_current());
        ours.unwrap_or_else(|| &STORES[STORES.push(Self::new())])
    }

    fn take(&self) -> &'static Anchor {
        let vacant = self.vacant().pop();
        vacant.unwrap_or_else(|| {
            Box::leak(Box::new(Anchor {
                pool: RwLock::default(),
                process: self.process,
                awaited: CachePadded::default(),
            }))
        })
    }

    fn put(&self, anchor: &'static Anchor) {
        anchor.point_at(Weak::new());
        self.vacant().push(anchor);
    }

    fn vacant(&self) -> MutexGuard<'_, Vec<&'static Anchor>> {
        self.vacant.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Anchor {
    pool: RwLock<Weak<Pool>>,
    process: Process,
    /// The id of a queued task that somebody has lately waited for. Only a hint.
    awaited: CachePadded<AtomicU64>,
}

impl Anchor {
    fn point_at(&self, pool: Weak<Pool>) {
        *self.pool.write().unwrap_or_else(PoisonError::into_inner) = pool;
        self.awaited.store(0, Ordering::Relaxed);
    }
}

/// Names a pool, which may have ended.
#[derive(Clone, Copy)]
pub(in crate::executor) struct PoolRef {
    anchor: &'static Anchor,
    pub(super) id: PoolId,
}

impl PoolRef {
    /// Anchors a new pool, which calls [`vacate`](Self::vacate) when it is dropped.
    pub(super) fn new(pool: &Weak<Pool>) -> Self {
        let (anchor, id) = (Store::current().take(), PoolId::unique());
        anchor.point_at(Weak::clone(pool));
        Self { anchor, id }
    }

    pub(super) fn vacate(self) {
        if self.has_threads() {
            Store::current().put(self.anchor);
        }
    }

    /// False in a child of `fork()`.
    #[inline]
    pub fn has_threads(self) -> bool {
        self.anchor.process.is_current()
    }

    /// The pool, unless it has been dropped or has no threads.
    pub fn upgrade(self) -> Option<Arc<Pool>> {
        let anchored = self
            .has_threads()
            .then(|| self.anchor.pool.read().ok()?.upgrade())?;
        anchored.filter(|pool| pool.this.id == self.id)
    }

    #[inline]
    pub fn note_awaited(self, id: u64) {
        self.anchor.awaited.store(id, Ordering::Relaxed);
    }

    #[inline]
    pub fn awaited(self) -> u64 {
        self.anchor.awaited.load(Ordering::Relaxed)
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use std::collections::HashSet;
    use std::ptr;

    use super::*;

    #[test]
    fn a_store_holds_only_vacant_anchors_and_gives_each_out_once() {
        let store = Store::new();
        let take_many = || Vec::from_iter((0..100).map(|_| store.take()));
        let addresses = |anchors: &[&Anchor]| -> HashSet<_> {
            anchors.iter().copied().map(ptr::from_ref).collect()
        };
        let first = take_many();
        assert!(addresses(&first).len() == first.len() && store.vacant().is_empty());
        first.iter().for_each(|anchor| store.put(anchor));
        let second = take_many();
        assert!(addresses(&second) == addresses(&first) && store.vacant().is_empty());
        // Anchors are never freed, so they go where a leak detector can find them.
        (second.iter()).for_each(|anchor| Store::current().put(anchor));
    }
}
