//! Divides a loop among threads without knowing what its items cost.
//!
//! A loop is halved with `join` down to *blocks*. A block runs as a plain loop, which the compiler
//! can vectorise but nobody can steal from. So blocks should be long where items are cheap, and
//! short where they are dear, and the only evidence of cost that comes free is a steal.
//!
//! A *run* is a stretch of items that one thread is working through in order. The whole loop starts
//! as one, and each steal cuts a new run off the end of its victim's. Two rules size the blocks:
//!
//! - No block is longer than its run's grain, about the square root of the run's length. The cost
//!   of forking and the share of the work in one block then both shrink as loops grow.
//! - No block is longer than its distance from either end of its run. A thread therefore starts
//!   with a single item while all the others can be stolen, so items may wait for one another. And
//!   it always leaves at least as many to steal as it takes, so threads finish together.
//!
//! Cheap items draw few steals and run in long blocks. Dear ones draw steals until the runs around
//! them are short enough to go item by item.
//!
//! The atomics here publish no data. A stale value only sizes a block differently, or starts one
//! that could have been skipped, so all of them are relaxed.

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::items::Split;
use crate::forkjoin::{has_idle_worker, with_headroom};
use crate::join;

/// A short run has at least this many blocks, or one for each item.
const MIN_BLOCKS: usize = 16;

/// How much longer blocks are in a loop that starts while every worker is busy.
const BUSY_FACTOR: usize = 4;

/// The index from which a loop's items are no longer wanted.
pub(super) struct Limit(AtomicUsize);

impl Limit {
    #[inline]
    pub(super) fn none() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    #[inline]
    pub(super) fn allows(&self, index: usize) -> bool {
        index < self.0.load(Relaxed)
    }

    /// Returns whether `index` was still allowed.
    pub(super) fn lower_to(&self, index: usize) -> bool {
        index < self.0.fetch_min(index, Relaxed)
    }
}

/// Gives up the rest of a loop that has panicked.
struct StopOnUnwind<'a>(&'a Limit);

impl Drop for StopOnUnwind<'_> {
    fn drop(&mut self) {
        self.0.lower_to(0);
    }
}

/// Calls `block` on each block of `items`, and combines the results in order.
///
/// Blocks that start beyond `limit` are skipped. There is no result if no block ran.
#[inline]
pub(super) fn divide<I: Split, R: Send>(
    items: I,
    limit: &Limit,
    block: impl Fn(I) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Option<R> {
    if items.len() == 0 {
        return None;
    }
    let body = Body {
        limit,
        block,
        combine,
    };
    let grain = match grain(items.len()) {
        // As in the inner loop of a nest, where most forks would be wasted.
        grain @ 2.. if !has_idle_worker() => BUSY_FACTOR * grain,
        grain => grain,
    };
    // A loop over one item never forks, and a walk down a degenerate tree is a chain of those.
    with_headroom(|| Run::start(&body, 0, items, grain))
}

/// The longest block in a run of `len` items. It is a power of two, so that full blocks leave a
/// vectorised loop no remainder.
#[inline]
fn grain(len: usize) -> usize {
    let root = 1 << len.ilog2().div_ceil(2);
    1 << (len / MIN_BLOCKS).clamp(1, root).ilog2()
}

/// What all of a loop's runs share.
struct Body<'a, B, C> {
    limit: &'a Limit,
    block: B,
    combine: C,
}

struct Run<'a, B, C> {
    body: &'a Body<'a, B, C>,
    grain: usize,
    start: usize,
    /// The end of the last block that the run finished.
    reached: AtomicUsize,
    /// Lowered by each thief.
    end: AtomicUsize,
}

impl<'a, B: Sync, C: Sync> Run<'a, B, C> {
    #[inline(never)]
    fn start<I: Split, R: Send>(
        body: &'a Body<'a, B, C>,
        start: usize,
        items: I,
        grain: usize,
    ) -> Option<R>
    where
        B: Fn(I) -> R,
        C: Fn(R, R) -> R,
    {
        let len = items.len();
        // Padded, because other threads keep reading the frames above this one.
        let run = CachePadded::new(Self {
            body,
            grain,
            start,
            reached: AtomicUsize::new(start),
            end: AtomicUsize::new(start + len),
        });
        run.advance(start, items)
    }

    /// Runs `items`, which are next in this run and begin at index `start`.
    #[inline(always)]
    fn advance<I: Split, R: Send>(&self, start: usize, items: I) -> Option<R>
    where
        B: Fn(I) -> R,
        C: Fn(R, R) -> R,
    {
        if !self.body.limit.allows(start) {
            return None;
        }
        let len = items.len();
        let before = start - self.start;
        let after = self.end.load(Relaxed).saturating_sub(start + len);
        if len > self.grain.min(before).min(after).max(1) {
            return self.halve(start, items);
        }
        let guard = StopOnUnwind(self.body.limit);
        let result = (self.body.block)(items);
        mem::forget(guard);
        self.reached.store(start + len, Relaxed);
        Some(result)
    }

    fn halve<I: Split, R: Send>(&self, start: usize, items: I) -> Option<R>
    where
        B: Fn(I) -> R,
        C: Fn(R, R) -> R,
    {
        let half = items.len() / 2;
        let half = match half & !(self.grain - 1) {
            0 => half,
            whole_blocks => whole_blocks,
        };
        let (left, right) = items.split_at(half);
        let mid = start + half;
        let results = join(
            move || self.advance(start, left),
            move || {
                if self.reached.load(Relaxed) == mid {
                    self.advance(mid, right)
                } else {
                    self.end.fetch_min(mid, Relaxed);
                    let grain = grain(right.len());
                    Self::start(self.body, mid, right, grain)
                }
            },
        );
        match results {
            (Some(left), Some(right)) => {
                let guard = StopOnUnwind(self.body.limit);
                let result = (self.body.combine)(left, right);
                mem::forget(guard);
                Some(result)
            }
            (left, right) => left.or(right),
        }
    }
}
