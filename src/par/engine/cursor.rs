//! How a loop's indices are given out, each to one thread and at most once.
//!
//! [`fork_range`] runs a `join` whose first half goes through a range with a [`Cursor`], and whose
//! second half stands for all that the cursor has not claimed. A [`SplitPoint`] makes the two agree
//! on where they meet. A cursor gives out an index only within a claim that was granted, and only
//! moves forwards. So two cursors never give out the same index, unless they were made for ranges
//! that overlap. Sources rely on that to lend out `&mut` elements and to move owned ones.

#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::batch_sizer::{BatchSize, BatchSizer};
use super::control::LoopControl;
use super::profile::{SHORT_BLOCK_LEN, Site, SiteProfile};
use crate::frames::{Claims, SplitPoint};
use crate::sys::barrier;

/// Consecutive items of a loop, and their result so far.
pub(crate) trait Part: Send {
    /// Adds the items of the cursor's batches to the result, until that is final or they run out.
    fn consume(&mut self, cursor: &mut Cursor<'_>);

    /// Whether the result is final, so that no later item can change it.
    fn is_done(&self) -> bool;

    /// Calls `f` with this part and an empty one, and then appends the second to the first.
    fn with_successor(&mut self, f: &mut dyn FnMut(&mut dyn Part, &mut dyn Part));
}

/// Where in its loop a part begins.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub(crate) index: usize,
    /// Whether the earlier items of its group are in another part.
    pub(crate) is_mid_group: bool,
}

impl Start {
    pub(crate) const FIRST: Self = Self {
        index: 0,
        is_mid_group: false,
    };
}

/// What a cursor knows of the loop around its range.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) control: &'a LoopControl,
    pub(super) site: Site,
    /// Whether the part that is consuming began inside a group.
    pub(super) is_mid_group: bool,
    /// Whether the range's first and last few items are claimed singly. Between two groups they need
    /// not be.
    pub(super) edges: [bool; 2],
    /// Whether the range must be divided if it is published before its first item. It was kept whole
    /// once already, and doing so again might go on for ever.
    pub(super) must_divide: bool,
}

impl Setting<'_> {
    /// Like [`Part::is_done`], without the call in a loop that cannot end early.
    #[inline]
    pub(super) fn is_done(&self, part: &dyn Part) -> bool {
        self.control.can_stop() && part.is_done()
    }
}

/// Gives `part` one index, which needs no fork.
pub(super) fn consume_single(part: &mut dyn Part, index: usize, setting: &Setting<'_>) {
    Cursor::new(index..index + 1, setting, None).feed(part);
}

/// Gives `part` items from the front of `indices`, until another thread wants some. What is left is
/// divided between `kept`, which runs next, and `rest`, which may be stolen. So may all that is
/// unclaimed while `part` is held up in an item.
///
/// `indices` is not empty. `kept` returns whether the part is done.
#[inline]
pub(super) fn fork_range(
    part: &mut dyn Part,
    indices: Range<usize>,
    setting: &Setting<'_>,
    kept: impl FnOnce(&mut dyn Part, Range<usize>) -> bool + Send,
    rest: impl FnOnce(Range<usize>) + Send,
) {
    // Padded, because it is written for each item while others read the frames above this one.
    let split = &CachePadded::new(SplitPoint::new(&indices));
    let owner = move || {
        // SAFETY: this is the only call, and the first thing that the first half of the `join` does.
        // So the newest frame is that of the second half, which calls `rest`.
        let left = unsafe { split.with_claims(|claims| consume(part, indices, setting, claims)) };
        kept(part, left)
    };
    setting.control.fork(owner, || rest(split.rest()));
}

/// The owner's side of a split point. Returns the indices that are still the owner's.
fn consume(
    part: &mut dyn Part,
    indices: Range<usize>,
    setting: &Setting<'_>,
    claims: Claims<'_>,
) -> Range<usize> {
    let Range { start, end } = indices;
    let Setting { control, site, .. } = *setting;
    let mut cursor = Cursor::new(indices, setting, Some(claims));
    // If a worker is waiting already, it gets its share before anything else is done.
    if claims.claim(start + 1) || cursor.insist(claims, start + 1) == Answer::Granted {
        cursor.feed(part);
    }
    let next = cursor.next;
    if next == end {
        return end..end;
    }
    let min_shared_len = site.min_shared_len();
    let wish = if end - next <= min_shared_len && next == start && !setting.must_divide {
        end
    } else {
        next + control.owners_share(next..end, min_shared_len)
    };
    let split = claims.settle(wish);
    if next > start && split < wish {
        // A thief took the rest before its owner could divide it.
        site.with_profile(SiteProfile::note_stall);
    }
    next..split
}

