//! `par_iter`, `par_iter_mut` and `par_drain`, which borrow a collection.

use std::collections::VecDeque;
use std::ops::RangeBounds;

use crate::par::iter::drive::IntoIter;
use crate::par::iter::indexed::IndexedParallelIterator;
use crate::par::iter::parallel::{IntoParallelIterator, ParallelIterator};

/// Gives `par_iter` to every type whose shared borrow can become a parallel iterator.
///
/// ```
/// # use forkweave::prelude::*;
/// assert_eq!(vec![1, 2].par_iter().max(), Some(&2));
/// ```
pub trait IntoParallelRefIterator<'a> {
    /// The iterator that the borrow becomes.
    type Iter: ParallelIterator<Item = Self::Item>;

    /// The type of the items, which is usually a reference.
    type Item: Send + 'a;

    /// Makes an iterator that borrows the items.
    fn par_iter(&'a self) -> Self::Iter;
}

impl<'a, C: Borrowable<'a> + ?Sized> IntoParallelRefIterator<'a> for C {
    type Iter = <C::Borrow as IntoParallelIterator>::Iter;
    type Item = C::Lent;

    fn par_iter(&'a self) -> Self::Iter {
        C::borrow(self).into_par_iter()
    }
}

/// Says `&'a Self: IntoParallelIterator` as a bound on `Self`. The compiler shows our advice for a
/// method that does not apply only if the bound that failed is on the receiver.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `par_iter`",
    note = "for a string, write `.par_chars()` or `.par_lines()`",
    note = "for a collection, its items must be `Sync`",
    note = "for a type of your own, implement `forkweave::iter::Splittable`"
)]
pub trait Borrowable<'a> {
    type Borrow: IntoParallelIterator<Item = Self::Lent>;
    type Lent: Send + 'a;

    fn borrow(this: &'a Self) -> Self::Borrow;
}

impl<'a, C: 'a + ?Sized> Borrowable<'a> for C
where
    &'a C: IntoParallelIterator,
{
    type Borrow = &'a C;
    type Lent = <&'a C as IntoParallelIterator>::Item;

    fn borrow(this: &'a C) -> &'a C {
        this
    }
}

/// Gives `par_iter_mut` to every type whose mutable borrow can become a parallel iterator.
///
/// ```
/// # use forkweave::prelude::*;
/// let mut numbers = [1, 2];
/// numbers.par_iter_mut().for_each(|n| *n += 1);
/// assert_eq!(numbers, [2, 3]);
/// ```
pub trait IntoParallelRefMutIterator<'a> {
    /// The iterator that the borrow becomes.
    type Iter: ParallelIterator<Item = Self::Item>;

    /// The type of the items, which is usually a mutable reference.
    type Item: Send + 'a;

    /// Makes an iterator that borrows the items mutably.
    fn par_iter_mut(&'a mut self) -> Self::Iter;
}

impl<'a, C: 'a + ?Sized> IntoParallelRefMutIterator<'a> for C
where
    &'a mut C: IntoParallelIterator,
{
    type Iter = <&'a mut C as IntoParallelIterator>::Iter;
    type Item = <&'a mut C as IntoParallelIterator>::Item;

    fn par_iter_mut(&'a mut self) -> Self::Iter {
        self.into_par_iter()
    }
}

/// Moves some elements out of a `Vec` or `VecDeque`, which keeps its capacity.
///
/// ```
/// # use forkweave::prelude::*;
/// let mut numbers = vec![1, 2, 3];
/// assert_eq!(numbers.par_drain(1..).sum::<i32>(), 5);
/// assert_eq!(numbers, [1]);
/// ```
pub trait ParallelDrainRange {
    /// The iterator over the elements.
    type Iter: IndexedParallelIterator<Item = Self::Item>;

    /// The type of the elements.
    type Item: Send;

    /// Moves the elements in `range` to a new buffer, and makes an iterator over that.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Self::Iter;
}

impl<T: Send> ParallelDrainRange for &mut Vec<T> {
    type Iter = IntoIter<T>;
    type Item = T;

    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> IntoIter<T> {
        IntoIter(self.drain(range).collect())
    }
}

impl<T: Send> ParallelDrainRange for &mut VecDeque<T> {
    type Iter = IntoIter<T>;
    type Item = T;

    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> IntoIter<T> {
        IntoIter(self.drain(range).collect())
    }
}
