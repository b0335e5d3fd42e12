//! Chunks, windows and sorts, as methods of a slice.

use std::cmp::Ordering;

use super::iter::drive::Iter;
use super::iter::storage::{Chunks, SliceMut, Windows};
use super::sort;

/// Parallel iterators over parts of a slice.
pub trait ParallelSlice<T: Sync> {
    /// The slice that the other methods go through.
    fn as_parallel_slice(&self) -> &[T];

    /// Chunks of `size` elements. The last may be shorter.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([1, 2, 3].par_chunks(2).map(<[_]>::len).collect::<Vec<_>>(), [2, 1]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    fn par_chunks(&self, size: usize) -> Iter<Chunks<&[T], false>> {
        Iter(Chunks::new(self.as_parallel_slice(), size))
    }

    /// Like [`par_chunks`](Self::par_chunks), but a shorter chunk at the end is left out.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([1, 2, 3].par_chunks_exact(2).collect::<Vec<_>>(), [[1, 2]]);
    /// ```
    #[track_caller]
    fn par_chunks_exact(&self, size: usize) -> Iter<Chunks<&[T], true>> {
        Iter(Chunks::new(self.as_parallel_slice(), size))
    }

    /// Every run of `size` neighbours.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert!([1, 2, 4].par_windows(2).all(|pair| pair[0] < pair[1]));
    /// ```
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    fn par_windows(&self, size: usize) -> Iter<Windows<'_, T>> {
        Iter(Windows::new(self.as_parallel_slice(), size))
    }
}

impl<T: Sync> ParallelSlice<T> for [T] {
    #[inline]
    fn as_parallel_slice(&self) -> &[T] {
        self
    }
}

/// Parallel iterators over mutable parts of a slice, and sorts.
pub trait ParallelSliceMut<T: Send> {
    /// The slice that the other methods work on.
    fn as_parallel_slice_mut(&mut self) -> &mut [T];

    /// Mutable chunks of `size` elements. The last may be shorter.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut image = [1, 2, 3, 4, 5, 6];
    /// image.par_chunks_mut(3).for_each(|row| row.reverse());
    /// assert_eq!(image, [3, 2, 1, 6, 5, 4]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `size` is 0.
    #[track_caller]
    fn par_chunks_mut(&mut self, size: usize) -> Iter<Chunks<SliceMut<'_, T>, false>> {
        Iter(Chunks::new(
            SliceMut::new(self.as_parallel_slice_mut()),
            size,
        ))
    }

    /// Like [`par_chunks_mut`](Self::par_chunks_mut), but a shorter chunk at the end is left out.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [1, 2, 3];
    /// values.par_chunks_exact_mut(2).for_each(|pair| pair.swap(0, 1));
    /// assert_eq!(values, [2, 1, 3]);
    /// ```
    #[track_caller]
    fn par_chunks_exact_mut(&mut self, size: usize) -> Iter<Chunks<SliceMut<'_, T>, true>> {
        Iter(Chunks::new(
            SliceMut::new(self.as_parallel_slice_mut()),
            size,
        ))
    }

    /// Sorts as [`par::sort`](crate::par::sort()) does.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [3, 1, 2];
    /// values.par_sort();
    /// assert_eq!(values, [1, 2, 3]);
    /// ```
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        sort::sort(self.as_parallel_slice_mut());
    }

    /// Sorts as [`par::sort_by`](crate::par::sort_by) does.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [0.5, -1.0];
    /// values.par_sort_by(f64::total_cmp);
    /// assert_eq!(values, [-1.0, 0.5]);
    /// ```
    fn par_sort_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        sort::sort_by(self.as_parallel_slice_mut(), compare);
    }

    /// Sorts as [`par::sort_by_key`](crate::par::sort_by_key) does.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut words = ["weave", "join", "fork"];
    /// words.par_sort_by_key(|word| word.len());
    /// assert_eq!(words, ["join", "fork", "weave"]);
    /// ```
    fn par_sort_by_key<K, F>(&mut self, key: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        sort::sort_by_key(self.as_parallel_slice_mut(), key);
    }

    /// Sorts as [`par::sort_by_cached_key`](crate::par::sort_by_cached_key) does.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut names = ["b", "A"];
    /// names.par_sort_by_cached_key(|name| name.to_lowercase());
    /// assert_eq!(names, ["A", "b"]);
    /// ```
    fn par_sort_by_cached_key<K, F>(&mut self, key: F)
    where
        K: Ord + Send,
        F: Fn(&T) -> K + Sync,
    {
        sort::sort_by_cached_key(self.as_parallel_slice_mut(), key);
    }

    /// Sorts in place. Equal elements end up in any order, which may vary between calls.
    ///
    /// The elements need not be `Sync`, so each partition runs on one thread. Where they are,
    /// [`par::sort_unstable`](crate::par::sort_unstable) shares that work too.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [3, 1, 2];
    /// values.par_sort_unstable();
    /// assert_eq!(values, [1, 2, 3]);
    /// ```
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.par_sort_unstable_by(T::cmp);
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), in the order that `compare` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [1, 3, 2];
    /// values.par_sort_unstable_by(|a, b| b.cmp(a));
    /// assert_eq!(values, [3, 2, 1]);
    /// ```
    fn par_sort_unstable_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        sort::sort_unstable_without_sync(self.as_parallel_slice_mut(), compare);
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), in the order of a key.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut values = [-3_i32, 1, -2];
    /// values.par_sort_unstable_by_key(|n| n.abs());
    /// assert_eq!(values, [1, -2, -3]);
    /// ```
    fn par_sort_unstable_by_key<K, F>(&mut self, key: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        self.par_sort_unstable_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    #[inline]
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}
