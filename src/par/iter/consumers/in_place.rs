//! Lets many threads write a `Vec`'s elements in place.

#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;

use super::divide::divide;
use super::items::Items;
use crate::forkjoin::discard;
use crate::stack;

/// Returns the `value` of each item, in order. `lend` supplies the state for each cursor.
///
/// It gives up at an item that has no value, and the result is then shorter than `items`.
#[inline]
pub(super) fn collect<I: Items, S, U: Send>(
    items: I,
    lend: impl Fn(&mut dyn FnMut(&mut S)) + Sync,
    value: impl Fn(&mut S, I::Item) -> Option<U> + Sync,
) -> Vec<U> {
    let mut values = Vec::with_capacity(items.len());
    let buffer = Buffer(values.as_mut_ptr());
    // SAFETY: below, each cursor's `Filled` starts at its position, and a cursor goes in order.
    let step = unsafe { fill_step(value) };
    let filled = divide(
        items,
        |cursor| {
            let mut filled = None;
            lend(&mut |state| {
                let indices = cursor.position()..cursor.position();
                let fill = || cursor.fold((Filled { buffer, indices }, state), &step).0;
                filled = Some(stack::with_room_if_large::<U, _>(fill));
            });
            filled.expect("the state was lent")
        },
        Filled::append,
    );
    if let Some(filled) = filled.filter(|filled| filled.indices.start == 0) {
        // SAFETY: `filled` owns that many values at the start of the buffer, and gives them up.
        unsafe { values.set_len(filled.release().end) };
    }
    values
}

/// A fold's total: the values so far, and the state that they are made with.
type Filling<'s, S, U> = (Filled<U>, &'s mut S);

/// # Safety
///
/// The step is given only the item whose index is the end of its `Filled`.
unsafe fn fill_step<T, S, U>(
    value: impl Fn(&mut S, T) -> Option<U>,
) -> impl for<'s> Fn(Filling<'s, S, U>, T, &mut bool) -> Filling<'s, S, U> {
    #[cfg_attr(debug_assertions, inline(always))]
    move |(mut filled, state), item, is_last| {
        let Some(value) = value(state, item) else {
            *is_last = true;
            return (filled, state);
        };
        // SAFETY: this is the slot of the item that we were given.
        unsafe { filled.buffer.0.add(filled.indices.end).write(value) };
        filled.indices.end += 1;
        (filled, state)
    }
}

/// Room for a value at each index of a loop, until the loop ends. A slot belongs to whoever took the
/// item at its index.
struct Buffer<U>(*mut U);

// SAFETY: each slot is reached by one thread at a time, so only values of `U` are sent.
unsafe impl<U: Send> Send for Buffer<U> {}
// SAFETY: as above.
unsafe impl<U: Send> Sync for Buffer<U> {}

impl<U> Copy for Buffer<U> {}

impl<U> Clone for Buffer<U> {
    fn clone(&self) -> Self {
        *self
    }
}

/// Slots that all hold values, which it owns.
struct Filled<U> {
    buffer: Buffer<U>,
    indices: Range<usize>,
}

impl<U> Filled<U> {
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

impl<U> Drop for Filled<U> {
    #[inline]
    fn drop(&mut self) {
        for index in self.indices.clone() {
            // SAFETY: the slot holds a value that nobody else owns, and is not read again.
            discard(unsafe { self.buffer.0.add(index).read() });
        }
    }
}
