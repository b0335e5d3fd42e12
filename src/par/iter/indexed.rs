//! `IndexedParallelIterator`.

use super::consumers::collect;
use super::drive::{Drive, Indexed, Iter};
use super::parallel::{IntoParallelIterator, ParallelIterator};
use super::source::{Chunked, Indices, Reversed, Sliced, Source, Stepped, Zipped};

type SourceOf<I> = <<I as IntoParallelIterator>::Iter as Drive>::Source;

#[diagnostic::do_not_recommend]
impl<I: Indexed> IndexedParallelIterator for I {}

/// A [`ParallelIterator`] that knows its length, and the index of each item.
///
/// Ranges, slices and vectors give these, and `map` keeps them so. `filter` and `flat_map` do not. An
/// item that one of these methods leaves out is never made: a `map` before it is not called for it.
#[diagnostic::on_unimplemented(
    message = "this parallel iterator does not know the index of each item",
    note = "zip before any `filter` or `flat_map`, or collect into a `Vec` first"
)]
#[expect(clippy::len_without_is_empty, reason = "the methods are rayon's")]
pub trait IndexedParallelIterator: ParallelIterator + Indexed {
    /// How many items there are.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..10).into_par_iter().step_by(3).len(), 4);
    /// ```
    ///
    /// # Panics
    ///
    /// If there are more than `usize::MAX`. So do the other methods of this trait.
    fn len(&self) -> usize {
        self.item_count()
    }

    /// Pairs each item with its index.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut squares = [0; 4];
    /// squares.par_iter_mut().enumerate().for_each(|(i, square)| *square = i * i);
    /// assert_eq!(squares, [0, 1, 4, 9]);
    /// ```
    fn enumerate(self) -> Iter<Zipped<(Indices, Self::Source)>> {
        let source = self.into_source();
        Iter(Zipped((Indices(source.len()), source)))
    }

