//! `ParallelIterator`, and the conversions that its methods name.

use std::cmp::{self, Ordering};
use std::iter::{self, Product, Sum};

use super::adaptors::chain::Chain;
use super::adaptors::filter::{Filter, FilterMap};
use super::adaptors::flatten::{FlatMapIter, Flatten};
use super::adaptors::fold::{Fold, Step, TryStep};
use super::adaptors::map::Map;
use super::adaptors::stage::Adapt;
use super::consumers::collect;
use super::consumers::for_each::ForEach;
use super::consumers::reduce::{Reduce, ReduceFreely, or_combine};
use super::consumers::search::{FindAny, FindFirst};
use super::consumers::until_failure::UntilFailure;
use super::drive::{Drive, IntoIter, Iter, run};
use super::fallible::Try;
use super::mapper::{Call, CallWith, Cloned, Copied, Inspect, Prototype, Update, stateless_mapper};
use super::source::Reversed;

/// Something that can become a [`ParallelIterator`].
///
/// [The module](crate::iter#sources) lists the types that can. A type of your own can hand over to one
/// of them, or implement [`Splittable`](crate::iter::Splittable).
///
/// ```
/// # use forkweave::prelude::*;
/// struct Scores(Vec<u32>);
///
/// impl IntoParallelIterator for Scores {
///     type Item = u32;
///     type Iter = <Vec<u32> as IntoParallelIterator>::Iter;
///
///     fn into_par_iter(self) -> Self::Iter {
///         self.0.into_par_iter()
///     }
/// }
/// assert_eq!(Scores(vec![3, 9, 4]).into_par_iter().max(), Some(9));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot become a parallel iterator",
    label = "not a range with an end, a slice, a standard collection or a parallel iterator",
    note = "for an ordinary iterator, write `.par_bridge()`, or collect it into a `Vec` to keep its order",
    note = "for a string, write `.par_chars()` or `.par_lines()`",
    note = "for a type of your own, implement `forkweave::iter::Splittable`"
)]
pub trait IntoParallelIterator {
    /// The iterator that it becomes.
    type Iter: ParallelIterator<Item = Self::Item>;

    /// The type of the items.
    type Item: Send;

    /// Makes the iterator.
    fn into_par_iter(self) -> Self::Iter;
}

#[diagnostic::do_not_recommend]
impl<I: ParallelIterator> IntoParallelIterator for I {
    type Iter = I;
    type Item = I::Item;

    #[inline]
    fn into_par_iter(self) -> I {
        self
    }
}

/// Turns each item into a parallel iterator.
#[derive(Clone, Debug)]
pub struct IntoParIter;

stateless_mapper!([T: IntoParallelIterator] IntoParIter, |_, item: T| -> T::Iter {
    item.into_par_iter()
});

/// Turns what a function makes of each item into a parallel iterator.
#[derive(Clone, Debug)]
pub struct CallIntoParIter<F>(F);

stateless_mapper!(
    [T, I: IntoParallelIterator, F: Fn(T) -> I + Sync] CallIntoParIter<F>,
    |call, item: T| -> I::Iter { (call.0)(item).into_par_iter() }
);

/// A collection that [`collect`](ParallelIterator::collect) can build.
///
/// ```
/// # use forkweave::prelude::*;
/// struct Total(u32);
///
/// impl FromParallelIterator<u32> for Total {
///     fn from_par_iter<I: IntoParallelIterator<Item = u32>>(items: I) -> Self {
///         Self(items.into_par_iter().sum())
///     }
/// }
/// assert_eq!((1..=4_u32).into_par_iter().collect::<Total>().0, 10);
/// ```
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be collected from a parallel iterator over `{T}`",
    note = "collect into a `Vec<{T}>`, and build it from that"
)]
pub trait FromParallelIterator<T: Send> {
    /// Builds the collection, as if the items were added in order.
    fn from_par_iter<I>(items: I) -> Self
    where
        I: IntoParallelIterator<Item = T>;
}

