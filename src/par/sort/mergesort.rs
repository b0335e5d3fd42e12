//! The stable sort: the standard library sorts a few long leaves, which are then merged.
//!
//! No step needs more scratch memory than the elements that it works on, and steps that run at the
//! same time work on different ones. So there is never more than one extra copy of the slice.

use super::compare::Compare;
use super::cost::{Cost, MIN_PARALLEL_LEN};
use super::merge::Merger;
use super::presorted::{self, Ties};
use super::{indirect, sample};
use crate::forkjoin::{current_num_threads, join};

/// A level of the standard library's sort is cheaper than a level of merging, so each thread gets one
/// leaf. From this many grains it gets two, which evens out the load.
const GRAINS_TO_BALANCE: usize = 64;

/// Longer leaves outgrow the cache, and their scratch memory has to be mapped afresh.
const MAX_LEAF_BYTES: usize = 2 << 20;

/// The standard library sorts this many by insertion, which suits any pattern.
const SHORT_LEN: usize = 20;

pub(super) fn sort<T: Send>(values: &mut [T], compare: &impl Compare<T>) {
    let len = values.len();
    if len < MIN_PARALLEL_LEN {
        return values.sort_by(compare);
    }
    if presorted::finish(values, Ties::Keep, compare) {
        return;
    }
    let cost = Cost::measure(values, compare);
    let threads = current_num_threads();
    let grains = len / cost.grain;
    let to_share = if grains < GRAINS_TO_BALANCE * threads {
        grains.clamp(1, threads)
    } else {
        2 * threads
    };
    let to_fit = size_of_val(values).div_ceil(MAX_LEAF_BYTES);
    let leaves = match to_share.max(to_fit) {
        leaves if leaves > threads => leaves.next_multiple_of(threads).min(len),
        leaves => leaves,
    };
    let merger = Merger::new::<T>(compare, cost, len, threads);
    sort_leaves(values, leaves, &merger);
}

fn sort_leaves<T: Send>(values: &mut [T], leaves: usize, merger: &Merger<'_, impl Compare<T>>) {
    if leaves == 1 {
        return sort_leaf(values, merger);
    }
    let mid = values.len() / leaves * (leaves / 2);
    let (left, right) = values.split_at_mut(mid);
    join(
        || sort_leaves(left, leaves / 2, merger),
        || sort_leaves(right, leaves.div_ceil(2), merger),
    );
    merger.merge(values, mid);
}

fn sort_leaf<T: Send>(values: &mut [T], merger: &Merger<'_, impl Compare<T>>) {
    let compare = merger.compare;
    if values.len() <= SHORT_LEN {
        values.sort_by(compare);
    } else if sample::has_long_runs(values, compare) {
        // Our merges skip what is in place, and the standard library's step through it.
        if !presorted::is_sorted(values, compare) {
            sort_leaves(values, 2, merger);
        }
    } else if indirect::is_wide::<T>() {
        indirect::sort_with(values, |order| order.sort_by(|a, b| compare(a, b)));
    } else {
        values.sort_by(compare);
    }
}
