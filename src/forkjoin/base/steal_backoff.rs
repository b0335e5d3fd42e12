//! Whether a thread's recent thefts were worth their cost.
//!
//! Moving work costs a series of cache misses on both sides: about a microsecond between cores that
//! share a cache, and several between those that do not. So a thief times its own thefts, and when
//! it keeps finding crumbs it looks less often and waits for work to prove larger, or to pile up.
//! That only ever delays a theft, and by microseconds.

use std::cell::Cell;
use std::time::Duration;

/// How long a frame must stay on offer to be taken, even by a thief that is not wary.
const DWELL: Duration = Duration::from_nanos(200);
/// The bounds on the estimate, which a preempted theft would otherwise throw far out.
const CHEAPEST_THEFT: Duration = Duration::from_micros(1);
const DEAREST_THEFT: Duration = Duration::from_micros(10);
/// What a crumb adds to the doubt, and so how many offers go by before a wary thief tries again.
const CRUMB: u8 = 16;

#[derive(Default)]
pub(in crate::forkjoin) struct StealBackoff {
    doubt: Cell<u8>,
    /// A running average of what a theft costs both sides together.
    theft: Cell<Duration>,
    /// Whether the last piece was large enough to pay for its theft many times over.
    feasted: Cell<bool>,
}

impl StealBackoff {
    /// `taking` is the time to get the work, which is about a third of the whole cost.
    pub(in crate::forkjoin) fn note_theft(&self, taking: Duration, running: Duration) {
        let cost = (taking * 3).min(DEAREST_THEFT);
        self.theft.set((self.theft.get() * 3 + cost) / 4);
        self.feasted.set(running > self.theft() * 8);
        if running < self.theft() {
            self.note_crumb()
        } else {
            self.doubt.set(0)
        }
    }

    /// The owner took an offer back while we dwelt on it.
    pub(in crate::forkjoin) fn note_withdrawal(&self) {
        if self.is_wary() {
            self.doubt.set(self.doubt.get() - 1)
        } else {
            self.note_crumb()
        }
    }

    fn note_crumb(&self) {
        self.doubt.set((self.doubt.get() + CRUMB).min(4 * CRUMB));
    }

    /// Never in a model, which must not depend on the clock.
    fn is_wary(&self) -> bool {
        self.doubt.get() > 2 * CRUMB && !cfg!(forkweave_loom)
    }

    fn theft(&self) -> Duration {
        self.theft.get().max(CHEAPEST_THEFT)
    }

    /// How much longer than usual to wait before a look or a theft.
    pub(in crate::forkjoin) fn reluctance(&self) -> Duration {
        if self.is_wary() {
            self.theft()
        } else {
            Duration::ZERO
        }
    }

    /// How long a frame must stay on offer to be taken.
    pub(in crate::forkjoin) fn dwell(&self) -> Duration {
        if self.is_wary() || self.feasted.get() || cfg!(forkweave_loom) {
            return DWELL + self.reluctance();
        }
        // Between distant cores a crumb runs slowly enough to pass for real work, so the owner's own
        // pace has to tell them apart.
        DWELL + (self.theft() - CHEAPEST_THEFT) / 2
    }
}
