//! A parallel merge sort on `join`. The merge is parallel too, so no step is left to one thread.
//!
//! `cargo run --release --example merge_sort`

use std::iter;
use std::time::Instant;

use forkweave::{current_num_threads, join};

/// Below this length, the search for a place to split a merge costs more than it gains.
const SHORT_MERGE: usize = 4096;

fn merge_sort<T: Ord + Copy + Send + Sync>(items: &mut [T]) {
    // std's sort beats repeated merging, so give it runs as long as will keep every thread busy.
    let run = items.len().div_ceil(current_num_threads());
    sort_into(&mut items.to_vec(), items, run);
}

/// Leaves `output` sorted. Both slices start with the same items, and swap roles at each level.
fn sort_into<T: Ord + Copy + Send + Sync>(scratch: &mut [T], output: &mut [T], run: usize) {
    if output.len() <= run {
        return output.sort();
    }
    let middle = output.len() / 2;
    let (left, right) = scratch.split_at_mut(middle);
    let (left_scratch, right_scratch) = output.split_at_mut(middle);
    join(
        || sort_into(left_scratch, left, run),
        || sort_into(right_scratch, right, run),
    );
    merge(left, right, output);
}

/// Merges two sorted runs. Among equal items, those from `left` come first.
fn merge<T: Ord + Copy + Send + Sync>(left: &[T], right: &[T], output: &mut [T]) {
    if output.len() <= SHORT_MERGE {
        return merge_sequentially(left, right, output);
    }
    // Halve the longer run, and cut the other at the same value.
    let (left_cut, right_cut) = if left.len() >= right.len() {
        let cut = left.len() / 2;
        (cut, right.partition_point(|item| *item < left[cut]))
    } else {
        let cut = right.len() / 2;
        (left.partition_point(|item| *item <= right[cut]), cut)
    };
    let (low, high) = output.split_at_mut(left_cut + right_cut);
    join(
        || merge(&left[..left_cut], &right[..right_cut], low),
        || merge(&left[left_cut..], &right[right_cut..], high),
    );
}

fn merge_sequentially<T: Ord + Copy>(left: &[T], right: &[T], output: &mut [T]) {
    let (mut l, mut r) = (0, 0);
    while l < left.len() && r < right.len() {
        let take_right = right[r] < left[l];
        output[l + r] = if take_right { right[r] } else { left[l] };
        r += usize::from(take_right);
        l += usize::from(!take_right);
    }
    let rest = if l < left.len() {
        &left[l..]
    } else {
        &right[r..]
    };
    output[l + r..].copy_from_slice(rest);
}

fn main() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut numbers: Vec<u64> = iter::repeat_with(|| random.u64(..))
        .take(10_000_000)
        .collect();
    let mut expected = numbers.clone();

    let start = Instant::now();
    expected.sort();
    println!("slice::sort  {:.0?}", start.elapsed());

    let start = Instant::now();
    merge_sort(&mut numbers);
    println!("merge_sort   {:.0?}", start.elapsed());

    assert!(numbers == expected, "the two sorts disagree");
}
