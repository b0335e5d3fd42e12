//! Merges a short run into a long one, at little more than the cost of shifting the long one.
//!
//! The short run is held aside, and the gap that it leaves slides along the long one. At each stop
//! one held element goes back. Dropping the [`Gap`] fills it with whatever is still held, so a
//! panic leaves each element in the slice once.

#![expect(unsafe_code)]

use std::ptr;

use super::Compare;
use super::cells::{self, Cells, move_all};

/// Merges the sorted runs before and after `mid`, neither of which is empty.
pub(super) fn merge<T>(values: &mut [T], mid: usize, compare: &impl Compare<T>) {
    let len = values.len();
    let short = if mid <= len / 2 { 0..mid } else { mid..len };
    // The mean distance between stops.
    let stride = len / short.len();
    let mut buffer = Box::new_uninit_slice(short.len());
    // SAFETY: the `Gap` refills the cells that it empties before it is gone.
    let cells = unsafe { cells::of(values) };
    move_all(&cells[short.clone()], &mut buffer);
    let mut gap = Gap {
        cells,
        start: short.start,
        held: &mut buffer,
    };
    if short.start == 0 {
        while let (_, [least, ..], after) = gap.parts() {
            let precedes = |value: &T| compare(value, least).is_lt();
            let mut passed = 0;
            for step in after.chunks(stride) {
                if !step.last().is_some_and(precedes) {
                    passed += step.partition_point(precedes);
                    break;
                }
                passed += step.len();
            }
            gap.slide_to(gap.start + passed);
            gap.fill_first();
        }
    } else {
        while let (before, [.., greatest], _) = gap.parts() {
            let precedes = |value: &T| !compare(greatest, value).is_lt();
            let mut place = before.len();
            for step in before.rchunks(stride) {
                place -= step.len();
                if precedes(&step[0]) {
                    place += step.partition_point(precedes);
                    break;
                }
            }
            gap.slide_to(place);
            gap.fill_last();
        }
    }
}

/// As many empty cells from `start` as there are `held` elements. All other cells are full.
struct Gap<'a, T> {
    cells: Cells<'a, T>,
    start: usize,
    held: Cells<'a, T>,
}

impl<T> Gap<'_, T> {
    /// The elements before the gap, those held, and those after it.
    fn parts(&self) -> (&[T], &[T], &[T]) {
        let (before, rest) = self.cells.split_at(self.start);
        // SAFETY: none of these cells is in the gap.
        unsafe {
            let after = rest[self.held.len()..].assume_init_ref();
            (before.assume_init_ref(), self.held.assume_init_ref(), after)
        }
    }

    fn slide_to(&mut self, start: usize) {
        let (width, count) = (self.held.len(), self.start.abs_diff(start));
        let swept = self.cells[self.start.min(start)..][..width + count].as_mut_ptr();
        let (from, to) = if start > self.start {
            (width, 0)
        } else {
            (0, width)
        };
        // SAFETY: both ranges lie in `swept`, which is the gap and the elements that it passes.
        unsafe { ptr::copy(swept.add(from), swept.add(to), count) };
        self.start = start;
    }

    fn fill_first(&mut self) {
        let first = self.held.split_off_mut(..1).expect("an element is held");
        move_all(first, &mut self.cells[self.start..][..1]);
        self.start += 1;
    }

    fn fill_last(&mut self) {
        let index = self.held.len() - 1;
        let last = self
            .held
            .split_off_mut(index..)
            .expect("an element is held");
        move_all(last, &mut self.cells[self.start + index..][..1]);
    }
}

impl<T> Drop for Gap<'_, T> {
    fn drop(&mut self) {
        move_all(self.held, &mut self.cells[self.start..][..self.held.len()]);
    }
}
