//! Lets many threads write a `Vec`'s elements in place.

#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::slice;

use super::discard;
use super::divide::{Limit, divide};
use super::items::{Split, Zip};

/// Gives each block of `items` as many slots to fill, and returns the values in order.
///
/// If a block is skipped or leaves slots empty, the result is shorter than `items`.
pub(super) fn collect<I: Split, U: Send>(
    items: I,
    limit: &Limit,
    block: impl for<'a> Fn(I, Slots<'a, U>) -> Filled<'a, U> + Sync,
) -> Vec<U> {
    let len = items.len();
    let mut values = Vec::with_capacity(len);
    let start = values.as_mut_ptr();
    let slots = Slots {
        start,
        len,
        buffer: PhantomData,
    };
    let block = move |Zip(items, slots)| block(items, slots);
    let filled = divide(Zip(items, slots), limit, block, Filled::append);
    if let Some(filled) = filled.filter(|filled| filled.0.start == start) {
        // SAFETY: `filled` owns that many values at the start of the buffer, and gives them up.
        unsafe { values.set_len(filled.release()) };
    }
    values
}

/// Sole access to `len` empty slots in a `Vec`'s buffer.
///
/// This is not a `&mut [MaybeUninit<U>]`, because two of those cannot be joined again.
pub(super) struct Slots<'a, U> {
    start: *mut U,
    len: usize,
    buffer: PhantomData<&'a mut [U]>,
}

// SAFETY: nobody else can reach these slots, so sending them sends only values of `U`.
unsafe impl<U: Send> Send for Slots<'_, U> {}

impl<U: Send> Split for Slots<'_, U> {
    fn len(&self) -> usize {
        self.len
    }

    fn split_at(self, mid: usize) -> (Self, Self) {
        assert!(mid <= self.len);
        let right = Self {
            start: self.start.wrapping_add(mid),
            len: self.len - mid,
            ..self
        };
        (Self { len: mid, ..self }, right)
    }
}

impl<'a, U> Slots<'a, U> {
    /// Fills slots from the front, until they or `values` run out.
    #[inline]
    pub(super) fn fill(self, values: impl Iterator<Item = U>) -> Filled<'a, U> {
        let mut filled = Filled(Self { len: 0, ..self });
        // SAFETY: the slots lie within a live buffer and are ours alone. If `values` panics, this
        // slice is not used again once `filled` drops what has been written.
        let slots = unsafe { slice::from_raw_parts_mut(self.start.cast(), self.len) };
        for (slot, value) in slots.iter_mut().zip(values) {
            MaybeUninit::write(slot, value);
            filled.0.len += 1;
        }
        filled
    }
}

/// Slots that all hold values, which it owns.
pub(super) struct Filled<'a, U>(Slots<'a, U>);

impl<U> Filled<'_, U> {
    /// Takes over `next`'s values if they follow directly, and otherwise drops them.
    fn append(mut self, next: Self) -> Self {
        if self.0.start.wrapping_add(self.0.len) == next.0.start {
            self.0.len += next.release();
        }
        self
    }

    /// Gives up the values without dropping them, and returns how many there are.
    fn release(self) -> usize {
        let len = self.0.len;
        mem::forget(self);
        len
    }
}

impl<U> Drop for Filled<'_, U> {
    fn drop(&mut self) {
        for index in 0..self.0.len {
            // SAFETY: the slot holds a value that nobody else owns, and is not read again.
            discard(unsafe { self.0.start.add(index).read() });
        }
    }
}
