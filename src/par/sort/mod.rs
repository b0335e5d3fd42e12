//! The sorts: a merge sort that is stable, and a quicksort that works in place.

mod buffered;
mod cached_key;
mod compare;
mod cost;
mod distribute;
mod indirect;
mod merge;
mod mergesort;
mod moves;
mod partition;
mod pivots;
mod presorted;
mod quicksort;
mod sample;
mod segments;

use std::cmp::Ordering;

use self::pivots::{PrivatePivots, SharedPivots};
use crate::forkjoin::as_pool_work;

/// Sorts `values`, and keeps equal elements in their order.
///
/// It takes O(n log n) time at worst, linear time on sorted or reversed input, and memory for at
/// most one more copy of the slice. See [the module](super#panics) for what a faulty order does.
///
/// ```
/// let mut values = [3, 1, 2];
/// forkweave::par::sort(&mut values);
/// assert_eq!(values, [1, 2, 3]);
/// ```
pub fn sort<T: Ord + Send>(values: &mut [T]) {
    sort_by(values, T::cmp);
}

/// Like [`sort`], in the order that `compare` gives.
///
/// ```
/// let mut values = [0.5, -1.0, 0.25];
/// forkweave::par::sort_by(&mut values, f64::total_cmp);
/// assert_eq!(values, [-1.0, 0.25, 0.5]);
/// ```
pub fn sort_by<T: Send>(values: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    let compare = &compare;
    as_pool_work(|| mergesort::sort(values, compare));
}

/// Like [`sort`], in the order of a key that is computed for each comparison.
///
/// ```
/// let mut words = ["weave", "join", "fork"];
/// forkweave::par::sort_by_key(&mut words, |word| word.len());
/// assert_eq!(words, ["join", "fork", "weave"]);
/// ```
pub fn sort_by_key<T: Send, K: Ord>(values: &mut [T], key: impl Fn(&T) -> K + Sync) {
    sort_by(values, |a, b| key(a).cmp(&key(b)));
}

/// Like [`sort_by_key`], but calls `key` once for each element.
///
/// This is faster when keys are costly to make. It needs memory for them, beside one more copy of
/// the slice.
///
/// ```
/// let mut names = ["beta", "Gamma", "Alpha"];
/// forkweave::par::sort_by_cached_key(&mut names, |name| name.to_lowercase());
/// assert_eq!(names, ["Alpha", "beta", "Gamma"]);
/// ```
pub fn sort_by_cached_key<T: Send, K: Ord + Send>(values: &mut [T], key: impl Fn(&T) -> K + Sync) {
    let key = &key;
    as_pool_work(|| cached_key::sort(values, key));
}

/// Sorts `values` in place. Equal elements end up in any order, which may vary between calls.
///
/// It takes O(n log n) time at worst, and linear time on sorted or reversed input. Threads share
/// each pivot, so the elements must be `Sync`; [`sort`] does not need that. See
/// [the module](super#panics) for what a faulty order does.
///
/// ```
/// let mut values = [3, 1, 2];
/// forkweave::par::sort_unstable(&mut values);
/// assert_eq!(values, [1, 2, 3]);
/// ```
pub fn sort_unstable<T: Ord + Send + Sync>(values: &mut [T]) {
    sort_unstable_by(values, T::cmp);
}

/// Like [`sort_unstable`], in the order that `compare` gives.
///
/// ```
/// let mut values = [1, 3, 2];
/// forkweave::par::sort_unstable_by(&mut values, |a, b| b.cmp(a));
/// assert_eq!(values, [3, 2, 1]);
/// ```
pub fn sort_unstable_by<T: Send + Sync>(
    values: &mut [T],
    compare: impl Fn(&T, &T) -> Ordering + Sync,
) {
    let compare = &compare;
    as_pool_work(|| quicksort::sort::<T, SharedPivots>(values, compare));
}

/// Like [`sort_unstable_by`], for elements that threads may not look at together.
pub(super) fn sort_unstable_without_sync<T: Send>(
    values: &mut [T],
    compare: impl Fn(&T, &T) -> Ordering + Sync,
) {
    let compare = &compare;
    as_pool_work(|| quicksort::sort::<T, PrivatePivots>(values, compare));
}

/// Like [`sort_unstable`], in the order of a key that is computed for each comparison.
///
/// ```
/// let mut values = [-3_i32, 1, -2];
/// forkweave::par::sort_unstable_by_key(&mut values, |n| n.abs());
/// assert_eq!(values, [1, -2, -3]);
/// ```
pub fn sort_unstable_by_key<T: Send + Sync, K: Ord>(
    values: &mut [T],
    key: impl Fn(&T) -> K + Sync,
) {
    sort_unstable_by(values, |a, b| key(a).cmp(&key(b)));
}
