//! Permits, which bound how many threads run a pool's work, and the state of the sleep protocol.
//!
//! A pool has one permit for each worker, but any thread may hold it. A permit is *asleep*, *searching*
//! (a thread is looking for work to run on it), or *held*. It has more than one holder only when a
//! thread that lent it has resumed, or when its holders have [stalled](super::stall).
//!
//! ```text
//!            wake                  take
//!   asleep ───────▶ searching ───────────▶ held
//!     ▲ ◀─────────      ◀───────────────    │
//!     │   sleep         release (a worker)  │
//!     └─────────────────────────────────────┘
//!          take (a guest) / release
//! ```
//!
//! Each transition is one compare-and-swap, followed by one update of the counts and a `SeqCst`
//! fence. Whoever makes work visible also fences, and then reads the counts. So either that thread
//! sees the transition, or the thread that made the transition sees the work. The rule for both is
//! the same: if [`IdleCounts::need_searcher`], wake one unless there is no work. A count may lag behind
//! the states, but the thread that has yet to update it has yet to apply that rule too.

use std::iter::once;

use crossbeam_utils::CachePadded;

use crate::forkjoin::base::Counters;
use crate::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering, fence};

const ASLEEP: usize = 0;
const SEARCHING: usize = 1;
/// Above `SEARCHING`, the state is this times the number of holders.
const HOLDER: usize = 2;

/// A thread's hold on a permit.
#[derive(Clone, Copy)]
pub(crate) struct Permit {
    index: usize,
    is_exclusive: bool,
}

impl Permit {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.index
    }

    /// False if the permit is oversubscribed, and another thread was there first.
    #[inline]
    pub(crate) fn is_exclusive(self) -> bool {
        self.is_exclusive
    }
}

/// What becomes of a permit when its last holder releases it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    Sleep,
    Search,
}

/// How many permits are asleep and how many searching, as two signed halves of one word.
#[derive(Clone, Copy)]
pub(crate) struct IdleCounts(i64);

impl IdleCounts {
    fn of(state: usize) -> i64 {
        match state {
            ASLEEP => 1,
            SEARCHING => 1 << 32,
            _ => 0,
        }
    }

    pub(super) fn asleep(self) -> i64 {
        i64::from(self.0 as i32)
    }

    pub(super) fn searching(self) -> i64 {
        (self.0 - self.asleep()) >> 32
    }

    /// New work would go unnoticed although a permit is free for it.
    pub(crate) fn need_searcher(self) -> bool {
        self.asleep() > 0 && self.searching() <= 0
    }

    #[inline]
    pub(crate) fn any_free(self) -> bool {
        self.0 != 0
    }
}

struct PermitState {
    state: AtomicUsize,
    /// The permit's own worker is blocked, or is busy on another permit, so a spare must answer a wake-up.
    /// Set before the release that lends, and so seen by whoever wakes the permit.
    is_worker_away: AtomicBool,
    counters: CachePadded<Counters>,
}

pub(crate) struct Permits {
    permits: Box<[PermitState]>,
    counts: CachePadded<AtomicI64>,
    start_held: bool,
}

impl Permits {
    /// With `start_held`, each permit is held for its worker until that has started. A wake-up that
    /// was spent on a worker which is slow to start would hold up the whole pool.
    pub(super) fn new(count: usize, start_held: bool) -> Self {
        let state = if start_held { HOLDER } else { ASLEEP };
        let permit = |_| PermitState {
            state: AtomicUsize::new(state),
            is_worker_away: AtomicBool::new(false),
            counters: CachePadded::default(),
        };
        Self {
            permits: (0..count).map(permit).collect(),
            counts: CachePadded::new(AtomicI64::new(count as i64 * IdleCounts::of(state))),
            start_held,
        }
    }

    /// What worker `index` holds as it starts.
    pub(crate) fn at_start(&self, index: usize) -> Option<Permit> {
        self.start_held.then_some(exclusive(index))
    }

