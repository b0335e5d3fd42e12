//! Holding back a thief whose thefts do not pay.
//!
//! Moving work costs a series of cache misses on both sides: about a microsecond between cores that
//! share a cache, and several between those that do not. So a thief times its own thefts. When the
//! work keeps taking less time than stealing it did, the thief looks less often, and waits for a frame
//! to grow older before it takes it. That only ever delays a theft, and by microseconds.

use std::cell::Cell;
use std::time::Duration;

use super::timing::{CHEAPEST_THEFT, DEAREST_THEFT, MIN_FRAME_AGE};

/// What one theft that did not pay adds to the penalty. While the thief backs off, each frame that it
/// lets go by takes one away.
const PENALTY: u8 = 16;

#[derive(Default)]
pub(crate) struct StealBackoff {
    penalty: Cell<u8>,
    /// A running average of what a theft costs both sides together.
    average_cost: Cell<Duration>,
    /// Whether the last stolen work was large enough to pay for its theft many times over.
    last_was_large: Cell<bool>,
}

impl StealBackoff {
    /// `taking` is the time to get the work, which is about a third of the whole cost.
    pub(crate) fn note_theft(&self, taking: Duration, running: Duration) {
        let cost = (taking * 3).min(DEAREST_THEFT);
        (self.average_cost).set((self.average_cost.get() * 3 + cost) / 4);
        self.last_was_large.set(running > self.cost() * 8);
        if running < self.cost() {
            self.add_penalty();
        } else {
            self.penalty.set(0);
        }
    }

    /// The owner popped a frame while we were waiting for it to reach its [`min_age`](Self::min_age).
    pub(crate) fn note_withdrawal(&self) {
        if self.is_backing_off() {
            self.penalty.set(self.penalty.get() - 1);
        } else {
            self.add_penalty();
        }
    }

    fn add_penalty(&self) {
        (self.penalty).set((self.penalty.get() + PENALTY).min(4 * PENALTY));
    }

    /// Never in a model, which must not depend on the clock.
    fn is_backing_off(&self) -> bool {
        self.penalty.get() > 2 * PENALTY && !cfg!(forkweave_loom)
    }

    fn cost(&self) -> Duration {
        self.average_cost.get().max(CHEAPEST_THEFT)
    }

    /// How much longer than usual to wait before a look or a theft.
    pub(crate) fn delay(&self) -> Duration {
        if self.is_backing_off() {
            self.cost()
        } else {
            Duration::ZERO
        }
    }

    /// How long a frame must have been public to be stolen.
    pub(crate) fn min_age(&self) -> Duration {
        if self.is_backing_off() || self.last_was_large.get() || cfg!(forkweave_loom) {
            return MIN_FRAME_AGE + self.delay();
        }
        // Between distant cores, cache misses make even tiny work run for longer than its theft took,
        // so the penalty never rises. A longer wait lets the owner pop such work first.
        MIN_FRAME_AGE + (self.cost() - CHEAPEST_THEFT) / 2
    }
}
