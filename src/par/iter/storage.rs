//! Sources whose items lie in memory: borrowed slices, and the elements of a `Vec`.

#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::{fmt, slice};

use super::source::Source;
use crate::forkjoin::discard;
use crate::sync::unmodelled::AtomicBool;
use crate::sync::unmodelled::Ordering::Relaxed;

/// A source whose neighbouring items can be taken together, as a slice.
pub trait Contiguous: Source<Local = ()> {
    type Slice: Send;

    /// # Safety
    ///
    /// The elements are in bounds. If they are lent mutably, none is taken in any other call.
    unsafe fn take_slice(&self, start: usize, len: usize) -> Self::Slice;
}

// SAFETY: the length of a slice is fixed.
unsafe impl<'a, T: Sync> Source for &'a [T] {
    type Item = &'a T;
    type Local = ();

    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> &'a T {
        // SAFETY: the index is in bounds.
        unsafe { self.get_unchecked(index) }
    }
}

impl<'a, T: Sync> Contiguous for &'a [T] {
    type Slice = &'a [T];

    #[inline(always)]
    unsafe fn take_slice(&self, start: usize, len: usize) -> &'a [T] {
        // SAFETY: the elements are in bounds.
        unsafe { self.get_unchecked(start..start + len) }
    }
}

/// A `&mut [T]` whose elements are lent to different threads.
#[derive(Debug)]
pub struct SliceMut<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it is a `&mut [T]`.
unsafe impl<T: Send> Send for SliceMut<'_, T> {}
// SAFETY: only `take` and `take_slice` reach an element, and they give it to one thread.
unsafe impl<T: Send> Sync for SliceMut<'_, T> {}

impl<'a, T> SliceMut<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self {
            start: slice.as_mut_ptr(),
            len: slice.len(),
            borrow: PhantomData,
        }
    }
}

// SAFETY: the length is a field.
unsafe impl<'a, T: Send> Source for SliceMut<'a, T> {
    type Item = &'a mut T;
    type Local = ();

    fn len(&self) -> usize {
        self.len
    }

    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> &'a mut T {
        // SAFETY: the index is in bounds, and this is the only borrow of its element.
        unsafe { &mut *self.start.add(index) }
    }
}

impl<'a, T: Send> Contiguous for SliceMut<'a, T> {
    type Slice = &'a mut [T];

    #[inline(always)]
    unsafe fn take_slice(&self, start: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the elements are in bounds, and this is the only borrow of them.
        unsafe { slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}

/// A slice, taken `size` elements at a time. A shorter chunk at the end is left out if `IS_EXACT`.
#[derive(Clone, Debug)]
pub struct Chunks<S, const IS_EXACT: bool> {
    slice: S,
    size: usize,
}

impl<S, const IS_EXACT: bool> Chunks<S, IS_EXACT> {
    #[track_caller]
    pub(crate) fn new(slice: S, size: usize) -> Self {
        assert!(size > 0, "the chunk size must be at least 1");
        Self { slice, size }
    }
}

// SAFETY: the length follows from that of a source.
unsafe impl<S: Contiguous, const IS_EXACT: bool> Source for Chunks<S, IS_EXACT> {
    type Item = S::Slice;
    type Local = ();

    fn len(&self) -> usize {
        match IS_EXACT {
            true => self.slice.len() / self.size,
            false => self.slice.len().div_ceil(self.size),
        }
    }

    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> S::Slice {
        let start = index * self.size;
        let len = match IS_EXACT {
            true => self.size,
            false => self.size.min(self.slice.len() - start),
        };
        // SAFETY: the chunk lies in the slice, overlaps no other, and is taken only this once.
        unsafe { self.slice.take_slice(start, len) }
    }
}

/// Every run of `size` neighbours in a slice.
#[derive(Debug)]
pub struct Windows<'a, T> {
    slice: &'a [T],
    size: usize,
}

impl<'a, T> Windows<'a, T> {
    #[track_caller]
    pub(crate) fn new(slice: &'a [T], size: usize) -> Self {
        assert!(size > 0, "the window size must be at least 1");
        Self { slice, size }
    }
}

impl<T> Clone for Windows<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

// SAFETY: the length follows from that of a slice.
unsafe impl<'a, T: Sync> Source for Windows<'a, T> {
    type Item = &'a [T];
    type Local = ();

    fn len(&self) -> usize {
        self.slice.len().saturating_sub(self.size - 1)
    }

    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> &'a [T] {
        // SAFETY: the last window ends with the slice, and shared borrows may overlap.
        unsafe { self.slice.take_slice(index, self.size) }
    }
}

/// The elements of a `Vec`, which are moved out by different threads.
///
/// Whichever are not taken, for any reason, are dropped with this value. It keeps a flag for each to
/// know which, so that no adaptor, early exit or panic has to account for them.
pub struct Owned<T> {
    /// Its length is zero, so it frees the memory and drops no element.
    buffer: Vec<T>,
    len: usize,
    /// Empty unless a `T` needs dropping. The end of the loop orders the stores before our drop.
    is_taken: Box<[AtomicBool]>,
}

// SAFETY: only `take` reaches an element through a shared borrow, and it moves it to one thread.
unsafe impl<T: Send> Sync for Owned<T> {}

impl<T> Owned<T> {
    pub(super) fn new(mut buffer: Vec<T>) -> Self {
        let len = buffer.len();
        let flags = if needs_drop::<T>() { len } else { 0 };
        let is_taken = (0..flags).map(|_| AtomicBool::new(false)).collect();
        // SAFETY: a vector can always be empty. The elements are ours from here.
        unsafe { buffer.set_len(0) };
        Self {
            buffer,
            len,
            is_taken,
        }
    }
}

// SAFETY: the length is a field.
unsafe impl<T: Send> Source for Owned<T> {
    type Item = T;
    type Local = ();

    fn len(&self) -> usize {
        self.len
    }

    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> T {
        if needs_drop::<T>() {
            self.is_taken[index].store(true, Relaxed);
        }
        // SAFETY: the element is in bounds and has not been moved. The flag stops a second drop.
        unsafe { self.buffer.as_ptr().add(index).read() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        for (index, is_taken) in self.is_taken.iter_mut().enumerate() {
            if !*is_taken.get_mut() {
                // SAFETY: the element is still there, and is not read again.
                discard(unsafe { self.buffer.as_ptr().add(index).read() });
            }
        }
    }
}

impl<T> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Owned").field("len", &self.len)).finish_non_exhaustive()
    }
}
