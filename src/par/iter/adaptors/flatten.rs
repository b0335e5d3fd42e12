//! Replacing each item with a sequence of items.
//!
//! A reduction with a fixed grouping reduces each inner sequence on its own, to one operand of the
//! outer loop. So a thread that steals from the middle of a group keeps one value for each outer item,
//! however long the inner sequences are.

use super::stage::Stage;
use crate::par::engine::{Grouping, Start};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::Drive;
use crate::par::iter::inlined::InlinedMap;

/// Has `add` add each of `sequences` to `partial`, until that is done.
#[inline]
fn add_each<T, S, C: Consumer<T>>(
    next: &C,
    mut partial: C::Partial,
    sequences: impl Iterator<Item = S>,
    mut add: impl FnMut(C::Partial, S) -> C::Partial,
) -> C::Partial {
    for sequence in sequences {
        partial = if const { matches!(C::POLICY.grouping, Grouping::Free) } {
            add(partial, sequence)
        } else {
            let inner = add(next.start(Start::FIRST), sequence);
            next.combine(partial, inner)
        };
        if next.is_done(&partial) {
            break;
        }
    }
    partial
}

/// Runs each item, which is a parallel iterator, as a loop of its own.
#[derive(Clone, Debug)]
pub struct Flatten;

impl<I: Drive> Stage<I> for Flatten {
    type Output = I::Element;
    type Local<C: Consumer<I::Element>> = ();

    fn local<C: Consumer<I::Element>>(&self, _: &C) {}

    #[inline]
    fn feed<C: Consumer<I::Element>>(
        &self,
        next: &C,
        (): &mut (),
        partial: C::Partial,
        items: impl Iterator<Item = I>,
    ) -> C::Partial {
        add_each(next, partial, items, |partial, inner| {
            inner.drive(next, partial)
        })
    }
}

/// Makes a sequential iterator from each item.
#[derive(Clone, Debug)]
pub struct FlatMapIter<F>(pub(crate) F);

impl<T, S: IntoIterator<Item: Send>, F: Fn(T) -> S + Sync> Stage<T> for FlatMapIter<F> {
    type Output = S::Item;
    type Local<C: Consumer<S::Item>> = C::Local;

    #[inline]
    fn local<C: Consumer<S::Item>>(&self, next: &C) -> C::Local {
        next.local()
    }

    #[inline]
    fn feed<C: Consumer<S::Item>>(
        &self,
        next: &C,
        local: &mut C::Local,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        if const { matches!(C::POLICY.grouping, Grouping::Free) } {
            return next.consume(local, partial, InlinedMap(items, &self.0).flatten());
        }
        add_each(next, partial, items, |partial, item| {
            next.consume(local, partial, (self.0)(item).into_iter())
        })
    }
}
