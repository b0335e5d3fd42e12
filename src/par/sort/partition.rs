//! Partitions a slice in place, with idle workers' help.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::mem;

use super::segments::Segmented;
use crate::forkjoin::{current_num_threads, has_idle_worker};
use crate::par::items::chunks_mut;
use crate::par::loops::map;

/// The elements tested at a time, one for each bit of a mask.
const MASK_LEN: usize = u64::BITS as usize;

/// One pass over this many grains takes as long as sorting a few.
const GRAINS_PER_CHUNK: usize = 16;

const CHUNKS_PER_THREAD: usize = 8;

/// Up to this size, moving every element is faster than picking out those that have to move.
const MAX_LOMUTO_SIZE: usize = 16;

/// Moves the elements that go left to the front, and returns how many there are. With
/// `keep_order`, those that are on the correct side already stay where they are.
pub(super) fn in_two<T>(
    values: &mut [T],
    keep_order: bool,
    goes_left: impl Fn(&T) -> bool,
) -> usize {
    if keep_order || size_of::<T>() > MAX_LOMUTO_SIZE {
        swap_misplaced(values, &goes_left)
    } else {
        lomuto(values, &goes_left)
    }
}

/// Partitions `values` into `N + 1` buckets, as `alone` does on one thread. Both return the
/// lengths of all but the last.
pub(super) fn share<T: Send, const N: usize>(
    values: &mut [T],
    grain: usize,
    alone: impl Fn(&mut [T]) -> [usize; N] + Sync,
) -> [usize; N] {
    let min_chunk_len = GRAINS_PER_CHUNK * grain;
    if values.len() < 4 * min_chunk_len || !has_idle_worker() {
        return alone(values);
    }
    let chunk_len = (values.len() / (CHUNKS_PER_THREAD * current_num_threads())).max(min_chunk_len);
    let chunks = map(chunks_mut(values, chunk_len), |chunk| {
        let lens = alone(chunk);
        lens.into_iter()
            .chain([chunk.len() - lens.iter().sum::<usize>()])
    });
    let mut rest = Segmented::from_chunks(values, chunks);
    [(); N].map(|()| {
        let bucket;
        (bucket, rest) = mem::take(&mut rest).separate(1);
        bucket.values.len()
    })
}

/// Arranges the elements by their `side`, and returns how many are less and how many equal. It is
/// Lomuto's partition, with one call and two swaps for each element and no branch.
pub(super) fn in_three<T>(values: &mut [T], side: impl Fn(&T) -> Ordering) -> [usize; 2] {
    let (mut less_end, mut equal_end) = (0, 0);
    for index in 0..values.len() {
        let side = side(&values[index]);
        values.swap(index, equal_end);
        values.swap(
            equal_end,
            select_unpredictable(side.is_lt(), less_end, equal_end),
        );
        less_end += usize::from(side.is_lt());
        equal_end += usize::from(side.is_le());
    }
    [less_end, equal_end - less_end]
}

/// Hoare's partition, a block from each end at a time, so that no branch depends on a comparison.
/// It moves only the elements that are on the wrong side.
pub(super) fn swap_misplaced<T>(values: &mut [T], goes_left: &impl Fn(&T) -> bool) -> usize {
    let (mut start, mut end) = (0, values.len());
    // The elements of the first and the last block that have yet to cross over.
    let (mut front_misplaced, mut back_misplaced) = (0, 0);
    while let Some((front, rest)) = values[start..end].split_first_chunk_mut::<MASK_LEN>()
        && let Some(back) = rest.last_chunk_mut::<MASK_LEN>()
    {
        if front_misplaced == 0 {
            front_misplaced = !mask(front.iter(), goes_left);
        }
        if back_misplaced == 0 {
            back_misplaced = mask(back.iter().rev(), goes_left);
        }
        while front_misplaced != 0 && back_misplaced != 0 {
            let (i, j) = (
                take_lowest(&mut front_misplaced),
                take_lowest(&mut back_misplaced),
            );
            mem::swap(&mut front[i], &mut back[MASK_LEN - 1 - j]);
        }
        start += if front_misplaced == 0 { MASK_LEN } else { 0 };
        end -= if back_misplaced == 0 { MASK_LEN } else { 0 };
    }
    start + swap_last_misplaced(&mut values[start..end], goes_left)
}

/// The same for fewer than two blocks, which one mask covers.
fn swap_last_misplaced<T>(values: &mut [T], goes_left: &impl Fn(&T) -> bool) -> usize {
    let bit = |value| u128::from(goes_left(value));
    let lefts = values.iter().rfold(0, |mask, value| 2 * mask + bit(value));
    let count = lefts.count_ones() as usize;
    let front = (1 << count) - 1;
    let (mut front_misplaced, mut back_misplaced) = (!lefts & front, lefts & !front);
    while front_misplaced != 0 {
        let (i, j) = (
            front_misplaced.trailing_zeros(),
            back_misplaced.trailing_zeros(),
        );
        values.swap(i as usize, j as usize);
        front_misplaced &= front_misplaced - 1;
        back_misplaced &= back_misplaced - 1;
    }
    count
}

/// A bit for each element that goes left, with the first one lowest. Each block is read in the
/// direction that its end of the slice is moving, which the prefetcher can follow.
#[inline]
fn mask<'a, T: 'a>(block: impl Iterator<Item = &'a T>, goes_left: &impl Fn(&T) -> bool) -> u64 {
    (block.fold(0, |mask, value| 2 * mask + u64::from(goes_left(value)))).reverse_bits()
}

#[inline]
fn take_lowest(bits: &mut u64) -> usize {
    let index = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    index
}

/// Lomuto's partition, without branches.
fn lomuto<T>(values: &mut [T], goes_left: &impl Fn(&T) -> bool) -> usize {
    let mut count = 0;
    for index in 0..values.len() {
        let is_left = goes_left(&values[index]);
        values.swap(index, count);
        count += usize::from(is_left);
    }
    count
}
