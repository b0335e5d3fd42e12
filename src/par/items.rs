//! What the loop functions can run over.

use std::ops::Range;
use std::sync::Arc;

use super::iter::drive::{Drive, Iter};
use super::iter::indexed::IndexedParallelIterator;
use super::iter::parallel::IntoParallelIterator;
use super::iter::source::{Source, Zipped};
use super::iter::storage::{Chunks, SliceMut};

/// Something that the loop functions of this module can run over.
///
/// | Argument | Item |
/// |---|---|
/// | `0..n`, a `Range<usize>` | `usize` |
/// | `&items`, for a slice, array or `Vec` | `&T` |
/// | `&mut items` | `&mut T` |
/// | [`chunks`], [`chunks_mut`] | `&[T]`, `&mut [T]` |
/// | [`enumerate`], [`zip`] | pairs |
/// | an [`IndexedParallelIterator`], such as `vec.into_par_iter()` | its own |
///
/// The trait is sealed. For an ordinary iterator there is [`map_ordered`](super::map_ordered).
#[diagnostic::on_unimplemented(
    message = "the loop functions cannot run over a `{Self}`",
    note = "write `.into_par_iter()` after it, with `use forkweave::prelude::*`"
)]
pub trait IntoItems {
    /// What the loop's body receives.
    type Item: Send;

    #[doc(hidden)]
    type Source: Source<Item = Self::Item> + Send;

    #[doc(hidden)]
    fn into_items(self) -> Self::Source;
}

#[diagnostic::do_not_recommend]
impl<I: IndexedParallelIterator> IntoItems for I {
    type Item = I::Item;
    type Source = I::Source;

    #[inline]
    fn into_items(self) -> I::Source {
        self.into_source()
    }
}

/// Only of `usize`, so that the items of `0..10` are indices without an annotation.
impl IntoItems for Range<usize> {
    type Item = usize;
    type Source = <<Self as IntoParallelIterator>::Iter as Drive>::Source;

    #[inline]
    fn into_items(self) -> Self::Source {
        self.into_par_iter().into_source()
    }
}

/// A generic argument is not coerced to a slice, so each usual owner of one is listed.
macro_rules! slice_owners {
    (ref $($owner:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: Sync $(, const $n: usize)?> IntoItems for &'a $owner {
            type Item = &'a T;
            type Source = &'a [T];

            fn into_items(self) -> &'a [T] {
                self
            }
        }
    )*};
    (mut $($owner:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: Send $(, const $n: usize)?> IntoItems for &'a mut $owner {
            type Item = &'a mut T;
            type Source = SliceMut<'a, T>;

            fn into_items(self) -> SliceMut<'a, T> {
                SliceMut::new(self)
            }
        }
    )*};
}

slice_owners!(ref [T], [T; N] where const N, Vec<T>, Box<[T]>, Arc<[T]>, Arc<Vec<T>>);
slice_owners!(ref &[T], &mut [T], &Vec<T>);
slice_owners!(mut [T], [T; N] where const N, Vec<T>, Box<[T]>, &mut [T]);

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
    Iter(Zipped((a.into_items(), b.into_items())))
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
    Iter(items.into_items()).enumerate()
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
    Iter(Chunks::<_, false>::new(slice, size))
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
    Iter(Chunks::<_, false>::new(SliceMut::new(slice), size))
}