/// A collection that can take the items of a parallel iterator.
///
/// ```
/// # use forkweave::prelude::*;
/// let mut numbers = vec![0];
/// numbers.par_extend(1..4);
/// assert_eq!(numbers, [0, 1, 2, 3]);
/// ```
pub trait ParallelExtend<T: Send> {
    /// Adds the items, in order.
    fn par_extend<I>(&mut self, items: I)
    where
        I: IntoParallelIterator<Item = T>;
}

#[diagnostic::do_not_recommend]
impl<D: Drive> ParallelIterator for D {
    type Item = D::Element;
}

/// An iterator whose items are processed by the threads of a pool.
///
/// The methods have the names and meanings of rayon's. Closures are called in no particular order, and
/// results keep the order of the items. See [the module](crate::iter) for more. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a parallel iterator",
    note = "for a collection or a range with an end, write `.par_iter()` or `.into_par_iter()`",
    note = "for an ordinary iterator or a range with no end, write `.par_bridge()`, or collect into a `Vec` to keep the order",
    note = "for a string, write `.par_chars()` or `.par_lines()`",
    note = "for a type of your own, implement `forkweave::iter::Splittable`"
)]
pub trait ParallelIterator: Drive<Element = <Self as ParallelIterator>::Item> {
    /// The type of the items.
    type Item: Send;

    /// Passes each item through `map`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let doubled: Vec<_> = (1..4).into_par_iter().map(|n| n * 2).collect();
    /// assert_eq!(doubled, [2, 4, 6]);
    /// ```
    fn map<F, R>(self, map: F) -> Map<Self, Call<F>>
    where
        F: Fn(Self::Item) -> R + Sync + Send,
        R: Send,
    {
        Map(self, Call(map))
    }

    /// Like [`map`](Self::map), with scratch state. A thread calls `init` each time that it takes up
    /// a run of items, which happens a varying number of times.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let medians = [[3, 1, 2], [9, 7, 8]].par_iter().map_init(Vec::<u8>::new, |sorted, row| {
    ///     sorted.clear();
    ///     sorted.extend(row);
    ///     sorted.sort();
    ///     sorted[1]
    /// });
    /// assert_eq!(medians.collect::<Vec<_>>(), [2, 8]);
    /// ```
    fn map_init<F, N, T, R>(self, init: N, map: F) -> Map<Self, CallWith<N, F>>
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        N: Fn() -> T + Sync + Send,
        R: Send,
    {
        Map(self, CallWith::new(init, map))
    }

    /// Like [`map_init`](Self::map_init), with clones of `init` as the state.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let sent = (0..5).into_par_iter().map_with(sender, |sender, n| sender.send(n)).count();
    /// assert_eq!(receiver.iter().count(), sent);
    /// ```
    fn map_with<F, T, R>(self, init: T, map: F) -> Map<Self, CallWith<Prototype<T>, F>>
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        T: Send + Clone,
        R: Send,
    {
        let init = Prototype::new(init);
        Map(self, CallWith::new(init, map))
    }

    /// Clones the item behind each reference.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([String::from("a")].par_iter().cloned().collect::<Vec<_>>(), ["a"]);
    /// ```
    fn cloned<'a, T>(self) -> Map<Self, Cloned>
    where
        T: 'a + Clone + Send,
        Self: ParallelIterator<Item = &'a T>,
    {
        Map(self, Cloned)
    }

    /// Copies the item behind each reference.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([1, 2].par_iter().copied().max(), Some(2));
    /// ```
    fn copied<'a, T>(self) -> Map<Self, Copied>
    where
        T: 'a + Copy + Send,
        Self: ParallelIterator<Item = &'a T>,
    {
        Map(self, Copied)
    }

    /// Shows each item to `inspect` as it passes.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((1..4).into_par_iter().inspect(|n| println!("{n}")).count(), 3);
    /// ```
    fn inspect<F>(self, inspect: F) -> Map<Self, Inspect<F>>
    where
        F: Fn(&Self::Item) + Sync + Send,
    {
        Map(self, Inspect(inspect))
    }

    /// Lets `update` change each item as it passes.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((1..4).into_par_iter().update(|n| *n *= 10).max(), Some(30));
    /// ```
    fn update<F>(self, update: F) -> Map<Self, Update<F>>
    where
        F: Fn(&mut Self::Item) + Sync + Send,
    {
        Map(self, Update(update))
    }

