//! How many items a cursor claims at a time.
//!
//! Claiming items singly leaves all the others free to be stolen, and costs a few cycles each. A
//! block is claimed at once and runs as a plain loop, which the compiler can vectorise but nobody can
//! steal from. The two needs seldom meet: a body that can take long has a call or a loop in it, which
//! stops it from being vectorised. The site's [profile](super::profile) says which kind it is.

use std::ops::Range;

use super::profile::{MIN_BLOCKED_LEN, SHORT_BLOCK_LEN, Site};
use crate::sync::Instant;

/// At least this many items are claimed singly at each end of a range. Threads meet there, and it is
/// where a loop whose items have become costly is noticed.
const EDGE: usize = SHORT_BLOCK_LEN;

/// The rest of a range is cut into about this many blocks at least.
const MIN_BLOCKS: usize = 4;

/// Where a batch ends, and how long its blocks are.
#[derive(Clone, Copy)]
pub(super) struct BatchSize {
    pub(super) end: usize,
    pub(super) block_len: usize,
}

impl BatchSize {
    pub(super) fn singly_to(end: usize) -> Self {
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

/// A batch that is being timed.
struct Sample {
    len: usize,
    /// Two readings of the clock in a row, whose difference is what a reading costs.
    began: [Instant; 2],
}

/// Cuts one cursor's range into batches.
pub(super) struct BatchSizer {
    site: Site,
    /// The indices that may go in blocks.
    middle: Range<usize>,
    end: usize,
    sample: Option<Sample>,
    is_keeping_rest: bool,
}

impl BatchSizer {
    #[inline]
    pub(super) fn new(site: Site, indices: &Range<usize>, edges: [bool; 2]) -> Self {
        let middle = if indices.len() < MIN_BLOCKED_LEN {
            indices.end..indices.end
        } else {
            let [start, end] = [indices.start, indices.end];
            let start = if edges[0] {
                (start + EDGE).next_multiple_of(EDGE)
            } else {
                start
            };
            start..if edges[1] {
                (end - EDGE) / EDGE * EDGE
            } else {
                end
            }
        };
        Self {
            site,
            middle,
            end: indices.end,
            sample: None,
            is_keeping_rest: false,
        }
    }

    /// The batch from `next`, where the one before has just ended.
    #[inline]
    pub(super) fn next_batch(&mut self, next: usize) -> BatchSize {
        if next < self.middle.start {
            BatchSize::singly_to(self.middle.start)
        } else if next < self.middle.end || self.sample.is_some() {
            self.consult_profile(next)
        } else {
            BatchSize::singly_to(self.end)
        }
    }

    fn consult_profile(&mut self, next: usize) -> BatchSize {
        let timed = self.sample.take().map(|Sample { len, began }| {
            (len, began[1].elapsed().saturating_sub(began[1] - began[0]))
        });
        let available = self.middle.end - next;
        let advice = self.site.with_profile(|profile| {
            if let Some((len, time)) = timed {
                profile.add_sample(len, time);
            }
            (available > 0).then(|| profile.advise(available))
        });
        let Some(advice) = advice else {
            return BatchSize::singly_to(self.end);
        };
        // The same code may be given costlier items than it was timed on.
        let share = available.div_ceil(MIN_BLOCKS).next_multiple_of(EDGE);
        self.sample = advice.is_sample.then(|| Sample {
            len: advice.len,
            began: [Instant::now(), Instant::now()],
        });
        BatchSize {
            end: next + advice.len,
            block_len: advice.block_len.min(share),
        }
    }

    /// Whether to finish the last `len` items alone, although another thread has asked for some.
    #[cold]
    pub(super) fn keeps_rest(&mut self, len: usize) -> bool {
        self.sample = None;
        self.is_keeping_rest = len <= self.site.min_shared_len();
        self.is_keeping_rest
    }

    /// Notes that an item ran for so long that a thief published the rest of the range.
    #[cold]
    pub(super) fn note_stall(&self) {
        self.site.with_profile(|profile| {
            profile.note_stall();
            if self.is_keeping_rest {
                profile.forget_speed();
            }
        });
    }
}