    /// Pairs the items with those of `other`, and ends with the shorter.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([1, 2].par_iter().zip(&[10, 20, 30]).map(|(a, b)| a * b).sum::<i32>(), 50);
    /// ```
    fn zip<Z>(self, other: Z) -> Iter<Zipped<(Self::Source, SourceOf<Z>)>>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        Iter(Zipped((self.into_source(), other.into_source())))
    }

    /// Like [`zip`](Self::zip), for sequences of equal length.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert!([1, 2].par_iter().zip_eq(&[3, 4]).all(|(a, b)| a < b));
    /// ```
    ///
    /// # Panics
    ///
    /// If the lengths differ.
    #[track_caller]
    fn zip_eq<Z>(self, other: Z) -> Iter<Zipped<(Self::Source, SourceOf<Z>)>>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        assert_eq!(self.len(), other.len(), "the lengths must be equal");
        Iter(Zipped((self.into_source(), other.into_source())))
    }

    /// Reverses the order of the items.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..3).into_par_iter().rev().collect::<Vec<_>>(), [2, 1, 0]);
    /// ```
    fn rev(self) -> Iter<Reversed<Self::Source>> {
        Iter(Reversed::new(self.into_source()))
    }

    /// Leaves out the first `count` items.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..5).into_par_iter().skip(3).collect::<Vec<_>>(), [3, 4]);
    /// ```
    fn skip(self, count: usize) -> Iter<Sliced<Self::Source>> {
        Iter(Sliced::new(self.into_source(), count, usize::MAX))
    }

    /// Keeps the first `count` items.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..5).into_par_iter().take(2).collect::<Vec<_>>(), [0, 1]);
    /// ```
    fn take(self, count: usize) -> Iter<Sliced<Self::Source>> {
        Iter(Sliced::new(self.into_source(), 0, count))
    }

    /// Keeps the first item, and every one that is a multiple of `step` after it.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..5).into_par_iter().step_by(2).collect::<Vec<_>>(), [0, 2, 4]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `step` is 0.
    #[track_caller]
    fn step_by(self, step: usize) -> Iter<Stepped<Self::Source>> {
        Iter(Stepped::new(self.into_source(), step))
    }

    /// Gathers the items in vectors of `size`. The last may be shorter.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..3).into_par_iter().chunks(2).collect::<Vec<_>>(), [vec![0, 1], vec![2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    fn chunks(self, size: usize) -> Iter<Chunked<Self::Source>> {
        Iter(Chunked::new(self.into_source(), size))
    }

    /// Does nothing, since a loop finds its own grain size.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..9).into_par_iter().with_min_len(4).count(), 9);
    /// ```
    fn with_min_len(self, _len: usize) -> Self {
        self
    }

    /// Does nothing, since a loop finds its own grain size.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..9).into_par_iter().with_max_len(1).count(), 9);
    /// ```
    fn with_max_len(self, _len: usize) -> Self {
        self
    }

    /// Does nothing, since a search for the first match stays near the front anyway.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..99).into_par_iter().by_exponential_blocks().find_first(|&n| n > 6), Some(7));
    /// ```
    fn by_exponential_blocks(self) -> Self {
        self
    }

    /// Replaces the contents of `vec` with the items, and reuses its memory.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut numbers = vec![9; 100];
    /// (0..3).into_par_iter().collect_into_vec(&mut numbers);
    /// assert_eq!(numbers, [0, 1, 2]);
    /// ```
    fn collect_into_vec(self, vec: &mut Vec<Self::Item>) {
        vec.clear();
        collect::extend(vec, self);
    }

    /// Like [`collect_into_vec`](Self::collect_into_vec), for the two halves of each pair.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (mut indices, mut letters) = (Vec::new(), Vec::new());
    /// ['a', 'b'].into_par_iter().enumerate().unzip_into_vecs(&mut indices, &mut letters);
    /// assert_eq!((indices, letters), (vec![0, 1], vec!['a', 'b']));
    /// ```
    fn unzip_into_vecs<A, B>(self, left: &mut Vec<A>, right: &mut Vec<B>)
    where
        Self: IndexedParallelIterator<Item = (A, B)>,
        A: Send,
        B: Send,
    {
        left.clear();
        right.clear();
        collect::unzip(left, right, self);
    }

    /// Whether `other` has equal items, and as many.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert!((1..3).into_par_iter().eq([1, 2]));
    /// ```
    fn eq<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialEq<Z::Item>,
    {
        let other = other.into_par_iter();
        self.len() == other.len() && self.zip(other).all(|(a, b)| a == b)
    }

    /// The index of whichever item is first seen to satisfy `matches`. It may vary between calls.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([5, 6, 7].par_iter().position_any(|&n| n == 6), Some(1));
    /// ```
    fn position_any<P>(self, matches: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.enumerate().find_map_any(index_if(matches))
    }

    /// The index of the earliest item that satisfies `matches`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([5, 6, 7].par_iter().position_first(|&n| n > 5), Some(1));
    /// ```
    fn position_first<P>(self, matches: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.enumerate().find_map_first(index_if(matches))
    }

    /// The index of the last item that satisfies `matches`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([5, 6, 7].par_iter().position_last(|&n| n > 5), Some(2));
    /// ```
    fn position_last<P>(self, matches: P) -> Option<usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.enumerate().find_map_last(index_if(matches))
    }

    /// The indices of all the items that satisfy `matches`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([5, 6, 7].par_iter().positions(|&n| n > 5).collect::<Vec<_>>(), [1, 2]);
    /// ```
    fn positions<P>(self, matches: P) -> impl ParallelIterator<Item = usize>
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        self.enumerate().filter_map(index_if(matches))
    }
}

fn index_if<T>(matches: impl Fn(T) -> bool) -> impl Fn((usize, T)) -> Option<usize> {
    move |(index, item)| matches(item).then_some(index)
}
