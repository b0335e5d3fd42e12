//! The shared state of a [`CancelGroup`](super::CancelGroup).
//!
//! A recursion makes one group at each level, and checks at each level too. So that a check need
//! not ask them all, the groups made by one thread are *peers*, and share a count of how many of
//! them are cancelled and still exist. While that count is zero, a check skips any number of them
//! with one load.

use crossbeam_utils::CachePadded;

use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::{Deadline, OnceLock};
use crate::task::flag::CancelFlag;

pub(super) struct GroupState {
    /// Allocated only if the group is cancelled or captured.
    flag: OnceLock<CancelFlag>,
    cancelled_peers: &'static CancelledGroups,
    /// How much this group has added to `cancelled_peers`. Threads that race to cancel it each add
    /// one.
    counted: AtomicUsize,
}

impl Default for GroupState {
    #[inline]
    fn default() -> Self {
        Self {
            flag: OnceLock::new(),
            cancelled_peers: CancelledGroups::of_this_thread(),
            counted: AtomicUsize::new(0),
        }
    }
}

impl GroupState {
    pub(super) fn cancel(&self) {
        if !self.is_cancelled() {
            // Before the flag, whose release then shows the count to all who see the flag.
            self.cancelled_peers.0.fetch_add(1, Ordering::Relaxed);
            self.counted.fetch_add(1, Ordering::Relaxed);
            self.flag().request();
        }
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.flag.get().is_some_and(CancelFlag::is_requested)
    }

    pub(super) fn flag(&self) -> &CancelFlag {
        self.flag.get_or_init(|| CancelFlag::new(Deadline::Never))
    }

    /// Whether [`has_no_cancelled_peer`](Self::has_no_cancelled_peer) answers for both.
    #[inline]
    pub(super) fn is_peer_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.cancelled_peers, other.cancelled_peers)
    }

    /// True only if neither this nor any of its peers is cancelled.
    #[inline]
    pub(super) fn has_no_cancelled_peer(&self) -> bool {
        self.cancelled_peers.0.load(Ordering::Relaxed) == 0
    }
}

impl Drop for GroupState {
    #[inline]
    fn drop(&mut self) {
        let counted = self.counted.load(Ordering::Relaxed);
        if counted > 0 {
            self.cancelled_peers.0.fetch_sub(counted, Ordering::Relaxed);
        }
    }
}

struct CancelledGroups(CachePadded<AtomicUsize>);

impl CancelledGroups {
    /// The counts are static, since other threads write them. They are dealt out in turn, and two
    /// threads that share one only make each other's checks walk.
    #[cfg(not(forkweave_loom))]
    #[inline]
    fn of_this_thread() -> &'static Self {
        static COUNTS: [CancelledGroups; 256] =
            [const { CancelledGroups(CachePadded::new(AtomicUsize::new(0))) }; 256];
        static DEALT: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static OWN: &'static CancelledGroups =
                &COUNTS[DEALT.fetch_add(1, Ordering::Relaxed) % COUNTS.len()];
        }
        OWN.with(|own| *own)
    }

    /// loom's atomics cannot be static.
    #[cfg(forkweave_loom)]
    fn of_this_thread() -> &'static Self {
        loom::thread_local! {
            static OWN: &'static CancelledGroups = Box::leak(Box::new(CancelledGroups(CachePadded::default())));
        }
        OWN.with(|own| *own)
    }
}
