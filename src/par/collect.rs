//! Lets many threads write a `Vec`'s elements in place.

#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use super::discard;
use super::divide::divide;
use super::items::Items;
use super::span::Walk;

/// Gives each walk through `items` the slots for its values, and returns the values in order.
///
/// If a walk gives up, the result is shorter than `items`.
#[inline]
pub(super) fn collect<I: Items, U: Send>(
    items: I,
    visit: impl for<'a> Fn(Slots<'_, '_, 'a, I, U>) -> Filled<'a, U> + Sync,
) -> Vec<U> {
    let mut values = Vec::with_capacity(items.len());
    let buffer = Buffer(values.as_mut_ptr(), PhantomData);
    let filled = divide(
        items,
        move |walk| visit(Slots { walk, buffer }),
        Filled::append,
    );
    if let Some(filled) = filled.filter(|filled| filled.indices.start == 0) {
        // SAFETY: `filled` owns that many values at the start of the buffer, and gives them up.
        unsafe { values.set_len(filled.release().end) };
    }
    values
}

/// Room for a value at each index of a loop. A slot belongs to whoever took the item at its index.
struct Buffer<'a, U>(*mut U, PhantomData<&'a mut [U]>);

// SAFETY: each slot is reached by one thread at a time, so only values of `U` are sent.
unsafe impl<U: Send> Send for Buffer<'_, U> {}
// SAFETY: as above.
unsafe impl<U: Send> Sync for Buffer<'_, U> {}

impl<U> Copy for Buffer<'_, U> {}

impl<U> Clone for Buffer<'_, U> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A walk, and the slots for its items' values.
pub(super) struct Slots<'s, 'w, 'a, I, U> {
    walk: &'s mut Walk<'w, I>,
    buffer: Buffer<'a, U>,
}

impl<'a, I: Items, U> Slots<'_, '_, 'a, I, U> {
    /// Stores the value of each item, and gives up at the first that has none.
    #[inline(always)]
    pub(super) fn fill(self, mut value: impl FnMut(I::Item) -> Option<U>) -> Filled<'a, U> {
        let Self { walk, buffer } = self;
        let indices = walk.position()..walk.position();
        walk.try_fold(Filled { buffer, indices }, |mut filled, item| {
            let Some(value) = value(item) else {
                return Break(filled);
            };
            // SAFETY: a walk goes in order, so this is the slot of the item that we took.
            unsafe { buffer.0.add(filled.indices.end).write(value) };
            filled.indices.end += 1;
            Continue(filled)
        })
    }
}

/// Slots that all hold values, which it owns.
pub(super) struct Filled<'a, U> {
    buffer: Buffer<'a, U>,
    indices: Range<usize>,
}

impl<U> Filled<'_, U> {
    /// Takes over `next`'s values if they follow directly, and otherwise drops them.
    fn append(mut self, next: Self) -> Self {
        if self.indices.end == next.indices.start {
            self.indices.end = next.release().end;
        }
        self
    }

    /// Gives up the values without dropping them.
    fn release(mut self) -> Range<usize> {
        mem::take(&mut self.indices)
    }
}

impl<U> Drop for Filled<'_, U> {
    #[inline]
    fn drop(&mut self) {
        for index in self.indices.clone() {
            // SAFETY: the slot holds a value that nobody else owns, and is not read again.
            discard(unsafe { self.buffer.0.add(index).read() });
        }
    }
}
