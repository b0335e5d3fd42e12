//! Merges two runs by moving them to a buffer and back.
//!
//! Elements move by bitwise copy, so exactly one copy of each counts at any time, and only that one
//! is shown to the comparator. Dropping a [`Merge`] completes its moves, in any order, so a panic
//! leaves each element in the slice once. No length or address relies on the comparator being
//! consistent.

#![expect(unsafe_code)]

use std::hint::select_unpredictable;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::ptr;

use super::compare::Compare;
use super::cost::compare_pairs;
use crate::forkjoin::join;

/// From this ratio of lengths, searching the longer run beats stepping through it.
const SEARCH_RATIO: usize = 16;

/// How a merge is cut up.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    /// The most elements in one.
    pub(super) len: usize,
    /// Whether to bring what they point to into the cache first. Each comparison of a merge waits
    /// for the one before, so its misses would not overlap.
    pub(super) prefetch: bool,
}

/// Merges the sorted runs before and after `mid`.
pub(super) fn merge<T: Send>(
    values: &mut [T],
    mid: usize,
    pieces: Pieces,
    compare: &impl Compare<T>,
) {
    let mut buffer = Box::new_uninit_slice(values.len());
    // SAFETY: the layouts are the same, and the `Merge` refills every cell before it is gone.
    let to = unsafe { &mut *(ptr::from_mut(values) as *mut [MaybeUninit<T>]) };
    move_all(to, &mut buffer);
    let (left, right) = buffer.split_at_mut(mid);
    Merge { left, right, to }.run(pieces, compare);
}

/// How many of the first `count` elements of a merge come from the left run.
pub(super) fn taken_from_left<T>(
    left: &[T],
    right: &[T],
    count: usize,
    compare: &impl Compare<T>,
) -> usize {
    let (mut low, mut high) = (count.saturating_sub(right.len()), count.min(left.len()));
    while low < high {
        let mid = low.midpoint(high);
        let too_many = compare(&right[count - mid - 1], &left[mid]).is_lt();
        (low, high) = select_unpredictable(too_many, (low, mid), (mid + 1, high));
    }
    low
}

/// Places that may or may not hold elements.
type Cells<'a, T> = &'a mut [MaybeUninit<T>];

#[inline]
fn move_all<T>(from: &[MaybeUninit<T>], to: Cells<'_, T>) {
    assert_eq!(from.len(), to.len());
    // SAFETY: the slices are equally long, and cannot overlap because one is mutable.
    unsafe { ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr(), to.len()) };
}

/// Two runs of elements on their way into `to`, which is empty and as long as both together.
struct Merge<'a, T> {
    left: Cells<'a, T>,
    right: Cells<'a, T>,
    to: Cells<'a, T>,
}

impl<'a, T: Send> Merge<'a, T> {
    /// Merges piece by piece. Where values repeat, most pieces need only a copy.
    fn run(mut self, pieces: Pieces, compare: &impl Compare<T>) {
        let (left @ [.., left_last], right @ [right_first, ..]) = self.runs() else {
            return;
        };
        if !compare(right_first, left_last).is_lt() {
            return;
        }
        if self.to.len() <= pieces.len {
            if pieces.prefetch {
                compare_pairs(left, right, compare);
            }
            return self.run_alone(compare);
        }
        let half = self.to.len() / 2;
        let from_left = taken_from_left(left, right, half, compare);
        let front = self.split_off_front(from_left, half - from_left);
        join(|| front.run(pieces, compare), || self.run(pieces, compare));
    }

    fn run_alone(&mut self, compare: &impl Compare<T>) {
        loop {
            let shorter = self.left.len().min(self.right.len());
            if shorter < 2 || shorter * SEARCH_RATIO < self.to.len() {
                break;
            }
            self.step_from_both_ends(compare);
        }
        // Find the place of each element of the shorter run, and move what precedes it in bulk.
        while let (left @ [left_first, ..], right @ [right_first, ..]) = self.runs() {
            if left.len() < right.len() {
                let lesser = right.partition_point(|value| compare(value, left_first).is_lt());
                drop(self.split_off_front(0, lesser));
                drop(self.split_off_front(1, 0));
            } else {
                let lesser = left.partition_point(|value| !compare(right_first, value).is_lt());
                drop(self.split_off_front(lesser, 1));
            }
        }
    }

    /// Moves the least and the greatest element, as often as is possible without the two ends of a
    /// run meeting. The ends do not depend on each other, so the processor works on both at once.
    fn step_from_both_ends(&mut self, compare: &impl Compare<T>) {
        let steps = self.left.len().min(self.right.len()) / 2;
        let mut left = self.left.as_mut_ptr_range();
        let mut right = self.right.as_mut_ptr_range();
        let mut to = self.to.as_mut_ptr_range();
        let (left_start, right_start) = (left.start, right.start);
        // The moves count only once all are made, so a panic finds every element still in its run.
        // SAFETY: a step takes two elements, so each run has at least two left when a step starts,
        // and `to` has room for them all.
        unsafe {
            for _ in 0..steps {
                let is_right = compare(&*right.start.cast(), &*left.start.cast()).is_lt();
                let least = select_unpredictable(is_right, right.start, left.start);
                to.start.copy_from_nonoverlapping(least, 1);
                to.start = to.start.add(1);
                right.start = right.start.add(usize::from(is_right));
                left.start = left.start.add(usize::from(!is_right));

                let (left_last, right_last) = (left.end.sub(1), right.end.sub(1));
                let is_left = compare(&*right_last.cast(), &*left_last.cast()).is_lt();
                let greatest = select_unpredictable(is_left, left_last, right_last);
                to.end = to.end.sub(1);
                to.end.copy_from_nonoverlapping(greatest, 1);
                left.end = left.end.sub(usize::from(is_left));
                right.end = right.end.sub(usize::from(!is_left));
            }
            let remaining = |run: Cells<'a, T>, start, ends: Range<*mut MaybeUninit<T>>| {
                &mut run
                    [ends.start.offset_from_unsigned(start)..ends.end.offset_from_unsigned(start)]
            };
            self.left = remaining(mem::take(&mut self.left), left_start, left);
            self.right = remaining(mem::take(&mut self.right), right_start, right);
        }
        let end = self.to.len() - steps;
        self.to = &mut mem::take(&mut self.to)[steps..end];
    }

    fn runs(&self) -> (&[T], &[T]) {
        // SAFETY: the runs hold the elements that have not moved yet.
        unsafe { (self.left.assume_init_ref(), self.right.assume_init_ref()) }
    }

    /// Makes a merge of its own out of the first elements of each run.
    fn split_off_front(&mut self, from_left: usize, from_right: usize) -> Self {
        let in_bounds = "the counts come from searching the runs";
        Self {
            left: self.left.split_off_mut(..from_left).expect(in_bounds),
            right: self.right.split_off_mut(..from_right).expect(in_bounds),
            to: (self.to.split_off_mut(..from_left + from_right)).expect(in_bounds),
        }
    }
}

impl<T> Drop for Merge<'_, T> {
    /// Moves what is left of the runs, one after the other.
    fn drop(&mut self) {
        let (for_left, for_right) = self.to.split_at_mut(self.left.len());
        move_all(self.left, for_left);
        move_all(self.right, for_right);
    }
}
