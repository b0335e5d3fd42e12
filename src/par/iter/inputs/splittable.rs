//! A user's own sequence, which can be cut in two.

use std::iter;

use crate::par::iter::consumer::Consumer;
use crate::par::iter::consumers::collect;
use crate::par::iter::drive::{Drive, Indexed, IntoIter};
use crate::par::iter::parallel::ParallelIterator;
use crate::par::iter::storage::Owned;

/// A sequence is halved this many times at most. Threads then share out the pieces.
const MAX_HALVINGS: u32 = 10;

/// A sequence of your own that can be cut in two, and so can become a parallel iterator through
/// [`from_splittable`].
///
/// It needs no `unsafe` code. If a piece gives more or fewer items than it should, the loop panics.
///
/// ```
/// # use forkweave::prelude::*;
/// use forkweave::iter::{Splittable, from_splittable};
///
/// /// Points that are stored as two columns.
/// struct Points<'a>(&'a [f32], &'a [f32]);
///
/// impl Splittable for Points<'_> {
///     type Item = (f32, f32);
///
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///
///     fn split_at(self, index: usize) -> (Self, Self) {
///         let (xs, ys) = (self.0.split_at(index), self.1.split_at(index));
///         (Self(xs.0, ys.0), Self(xs.1, ys.1))
///     }
///
///     fn into_items(self) -> impl Iterator<Item = (f32, f32)> {
///         self.0.iter().copied().zip(self.1.iter().copied())
///     }
/// }
///
/// let points = from_splittable(Points(&[3.0, 6.0], &[4.0, 8.0]));
/// assert_eq!(points.map(|(x, y)| x.hypot(y)).sum::<f32>(), 15.0);
/// ```
#[expect(clippy::len_without_is_empty, reason = "no loop would call it")]
pub trait Splittable: Sized + Send {
    /// The type of the items.
    type Item: Send;

    /// How many items there are.
    fn len(&self) -> usize;

    /// The first `index` items, and the rest. Neither is asked to be empty.
    fn split_at(self, index: usize) -> (Self, Self);

    /// The items in order, for one thread to go through.
    fn into_items(self) -> impl Iterator<Item = Self::Item>;
}

/// Makes an [indexed](crate::iter::IndexedParallelIterator) parallel iterator. [`Splittable`] has an
/// example.
///
/// The sequence is cut into 1,024 pieces at most, and one thread goes through each. Methods that need
/// indices, such as `zip` and `enumerate`, first collect the items.
pub fn from_splittable<S: Splittable>(sequence: S) -> SplittableIter<S> {
    let len = sequence.len();
    SplittableIter(Piece { sequence, len })
}

/// A parallel iterator over a [`Splittable`] sequence.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct SplittableIter<S>(Piece<S>);

/// Part of a sequence, and how long it should be.
#[derive(Clone, Debug)]
struct Piece<S> {
    sequence: S,
    len: usize,
}

impl<S: Splittable> Piece<S> {
    fn split_into(self, pieces: &mut Vec<Self>, halvings: u32) {
        if halvings == 0 || self.len < 2 {
            return pieces.push(self);
        }
        let mid = self.len / 2;
        let (front, back) = self.sequence.split_at(mid);
        for (sequence, len) in [(front, mid), (back, self.len - mid)] {
            Self { sequence, len }.split_into(pieces, halvings - 1);
        }
    }

    fn into_checked_items(self) -> impl Iterator<Item = S::Item> {
        let (mut items, mut remaining) = (self.sequence.into_items(), self.len);
        iter::from_fn(move || {
            let item = items.next();
            assert!(
                item.is_some() == (remaining > 0),
                "a Splittable gave more or fewer items than its length"
            );
            remaining = remaining.saturating_sub(1);
            item
        })
    }
}

impl<S: Splittable> Drive for SplittableIter<S> {
    type Element = S::Item;
    type Source = Owned<S::Item>;

    const HAS_SOURCE: bool = false;

    fn drive<C: Consumer<S::Item>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        let mut pieces = Vec::new();
        self.0.split_into(&mut pieces, MAX_HALVINGS);
        let items = IntoIter(pieces).flat_map_iter(Piece::into_checked_items);
        items.drive(consumer, partial)
    }

    fn into_source(self) -> Self::Source {
        collect::to_source(self)
    }
}

impl<S: Splittable> Indexed for SplittableIter<S> {
    fn item_count(&self) -> usize {
        self.0.len
    }
}
