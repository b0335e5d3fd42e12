//! What all the threads in one loop go by: where it stops, and where its rest is cut.

use std::ops::Range;
use std::panic::resume_unwind;

use crate::forkjoin::current_num_threads;
use crate::panic::catch;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;

/// In a search, the shares of all threads together are this fraction of what has been searched.
const LOOKAHEAD_DIVISOR: usize = 4;

/// A share has this many items more, for a search whose speed is not known yet.
const MIN_LOOKAHEAD: usize = 16;

/// Where the rest of a loop is cut when another thread asks for some.
#[derive(Clone, Copy)]
pub(super) enum SplitRule {
    InHalf,
    /// For a search, in which work beyond the match is wasted.
    NearTheFront,
}

pub(super) struct LoopControl {
    /// The index from which items are no longer wanted. It publishes no data, and a stale value only
    /// starts an item that could have been skipped.
    limit: AtomicUsize,
    rule: SplitRule,
}

impl LoopControl {
    #[inline]
    pub(super) fn new(rule: SplitRule) -> Self {
        let limit = AtomicUsize::new(usize::MAX);
        Self { limit, rule }
    }

    #[inline(always)]
    pub(super) fn allows(&self, index: usize) -> bool {
        index < self.limit.load(Relaxed)
    }

    #[cold]
    pub(super) fn stop_at(&self, index: usize) {
        self.limit.fetch_min(index, Relaxed);
    }

    /// Gives up the rest of the loop if `f` panics.
    #[inline(always)]
    pub(super) fn stop_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.stop_at(0);
            resume_unwind(payload)
        })
    }

    /// How many of the indices in `rest` their owner keeps. `min_shared_len` gives how many are too few
    /// to be worth a theft.
    #[inline]
    pub(super) fn owners_share(
        &self,
        rest: Range<usize>,
        min_shared_len: impl FnOnce() -> usize,
    ) -> usize {
        let half = rest.len() / 2;
        match self.rule {
            SplitRule::InHalf => half,
            SplitRule::NearTheFront => {
                let share = rest.start / (LOOKAHEAD_DIVISOR * current_num_threads());
                half.min(MIN_LOOKAHEAD + share.max(min_shared_len()))
            }
        }
    }
}
