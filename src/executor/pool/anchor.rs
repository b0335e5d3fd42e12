//! A way back to a pool that costs nothing to copy or to drop.
//!
//! Every task with a handle needs one, and few ever use it. An `Arc` would have each of them write
//! the pool's one count twice. So they point at an anchor instead, which is never freed: when its
//! pool ends, it serves the next one to be built.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, Weak};

use crossbeam_utils::CachePadded;

use super::Pool;
use super::identity::PoolId;
use crate::sys::Process;

struct Anchor {
    /// Taken with acquire and given back with release, so one pool's use of the anchor follows another's.
    is_taken: AtomicBool,
    pool: RwLock<Weak<Pool>>,
    process: Process,
    /// The id of a queued task that somebody has lately waited for. Only a hint.
    awaited: CachePadded<AtomicU64>,
}

/// As many as there have been pools at one time. It has no lock that `fork()` could leave taken.
static ANCHORS: boxcar::Vec<Anchor> = boxcar::Vec::new();

impl Anchor {
    fn take() -> &'static Self {
        let mut anchors = ANCHORS.iter().map(|(_, anchor)| anchor);
        let vacant = anchors.find(|anchor| {
            anchor.process.is_current() && !anchor.is_taken.swap(true, Ordering::Acquire)
        });
        vacant.unwrap_or_else(|| {
            &ANCHORS[ANCHORS.push(Self {
                is_taken: AtomicBool::new(true),
                pool: RwLock::default(),
                process: Process::current(),
                awaited: CachePadded::default(),
            })]
        })
    }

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
        let (anchor, id) = (Anchor::take(), PoolId::unique());
        anchor.point_at(Weak::clone(pool));
        Self { anchor, id }
    }

    pub(super) fn vacate(self) {
        if self.has_threads() {
            self.anchor.point_at(Weak::new());
            self.anchor.is_taken.store(false, Ordering::Release);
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