    /// Keeps the items that satisfy `keep`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let even: Vec<_> = (0..6).into_par_iter().filter(|n| n % 2 == 0).collect();
    /// assert_eq!(even, [0, 2, 4]);
    /// ```
    fn filter<P>(self, keep: P) -> Adapt<Self, Filter<P>>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        Adapt(self, Filter(keep))
    }

    /// Keeps the values that `map` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let numbers = ["1", "x", "3"].par_iter().filter_map(|text| text.parse::<u8>().ok());
    /// assert_eq!(numbers.collect::<Vec<_>>(), [1, 3]);
    /// ```
    fn filter_map<F, R>(self, map: F) -> Adapt<Self, FilterMap<F>>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        Adapt(self, FilterMap(map))
    }

    /// Replaces each item with the items of a parallel iterator. For short sequences of cheap items,
    /// [`flat_map_iter`](Self::flat_map_iter) is faster.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let counts: Vec<_> = (1..4).into_par_iter().flat_map(|n| 0..n).collect();
    /// assert_eq!(counts, [0, 0, 1, 0, 1, 2]);
    /// ```
    fn flat_map<F, I>(self, map: F) -> Adapt<Map<Self, CallIntoParIter<F>>, Flatten>
    where
        F: Fn(Self::Item) -> I + Sync + Send,
        I: IntoParallelIterator,
    {
        Adapt(Map(self, CallIntoParIter(map)), Flatten)
    }

    /// Replaces each item with the items of an ordinary iterator, which one thread goes through.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let letters: String = ["ab", "c"].par_iter().flat_map_iter(|word| word.chars()).collect();
    /// assert_eq!(letters, "abc");
    /// ```
    fn flat_map_iter<F, I>(self, map: F) -> Adapt<Self, FlatMapIter<F>>
    where
        F: Fn(Self::Item) -> I + Sync + Send,
        I: IntoIterator<Item: Send>,
    {
        Adapt(self, FlatMapIter(map))
    }

    /// Like [`flat_map`](Self::flat_map), for items that are sequences already.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([vec![1, 2], vec![3]].par_iter().flatten().sum::<u8>(), 6);
    /// ```
    fn flatten(self) -> Adapt<Map<Self, IntoParIter>, Flatten>
    where
        Self::Item: IntoParallelIterator,
    {
        Adapt(Map(self, IntoParIter), Flatten)
    }

    /// Like [`flat_map_iter`](Self::flat_map_iter), for items that are sequences already.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!(["ab".chars(), "c".chars()].into_par_iter().flatten_iter().count(), 3);
    /// ```
    fn flatten_iter(self) -> impl ParallelIterator<Item = <Self::Item as IntoIterator>::Item>
    where
        Self::Item: IntoIterator<Item: Send>,
    {
        self.flat_map_iter(|items| items)
    }

    /// Appends the items of `other`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..2).into_par_iter().chain([7]).collect::<Vec<_>>(), [0, 1, 7]);
    /// ```
    fn chain<I>(self, other: I) -> Chain<Self, I::Iter>
    where
        I: IntoParallelIterator<Item = Self::Item>,
    {
        Chain(self, other.into_par_iter())
    }

    /// Folds runs of neighbouring items, and gives each run's accumulator as an item.
    ///
    /// A new run starts where a thread steals work, so the number of accumulators varies between calls.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let count = |mut counts: [u32; 2], n: usize| {
    ///     counts[n % 2] += 1;
    ///     counts
    /// };
    /// let counts = (0..5).into_par_iter().fold(|| [0; 2], count);
    /// assert_eq!(counts.reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]), [3, 2]);
    /// ```
    fn fold<T, N, F>(self, init: N, step: F) -> Fold<Self, N, Step<F>>
    where
        F: Fn(T, Self::Item) -> T + Sync + Send,
        N: Fn() -> T + Sync + Send,
        T: Send,
    {
        Fold::new(self, init, Step(step))
    }

    /// Like [`fold`](Self::fold), starting each run from a clone of `init`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((1..5).into_par_iter().fold_with(0, |a, b| a + b).sum::<i32>(), 10);
    /// ```
    fn fold_with<F, T>(self, init: T, step: F) -> Fold<Self, Prototype<T>, Step<F>>
    where
        F: Fn(T, Self::Item) -> T + Sync + Send,
        T: Send + Clone,
    {
        Fold::new(self, Prototype::new(init), Step(step))
    }

    /// Like [`fold`](Self::fold), but a run ends at a failure, which is then its item. It is meant to
    /// be followed by [`try_reduce`](Self::try_reduce).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let totals = (0..100_u8).into_par_iter().try_fold(|| 0, u8::checked_add);
    /// assert_eq!(totals.try_reduce(|| 0, u8::checked_add), None);
    /// ```
    fn try_fold<T, R, N, F>(self, init: N, step: F) -> Fold<Self, N, TryStep<F>>
    where
        F: Fn(T, Self::Item) -> R + Sync + Send,
        N: Fn() -> T + Sync + Send,
        R: Try<Output = T> + Send,
    {
        Fold::new(self, init, TryStep(step))
    }

    /// Like [`try_fold`](Self::try_fold), starting each run from a clone of `init`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let totals = (0..10_u8).into_par_iter().try_fold_with(0, u8::checked_add);
    /// assert_eq!(totals.try_reduce(|| 0, u8::checked_add), Some(45));
    /// ```
    fn try_fold_with<F, T, R>(self, init: T, step: F) -> Fold<Self, Prototype<T>, TryStep<F>>
    where
        F: Fn(T, Self::Item) -> R + Sync + Send,
        R: Try<Output = T> + Send,
        T: Clone + Send,
    {
        Fold::new(self, Prototype::new(init), TryStep(step))
    }

    /// Does nothing, since a panic stops every loop.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..9).into_par_iter().panic_fuse().count(), 9);
    /// ```
    fn panic_fuse(self) -> Self {
        self
    }

    /// Calls `body` on every item.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut prices = vec![10, 20];
    /// prices.par_iter_mut().for_each(|price| *price *= 2);
    /// assert_eq!(prices, [20, 40]);
    /// ```
    fn for_each<F>(self, body: F)
    where
        F: Fn(Self::Item) + Sync + Send,
    {
        run(self, ForEach(body));
    }

    /// Like [`for_each`](Self::for_each), with state as for [`map_init`](Self::map_init).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let mut rows = [[1, 2], [3, 4]];
    /// rows.par_iter_mut().for_each_init(Vec::new, |copy, row| {
    ///     copy.splice(.., row.iter().rev().copied());
    ///     row.copy_from_slice(copy);
    /// });
    /// assert_eq!(rows, [[2, 1], [4, 3]]);
    /// ```
    fn for_each_init<F, N, T>(self, init: N, body: F)
    where
        F: Fn(&mut T, Self::Item) + Sync + Send,
        N: Fn() -> T + Sync + Send,
    {
        self.map_init(init, body).for_each(drop);
    }

    /// Like [`for_each`](Self::for_each), with state as for [`map_with`](Self::map_with).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// (1..5).into_par_iter().for_each_with(sender, |sender, n| sender.send(n).unwrap());
    /// assert_eq!(receiver.iter().sum::<i32>(), 10);
    /// ```
    fn for_each_with<F, T>(self, init: T, body: F)
    where
        F: Fn(&mut T, Self::Item) + Sync + Send,
        T: Send + Clone,
    {
        self.map_with(init, body).for_each(drop);
    }

    /// Calls `body` on the items, and returns [the earliest failure](crate::iter#errors-and-panics).
    /// `body` returns a `Result`, an `Option` or a `ControlFlow`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let checked = (0..100).into_par_iter().try_for_each(|n| if n < 7 { Ok(()) } else { Err(n) });
    /// assert_eq!(checked, Err(7));
    /// ```
    fn try_for_each<F, R>(self, body: F) -> R
    where
        F: Fn(Self::Item) -> R + Sync + Send,
        R: Try<Output = ()> + Send,
    {
        first_failure(self.map(body))
    }

    /// Like [`try_for_each`](Self::try_for_each), with state as for [`map_init`](Self::map_init).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// use std::io::{Write, sink};
    /// (0..9).into_par_iter().try_for_each_init(sink, |out, n| writeln!(out, "{n}")).unwrap();
    /// ```
    fn try_for_each_init<F, N, T, R>(self, init: N, body: F) -> R
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        N: Fn() -> T + Sync + Send,
        R: Try<Output = ()> + Send,
    {
        first_failure(self.map_init(init, body))
    }

    /// Like [`try_for_each`](Self::try_for_each), with state as for [`map_with`](Self::map_with).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (sender, _) = std::sync::mpsc::channel();
    /// assert!((0..9).into_par_iter().try_for_each_with(sender, |to, n| to.send(n)).is_err());
    /// ```
    fn try_for_each_with<F, T, R>(self, init: T, body: F) -> R
    where
        F: Fn(&mut T, Self::Item) -> R + Sync + Send,
        T: Send + Clone,
        R: Try<Output = ()> + Send,
    {
        first_failure(self.map_with(init, body))
    }

    /// Combines the items in order, with [the same result every time](crate::iter#repeatable-results).
    ///
    /// `combine` must be associative, but need not be commutative. `identity` may be called any number
    /// of times, and its value must change nothing when combined with another.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let digits = (0..5).into_par_iter().map(|n| n.to_string());
    /// assert_eq!(digits.reduce(String::new, |a, b| a + &b), "01234");
    /// ```
    fn reduce<F, N>(self, identity: N, combine: F) -> Self::Item
    where
        F: Fn(Self::Item, Self::Item) -> Self::Item + Sync + Send,
        N: Fn() -> Self::Item + Sync + Send,
    {
        let identity = &identity;
        run(self, Reduce { identity, combine }).unwrap_or_else(identity)
    }

    /// Like [`reduce`](Self::reduce), but gives `None` if there are no items.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((1..5).into_par_iter().reduce_with(|a, b| a * b), Some(24));
    /// ```
    fn reduce_with<F>(self, combine: F) -> Option<Self::Item>
    where
        F: Fn(Self::Item, Self::Item) -> Self::Item + Sync + Send,
    {
        (self.map(Some)).reduce(|| None, move |a, b| or_combine(a, b, &combine))
    }

    /// Like [`reduce`](Self::reduce), for items and a `combine` that can fail. It returns
    /// [the earliest failure](crate::iter#errors-and-panics).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let numbers = ["1", "20"].par_iter().map(|text| text.parse::<u32>());
    /// assert_eq!(numbers.try_reduce(|| 0, |a, b| Ok(a + b)), Ok(21));
    /// ```
    fn try_reduce<T, F, N>(self, identity: N, combine: F) -> Self::Item
    where
        F: Fn(T, T) -> Self::Item + Sync + Send,
        N: Fn() -> T + Sync + Send,
        Self::Item: Try<Output = T>,
    {
        let identity = || Try::from_result(Ok(identity()));
        let combine = move |a: Self::Item, b| a.and_combine(b, &combine);
        let reduce = Reduce {
            identity: &identity,
            combine,
        };
        let attempt = run(self.map(Try::checked), UntilFailure(reduce));
        let total = attempt.before.unwrap_or_else(&identity);
        total.or_later(attempt.failure)
    }

    /// Like [`try_reduce`](Self::try_reduce), but gives `None` if there are no items.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let product = (1..5_u8).into_par_iter().map(Some).try_reduce_with(u8::checked_mul);
    /// assert_eq!(product, Some(Some(24)));
    /// ```
    fn try_reduce_with<T, F>(self, combine: F) -> Option<Self::Item>
    where
        F: Fn(T, T) -> Self::Item + Sync + Send,
        Self::Item: Try<Output = T>,
    {
        let reduce = Reduce {
            identity: || None,
            combine: move |a, b| or_combine(a, b, |a: Self::Item, b| a.and_combine(b, &combine)),
        };
        let operands = self.map(|item| item.checked().map(Some));
        let attempt = run(operands, UntilFailure(reduce));
        match attempt.before.unwrap_or_else(|| None) {
            Some(total) => Some(total.or_later(attempt.failure)),
            None => (attempt.failure).map(|failure| Try::from_result(Err(failure))),
        }
    }

    /// Adds up the items, with [the same result every time](crate::iter#repeatable-results).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([0.5, 0.25].par_iter().sum::<f64>(), 0.75);
    /// ```
    fn sum<S>(self) -> S
    where
        S: Send + Sum<Self::Item> + Sum<S>,
    {
        let terms = self.map(|item| [item].into_iter().sum::<S>());
        terms.reduce(|| iter::empty::<S>().sum(), |a, b| [a, b].into_iter().sum())
    }

    /// Multiplies the items, with [the same result every time](crate::iter#repeatable-results).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((1..=5).into_par_iter().product::<u32>(), 120);
    /// ```
    fn product<P>(self) -> P
    where
        P: Send + Product<Self::Item> + Product<P>,
    {
        let factors = self.map(|item| [item].into_iter().product::<P>());
        let identity = || iter::empty::<P>().product();
        factors.reduce(identity, |a, b| [a, b].into_iter().product())
    }

    /// How many items there are.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..10).into_par_iter().filter(|n| n % 3 == 0).count(), 4);
    /// ```
    fn count(self) -> usize {
        run(self.map(|_| 1), ReduceFreely(|a, b| a + b)).unwrap_or(0)
    }

    /// The least item, and the first of several.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([3, 1, 2].par_iter().min(), Some(&1));
    /// ```
    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        run(self, ReduceFreely(cmp::min))
    }

    /// Like [`min`](Self::min), in the order that `compare` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([0.5, -1.0].into_par_iter().min_by(f64::total_cmp), Some(-1.0));
    /// ```
    fn min_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync + Send,
    {
        let lesser = move |a, b| if compare(&a, &b).is_gt() { b } else { a };
        self.reduce_with(lesser)
    }

    /// Like [`min`](Self::min), in the order of a key.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([-3_i32, 2].into_par_iter().min_by_key(|n| n.abs()), Some(2));
    /// ```
    fn min_by_key<K, F>(self, key: F) -> Option<Self::Item>
    where
        K: Ord + Send,
        F: Fn(&Self::Item) -> K + Sync + Send,
    {
        let keyed = self.map(move |item| (key(&item), item));
        let lesser = |a: (K, _), b: (K, _)| if a.0 > b.0 { b } else { a };
        run(keyed, ReduceFreely(lesser)).map(|(_, item)| item)
    }

    /// The greatest item, and the last of several.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([3, 1, 2].par_iter().max(), Some(&3));
    /// ```
    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        run(self, ReduceFreely(cmp::max))
    }

    /// Like [`max`](Self::max), in the order that `compare` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([0.5, -1.0].into_par_iter().max_by(f64::total_cmp), Some(0.5));
    /// ```
    fn max_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync + Send,
    {
        let greater = move |a, b| if compare(&a, &b).is_gt() { a } else { b };
        self.reduce_with(greater)
    }

    /// Like [`max`](Self::max), in the order of a key.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!([-3_i32, 2].into_par_iter().max_by_key(|n| n.abs()), Some(-3));
    /// ```
    fn max_by_key<K, F>(self, key: F) -> Option<Self::Item>
    where
        K: Ord + Send,
        F: Fn(&Self::Item) -> K + Sync + Send,
    {
        let keyed = self.map(move |item| (key(&item), item));
        let greater = |a: (K, _), b: (K, _)| if a.0 > b.0 { a } else { b };
        run(keyed, ReduceFreely(greater)).map(|(_, item)| item)
    }

    /// Whichever item is first seen to satisfy `matches`. It may vary between calls.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..100).into_par_iter().find_any(|n| n * n == 49), Some(7));
    /// ```
    fn find_any<P>(self, matches: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_any(move |item| matches(&item).then_some(item))
    }

    /// The earliest item that satisfies `matches`. The threads keep close together, so few items
    /// beyond it are tested.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..u64::MAX).into_par_iter().find_first(|&n| n > 6), Some(7));
    /// ```
    fn find_first<P>(self, matches: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_first(move |item| matches(&item).then_some(item))
    }

    /// The last item that satisfies `matches`.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!((0..100).into_par_iter().find_last(|n| n % 7 == 0), Some(98));
    /// ```
    fn find_last<P>(self, matches: P) -> Option<Self::Item>
    where
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        self.find_map_last(move |item| matches(&item).then_some(item))
    }

    /// Like [`find_any`](Self::find_any), for the value that `map` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!(["x", "2"].par_iter().find_map_any(|text| text.parse().ok()), Some(2));
    /// ```
    fn find_map_any<F, R>(self, map: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        run(self, FindAny::new(map))
    }

    /// Like [`find_first`](Self::find_first), for the value that `map` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!(["x", "2", "3"].par_iter().find_map_first(|text| text.parse().ok()), Some(2));
    /// ```
    fn find_map_first<F, R>(self, map: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        run(self, FindFirst(map))
    }

    /// Like [`find_last`](Self::find_last), for the value that `map` gives.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert_eq!(["2", "3", "x"].par_iter().find_map_last(|text| text.parse().ok()), Some(3));
    /// ```
    fn find_map_last<F, R>(self, map: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        if const { Self::HAS_SOURCE } {
            run(Iter(Reversed::new(self.into_source())), FindFirst(map))
        } else {
            run(self.filter_map(map), ReduceFreely(|_, later| later))
        }
    }

    /// Whether some item satisfies `matches`. It stops at one that does.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert!([1, 2].par_iter().any(|&n| n > 1));
    /// ```
    fn any<P>(self, matches: P) -> bool
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        (self.find_map_any(move |item| matches(item).then_some(()))).is_some()
    }

    /// Whether every item satisfies `matches`. It stops at one that does not.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// assert!(![1, 2].par_iter().all(|&n| n > 1));
    /// ```
    fn all<P>(self, matches: P) -> bool
    where
        P: Fn(Self::Item) -> bool + Sync + Send,
    {
        !self.any(move |item| !matches(item))
    }

    /// Builds a collection from the items, as if they were added in order.
    ///
    /// It can be any of the standard collections, a `String`, a pair of collections, or a `Result` or
    /// `Option` of one, which gives [the earliest failure](crate::iter#errors-and-panics).
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let numbers: Result<Vec<u8>, _> = ["1", "2"].par_iter().map(|text| text.parse()).collect();
    /// assert_eq!(numbers, Ok(vec![1, 2]));
    /// ```
    fn collect<C>(self) -> C
    where
        C: FromParallelIterator<Self::Item>,
    {
        C::from_par_iter(self)
    }

    /// Collects the two halves of each pair apart.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (numbers, letters): (Vec<u8>, String) = [(1, 'a'), (2, 'b')].into_par_iter().unzip();
    /// assert_eq!((numbers, letters), (vec![1, 2], "ab".into()));
    /// ```
    fn unzip<A, B, FromA, FromB>(self) -> (FromA, FromB)
    where
        Self: ParallelIterator<Item = (A, B)>,
        FromA: Default + Send + ParallelExtend<A>,
        FromB: Default + Send + ParallelExtend<B>,
        A: Send,
        B: Send,
    {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        collect::unzip(&mut left, &mut right, self);
        (extended_default(left), extended_default(right))
    }

    /// Collects the items that satisfy `matches`, and apart from them the others.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let (even, odd): (Vec<u8>, Vec<u8>) = (0..5).into_par_iter().partition(|n| n % 2 == 0);
    /// assert_eq!((even, odd), (vec![0, 2, 4], vec![1, 3]));
    /// ```
    fn partition<A, B, P>(self, matches: P) -> (A, B)
    where
        A: Default + Send + ParallelExtend<Self::Item>,
        B: Default + Send + ParallelExtend<Self::Item>,
        P: Fn(&Self::Item) -> bool + Sync + Send,
    {
        let sorted = self.map(move |item| if matches(&item) { Ok(item) } else { Err(item) });
        let (matching, others) = collect::partition(sorted);
        (extended_default(matching), extended_default(others))
    }
}

fn first_failure<R: Try<Output = ()>>(results: impl Drive<Element = R>) -> R {
    R::from_result(run(results, UntilFailure(ForEach(drop))).into_result())
}

fn extended_default<T: Send, C: Default + ParallelExtend<T>>(items: Vec<T>) -> C {
    let mut collection = C::default();
    collection.par_extend(IntoIter(items));
    collection
}
