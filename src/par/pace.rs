//! How many items a walk claims at a time.
//!
//! Claiming items singly leaves all the others free to be stolen, and costs a few cycles each. A
//! *block* is claimed at once and runs as a plain loop, which the compiler can vectorise but nobody
//! can steal from. The two needs seldom meet: a body that can take long has a call or a loop in it,
//! which stops it from being vectorised. The loop's [record](super::record) says which kind it is.

use std::ops::Range;
use std::time::Instant;

use super::record::{Record, SHORT_BLOCK_LEN, with_record};

/// A shorter walk goes singly throughout.
const MIN_BLOCKED_LEN: usize = 128;

/// At least this many items go singly at each end of a walk. Threads meet there, and it is where a
/// loop whose items have become costly is noticed.
const EDGE: usize = SHORT_BLOCK_LEN;

/// The rest of a walk is cut into about this many blocks at least.
const MIN_BLOCKS: usize = 4;

/// Consecutive items that are claimed alike.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub(super) end: usize,
    pub(super) block_len: usize,
}

impl Leg {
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

/// Plans one walk.
pub(super) struct Pace {
    site: usize,
    /// The indices that may go in blocks.
    middle: Range<usize>,
    end: usize,
    /// The length of the current leg and when it began, if it is being timed.
    timed: Option<(usize, Instant)>,
    is_holding_on: bool,
}

impl Pace {
    /// `site` is the same for all walks that run the same code.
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
            is_holding_on: false,
        }
    }

    /// The leg from `next`, where the one before has just ended.
    #[inline]
    pub(super) fn next_leg(&mut self, next: usize) -> Leg {
        if next < self.middle.start {
            Leg::singly_to(self.middle.start)
        } else if next < self.middle.end || self.timed.is_some() {
            self.consult_record(next)
        } else {
            Leg::singly_to(self.end)
        }
    }

    fn consult_record(&mut self, next: usize) -> Leg {
        let sample = (self.timed.take()).map(|(len, began)| (len, began.elapsed()));
        let available = self.middle.end - next;
        let advice = with_record(self.site, |record| {
            if let Some((len, time)) = sample {
                record.add_sample(len, time);
            }
            (available > 0).then(|| record.advise(available))
        });
        let Some(advice) = advice else {
            return Leg::singly_to(self.end);
        };
        // The same code may be given costlier items than it was timed on.
        let share = available.div_ceil(MIN_BLOCKS).next_multiple_of(EDGE);
        self.timed = advice.is_sample.then(|| (advice.len, Instant::now()));
        Leg {
            end: next + advice.len,
            block_len: advice.block_len.min(share),
        }
    }

    /// Whether to finish the last `len` items although another thread has asked for some.
    #[cold]
    pub(super) fn holds_on(&mut self, len: usize) -> bool {
        self.timed = None;
        self.is_holding_on = len <= crumb_len(self.site);
        self.is_holding_on
    }

    /// The rest of the walk was offered while an item ran, so the samples were not typical.
    #[cold]
    pub(super) fn note_stall(&self) {
        with_record(self.site, |record| {
            record.note_stall();
            if self.is_holding_on {
                record.crumb_len = 0;
            }
        });
    }
}

/// How many items of the loop at `site` are believed to take less time than sharing them would.
pub(super) fn crumb_len(site: usize) -> usize {
    with_record(site, |record| record.crumb_len)
}

/// A thief took the rest of a walk at `site` before its owner could divide it, which is a stall too.
#[cold]
pub(super) fn note_takeover(site: usize) {
    with_record(site, Record::note_stall);
}
