//! What a parallel iterator can be collected into.
//!
//! The items are made in parallel and gathered in a `Vec`. Any other collection is then built from
//! that on the calling thread, so later duplicates replace earlier ones as they would in sequence.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use super::consumers::collect::{self, to_vec, try_to_vec};
use super::drive::IntoIter;
use super::parallel::{
    FromParallelIterator, IntoParallelIterator, ParallelExtend, ParallelIterator,
};

impl<T: Send> FromParallelIterator<T> for Vec<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
        to_vec(items.into_par_iter())
    }
}

impl<T: Send> ParallelExtend<T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I) {
        collect::extend(self, items.into_par_iter());
    }
}

impl<'a, T: Copy + Send + Sync> ParallelExtend<&'a T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = &'a T>>(&mut self, items: I) {
        self.par_extend(items.into_par_iter().copied());
    }
}

macro_rules! collect_through_vec {
    ($([$($generics:tt)*] $item:ty => $collection:ty;)*) => {$(
        impl<$($generics)*> FromParallelIterator<$item> for $collection {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> Self {
                to_vec(items.into_par_iter()).into_iter().collect()
            }
        }
    )*};
}

collect_through_vec! {
    [T: Send] T => Box<[T]>;
    [T: Send] T => Rc<[T]>;
    [T: Send] T => Arc<[T]>;
    [T: Clone + Send] T => Cow<'_, [T]>;
    [T: Send] T => VecDeque<T>;
    [T: Send] T => LinkedList<T>;
    [T: Ord + Send] T => BinaryHeap<T>;
    [T: Ord + Send] T => BTreeSet<T>;
    [K: Ord + Send, V: Send] (K, V) => BTreeMap<K, V>;
    [T: Eq + Hash + Send, S: BuildHasher + Default] T => HashSet<T, S>;
    [K: Eq + Hash + Send, V: Send, S: BuildHasher + Default] (K, V) => HashMap<K, V, S>;
}

macro_rules! extend_through_vec {
    ($([$($generics:tt)*] $item:ty => $collection:ty;)*) => {$(
        impl<$($generics)*> ParallelExtend<$item> for $collection {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                self.extend(to_vec(items.into_par_iter()));
            }
        }
    )*};
}

extend_through_vec! {
    [T: Send] T => VecDeque<T>;
    [T: Send] T => LinkedList<T>;
    [T: Ord + Send] T => BinaryHeap<T>;
    [T: Ord + Send] T => BTreeSet<T>;
    [K: Ord + Send, V: Send] (K, V) => BTreeMap<K, V>;
    [T: Eq + Hash + Send, S: BuildHasher] T => HashSet<T, S>;
    [K: Eq + Hash + Send, V: Send, S: BuildHasher] (K, V) => HashMap<K, V, S>;
    ['a, T: Copy + Sync] &'a T => VecDeque<T>;
    ['a, T: Copy + Sync] &'a T => LinkedList<T>;
    ['a, T: Copy + Ord + Sync] &'a T => BinaryHeap<T>;
    ['a, T: Copy + Ord + Sync] &'a T => BTreeSet<T>;
    ['a, K: Copy + Ord + Sync, V: Copy + Sync] (&'a K, &'a V) => BTreeMap<K, V>;
    ['a, T: Copy + Eq + Hash + Sync, S: BuildHasher] &'a T => HashSet<T, S>;
    ['a, K: Copy + Eq + Hash + Sync, V: Copy + Sync, S: BuildHasher]
        (&'a K, &'a V) => HashMap<K, V, S>;
}

/// Each part of the loop builds a string, so the text is encoded in parallel too.
macro_rules! strings_from {
    ($([$($lifetime:lifetime)?] $item:ty;)*) => {$(
        impl<$($lifetime)?> ParallelExtend<$item> for String {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                let pieces = items.into_par_iter().fold(String::new, |mut piece, item| {
                    piece.extend([item]);
                    piece
                });
                append_pieces(self, to_vec(pieces));
            }
        }

        impl<$($lifetime)?> FromParallelIterator<$item> for String {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> Self {
                let mut text = Self::new();
                text.par_extend(items);
                text
            }
        }
    )*};
}

strings_from! {
    [] char;
    ['a] &'a char;
    ['a] &'a str;
    [] String;
    [] Box<str>;
    ['a] Cow<'a, str>;
}

fn append_pieces(text: &mut String, pieces: Vec<String>) {
    text.reserve(pieces.iter().map(String::len).sum());
    text.extend(pieces);
}

impl FromParallelIterator<()> for () {
    fn from_par_iter<I: IntoParallelIterator<Item = ()>>(items: I) {
        items.into_par_iter().for_each(drop);
    }
}

impl<A: Send, B: Send, FromA, FromB> FromParallelIterator<(A, B)> for (FromA, FromB)
where
    FromA: FromParallelIterator<A>,
    FromB: FromParallelIterator<B>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = (A, B)>>(items: I) -> Self {
        let (left, right): (Vec<A>, Vec<B>) = items.into_par_iter().unzip();
        (IntoIter(left).collect(), IntoIter(right).collect())
    }
}

impl<A: Send, B: Send, FromA, FromB> ParallelExtend<(A, B)> for (FromA, FromB)
where
    FromA: ParallelExtend<A>,
    FromB: ParallelExtend<B>,
{
    fn par_extend<I: IntoParallelIterator<Item = (A, B)>>(&mut self, items: I) {
        let (left, right): (Vec<A>, Vec<B>) = items.into_par_iter().unzip();
        self.0.par_extend(IntoIter(left));
        self.1.par_extend(IntoIter(right));
    }
}

impl<T: Send, E: Send, C: FromParallelIterator<T>> FromParallelIterator<Result<T, E>>
    for Result<C, E>
{
    fn from_par_iter<I: IntoParallelIterator<Item = Result<T, E>>>(items: I) -> Self {
        try_to_vec(items.into_par_iter()).map(|values| IntoIter(values).collect())
    }
}

impl<T: Send, C: FromParallelIterator<T>> FromParallelIterator<Option<T>> for Option<C> {
    fn from_par_iter<I: IntoParallelIterator<Item = Option<T>>>(items: I) -> Self {
        let values = try_to_vec(items.into_par_iter()).ok()?;
        Some(IntoIter(values).collect())
    }
}
