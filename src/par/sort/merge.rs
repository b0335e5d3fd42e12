//! Merges two adjacent runs in parallel, with little memory.
//!
//! A long merge becomes two independent ones once the end of the left run and the start of the
//! right have traded places. That repeats until the parts fit in a cache-sized buffer. It moves
//! elements more often than merging into a second array would, but far more cheaply than the
//! operating system can map that array's pages.

use super::buffered::{self, Pieces, taken_from_left};
use super::compare::Compare;
use super::cost::Cost;
use super::moves;
use crate::forkjoin::join;

/// One merge of this many grains takes about as long as sorting one.
const GRAINS_PER_PIECE: usize = 4;

/// Small enough to stay in a core's own cache.
const MAX_BUFFER_BYTES: usize = 1 << 20;

/// Does all the merges of one sort.
pub(super) struct Merger<'a, C> {
    pub(super) compare: &'a C,
    max_buffered: usize,
    pieces: Pieces,
}

impl<'a, C> Merger<'a, C> {
    pub(super) fn new<T>(compare: &'a C, cost: Cost, sort_len: usize, threads: usize) -> Self {
        let pieces = Pieces {
            len: GRAINS_PER_PIECE * cost.grain,
            prefetch: cost.is_mostly_misses(sort_len),
        };
        // One thread fills a buffer, so each should have its own.
        let share = (sort_len / threads).max(2 * pieces.len);
        Self {
            compare,
            max_buffered: share.min(MAX_BUFFER_BYTES / size_of::<T>()),
            pieces,
        }
    }

    /// Merges the sorted runs before and after `mid`.
    pub(super) fn merge<T: Send>(&self, values: &mut [T], mid: usize)
    where
        C: Compare<T>,
    {
        let compare = self.compare;
        let Some((values, mid)) = out_of_place(values, mid, compare) else {
            return;
        };
        let len = values.len();
        let (left, right) = values.split_at(mid);
        let shorter = left.len().min(right.len());
        if compare(&values[len - 1], &values[0]).is_lt() {
            return moves::rotate_left(values, mid);
        }
        if len <= self.max_buffered {
            return buffered::merge(values, mid, self.pieces, compare);
        }
        // Dividing at `mid` makes the parts that trade places equally long, which is a plain swap.
        let split = if shorter > len / 4 { mid } else { len / 2 };
        let from_left = taken_from_left(left, right, split, compare);
        let from_right = split - from_left;
        moves::rotate_left(&mut values[from_left..mid + from_right], mid - from_left);
        let (front, back) = values.split_at_mut(split);
        join(
            || self.merge(front, from_left),
            || self.merge(back, mid - from_left),
        );
    }
}

/// The runs without the elements at either end that are already in place, unless all are.
fn out_of_place<'a, T>(
    values: &'a mut [T],
    mid: usize,
    compare: &impl Compare<T>,
) -> Option<(&'a mut [T], usize)> {
    let (left, right) = values.split_at(mid);
    let (left_last, right_first) = (left.last()?, right.first()?);
    let start = left.partition_point(|value| !compare(right_first, value).is_lt());
    let end = mid + right.partition_point(|value| compare(value, left_last).is_lt());
    (start < mid && mid < end).then(|| (&mut values[start..end], mid - start))
}
