//! The right to a loop's items, and how it passes between threads.
//!
//! Every index belongs to one [`Span`] or [`Walk`] at a time, and is taken as it leaves a walk. So no
//! item is taken twice, which is all that [`Items::take`] asks.

#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::items::Items;
use super::pace::{self, Leg, Pace};
use super::record::SHORT_BLOCK_LEN;
use super::terms::Terms;
use crate::forkjoin::{Unread, join};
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

    /// Lets `visit` walk through the items until another thread wants some. What is left then goes to
    /// two calls of `divide`, the second of which may be stolen. So may all that is left while the
    /// walk is held up in an item.
    ///
    /// Returns the three results in the order of their items. A part that is empty, or that lies
    /// beyond the limit, has none.
    #[inline(always)]
    pub(super) fn walk<R: Send>(
        self,
        terms: &Terms,
        visit: &(impl Fn(&mut Walk<'_, I>) -> R + Sync),
        divide: impl Fn(Self) -> Option<R> + Sync,
    ) -> [Unread<Option<R>>; 3] {
        let Self { items, indices } = self;
        if indices.is_empty() || !terms.allows(indices.start) {
            return [None, None, None].map(Unread::new);
        }
        // Padded, because it is written for each item while others read the frames above this one.
        let split = CachePadded::new(SplitPoint::new(&indices));
        if indices.start + 1 == indices.end {
            // SAFETY: there is a single index.
            let (walked, _) = unsafe { lead(items, indices, &split, terms, visit) };
            return [walked, None, None].map(Unread::new);
        }
        let divide = |indices: Range<usize>| match indices.is_empty() {
            true => None,
            false => divide(Self { items, indices }),
        };
        let ((walked, kept), rest) = join(
            || {
                // SAFETY: this is the first half of the `join` whose second half takes the rest.
                let (walked, kept) = unsafe { lead(items, indices, &split, terms, visit) };
                (Unread::new(walked), Unread::new(divide(kept)))
            },
            || divide(split.rest()),
        );
        [walked, kept, Unread::new(rest)]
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
unsafe fn lead<I: Items, R, V: Fn(&mut Walk<'_, I>) -> R>(
    items: &I,
    indices: Range<usize>,
    split: &SplitPoint,
    terms: &Terms,
    visit: &V,
) -> (Option<R>, Range<usize>) {
    let Range { start, end } = indices;
    let walk = |claims: Claims<'_>| {
        let mut walk = Walk {
            items,
            start,
            rest: indices,
            is_open: true,
            claims,
            terms,
            site: (lead::<I, R, V> as *const ()).addr(),
        };
        // If a worker is waiting already, it gets its share before anything else is done.
        let walked = (claims.claim(start + 1)).then(|| terms.stop_on_panic(|| visit(&mut walk)));
        if walk.rest.is_empty() {
            return (walked, walk.rest);
        }
        let next = walk.position();
        let kept = terms.owners_share(next..end, || pace::crumb_len(walk.site));
        let split = claims.settle(next + kept);
        if walked.is_some() && split < next + kept {
            pace::note_takeover(walk.site);
        }
        (walked, next..split)
    };
    // SAFETY: as the caller promises.
    unsafe { split.with_claims(walk) }
}

/// Takes consecutive items on one thread, for as long as no other wants them.
pub(super) struct Walk<'a, I> {
    items: &'a I,
    start: usize,
    /// The indices that have not been taken.
    rest: Range<usize>,
    /// False once a fold has begun.
    is_open: bool,
    claims: Claims<'a>,
    terms: &'a Terms,
    site: usize,
}

impl<I: Items> Walk<'_, I> {
    /// The index of the next item.
    pub(super) fn position(&self) -> usize {
        self.rest.start
    }

    /// The first item, which no other thread can take away.
    pub(super) fn take_first(&mut self) -> I::Item {
        assert!(self.is_open && self.rest.start == self.start);
        self.rest.start += 1;
        // SAFETY: the first index is the owner's, and the walk has now passed it.
        unsafe { self.items.take(self.start) }
    }

    /// Folds the items from [`position`](Self::position) on, in order. It may end at any, and the loop
    /// then goes on in other walks.
    ///
    /// `step` should own the user's closure. The compiler then knows that no item changes it.
    #[inline]
    pub(super) fn fold<A>(&mut self, mut total: A, step: &impl Step<I, A>) -> A {
        assert!(mem::take(&mut self.is_open));
        let (mut claims, terms) = (self.claims, self.terms);
        // If a step panics, the walk keeps nothing.
        let Range {
            start: mut next,
            end,
        } = mem::take(&mut self.rest);
        let mut pace = Pace::new(self.site, next..end);
        let mut leg = pace.next_leg(next);
        while next < end && terms.allows(next) {
            if next == leg.end {
                leg = pace.next_leg(next);
            }
            assert!(next < leg.end && leg.end <= end && leg.block_len > 0);
            let block_end = leg.block_end(next);
            if claims.claim(block_end) {
                // SAFETY: we own the indices from `next`, and the first block has been granted.
                (total, next) =
                    unsafe { run_leg(self.items, step, total, next, leg, claims, terms) };
            } else if !claims.despite_requests().claim(block_end) {
                // Without the barrier a mere request ends up here too, and `lead` tells them apart.
                if barrier::is_asymmetric() {
                    pace.note_stall();
                }
                break;
            } else if pace.holds_on(end - next) {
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

/// Folds the items of `leg` from `next`, until a claim fails. Returns the first index not taken.
///
/// It is out of line and calls nothing but `step`, so that all it needs stays in registers.
///
/// # Safety
///
/// No index from `next` has been taken, and the block at `next` is not empty and has been granted.
/// The leg ends within the range that `claims` is for.
#[inline(never)]
unsafe fn run_leg<I: Items, A>(
    items: &I,
    step: &impl Step<I, A>,
    total: A,
    mut next: usize,
    leg: Leg,
    claims: Claims<'_>,
    terms: &Terms,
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
                terms.stop_at(next);
                return (total, next);
            }
        };
    }
    if leg.block_len == 1 {
        loop {
            take_next!();
            if !(next < leg.end && terms.allows(next) && claims.claim_quickly(next + 1)) {
                return (total, next);
            }
        }
    }
    let mut block_end = leg.block_end(next);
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
        block_end = leg.block_end(next);
        if !(next < leg.end && terms.allows(next) && claims.claim_quickly(block_end)) {
            return (total, next);
        }
    }
}
