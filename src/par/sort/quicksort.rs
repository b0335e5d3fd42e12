//! The unstable sort: a quicksort that hands its leaves to the standard library.

use std::ops::Range;

use super::cost::{Cost, MIN_PARALLEL_LEN};
use super::distribute::{self, distribute};
use super::partition::{self, partition};
use super::presorted::{self, Ties};
use super::sample::Sample;
use super::{Compare, indirect};
use crate::{current_num_threads, join};

/// Enough leaves that the last one to finish keeps the other threads waiting only briefly.
const LEAVES_PER_THREAD: usize = 16;

/// Few enough wide elements to stay in the cache while they are sorted through references.
const MAX_WIDE_LEAF_LEN: usize = 4096;

/// Too few elements to take a sample of.
const SHORT_LEN: usize = 32;

pub(super) fn sort<T: Send + Sync>(values: &mut [T], compare: &impl Compare<T>) {
    let len = values.len();
    if len < MIN_PARALLEL_LEN {
        return values.sort_unstable_by(compare);
    }
    if presorted::finish(values, Ties::Free, compare) {
        return;
    }
    let cost = Cost::measure(values, compare);
    let mut leaf_len = (len / (LEAVES_PER_THREAD * current_num_threads())).max(2 * cost.grain);
    let mut short_len = 2 * cost.grain;
    if indirect::is_wide::<T>() {
        leaf_len = leaf_len.min(MAX_WIDE_LEAF_LEN);
    }
    if indirect::is_wide::<T>() || cost.is_mostly_comparing() {
        short_len = SHORT_LEN;
    }
    let quicksort = Quicksort {
        compare,
        cost,
        leaf_len,
        short_len,
    };
    quicksort.sort(values, 2 * len.ilog2());
}

struct Quicksort<'a, C> {
    compare: &'a C,
    cost: Cost,
    /// Up to this length, a slice with no visible pattern is a leaf.
    leaf_len: usize,
    /// Up to this length, the standard library makes as good use of a pattern.
    short_len: usize,
}

impl<C> Quicksort<'_, C> {
    /// After `levels` more partitions the pivots are taken to be bad, and the standard library's
    /// sort bounds the time.
    fn sort<T: Send + Sync>(&self, values: &mut [T], levels: u32)
    where
        C: Compare<T>,
    {
        let (compare, len) = (self.compare, values.len());
        if len <= self.short_len || levels == 0 {
            return values.sort_unstable_by(compare);
        }
        let sample = Sample::of(values, compare);
        if sample.is_ascending {
            let is_finished = if len <= self.leaf_len {
                presorted::repair(values, compare)
            } else {
                presorted::is_sorted(values, compare)
            };
            if is_finished {
                return;
            }
        }
        // With either pattern, most parts turn out to be sorted long before they are short.
        if !sample.is_ascending && !sample.median_repeats {
            if self.cost.is_mostly_misses(len) {
                let levels = levels.saturating_sub(distribute::LEVELS);
                return distribute(values, compare, &|bucket| self.sort(bucket, levels));
            }
            if len <= self.leaf_len && indirect::is_wide::<T>() {
                return indirect::sort_with(values, |order| {
                    order.sort_unstable_by(|a, b| compare(a, b));
                });
            }
            if len <= self.leaf_len {
                return values.sort_unstable_by(compare);
            }
        }
        let placed = self.partition(values, &sample);
        let (left, right) = values.split_at_mut(placed.end);
        let left = &mut left[..placed.start];
        if len <= 2 * self.cost.grain {
            self.sort(left, levels - 1);
            self.sort(right, levels - 1);
        } else {
            join(
                || self.sort(left, levels - 1),
                || self.sort(right, levels - 1),
            );
        }
    }

    /// Partitions around the sample's median. Returns the elements that are in their final places:
    /// the median, and its equals if it has many.
    fn partition<T: Send + Sync>(&self, values: &mut [T], sample: &Sample) -> Range<usize>
    where
        C: Compare<T>,
    {
        let (compare, grain) = (self.compare, self.cost.grain);
        values.swap(0, sample.median);
        let (pivot, rest) = values.split_first_mut().expect("it was sampled");
        let pivot = &*pivot;
        let keep_order = sample.is_ascending;
        let is_lesser = |value: &T| compare(value, pivot).is_lt();
        let is_equal = |value: &T| !compare(pivot, value).is_lt();

        let [lesser, equal] = if sample.median_repeats && self.cost.is_mostly_comparing() {
            partition(rest, grain, |part| {
                partition::in_three(part, |value| compare(value, pivot))
            })
        } else {
            let [lesser] = partition(rest, grain, |part| {
                [partition::in_two(part, keep_order, &is_lesser)]
            });
            let equals = |part: &mut [T]| [partition::in_two(part, keep_order, &is_equal)];
            let [equal] = match sample.median_repeats {
                true => partition(&mut rest[lesser..], grain, equals),
                false => [0],
            };
            [lesser, equal]
        };
        values.swap(0, lesser);
        lesser..lesser + equal + 1
    }
}
