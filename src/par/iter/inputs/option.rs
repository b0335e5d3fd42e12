//! `Option` and `Result`, as sequences of at most one item.

use crate::forkjoin::as_pool_work;
use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::{Drive, Indexed};
use crate::par::iter::parallel::IntoParallelIterator;
use crate::par::iter::storage::Owned;

/// A parallel iterator over one item or none. It needs no loop, which makes flattening these cheap.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct OptionIter<T>(Option<T>);

impl<T: Send> Drive for OptionIter<T> {
    type Element = T;
    type Source = Owned<T>;

    const HAS_SOURCE: bool = true;

    #[inline]
    fn drive<C: Consumer<T>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        let consumer = &consumer;
        match self.0 {
            None => partial,
            item => {
                as_pool_work(|| consumer.consume(&mut consumer.local(), partial, item.into_iter()))
            }
        }
    }

    fn into_source(self) -> Owned<T> {
        Owned::new(self.0.into_iter().collect())
    }
}

impl<T: Send> Indexed for OptionIter<T> {
    fn item_count(&self) -> usize {
        usize::from(self.0.is_some())
    }
}

macro_rules! at_most_one {
    ($([$($generics:tt)*] $container:ty => $item:ty;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $container {
            type Iter = OptionIter<$item>;
            type Item = $item;

            fn into_par_iter(self) -> Self::Iter {
                OptionIter(self.into_iter().next())
            }
        }
    )*};
}

at_most_one! {
    [T: Send] Option<T> => T;
    ['a, T: Sync] &'a Option<T> => &'a T;
    ['a, T: Send] &'a mut Option<T> => &'a mut T;
    [T: Send, E] Result<T, E> => T;
    ['a, T: Sync, E] &'a Result<T, E> => &'a T;
    ['a, T: Send, E] &'a mut Result<T, E> => &'a mut T;
}
