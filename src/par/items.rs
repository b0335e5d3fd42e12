//! What a parallel loop can run over: sequences of known length, whose items are taken by index.

#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

/// Something that a parallel loop can run over.
///
/// | Argument | Item |
/// |---|---|
/// | `0..n`, a `Range<usize>` | `usize` |
/// | `&items`, for a slice, array or `Vec` | `&T` |
/// | `&mut items` | `&mut T` |
/// | [`chunks`], [`chunks_mut`] | `&[T]`, `&mut [T]` |
/// | [`enumerate`], [`zip`] | pairs |
///
/// The trait is sealed. For any other iterator there is [`map_ordered`](super::map_ordered).
pub trait IntoItems {
    /// What the loop's body receives.
    type Item;

    #[doc(hidden)]
    type Items: Items<Item = Self::Item>;

    #[doc(hidden)]
    fn into_items(self) -> Self::Items;
}

/// A sequence whose items any thread can take by index.
pub trait Items: Send + Sync {
    type Item;

    fn len(&self) -> usize;

    /// # Safety
    ///
    /// `index` is below `len()`, and is taken at most once.
    unsafe fn take(&self, index: usize) -> Self::Item;
}

impl Items for Range<usize> {
    type Item = usize;

    #[inline]
    fn len(&self) -> usize {
        ExactSizeIterator::len(self)
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> usize {
        self.start + index
    }
}

impl IntoItems for Range<usize> {
    type Item = usize;
    type Items = Self;

    #[inline]
    fn into_items(self) -> Self {
        self
    }
}

impl<'a, T: Sync> Items for &'a [T] {
    type Item = &'a T;

    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> &'a T {
        // SAFETY: the index is in bounds.
        unsafe { &*self.as_ptr().add(index) }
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
// SAFETY: each element is reached by one thread only.
unsafe impl<T: Send> Sync for SliceMut<'_, T> {}

impl<'a, T> SliceMut<'a, T> {
    fn new(slice: &'a mut [T]) -> Self {
        Self {
            start: slice.as_mut_ptr(),
            len: slice.len(),
            borrow: PhantomData,
        }
    }
}

impl<'a, T: Send> Items for SliceMut<'a, T> {
    type Item = &'a mut T;

    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> &'a mut T {
        // SAFETY: the index is in bounds, and this is the only borrow of its element.
        unsafe { &mut *self.start.add(index) }
    }
}

/// A generic argument is not coerced to a slice, so each usual owner of one is listed.
macro_rules! slice_owners {
    (ref $($owner:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: Sync $(, const $n: usize)?> IntoItems for &'a $owner {
            type Item = &'a T;
            type Items = &'a [T];

            fn into_items(self) -> &'a [T] {
                self
            }
        }
    )*};
    (mut $($owner:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: Send $(, const $n: usize)?> IntoItems for &'a mut $owner {
            type Item = &'a mut T;
            type Items = SliceMut<'a, T>;

            fn into_items(self) -> SliceMut<'a, T> {
                SliceMut::new(self)
            }
        }
    )*};
}

slice_owners!(ref [T], [T; N] where const N, Vec<T>, Box<[T]>, Arc<[T]>, Arc<Vec<T>>);
slice_owners!(ref &[T], &mut [T], &Vec<T>);
slice_owners!(mut [T], [T; N] where const N, Vec<T>, Box<[T]>, &mut [T]);

/// Two sequences side by side.
struct Zip<A, B>(A, B);

impl<A: Items, B: Items> Items for Zip<A, B> {
    type Item = (A::Item, B::Item);

    fn len(&self) -> usize {
        self.0.len().min(self.1.len())
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> Self::Item {
        // SAFETY: the index is in bounds for both, and nothing else takes from either.
        unsafe { (self.0.take(index), self.1.take(index)) }
    }
}

impl<A: Items, B: Items> IntoItems for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Items = Self;

    fn into_items(self) -> Self {
        self
    }
}

/// Pairs up the items of `a` and `b`, and ends with the shorter.
///
/// ```
/// use forkweave::par;
///
/// let mut totals = [10, 20, 30];
/// par::for_each(par::zip(&mut totals, &[1, 2, 3]), |(total, gain)| *total += gain);
/// assert_eq!(totals, [11, 22, 33]);
/// ```
pub fn zip<A: IntoItems, B: IntoItems>(a: A, b: B) -> impl IntoItems<Item = (A::Item, B::Item)> {
    Zip(a.into_items(), b.into_items())
}

/// Pairs each item with its index.
///
/// ```
/// use forkweave::par;
///
/// let mut squares = [0; 4];
/// par::for_each(par::enumerate(&mut squares), |(i, square)| *square = i * i);
/// assert_eq!(squares, [0, 1, 4, 9]);
/// ```
pub fn enumerate<I: IntoItems>(items: I) -> impl IntoItems<Item = (usize, I::Item)> {
    let items = items.into_items();
    Zip(0..items.len(), items)
}

/// A shared or mutable slice, taken `size` elements at a time.
struct Chunks<S> {
    slice: S,
    size: usize,
}

impl<S> Chunks<S> {
    #[track_caller]
    fn new(slice: S, size: usize) -> Self {
        assert!(size > 0, "the chunk size must be at least 1");
        Self { slice, size }
    }
}

impl<'a, T: Sync> Items for Chunks<&'a [T]> {
    type Item = &'a [T];

    fn len(&self) -> usize {
        self.slice.len().div_ceil(self.size)
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a [T] {
        let rest = &self.slice[index * self.size..];
        &rest[..self.size.min(rest.len())]
    }
}

impl<'a, T: Send> Items for Chunks<SliceMut<'a, T>> {
    type Item = &'a mut [T];

    fn len(&self) -> usize {
        self.slice.len.div_ceil(self.size)
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> &'a mut [T] {
        let offset = index * self.size;
        let len = self.size.min(self.slice.len - offset);
        // SAFETY: the chunk lies in the slice, overlaps no other, and is borrowed only this once.
        unsafe { slice::from_raw_parts_mut(self.slice.start.add(offset), len) }
    }
}

impl<S> IntoItems for Chunks<S>
where
    Self: Items,
{
    type Item = <Self as Items>::Item;
    type Items = Self;

    fn into_items(self) -> Self {
        self
    }
}

/// Takes `slice` in chunks of `size` elements. The last may be shorter.
///
/// ```
/// use forkweave::par;
///
/// let sums = par::map(par::chunks(&[1, 2, 3, 4, 5], 2), |chunk| chunk.iter().sum::<u32>());
/// assert_eq!(sums, [3, 7, 5]);
/// ```
///
/// # Panics
///
/// If `size` is 0.
#[track_caller]
pub fn chunks<T: Sync>(slice: &[T], size: usize) -> impl IntoItems<Item = &[T]> {
    Chunks::new(slice, size)
}

/// Takes `slice` in mutable chunks of `size` elements. The last may be shorter.
///
/// ```
/// use forkweave::par;
///
/// let mut image = [1, 2, 3, 4, 5, 6];
/// par::for_each(par::chunks_mut(&mut image, 3), |row| row.reverse());
/// assert_eq!(image, [3, 2, 1, 6, 5, 4]);
/// ```
///
/// # Panics
///
/// If `size` is 0.
#[track_caller]
pub fn chunks_mut<T: Send>(slice: &mut [T], size: usize) -> impl IntoItems<Item = &mut [T]> {
    Chunks::new(SliceMut::new(slice), size)
}
