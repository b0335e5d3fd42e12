//! What a parallel iterator is underneath its methods: something that can feed a consumer.

use super::consumer::Consumer;
use super::source::{self, Source};
use super::storage::Owned;
use crate::par::engine::Start;

/// The hidden half of `ParallelIterator`. An adaptor wraps the consumer and drives its base, so a whole
/// chain becomes one loop over the source at its head.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a parallel iterator",
    note = "for an ordinary iterator or a range with no end, write `.par_bridge()`, or collect into a `Vec` to keep the order",
    note = "for a string, write `.par_chars()` or `.par_lines()`",
    note = "for a type of your own, implement `forkweave::iter::Splittable`"
)]
pub trait Drive: Sized + Send {
    type Element: Send;

    #[doc(hidden)]
    type Source: Source<Item = Self::Element> + Send;

    /// Whether [`into_source`](Self::into_source) is free. Otherwise it collects the items.
    #[doc(hidden)]
    const HAS_SOURCE: bool;

    /// Adds the items to `partial`.
    #[doc(hidden)]
    fn drive<C: Consumer<Self::Element>>(self, consumer: C, partial: C::Partial) -> C::Partial;

    #[doc(hidden)]
    fn into_source(self) -> Self::Source;

    /// The vector that holds the items already, if there is one.
    #[doc(hidden)]
    fn try_into_vec(self) -> Result<Vec<Self::Element>, Self> {
        Err(self)
    }
}

/// The hidden half of `IndexedParallelIterator`.
#[diagnostic::on_unimplemented(
    message = "this parallel iterator does not know the index of each item",
    note = "put `enumerate`, `zip`, `rev`, `skip` or `take` before any `filter` or `flat_map`, or collect into a `Vec` first"
)]
pub trait Indexed: Drive {
    #[doc(hidden)]
    fn item_count(&self) -> usize;
}

/// The result of giving `consumer` all of `items`.
#[inline]
pub(super) fn run<I: Drive, C: Consumer<I::Element>>(items: I, consumer: C) -> C::Partial {
    let empty = consumer.start(Start::FIRST);
    items.drive(consumer, empty)
}

/// A parallel iterator over a source.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Iter<S>(pub(crate) S);

impl<S: Source + Send> Drive for Iter<S> {
    type Element = S::Item;
    type Source = S;

    const HAS_SOURCE: bool = true;

    #[inline]
    fn drive<C: Consumer<S::Item>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        source::drive(self.0, consumer, partial)
    }

    fn into_source(self) -> S {
        self.0
    }
}

impl<S: Source + Send> Indexed for Iter<S> {
    fn item_count(&self) -> usize {
        self.0.len()
    }
}

/// A parallel iterator that moves the elements out of a `Vec`.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct IntoIter<T>(pub(super) Vec<T>);

impl<T: Send> Drive for IntoIter<T> {
    type Element = T;
    type Source = Owned<T>;

    const HAS_SOURCE: bool = true;

    #[inline]
    fn drive<C: Consumer<T>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        source::drive(self.into_source(), consumer, partial)
    }

    fn into_source(self) -> Owned<T> {
        Owned::new(self.0)
    }

    fn try_into_vec(self) -> Result<Vec<T>, Self> {
        Ok(self.0)
    }
}

impl<T: Send> Indexed for IntoIter<T> {
    fn item_count(&self) -> usize {
        self.0.len()
    }
}
