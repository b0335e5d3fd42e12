//! Slices, the standard collections, and tuples of sequences.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use crate::par::iter::drive::{Drive, IntoIter, Iter};
use crate::par::iter::indexed::IndexedParallelIterator;
use crate::par::iter::parallel::IntoParallelIterator;
use crate::par::iter::source::{Chained, Zipped, for_each_tuple};
use crate::par::iter::storage::SliceMut;

/// A generic argument is not coerced to a slice, so each owner of one is listed.
macro_rules! slices {
    ($($owner:ty $(where const $n:ident)?),*) => {$(
        impl<'a, T: Sync $(, const $n: usize)?> IntoParallelIterator for &'a $owner {
            type Iter = Iter<&'a [T]>;
            type Item = &'a T;

            fn into_par_iter(self) -> Self::Iter {
                Iter(self)
            }
        }

        impl<'a, T: Send $(, const $n: usize)?> IntoParallelIterator for &'a mut $owner {
            type Iter = Iter<SliceMut<'a, T>>;
            type Item = &'a mut T;

            fn into_par_iter(self) -> Self::Iter {
                Iter(SliceMut::new(self))
            }
        }
    )*};
}

slices!([T], [T; N] where const N, Vec<T>, Box<[T]>);

impl<'a, T: Sync> IntoParallelIterator for &'a VecDeque<T> {
    type Iter = Iter<Chained<&'a [T], &'a [T]>>;
    type Item = &'a T;

    fn into_par_iter(self) -> Self::Iter {
        let (front, back) = self.as_slices();
        // One loop and not two, so that a sum does not depend on where the buffer wraps around.
        Iter(Chained(front, back))
    }
}

impl<'a, T: Send> IntoParallelIterator for &'a mut VecDeque<T> {
    type Iter = Iter<SliceMut<'a, T>>;
    type Item = &'a mut T;

    fn into_par_iter(self) -> Self::Iter {
        self.make_contiguous().into_par_iter()
    }
}

/// These have their elements in one buffer already, or are small.
macro_rules! into_vec {
    ($($collection:ty $(where const $n:ident)?),*) => {$(
        impl<T: Send $(, const $n: usize)?> IntoParallelIterator for $collection {
            type Iter = IntoIter<T>;
            type Item = T;

            fn into_par_iter(self) -> IntoIter<T> {
                IntoIter(self.into())
            }
        }
    )*};
}

into_vec!(Vec<T>, Box<[T]>, VecDeque<T>, BinaryHeap<T>, [T; N] where const N);

/// These cannot be split or indexed, so the calling thread first lists their items.
macro_rules! listed {
    ($([$($generics:tt)*] $collection:ty => $item:ty;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $collection {
            type Iter = IntoIter<$item>;
            type Item = $item;

            fn into_par_iter(self) -> Self::Iter {
                IntoIter(self.into_iter().collect())
            }
        }
    )*};
}

listed! {
    [K: Send, V: Send, S] HashMap<K, V, S> => (K, V);
    ['a, K: Sync, V: Sync, S] &'a HashMap<K, V, S> => (&'a K, &'a V);
    ['a, K: Sync, V: Send, S] &'a mut HashMap<K, V, S> => (&'a K, &'a mut V);
    [K: Send, V: Send] BTreeMap<K, V> => (K, V);
    ['a, K: Sync, V: Sync] &'a BTreeMap<K, V> => (&'a K, &'a V);
    ['a, K: Sync, V: Send] &'a mut BTreeMap<K, V> => (&'a K, &'a mut V);
    [T: Send, S] HashSet<T, S> => T;
    ['a, T: Sync, S] &'a HashSet<T, S> => &'a T;
    [T: Send] BTreeSet<T> => T;
    ['a, T: Sync] &'a BTreeSet<T> => &'a T;
    [T: Send] LinkedList<T> => T;
    ['a, T: Sync] &'a LinkedList<T> => &'a T;
    ['a, T: Send] &'a mut LinkedList<T> => &'a mut T;
}

impl<'a, T: Sync> IntoParallelIterator for &'a BinaryHeap<T> {
    type Iter = Iter<&'a [T]>;
    type Item = &'a T;

    fn into_par_iter(self) -> Self::Iter {
        Iter(self.as_slice())
    }
}

/// A tuple of sequences is zipped.
macro_rules! tuple {
    ($($sequence:ident $field:tt),+) => {
        impl<$($sequence),+> IntoParallelIterator for ($($sequence,)+)
        where
            $($sequence: IntoParallelIterator<Iter: IndexedParallelIterator>,)+
        {
            type Iter = Iter<Zipped<($(<$sequence::Iter as Drive>::Source,)+)>>;
            type Item = ($($sequence::Item,)+);

            fn into_par_iter(self) -> Self::Iter {
                Iter(Zipped(($(self.$field.into_par_iter().into_source(),)+)))
            }
        }
    };
}

for_each_tuple!(tuple);
