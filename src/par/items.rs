//! What a parallel loop can run over: sequences of known length that split anywhere.

use std::ops::Range;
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

/// A sequence whose parts can go to different threads.
pub trait Split: Send + Sized {
    fn len(&self) -> usize;

    /// The first `mid` items, and the rest. `mid` is at most `len()`.
    fn split_at(self, mid: usize) -> (Self, Self);
}

/// A sequence whose parts can each be run as a plain loop.
pub trait Items: Split {
    type Item;

    fn iter(self) -> impl Iterator<Item = Self::Item>;
}

impl Split for Range<usize> {
    #[inline]
    fn len(&self) -> usize {
        ExactSizeIterator::len(self)
    }

    #[inline]
    fn split_at(self, mid: usize) -> (Self, Self) {
        (self.start..self.start + mid, self.start + mid..self.end)
    }
}

impl Items for Range<usize> {
    type Item = usize;

    #[inline]
    fn iter(self) -> impl Iterator<Item = usize> {
        self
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

impl<T: Sync> Split for &[T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn split_at(self, mid: usize) -> (Self, Self) {
        <[T]>::split_at(self, mid)
    }
}

impl<'a, T: Sync> Items for &'a [T] {
    type Item = &'a T;

    fn iter(self) -> impl Iterator<Item = &'a T> {
        <[T]>::iter(self)
    }
}

impl<T: Send> Split for &mut [T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn split_at(self, mid: usize) -> (Self, Self) {
        self.split_at_mut(mid)
    }
}

impl<'a, T: Send> Items for &'a mut [T] {
    type Item = &'a mut T;

    fn iter(self) -> impl Iterator<Item = &'a mut T> {
        self.iter_mut()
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
            type Items = &'a mut [T];

            fn into_items(self) -> &'a mut [T] {
                self
            }
        }
    )*};
}

slice_owners!(ref [T], [T; N] where const N, Vec<T>, Box<[T]>, Arc<[T]>, Arc<Vec<T>>);
slice_owners!(ref &[T], &mut [T], &Vec<T>);
slice_owners!(mut [T], [T; N] where const N, Vec<T>, Box<[T]>, &mut [T]);

/// Two sequences side by side.
#[derive(Debug)]
pub struct Zip<A, B>(pub(super) A, pub(super) B);

impl<A: Split, B: Split> Split for Zip<A, B> {
    fn len(&self) -> usize {
        self.0.len().min(self.1.len())
    }

    fn split_at(self, mid: usize) -> (Self, Self) {
        let (a, b) = (self.0.split_at(mid), self.1.split_at(mid));
        (Zip(a.0, b.0), Zip(a.1, b.1))
    }
}

impl<A: Items, B: Items> Items for Zip<A, B> {
    type Item = (A::Item, B::Item);

    fn iter(self) -> impl Iterator<Item = Self::Item> {
        self.0.iter().zip(self.1.iter())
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

impl<S: Split> Split for Chunks<S> {
    fn len(&self) -> usize {
        self.slice.len().div_ceil(self.size)
    }

    fn split_at(self, mid: usize) -> (Self, Self) {
        let Self { slice, size } = self;
        let mid = mid.saturating_mul(size).min(slice.len());
        let (left, right) = slice.split_at(mid);
        (Self { slice: left, size }, Self { slice: right, size })
    }
}

impl<'a, T: Sync> Items for Chunks<&'a [T]> {
    type Item = &'a [T];

    fn iter(self) -> impl Iterator<Item = &'a [T]> {
        self.slice.chunks(self.size)
    }
}

impl<'a, T: Send> Items for Chunks<&'a mut [T]> {
    type Item = &'a mut [T];

    fn iter(self) -> impl Iterator<Item = &'a mut [T]> {
        self.slice.chunks_mut(self.size)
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
    Chunks::new(slice, size)
}
