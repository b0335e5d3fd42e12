//! Permits, which bound how many threads run a pool's work, and the state of the sleep protocol.
//!
//! A place is *asleep*, *searching* (a thread is looking for work to run in it), or *held*. It has
//! more than one holder only when a lender has resumed beside the thread that it lent to, or when
//! the others have [stalled](crate::forkjoin::registry::stall).
//!
//! ```text
//!            wake                  take
//!   asleep ───────▶ searching ───────────▶ held
//!     ▲ ◀─────────      ◀───────────────    │
//!     │   doze          release (a worker)  │
//!     └─────────────────────────────────────┘
//!          take (a caller) / release
//! ```
//!
//! Each transition is one compare-and-swap, followed by one update of the counts and a `SeqCst`
//! fence. Whoever makes work visible also fences, and then reads the counts. So either that thread
//! sees the transition, or the thread that made the transition sees the work. The rule for both is
//! the same: if [`Counts::need_searcher`], wake one unless there is no work. A count may lag behind
//! the states, but the thread that it waits for has yet to apply that rule.

use crossbeam_utils::CachePadded;

use crate::forkjoin::base::stats::Counters;
use crate::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering, fence};

const ASLEEP: usize = 0;
const SEARCHING: usize = 1;
/// Above `SEARCHING`, the state is this times the number of holders.
const HOLDER: usize = 2;

/// How a thread holds a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::forkjoin) enum Tenure {
    /// The place was free, and its index is this thread's.
    Sole,
    /// Another thread was there first.
    Surplus,
}

/// What becomes of a place when its last holder leaves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Afterwards {
    Sleep,
    Search,
}

/// How many places are asleep and how many searching, as two signed halves of one word.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) struct Counts(i64);

impl Counts {
    fn of(state: usize) -> i64 {
        match state {
            ASLEEP => 1,
            SEARCHING => 1 << 32,
            _ => 0,
        }
    }

    fn asleep(self) -> i64 {
        i64::from(self.0 as i32)
    }

    pub(in crate::forkjoin) fn searching(self) -> i64 {
        (self.0 - self.asleep()) >> 32
    }

    /// New work would go unnoticed although a place is free for it.
    pub(in crate::forkjoin) fn need_searcher(self) -> bool {
        self.asleep() > 0 && self.searching() <= 0
    }

    #[inline]
    pub(in crate::forkjoin) fn any_free(self) -> bool {
        self.0 != 0
    }
}

pub(in crate::forkjoin) struct Place {
    state: AtomicUsize,
    /// The place's own worker has lent it and is blocked, so a spare must answer a wake-up.
    /// Set before the release that lends, and so seen by whoever wakes the place.
    pub(in crate::forkjoin) worker_away: AtomicBool,

    pub(in crate::forkjoin) counters: CachePadded<Counters>,
}

pub(in crate::forkjoin) struct Permits {
    places: Box<[Place]>,
    counts: CachePadded<AtomicI64>,
}

impl Permits {
    pub(in crate::forkjoin) fn new(count: usize, held: bool) -> Self {
        let state = if held { HOLDER } else { ASLEEP };
        let place = |_| Place {
            state: AtomicUsize::new(state),

            worker_away: AtomicBool::new(false),
            counters: CachePadded::default(),
        };
        Self {
            places: (0..count).map(place).collect(),
            counts: CachePadded::new(AtomicI64::new(count as i64 * Counts::of(state))),
        }
    }

    pub(in crate::forkjoin) fn all(&self) -> &[Place] {
        &self.places
    }

    #[inline]
    pub(in crate::forkjoin) fn counts(&self) -> Counts {
        Counts(self.counts.load(Ordering::Relaxed))
    }

    pub(in crate::forkjoin) fn is_searching(&self, index: usize) -> bool {
        self.places[index].state.load(Ordering::Acquire) == SEARCHING
    }

    /// Applies `change`, and returns the state before it.
    fn transition(
        &self,
        index: usize,
        mut change: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut after = 0;
        let before = (self.places[index].state)
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |state| {
                change(state).inspect(|&next| after = next)
            })
            .ok()?;
        self.counts
            .fetch_add(Counts::of(after) - Counts::of(before), Ordering::Relaxed);
        fence(Ordering::SeqCst);
        Some(before)
    }

    fn shift(&self, index: usize, from: usize, to: usize) -> bool {
        self.transition(index, |state| (state == from).then_some(to))
            .is_some()
    }

    /// On success the caller must see to it that a thread searches there.
    pub(in crate::forkjoin) fn wake(&self, index: usize) -> bool {
        self.shift(index, ASLEEP, SEARCHING)
    }

    pub(in crate::forkjoin) fn doze(&self, index: usize) -> bool {
        self.shift(index, SEARCHING, ASLEEP)
    }

    /// For the searcher, which may find that a caller has taken the place from under it.
    pub(in crate::forkjoin) fn take_searching(&self, index: usize) -> bool {
        self.shift(index, SEARCHING, HOLDER)
    }

    /// For a caller from outside. It prefers the place of the core that it is on, so that whoever
    /// helps it is pinned elsewhere, and then one that is asleep, so that a searcher can help.
    pub(in crate::forkjoin) fn take_any(&self, preferred: Option<usize>) -> Option<usize> {
        if !self.counts().any_free() {
            return None;
        }
        let take = |&index: &usize| {
            self.transition(index, |state| (state < HOLDER).then_some(HOLDER))
                .is_some()
        };
        let all = || 0..self.places.len();
        (preferred.filter(take))
            .or_else(|| all().find(|&index| self.shift(index, ASLEEP, HOLDER)))
            .or_else(|| all().find(take))
    }

    /// Takes a place that was lent and has found no spare to serve it.
    pub(in crate::forkjoin) fn take_unserved(&self) -> Option<usize> {
        let is_lent = |&index: &usize| self.places[index].worker_away.load(Ordering::Relaxed);
        (0..self.places.len())
            .filter(is_lent)
            .find(|&index| self.shift(index, ASLEEP, HOLDER))
    }

    /// Shares a place, if it has exactly so many `holders`.
    pub(in crate::forkjoin) fn join_holders(&self, index: usize, holders: usize) -> bool {
        self.shift(index, holders * HOLDER, (holders + 1) * HOLDER)
    }

    /// For a lender, which never waits for its place.
    pub(in crate::forkjoin) fn resume(&self, index: usize) -> Tenure {
        match self.transition(index, |state| Some((state & !SEARCHING) + HOLDER)) {
            Some(ASLEEP | SEARCHING) => Tenure::Sole,
            _ => Tenure::Surplus,
        }
    }

    /// Whether a holder that has finished its job should leave the place to the other.
    #[inline]
    pub(in crate::forkjoin) fn is_shared(&self, index: usize) -> bool {
        self.places[index].state.load(Ordering::Relaxed) > HOLDER
    }

    /// Returns true if the caller was the last holder.
    pub(in crate::forkjoin) fn release(&self, index: usize, then: Afterwards) -> bool {
        let vacant = if then == Afterwards::Search {
            SEARCHING
        } else {
            ASLEEP
        };
        self.transition(index, |state| {
            Some(if state == HOLDER {
                vacant
            } else {
                state - HOLDER
            })
        }) == Some(HOLDER)
    }
}
