//! What all the threads in one loop share: where it stops, and what a failure cancels.

use std::ops::Range;
use std::panic::resume_unwind;

use super::policy::Stop;
use crate::forkjoin::{current_num_threads, join};
use crate::panic::catch;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::CancelGroup;

/// In a search, the shares of all threads together are this fraction of what has been searched.
const LOOKAHEAD_DIVISOR: usize = 4;

/// A share has this many items more, for a search whose speed is not known yet.
const MIN_LOOKAHEAD: usize = 16;

pub(super) struct LoopControl {
    /// The index from which items are no longer wanted. It publishes no data, and a stale value only
    /// starts an item that could have been skipped.
    limit: AtomicUsize,
    stop: Stop,
    /// In a fallible loop, the cancellation that every item runs under.
    all_items: Option<CancelGroup>,
}

impl LoopControl {
    #[inline]
    pub(super) fn new(stop: Stop) -> Self {
        Self {
            limit: AtomicUsize::new(usize::MAX),
            stop,
            all_items: (stop == Stop::AtFirstError).then(CancelGroup::default),
        }
    }

    /// Runs the whole loop, which returns whether it ended early. If it failed, the tasks that its
    /// items spawned are cancelled.
    #[inline]
    pub(super) fn supervise(&self, run: impl FnOnce() -> bool) {
        match &self.all_items {
            None => _ = run(),
            Some(all_items) if all_items.run(run) => all_items.cancel(),
            Some(_) => {}
        }
    }

    /// Runs two neighbouring parts of the loop as [`join`] does. `earlier` returns whether it has the
    /// loop's final result.
    ///
    /// An error cancels only the later part. An earlier item must run undisturbed, since its error is
    /// the one that a sequential loop would report.
    #[inline]
    pub(super) fn fork(&self, earlier: impl FnOnce() -> bool + Send, later: impl FnOnce() + Send) {
        let later_items = self.all_items.as_ref().map(|_| CancelGroup::default());
        join(
            || {
                if earlier() {
                    later_items.iter().for_each(CancelGroup::cancel);
                }
            },
            || match &later_items {
                Some(later_items) => later_items.run(later),
                None => later(),
            },
        );
    }

    #[inline]
    pub(super) fn can_stop(&self) -> bool {
        self.stop != Stop::Never
    }

    #[inline(always)]
    pub(super) fn allows(&self, index: usize) -> bool {
        index < self.limit.load(Relaxed)
    }

    /// Notes that the items before `index` have given the loop's final result.
    #[cold]
    pub(super) fn finish_before(&self, index: usize) {
        let limit = match self.stop {
            Stop::AtAnyMatch => 0,
            _ => index,
        };
        self.limit.fetch_min(limit, Relaxed);
    }

    /// Gives up the rest of the loop if `f` panics.
    #[inline(always)]
    pub(super) fn stop_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.limit.store(0, Relaxed);
            self.all_items.iter().for_each(CancelGroup::cancel);
            resume_unwind(payload)
        })
    }

    /// How many of the indices in `rest` their owner keeps when another thread asks for work.
    /// It takes `min_shared_len` to repay a theft.
    pub(super) fn owners_share(&self, rest: Range<usize>, min_shared_len: usize) -> usize {
        let half = rest.len() / 2;
        if self.stop != Stop::AtFirstMatch {
            return half;
        }
        // Work beyond the match is wasted.
        let share = rest.start / (LOOKAHEAD_DIVISOR * current_num_threads());
        half.min(MIN_LOOKAHEAD + share.max(min_shared_len))
    }
}
