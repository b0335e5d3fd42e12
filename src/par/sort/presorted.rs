//! Finishes sorted, reversed and all but sorted input in linear time.

use std::cmp::Ordering;

use super::compare::Compare;
use super::moves;
use crate::forkjoin::join;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// One pass over this much is too short to share.
const TASK_BYTES: usize = 96 << 10;

/// Comparisons between the taken branches of a scan.
const UNROLL: usize = 8;

/// Whether equal elements must keep their order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ties {
    Keep,
    Free,
}

/// Sorts `values` if it is ascending or descending, and returns whether it was.
pub(super) fn finish<T: Send>(values: &mut [T], ties: Ties, compare: &impl Compare<T>) -> bool {
    match &*values {
        _ if size_of::<T>() == 0 => true,
        [first, .., last] if compare(last, first).is_lt() => {
            reverse_if_descending(values, ties, compare)
        }
        _ => is_sorted(values, compare),
    }
}

/// The borrow is mutable so that `T` need not be `Sync`.
pub(super) fn is_sorted<T: Send>(values: &mut [T], compare: &impl Compare<T>) -> bool {
    let ascends = |a: &T, b: &T| !compare(b, a).is_lt();
    if is_short(values) {
        return all_pairs(values, ascends);
    }
    // Most input is ruled out by its first few elements, before any thread is woken.
    let broken = AtomicBool::new(!all_pairs(&values[..UNROLL], ascends));
    find_break(values, &broken, &ascends);
    !broken.into_inner()
}

/// Sorts `values` if only a few elements are out of place, and returns whether that was so. Equal
/// elements may change their order.
pub(super) fn repair<T>(values: &mut [T], compare: &impl Compare<T>) -> bool {
    const MAX_DESCENTS: usize = 4;
    let descends = |[a, b]: &[T; 2]| compare(b, a).is_lt();
    let mut descents = values
        .array_windows()
        .enumerate()
        .filter(|(_, pair)| descends(pair));
    let Some((mut index, _)) = descents.next() else {
        return true;
    };
    if descents.nth(MAX_DESCENTS - 1).is_some() {
        return false;
    }
    for _ in 0..2 * MAX_DESCENTS {
        // Either of the pair may be the misplaced one, so each goes on in its own direction.
        values.swap(index, index + 1);
        let (sorted, rest) = values.split_at_mut(index + 1);
        let place = sorted[..index].partition_point(|v| !compare(&sorted[index], v).is_lt());
        sorted[place..].rotate_right(1);
        let place = rest[1..].partition_point(|v| compare(v, &rest[0]).is_lt());
        rest[..=place].rotate_left(1);
        match values[index..].array_windows().position(descends) {
            Some(distance) => index += distance,
            None => return true,
        }
    }
    false
}

fn find_break<T: Send>(
    values: &mut [T],
    broken: &AtomicBool,
    holds: &(impl Fn(&T, &T) -> bool + Sync),
) {
    if broken.load(Relaxed) {
        return;
    }
    let mid = values.len() / 2;
    if is_short(values) {
        if !all_pairs(values, holds) {
            broken.store(true, Relaxed);
        }
    } else if holds(&values[mid - 1], &values[mid]) {
        let (left, right) = values.split_at_mut(mid);
        join(
            || find_break(left, broken, holds),
            || find_break(right, broken, holds),
        );
    } else {
        broken.store(true, Relaxed);
    }
}

fn reverse_if_descending<T: Send>(values: &mut [T], ties: Ties, compare: &impl Compare<T>) -> bool {
    let reversal = Reversal {
        compare,
        broken: AtomicBool::new(false),
        tied: AtomicBool::new(false),
    };
    let len = values.len();
    if is_short(values) {
        if !reversal.descends(values) {
            return false;
        }
        values.reverse();
    } else {
        let (start, middle) = (..UNROLL, len / 2 - 1..=len.div_ceil(2));
        if !reversal.descends(&values[start]) || !reversal.descends(&values[middle]) {
            return false;
        }
        let (front, back) = moves::halves(values);
        if !reversal.swap_mirrored(front, back) {
            return false;
        }
    }
    if ties == Ties::Keep && reversal.tied.into_inner() {
        reverse_ties(values, compare);
    }
    true
}

/// Checks and reverses in one pass, while each piece is in the cache.
struct Reversal<'a, C> {
    compare: &'a C,
    broken: AtomicBool,
    tied: AtomicBool,
}

impl<C> Reversal<'_, C> {
    /// Does as [`moves::swap_mirrored`] if both slices descend, and otherwise nothing.
    fn swap_mirrored<T: Send>(&self, front: &mut [T], back: &mut [T]) -> bool
    where
        C: Compare<T>,
    {
        if self.broken.load(Relaxed) {
            return false;
        }
        if is_short(front) {
            let descend = self.descends(front) && self.descends(back);
            if descend {
                moves::swap_mirrored(front, back);
            }
            return descend;
        }
        let outer_len = front.len() / 2;
        let inner_len = front.len() - outer_len;
        if !self.descends(&front[outer_len - 1..=outer_len])
            || !self.descends(&back[inner_len - 1..=inner_len])
        {
            return false;
        }
        let (outer_front, inner_front) = front.split_at_mut(outer_len);
        let (inner_back, outer_back) = back.split_at_mut(inner_len);
        match join(
            || self.swap_mirrored(outer_front, outer_back),
            || self.swap_mirrored(inner_front, inner_back),
        ) {
            (true, true) => return true,
            (true, false) => moves::swap_mirrored(outer_front, outer_back),
            (false, true) => moves::swap_mirrored(inner_front, inner_back),
            (false, false) => {}
        }
        false
    }

    fn descends<T>(&self, values: &[T]) -> bool
    where
        C: Compare<T>,
    {
        let compare = self.compare;
        if all_pairs(values, |a, b| compare(b, a).is_lt()) {
            return true;
        }
        let descends = all_pairs(values, |a, b| compare(a, b) != Ordering::Less);
        (if descends { &self.tied } else { &self.broken }).store(true, Relaxed);
        descends
    }
}

/// Reverses each group of equal elements in a sorted slice.
fn reverse_ties<T: Send>(values: &mut [T], compare: &impl Compare<T>) {
    if is_short(values) {
        let groups = values.chunk_by_mut(|a, b| !compare(a, b).is_lt());
        return groups.for_each(<[T]>::reverse);
    }
    let (front, back) = values.split_at(values.len() / 2);
    let start = front.partition_point(|value| compare(value, &back[0]).is_lt());
    let end = front.len() + 1 + back[1..].partition_point(|v| !compare(&back[0], v).is_lt());
    let (rest, after) = values.split_at_mut(end);
    let (before, group) = rest.split_at_mut(start);
    moves::reverse(group);
    join(
        || reverse_ties(before, compare),
        || reverse_ties(after, compare),
    );
}

fn is_short<T>(values: &[T]) -> bool {
    values.len() <= UNROLL || size_of_val(values) <= TASK_BYTES
}

/// Whether `holds` for all neighbours.
fn all_pairs<T>(mut values: &[T], holds: impl Fn(&T, &T) -> bool) -> bool {
    while let Some(block) = values.first_chunk::<{ UNROLL + 1 }>() {
        if !(0..UNROLL).all(|i| holds(&block[i], &block[i + 1])) {
            return false;
        }
        values = &values[UNROLL..];
    }
    values.is_sorted_by(holds)
}
