//! The right to a loop's items, and how it passes between threads.
//!
//! Every index belongs to one [`Span`] or [`Cursor`] at a time, and is taken as it leaves a cursor. So no
//! item is taken twice, which is all that [`Items::take`] asks.

#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::batch::{self, Batch, BatchSizer};
use super::control::LoopControl;
use super::items::Items;
use super::profile::SHORT_BLOCK_LEN;
use crate::forkjoin::{DiscardOnDrop, join};
use crate::frames::{Claims, SplitPoint};
use crate::sys::barrier;

/// Sole access to the items at some indices.
pub(super) struct Span<'a, I> {
    items: &'a I,
    indices: Range<usize>,
}

impl<I: Items> Span<'_, I> {
    /// Calls `f` with all of `items`.
    #[inline]
    pub(super) fn of<R>(items: I, f: impl FnOnce(Span<'_, I>) -> R) -> R {
        f(Span {
            indices: 0..items.len(),
            items: &items,
        })
    }

    /// Lets `visit` go through the items until another thread wants some. What is left then goes to
    /// two calls of `divide`, the second of which may be stolen. So may all that is left while the
    /// cursor is held up in an item.
    ///
    /// Returns the three results in the order of their items. A part that is empty, or that lies
    /// beyond the limit, has none.
    #[inline(always)]
    pub(super) fn visit<R: Send>(
        self,
        control: &LoopControl,
        visit: &(impl Fn(&mut Cursor<'_, I>) -> R + Sync),
        divide: impl Fn(Self) -> Option<R> + Sync,
    ) -> [DiscardOnDrop<Option<R>>; 3] {
        let Self { items, indices } = self;
        if indices.is_empty() || !control.allows(indices.start) {
            return [None, None, None].map(DiscardOnDrop::new);
        }
        // Padded, because it is written for each item while others read the frames above this one.
        let split = CachePadded::new(SplitPoint::new(&indices));
        if indices.start + 1 == indices.end {
            // SAFETY: there is a single index.
            let (visited, _) = unsafe { run_owner(items, indices, &split, control, visit) };
            return [visited, None, None].map(DiscardOnDrop::new);
        }
        let divide = |indices: Range<usize>| match indices.is_empty() {
            true => None,
            false => divide(Self { items, indices }),
        };
        let ((visited, kept), rest) = join(
            || {
                // SAFETY: this is the first half of the `join` whose second half takes the rest.
                let (visited, kept) = unsafe { run_owner(items, indices, &split, control, visit) };
                (
                    DiscardOnDrop::new(visited),
                    DiscardOnDrop::new(divide(kept)),
                )
            },
            || divide(split.rest()),
        );
        [visited, kept, DiscardOnDrop::new(rest)]
    }
}

/// The owner's side of `split`. Returns what `visit` made, and the indices that are still ours.
///
/// It is out of line, so that its address can stand for the compiled loop.
///
/// # Safety
///
/// As for [`SplitPoint::with_claims`]. `split` was made for `indices`.
#[inline(never)]
unsafe fn run_owner<I: Items, R, V: Fn(&mut Cursor<'_, I>) -> R>(
    items: &I,
    indices: Range<usize>,
    split: &SplitPoint,
    control: &LoopControl,
    visit: &V,
) -> (Option<R>, Range<usize>) {
    let Range { start, end } = indices;
    let cursor = |claims: Claims<'_>| {
        let mut cursor = Cursor {
            items,
            start,
            rest: indices,
            is_open: true,
            claims,
            control,
            site: (run_owner::<I, R, V> as *const ()).addr(),
        };
        // If a worker is waiting already, it gets its share before anything else is done.
        let visited =
            (claims.claim(start + 1)).then(|| control.stop_on_panic(|| visit(&mut cursor)));
        if cursor.rest.is_empty() {
            return (visited, cursor.rest);
        }
        let next = cursor.position();
        let kept = control.owners_share(next..end, || batch::min_shared_len(cursor.site));
        let split = claims.settle(next + kept);
        if visited.is_some() && split < next + kept {
            batch::note_takeover(cursor.site);
        }
        (visited, next..split)
    };
    // SAFETY: as the caller promises.
    unsafe { split.with_claims(cursor) }
}

/// Takes consecutive items on one thread, for as long as no other wants them.
pub(super) struct Cursor<'a, I> {
    items: &'a I,
    start: usize,
    /// The indices that have not been taken.
    rest: Range<usize>,
    /// False once a fold has begun.
    is_open: bool,
    claims: Claims<'a>,
    control: &'a LoopControl,
    site: usize,
}