/// Goes through a range on one thread, for as long as no other wants a share of it.
pub(crate) struct Cursor<'a> {
    /// The first index that has not been given out.
    next: usize,
    /// The end of the latest claim that `advance` was granted.
    granted: usize,
    end: usize,
    /// That of the current batch.
    size: BatchSize,
    sizer: BatchSizer,
    /// `None` if no other thread can take any of the range.
    claims: Option<Claims<'a>>,
    setting: &'a Setting<'a>,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn new(indices: Range<usize>, setting: &'a Setting<'a>, claims: Option<Claims<'a>>) -> Self {
        Self {
            next: indices.start,
            granted: indices.start,
            end: indices.end,
            size: BatchSize::singly_to(indices.start),
            sizer: BatchSizer::new(setting.site, &indices, setting.edges),
            claims,
            setting,
        }
    }

    #[inline]
    fn feed(&mut self, part: &mut dyn Part) {
        let control = self.setting.control;
        control.stop_on_panic(|| part.consume(self));
        if self.setting.is_done(part) {
            control.finish_before(self.next);
        }
    }

    /// Where a part begins if the next index is its first.
    #[inline]
    pub(crate) fn start(&self) -> Start {
        Start {
            index: self.next,
            is_mid_group: self.setting.is_mid_group,
        }
    }

    /// Claims the first block of a batch. Returns false if this cursor has no more.
    pub(crate) fn advance(&mut self) -> bool {
        let next = self.next;
        if next == self.end || !self.setting.control.allows(next) {
            return false;
        }
        if next == self.size.end {
            self.size = self.sizer.next_batch(next);
        }
        let size = self.size;
        assert!(next < size.end && size.end <= self.end && size.block_len > 0);
        let block_end = size.block_end(next);
        let is_granted = self.claim(block_end);
        if is_granted {
            self.granted = block_end;
        }
        is_granted
    }

    /// The indices of the batch that [`advance`](Self::advance) has begun.
    ///
    /// The two are apart so that the batch is built in registers, inside the loop that runs it.
    #[inline(always)]
    pub(crate) fn batch(&mut self) -> Batch<'_> {
        // If the batch is leaked, its indices are lost and not given out again.
        let next = mem::replace(&mut self.next, self.end);
        assert!(next < self.granted);
        Batch {
            next,
            block_end: self.granted,
            size: self.size,
            claims: self.claims,
            control: self.setting.control,
            cursors_next: &mut self.next,
        }
    }

    /// Claims the indices below `block_end`, unless it is time to divide the range.
    #[inline]
    fn claim(&mut self, block_end: usize) -> bool {
        let Some(claims) = self.claims.filter(|claims| !claims.claim(block_end)) else {
            return true;
        };
        let answer = self.insist(claims, block_end);
        // Without the barrier a mere request looks like this too. `consume` tells them apart.
        if answer == Answer::Published && barrier::is_asymmetric() {
            self.sizer.note_stall();
        }
        answer == Answer::Granted
    }

    /// Repeats a claim that was refused, if all that is left is too little to share.
    #[cold]
    fn insist(&mut self, claims: Claims<'a>, block_end: usize) -> Answer {
        let insistent = claims.despite_requests();
        if !insistent.claim(block_end) {
            return Answer::Published;
        }
        if !self.sizer.keeps_rest(self.end - self.next) {
            return Answer::Wanted;
        }
        self.claims = Some(insistent);
        Answer::Granted
    }
}

/// What came of insisting on a claim.
#[derive(PartialEq)]
enum Answer {
    Granted,
    /// Another thread has asked for work, and should get some.
    Wanted,
    /// The rest of the range can be stolen already.
    Published,
}

/// An iterator over consecutive indices that claims them block by block. It ends early if a claim is
/// refused, and the cursor goes on from there.
///
/// It calls no function, so that the loop around it keeps all that it needs in registers.
pub(crate) struct Batch<'a> {
    next: usize,
    /// The end of the latest claim that was granted.
    block_end: usize,
    size: BatchSize,
    claims: Option<Claims<'a>>,
    control: &'a LoopControl,
    cursors_next: &'a mut usize,
}

impl Batch<'_> {
    /// Claims the block from `next`, where the one before has ended.
    #[inline(always)]
    fn claim(&mut self, block_end: usize) -> bool {
        let is_granted = self.next < self.size.end
            && self.control.allows(self.next)
            && match &self.claims {
                Some(claims) => claims.claim_quickly(block_end),
                None => true,
            };
        if is_granted {
            self.block_end = block_end;
        }
        is_granted
    }
}

impl Iterator for Batch<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        if index == self.block_end && !self.claim(self.size.block_end(index)) {
            return None;
        }
        self.next += 1;
        Some(index)
    }

    #[inline(always)]
    fn fold<A, F: FnMut(A, usize) -> A>(mut self, init: A, mut step: F) -> A {
        // A call can write its result straight to a local, but not to an argument.
        let mut total = init;
        if self.size.block_len == 1 {
            let mut has_claim = self.next < self.block_end;
            while has_claim || self.claim(self.next.wrapping_add(1)) {
                has_claim = false;
                self.next += 1;
                total = step(total, self.next - 1);
            }
            return total;
        }
        loop {
            let mut index = self.next;
            // With a count of its own, or the compiler may merge the two loops and vectorise neither.
            let mut count = self.block_end - index;
            self.next = self.block_end;
            // A constant length lets the compiler unroll a body that it cannot vectorise.
            if !cfg!(debug_assertions) && count == SHORT_BLOCK_LEN {
                for offset in 0..SHORT_BLOCK_LEN {
                    total = step(total, index + offset);
                }
                count = 0;
            }
            while count > 0 {
                total = step(total, index);
                index += 1;
                count -= 1;
            }
            if !self.claim(self.size.block_end(self.next)) {
                return total;
            }
        }
    }
}

impl Drop for Batch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.cursors_next = self.next;
    }
}
