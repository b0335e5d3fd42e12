//! The right to a loop's items, and how it passes between threads.
//!
//! Every index belongs to one [`Span`] or [`Walk`] at a time, and is taken as it leaves a walk. So no
//! item is taken twice, which is all that [`Items::take`] asks.

#![expect(unsafe_code)]

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::items::Items;
use super::pace::{Leg, Pace};
use crate::frames::{Border, Claims};
use crate::join;
use crate::panic::catch;

/// The index from which a loop's items are no longer wanted.
///
/// It publishes no data, and a stale value only starts an item that could have been skipped.
pub(super) struct Limit(AtomicUsize);

impl Limit {
    #[inline]
    pub(super) fn none() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    #[inline(always)]
    fn allows(&self, index: usize) -> bool {
        index < self.0.load(Relaxed)
    }

    #[cold]
    fn lower_to(&self, index: usize) {
        self.0.fetch_min(index, Relaxed);
    }

    /// Gives up the rest of the loop if `f` panics.
    #[inline(always)]
    pub(super) fn stop_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.lower_to(0);
            resume_unwind(payload)
        })
    }
}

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

    pub(super) fn len(&self) -> usize {
        self.indices.end - self.indices.start
    }

    /// Takes off the first `len` items, or all that there are.
    pub(super) fn split_off_front(&mut self, len: usize) -> Self {
        let start = self.indices.start;
        self.indices.start += len.min(self.len());
        Self {
            items: self.items,
            indices: start..self.indices.start,
        }
    }

    /// Lets `visit` walk through the items until another thread wants some. What is left then goes to
    /// two calls of `divide`, the second of which may be stolen. So may all that is left while the
    /// walk is held up in an item.
    ///
    /// Returns the three results in the order of their items. A part that is empty, or that lies
    /// beyond `limit`, has none.
    #[inline(always)]
    pub(super) fn walk<R: Send>(
        self,
        limit: &Limit,
        visit: &(impl Fn(&mut Walk<'_, I>) -> R + Sync),
        divide: impl Fn(Self) -> Option<R> + Sync,
    ) -> [Option<R>; 3] {
        let Self { items, indices } = self;
        if indices.is_empty() || !limit.allows(indices.start) {
            return [None, None, None];
        }
        // Padded, because it is written for each item while others read the frames above this one.
        let border = CachePadded::new(Border::new(&indices));
        if indices.start + 1 == indices.end {
            return [lead(items, indices, &border, limit, visit).0, None, None];
        }
        let divide = |indices: Range<usize>| match indices.is_empty() {
            true => None,
            false => divide(Self { items, indices }),
        };
        let ((walked, kept), rest) = join(
            || {
                let (walked, kept) = lead(items, indices, &border, limit, visit);
                (walked, divide(kept))
            },
            || divide(border.rest()),
        );
        [walked, kept, rest]
    }
}

/// The owner's side of `border`. Returns what `visit` made, and the indices that are still ours.
///
/// It is out of line so that the compiler knows that no item writes to `items` or `visit`. Its
/// address stands for the compiled loop.
#[inline(never)]
fn lead<I: Items, R, V: Fn(&mut Walk<'_, I>) -> R>(
    items: &I,
    indices: Range<usize>,
    border: &Border,
    limit: &Limit,
    visit: &V,
) -> (Option<R>, Range<usize>) {
    let Range { start, end } = indices;
    border.with_claims(
        #[inline(always)]
        |claims| {
            let mut walk = Walk {
                items,
                start,
                next: start,
                end,
                is_open: true,
                claims,
                limit,
                site: (lead::<I, R, V> as *const ()).addr(),
            };
            // If a worker is waiting already, it gets its half before anything else is done.
            let walked = match claims.claim(start + 1) {
                true => Some(limit.stop_on_panic(|| visit(&mut walk))),
                false => None,
            };
            match walk.next {
                next if next == walk.end => (walked, next..next),
                next => (walked, claims.settle(next)),
            }
        },
    )
}

/// Takes consecutive items on one thread, for as long as no other wants them.
pub(super) struct Walk<'a, I> {
    items: &'a I,
    start: usize,
    next: usize,
    end: usize,
    /// False once a fold has begun.
    is_open: bool,
    claims: Claims<'a>,
    limit: &'a Limit,
    site: usize,
}

impl<I: Items> Walk<'_, I> {
    /// The index of the next item.
    pub(super) fn position(&self) -> usize {
        self.next
    }

    /// The first item, which no other thread can take away.
    #[inline]
    pub(super) fn take_first(&mut self) -> I::Item {
        assert!(self.is_open && self.next == self.start);
        self.next += 1;
        // SAFETY: the first index is the owner's, and the walk has now passed it.
        unsafe { self.items.take(self.start) }
    }

    /// Folds the items from [`position`](Self::position) on, in order. It may stop at any, and the
    /// loop then goes on in other walks.
    #[inline(always)]
    pub(super) fn fold<A>(&mut self, init: A, mut step: impl FnMut(A, I::Item) -> A) -> A {
        self.try_fold(
            init,
            #[inline(always)]
            |total, item| Continue(step(total, item)),
        )
    }

    /// Like [`fold`](Self::fold), but a `Break` gives up all the later items of the loop.
    #[inline(always)]
    pub(super) fn try_fold<A>(
        &mut self,
        mut total: A,
        mut step: impl FnMut(A, I::Item) -> ControlFlow<A, A>,
    ) -> A {
        assert!(self.is_open);
        self.is_open = false;
        let (items, claims, limit, end) = (self.items, self.claims, self.limit, self.end);
        let mut next = self.next;
        // If a step panics, or breaks, the walk keeps nothing.
        self.end = next;
        let mut pace = Pace::new(self.site, next..end);
        macro_rules! step {
            () => {
                // SAFETY: the index lies in a claim that was granted, and `next` only grows.
                let item = unsafe { items.take(next) };
                total = match step(total, item) {
                    Continue(total) => total,
                    Break(total) => {
                        limit.lower_to(next);
                        return total;
                    }
                };
                next += 1;
            };
        }
        while next < end {
            let Leg { len, block_len } = pace.next_leg(next);
            let leg_end = next + len.min(end - next);
            if block_len == 1 {
                while next < leg_end && limit.allows(next) && claims.claim(next + 1) {
                    step!();
                }
            } else {
                while next < leg_end && limit.allows(next) {
                    let block_end = next + block_len.min(leg_end - next);
                    if !claims.claim(block_end) {
                        break;
                    }
                    while next < block_end {
                        step!();
                    }
                }
            }
            if next < leg_end {
                break;
            }
        }
        (self.next, self.end) = (next, end);
        total
    }
}