impl<I: Items> Cursor<'_, I> {
    /// The index of the next item.
    pub(super) fn position(&self) -> usize {
        self.rest.start
    }

    /// The first item, which no other thread can take away.
    pub(super) fn take_first(&mut self) -> I::Item {
        assert!(self.is_open && self.rest.start == self.start);
        self.rest.start += 1;
        // SAFETY: the first index is the owner's, and the cursor has now passed it.
        unsafe { self.items.take(self.start) }
    }

    /// Folds the items from [`position`](Self::position) on, in order. It may end at any, and the loop
    /// then goes on in other cursors.
    ///
    /// `step` should own the user's closure. The compiler then knows that no item changes it.
    #[inline]
    pub(super) fn fold<A>(&mut self, mut total: A, step: &impl Step<I, A>) -> A {
        assert!(mem::take(&mut self.is_open));
        let (mut claims, control) = (self.claims, self.control);
        // If a step panics, the cursor keeps nothing.
        let Range {
            start: mut next,
            end,
        } = mem::take(&mut self.rest);
        let mut sizer = BatchSizer::new(self.site, next..end);
        let mut batch = sizer.next_batch(next);
        while next < end && control.allows(next) {
            if next == batch.end {
                batch = sizer.next_batch(next);
            }
            assert!(next < batch.end && batch.end <= end && batch.block_len > 0);
            let block_end = batch.block_end(next);
            if claims.claim(block_end) {
                // SAFETY: we own the indices from `next`, and the first block has been granted.
                (total, next) =
                    unsafe { run_batch(self.items, step, total, next, batch, claims, control) };
            } else if !claims.despite_requests().claim(block_end) {
                // Without the barrier a mere request ends up here too, and `run_owner` tells them apart.
                if barrier::is_asymmetric() {
                    sizer.note_stall();
                }
                break;
            } else if sizer.keeps_rest(end - next) {
                claims = claims.despite_requests();
            } else {
                break;
            }
        }
        self.rest = next..end;
        total
    }
}

/// Adds an item to a fold's total. Setting the flag gives up all the later items of the loop.
// The flag is not returned with the total, because wrapping a wide total copies it for each item.
pub(super) trait Step<I: Items, A>: Fn(A, I::Item, &mut bool) -> A {}

impl<I: Items, A, F: Fn(A, I::Item, &mut bool) -> A> Step<I, A> for F {}

/// Folds the items of `batch` from `next`, until a claim fails. Returns the first index not taken.
///
/// It is out of line and calls nothing but `step`, so that all it needs stays in registers.
///
/// # Safety
///
/// No index from `next` has been taken, and the block at `next` is not empty and has been granted.
/// The batch ends within the range that `claims` is for.
#[inline(never)]
unsafe fn run_batch<I: Items, A>(
    items: &I,
    step: &impl Step<I, A>,
    total: A,
    mut next: usize,
    batch: Batch,
    claims: Claims<'_>,
    control: &LoopControl,
) -> (A, usize) {
    // A call can write its result straight to a local, but not to an argument.
    let mut total = total;
    // A macro, because a closure could neither move `total` nor return.
    macro_rules! take_next {
        () => {
            let mut is_last = false;
            // SAFETY: the index lies in a claim that was granted, and `next` only grows.
            total = (*step)(total, unsafe { items.take(next) }, &mut is_last);
            next += 1;
            if is_last {
                control.stop_at(next);
                return (total, next);
            }
        };
    }
    if batch.block_len == 1 {
        loop {
            take_next!();
            if !(next < batch.end && control.allows(next) && claims.claim_quickly(next + 1)) {
                return (total, next);
            }
        }
    }
    let mut block_end = batch.block_end(next);
    loop {
        // With a count of its own, or the compiler may merge the two loops and vectorise neither.
        let mut count = block_end - next;
        // A constant length lets the compiler unroll a body that it cannot vectorise.
        if !cfg!(debug_assertions) && count == SHORT_BLOCK_LEN {
            for _ in 0..SHORT_BLOCK_LEN {
                take_next!();
            }
            count = 0;
        }
        while count > 0 {
            take_next!();
            count -= 1;
        }
        block_end = batch.block_end(next);
        if !(next < batch.end && control.allows(next) && claims.claim_quickly(block_end)) {
            return (total, next);
        }
    }
}
