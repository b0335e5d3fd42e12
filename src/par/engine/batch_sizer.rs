//! How many items a cursor claims at a time.
//!
//! Claiming items singly leaves all the others free to be stolen, and costs a few cycles each. A
//! *block* is claimed at once and runs as a plain loop, which the compiler can vectorise but nobody
//! can steal from. The two needs seldom meet: a body that can take long has a call or a loop in it,
//! which stops it from being vectorised. The loop's [profile](super::profile) says which kind it is.

use std::ops::Range;

use super::profile::{SHORT_BLOCK_LEN, SiteProfile, with_profile};
use crate::sync::Instant;

/// In a shorter range, every item is claimed singly.
const MIN_BLOCKED_LEN: usize = 128;

/// At least this many items go singly at each end of a range. Threads meet there, and it is where a
/// loop whose items have become costly is noticed.
const EDGE: usize = SHORT_BLOCK_LEN;

/// The rest of a range is cut into about this many blocks at least.
const MIN_BLOCKS: usize = 4;

/// Consecutive items that are claimed alike.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub(super) end: usize,
    pub(super) block_len: usize,
}

impl Batch {
    #[inline]
    fn singly_to(end: usize) -> Self {
        Self { end, block_len: 1 }
    }

    /// The end of the block that starts at `next`.
    #[inline(always)]
    pub(super) fn block_end(self, next: usize) -> usize {
        // Not `min`, which is a call in a debug build.
        if self.end - next < self.block_len {
            self.end
        } else {
            next + self.block_len
        }
    }
}

/// Chooses the batches of one cursor.
pub(super) struct BatchSizer {
    site: usize,
    /// The indices that may go in blocks.
    middle: Range<usize>,
    end: usize,
    /// The length of the current batch and when it began, if it is being timed.
    timed: Option<(usize, Instant)>,
    is_keeping_rest: bool,
}

impl BatchSizer {
    /// `site` is the same for all cursors that run the same code.
    #[inline]
    pub(super) fn new(site: usize, indices: Range<usize>) -> Self {
        let middle = if indices.len() < MIN_BLOCKED_LEN {
            indices.end..indices.end
        } else {
            (indices.start + EDGE).next_multiple_of(EDGE)..(indices.end - EDGE) / EDGE * EDGE
        };
        Self {
            site,
            middle,
            end: indices.end,
            timed: None,
            is_keeping_rest: false,
        }
    }

    /// The batch from `next`, where the one before has just ended.
    #[inline]
    pub(super) fn next_batch(&mut self, next: usize) -> Batch {
        if next < self.middle.start {
            Batch::singly_to(self.middle.start)
        } else if next < self.middle.end || self.timed.is_some() {
            self.consult_profile(next)
        } else {
            Batch::singly_to(self.end)
        }
    }

    fn consult_profile(&mut self, next: usize) -> Batch {
        let sample = (self.timed.take()).map(|(len, began)| (len, began.elapsed()));
        let available = self.middle.end - next;
        let advice = with_profile(self.site, |profile| {
            if let Some((len, time)) = sample {
                profile.add_sample(len, time);
            }
            (available > 0).then(|| profile.advise(available))
        });
        let Some(advice) = advice else {
            return Batch::singly_to(self.end);
        };
        // The same code may be given costlier items than it was timed on.
        let share = available.div_ceil(MIN_BLOCKS).next_multiple_of(EDGE);
        self.timed = advice.is_sample.then(|| (advice.len, Instant::now()));
        Batch {
            end: next + advice.len,
            block_len: advice.block_len.min(share),
        }
    }

    /// Whether to finish the last `len` items although another thread has asked for some.
    #[cold]
    pub(super) fn keeps_rest(&mut self, len: usize) -> bool {
        self.timed = None;
        self.is_keeping_rest = len <= min_shared_len(self.site);
        self.is_keeping_rest
    }

    /// The rest of the range was published while an item ran, so the samples were not typical.
    #[cold]
    pub(super) fn note_stall(&self) {
        with_profile(self.site, |profile| {
            profile.note_stall();
            if self.is_keeping_rest {
                profile.min_shared_len = 0;
            }
        });
    }
}

/// How many items of the loop at `site` are believed to take less time than sharing them would.
pub(super) fn min_shared_len(site: usize) -> usize {
    with_profile(site, |profile| profile.min_shared_len)
}

/// A thief took the rest of a range at `site` before its owner could divide it, which is a stall too.
#[cold]
pub(super) fn note_takeover(site: usize) {
    with_profile(site, SiteProfile::note_stall);
}
