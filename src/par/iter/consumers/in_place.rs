//! Lets many threads write a `Vec`'s elements in place.
//!
//! A [`Buffer`] has a slot for each index of a source. Every function here gives [`consume`] a consumer
//! that starts a [`Filled`] at each part's first index, and pushes that part's items in order: all of
//! them, or all up to the first failure, after which the part is done. So a slot is written only by
//! the thread that took the item at its index, and only once.

#![expect(unsafe_code)]

use std::mem::{self, needs_drop};
use std::ops::Range;

use super::sink::{Fill, Sink};
use super::until_failure::UntilFailure;
use crate::forkjoin::discard;
use crate::par::iter::fallible::Try;
use crate::par::iter::source::{Source, consume};

/// Appends the items of `source` to `vec`.
pub(super) fn extend<S: Source>(vec: &mut Vec<S::Item>, source: S) {
    let len = source.len();
    let buffer = Buffer::reserve(vec, len);
    // SAFETY: see the module's comment. `vec` is untouched until the loop has ended.
    unsafe { consume(source, Fill(|index| buffer.part_from(index))).commit(vec, len) };
}

/// Appends the values of the items of `source` to `vec`, or nothing if one has failed.
pub(super) fn try_extend<S: Source<Item: Try<Output = T, Failure = E>>, T: Send, E: Send>(
    vec: &mut Vec<T>,
    source: S,
) -> Result<(), E> {
    let len = source.len();
    let buffer = Buffer::reserve(vec, len);
    // SAFETY: as in `extend`.
    unsafe {
        let consumer = UntilFailure(Fill(|index| buffer.part_from(index)));
        consume(source, consumer).into_result()?.commit(vec, len);
    }
    Ok(())
}

/// Appends the halves of each pair of `source` to `left` and `right`.
pub(super) fn extend_both<S: Source<Item = (A, B)>, A: Send, B: Send>(
    left: &mut Vec<A>,
    right: &mut Vec<B>,
    source: S,
) {
    let len = source.len();
    let (lefts, rights) = (Buffer::reserve(left, len), Buffer::reserve(right, len));
    // SAFETY: as in `extend`.
    unsafe {
        let parts_from = |index| (lefts.part_from(index), rights.part_from(index));
        let filled = consume(source, Fill(parts_from));
        filled.0.commit(left, len);
        filled.1.commit(right, len);
    }
}

/// The start of a vector's spare capacity.
struct Buffer<T>(*mut T);

// SAFETY: each slot is reached by one thread at a time, so only values of `T` are sent.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Buffer<T> {}

impl<T> Buffer<T> {
    fn reserve(vec: &mut Vec<T>, len: usize) -> Self {
        vec.reserve(len);
        Self(vec.spare_capacity_mut().as_mut_ptr().cast())
    }

    /// # Safety
    ///
    /// The vector is not used while the result lives, except by [`Filled::commit`]. Each slot that is
    /// pushed to is within what was reserved, and is pushed to by nothing else.
    unsafe fn part_from(&self, index: usize) -> Filled<T> {
        Filled {
            buffer: Self(self.0),
            slots: index..index,
        }
    }
}

/// Slots that all hold values, which it owns.
struct Filled<T> {
    buffer: Buffer<T>,
    slots: Range<usize>,
}

impl<T> Filled<T> {
    /// # Safety
    ///
    /// The buffer was reserved in `vec`.
    unsafe fn commit(mut self, vec: &mut Vec<T>, len: usize) {
        assert_eq!(self.slots, 0..len);
        // SAFETY: the slots follow the vector's elements, and hold values that are now given up.
        unsafe { vec.set_len(vec.len() + mem::take(&mut self.slots).end) };
    }
}

impl<T: Send> Sink<T> for Filled<T> {
    #[inline(always)]
    fn push(&mut self, item: T) {
        // SAFETY: the caller of `part_from` promised that the slot is in bounds and ours.
        unsafe { self.buffer.0.add(self.slots.end).write(item) };
        self.slots.end += 1;
    }

    /// There is a gap only in a loop that has been given up, and the later values are then dropped.
    fn append(&mut self, mut later: Self) {
        if self.slots.end == later.slots.start {
            self.slots.end = mem::take(&mut later.slots).end;
        }
    }
}

impl<T> Drop for Filled<T> {
    #[inline]
    fn drop(&mut self) {
        if needs_drop::<T>() {
            for index in self.slots.clone() {
                // SAFETY: the slot holds a value that nobody else owns, and is not read again.
                discard(unsafe { self.buffer.0.add(index).read() });
            }
        }
    }
}
