//! The unstable sort: a quicksort that hands its leaves to the standard library.

use std::ops::Range;

use super::compare::Compare;
use super::cost::{Cost, MIN_PARALLEL_LEN};
use super::distribute;
use super::indirect;
use super::partition::{in_three, in_two};
use super::pivots::Pivots;
use super::presorted::{self, Ties};
use super::sample::{Repeats, Sample};
use crate::forkjoin::{current_num_threads, join};

/// Enough leaves that the last one to finish keeps the other threads waiting only briefly.
const LEAVES_PER_THREAD: usize = 16;

/// Few enough wide elements to stay in the cache while they are sorted through references.
const MAX_WIDE_LEAF_LEN: usize = 4096;

/// Too few elements to take a sample of.
const SHORT_LEN: usize = 32;

pub(super) fn sort<T: Send, P: Pivots<T>>(values: &mut [T], compare: &impl Compare<T>) {
    let len = values.len();
    if len < MIN_PARALLEL_LEN {
        return values.sort_unstable_by(compare);
    }
    if presorted::finish(values, Ties::Free, compare) {
        return;
    }
    let cost = Cost::measure(values, compare);
    let is_wide = indirect::is_wide::<T>();
    let unshared_len = 2 * cost.grain;
    let leaf_len = (len / (LEAVES_PER_THREAD * current_num_threads())).max(unshared_len);
    let quicksort = Quicksort {
        compare,
        cost,
        may_distribute: P::CAN_DISTRIBUTE && len >= distribute::MIN_SORT_LEN,
        leaf_len: if is_wide {
            leaf_len.min(MAX_WIDE_LEAF_LEN)
        } else {
            leaf_len
        },
        short_len: if is_wide || cost.is_mostly_comparing() {
            SHORT_LEN
        } else {
            unshared_len
        },
    };
    quicksort.sort::<T, P>(values, 2 * len.ilog2());
}

struct Quicksort<'a, C> {
    compare: &'a C,
    cost: Cost,
    /// Goes by the whole sort, since what a part points to is scattered among the rest.
    may_distribute: bool,
    /// Up to this length, a slice with no visible pattern is a leaf.
    leaf_len: usize,
    /// Up to this length, the standard library makes as good use of a pattern.
    short_len: usize,
}

impl<C> Quicksort<'_, C> {
    /// After `levels` more partitions the pivots are taken to be bad, and the standard library's
    /// sort bounds the time.
    fn sort<T: Send, P: Pivots<T>>(&self, values: &mut [T], levels: u32)
    where
        C: Compare<T>,
    {
        let (compare, len) = (self.compare, values.len());
        if len <= self.short_len || levels == 0 {
            return values.sort_unstable_by(compare);
        }
        let sample = Sample::of(values, compare);
        if sample.is_ascending
            && (presorted::is_sorted(values, compare)
                || len <= self.leaf_len && presorted::repair(values, compare))
        {
            return;
        }
        // With either pattern, most parts turn out to be sorted long before they are short.
        if !sample.is_ascending && sample.repeats == Repeats::Never {
            if self.may_distribute && self.cost.is_mostly_misses(len) {
                let levels = levels.saturating_sub(distribute::LEVELS);
                return P::distribute(values, compare, &|bucket| self.sort::<T, P>(bucket, levels));
            }
            // Wide elements with few keys are in place after fewer moves than references cost.
            if len <= self.leaf_len && !(indirect::is_wide::<T>() && first_recurs(values, compare))
            {
                return sort_leaf(values, compare);
            }
        }
        let placed = self.partition::<T, P>(values, &sample);
        let (left, right) = values.split_at_mut(placed.end);
        let left = &mut left[..placed.start];
        if len <= 2 * self.cost.grain {
            self.sort::<T, P>(left, levels - 1);
            self.sort::<T, P>(right, levels - 1);
        } else {
            join(
                || self.sort::<T, P>(left, levels - 1),
                || self.sort::<T, P>(right, levels - 1),
            );
        }
    }

    /// Partitions around the sample's median, and returns the elements that are in their final
    /// places. The median's equals go to the side that has room, or are set apart if neither has.
    fn partition<T: Send, P: Pivots<T>>(&self, values: &mut [T], sample: &Sample) -> Range<usize>
    where
        C: Compare<T>,
    {
        let (compare, grain, keep_order) = (self.compare, self.cost.grain, sample.is_ascending);
        values.swap(0, sample.median);
        let (pivot, rest) = values.split_first_mut().expect("it was sampled");
        let pivot = &*pivot;
        let below = |part: &mut [T]| {
            P::partition(part, grain, pivot, |part, pivot| {
                [in_two(part, keep_order, |v| compare(v, pivot).is_lt())]
            })[0]
        };
        let up_to = |part: &mut [T]| {
            P::partition(part, grain, pivot, |part, pivot| {
                [in_two(part, keep_order, |v| !compare(pivot, v).is_lt())]
            })[0]
        };
        let [left, equal] = match sample.repeats {
            Repeats::Never => [below(rest), 0],
            _ if self.cost.is_mostly_comparing() => {
                P::partition(rest, grain, pivot, |part, pivot| {
                    in_three(part, |v| compare(v, pivot))
                })
            }
            Repeats::Some => [below(rest), 0],
            Repeats::Downwards => [up_to(rest), 0],
            Repeats::Throughout => {
                let left = below(rest);
                [left, up_to(&mut rest[left..])]
            }
        };
        values.swap(0, left);
        left..left + equal + 1
    }
}

/// Whether the first element has an equal close behind it. That shows few distinct keys where the
/// small sample of a short slice does not.
fn first_recurs<T>(values: &[T], compare: &impl Compare<T>) -> bool {
    (values[1..].iter().take(SHORT_LEN)).any(|value| compare(value, &values[0]).is_eq())
}

fn sort_leaf<T>(values: &mut [T], compare: &impl Compare<T>) {
    if indirect::is_wide::<T>() {
        indirect::sort_with(values, |order| order.sort_unstable_by(|a, b| compare(a, b)));
    } else {
        values.sort_unstable_by(compare);
    }
}