    #[inline]
    pub(crate) fn idle_counts(&self) -> IdleCounts {
        IdleCounts(self.counts.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn counters(&self, index: usize) -> &Counters {
        &self.permits[index].counters
    }

    pub(crate) fn is_searching(&self, index: usize) -> bool {
        self.permits[index].state.load(Ordering::Acquire) == SEARCHING
    }

    #[inline]
    pub(crate) fn holders(&self, index: usize) -> usize {
        self.permits[index].state.load(Ordering::Relaxed) / HOLDER
    }

    #[inline]
    pub(crate) fn is_worker_away(&self, index: usize) -> bool {
        self.permits[index].is_worker_away.load(Ordering::Relaxed)
    }

    pub(crate) fn set_worker_away(&self, index: usize, is_away: bool) {
        // Only the worker writes it, and other threads keep reading its cache line.
        if self.is_worker_away(index) != is_away {
            (self.permits[index].is_worker_away).store(is_away, Ordering::Relaxed);
        }
    }

    /// Applies `change`, and returns the state before it.
    fn update(
        &self,
        index: usize,
        mut change: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut after = 0;
        let before = (self.permits[index].state)
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |state| {
                change(state).inspect(|&next| after = next)
            })
            .ok()?;
        let difference = IdleCounts::of(after) - IdleCounts::of(before);
        self.counts.fetch_add(difference, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        Some(before)
    }

    fn transition(&self, index: usize, from: usize, to: usize) -> bool {
        (self.update(index, |state| (state == from).then_some(to))).is_some()
    }

    /// On success the caller must see to it that a thread searches on this permit.
    pub(crate) fn wake(&self, index: usize) -> bool {
        self.transition(index, ASLEEP, SEARCHING)
    }

    pub(crate) fn sleep(&self, index: usize) -> bool {
        self.transition(index, SEARCHING, ASLEEP)
    }

    /// For the searcher, which may find that a guest has taken the permit from under it.
    pub(crate) fn take_searching(&self, index: usize) -> Option<Permit> {
        (self.transition(index, SEARCHING, HOLDER)).then_some(exclusive(index))
    }

    /// For a guest. It prefers the permit of the core that it is on, so that whoever helps it wakes on
    /// another core, and then one that is asleep, so that a searcher is left to help.
    pub(crate) fn take_any(&self, preferred: Option<usize>) -> Option<Permit> {
        if !self.idle_counts().any_free() {
            return None;
        }
        let take = |&index: &usize| {
            (self.update(index, |state| (state < HOLDER).then_some(HOLDER))).is_some()
        };
        let all = || 0..self.permits.len();
        (preferred.filter(take))
            .or_else(|| all().find(|&index| self.transition(index, ASLEEP, HOLDER)))
            .or_else(|| all().find(take))
            .map(exclusive)
    }

    /// Takes a permit that nobody is searching on.
    pub(super) fn take_asleep(&self, preferred: usize) -> Option<Permit> {
        let others = (0..self.permits.len()).take_while(|_| self.idle_counts().asleep() > 0);
        (once(preferred).chain(others))
            .find(|&index| self.transition(index, ASLEEP, HOLDER))
            .map(exclusive)
    }

    /// Takes a permit that its worker has lent, and that no spare has come for.
    pub(super) fn take_lent_and_asleep(&self) -> Option<Permit> {
        (0..self.permits.len())
            .find(|&index| self.is_worker_away(index) && self.transition(index, ASLEEP, HOLDER))
            .map(exclusive)
    }

    /// Oversubscribes a permit, if it has exactly so many `holders`.
    pub(super) fn share_with(&self, index: usize, holders: usize) -> Option<Permit> {
        let is_exclusive = false;
        self.transition(index, holders * HOLDER, (holders + 1) * HOLDER)
            .then_some(Permit {
                index,
                is_exclusive,
            })
    }

    /// For a thread that lent the permit. It never waits, since it may hold a lock that the present
    /// holder needs.
    pub(crate) fn resume(&self, index: usize) -> Permit {
        let before = self.update(index, |state| Some((state & !SEARCHING) + HOLDER));
        let is_exclusive = matches!(before, Some(ASLEEP | SEARCHING));
        Permit {
            index,
            is_exclusive,
        }
    }

    /// Returns true if the caller was the last holder.
    pub(crate) fn release(&self, permit: Permit, afterwards: Afterwards) -> bool {
        let next = |state| match (state, afterwards) {
            (HOLDER, Afterwards::Search) => SEARCHING,
            (HOLDER, Afterwards::Sleep) => ASLEEP,
            _ => state - HOLDER,
        };
        self.update(permit.index, |state| Some(next(state))) == Some(HOLDER)
    }
}

const fn exclusive(index: usize) -> Permit {
    Permit {
        index,
        is_exclusive: true,
    }
}
