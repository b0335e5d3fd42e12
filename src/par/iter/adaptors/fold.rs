//! Folding each part of a loop to one item.

use std::iter;

use crate::forkjoin::as_pool_work;
use crate::par::engine::{Grouping, Policy, Start};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::consumers::collect;
use crate::par::iter::drive::Drive;
use crate::par::iter::fallible::Try;
use crate::par::iter::mapper::Factory;
use crate::par::iter::storage::Owned;

/// The step of a fold, whose accumulator is an `A`.
pub trait Folder<A, T>: Sync {
    /// What the next consumer is given for each accumulator.
    type Output: Send;

    /// Adds `items` to `total`. An `Err` is an output that ends the fold, and the rest of `items` is
    /// then given up.
    fn fold(&self, total: A, items: impl Iterator<Item = T>) -> Result<A, Self::Output>;

    fn finish(total: A) -> Self::Output;
}

#[derive(Clone, Debug)]
pub struct Step<F>(pub(crate) F);

impl<A: Send, T, F: Fn(A, T) -> A + Sync> Folder<A, T> for Step<F> {
    type Output = A;

    #[inline]
    fn fold(&self, total: A, items: impl Iterator<Item = T>) -> Result<A, A> {
        Ok(items.fold(total, &self.0))
    }

    fn finish(total: A) -> A {
        total
    }
}

#[derive(Clone, Debug)]
pub struct TryStep<F>(pub(crate) F);

impl<A, T, R: Try<Output = A> + Send, F: Fn(A, T) -> R + Sync> Folder<A, T> for TryStep<F> {
    type Output = R;

    #[inline]
    fn fold(&self, total: A, mut items: impl Iterator<Item = T>) -> Result<A, R> {
        let folded = items.try_fold(total, |total, item| (self.0)(total, item).into_result());
        folded.map_err(|failure| R::from_result(Err(failure)))
    }

    fn finish(total: A) -> R {
        R::from_result(Ok(total))
    }
}

/// A parallel iterator over the accumulators into which another's items are folded.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Fold<I, N, F> {
    base: I,
    init: N,
    folder: F,
}

impl<I, N, F> Fold<I, N, F> {
    pub(crate) fn new(base: I, init: N, folder: F) -> Self {
        Self { base, init, folder }
    }
}

impl<I, N, F> Drive for Fold<I, N, F>
where
    I: Drive,
    N: Factory<Value: Send> + Send,
    F: Folder<N::Value, I::Element> + Send,
{
    type Element = F::Output;
    type Source = Owned<F::Output>;

    const HAS_SOURCE: bool = false;

    fn drive<C: Consumer<F::Output>>(self, next: C, passed: C::Partial) -> C::Partial {
        let Self { base, init, folder } = self;
        let (init, next) = (&init, &next);
        let folding = base.drive(FoldConsumer { init, folder, next }, Folding::new(passed));
        if next.is_done(&folding.passed) {
            return folding.passed;
        }
        // Even no items give one accumulator.
        as_pool_work(|| {
            let last = folding.total.unwrap_or_else(|| init.make());
            pass_on(next, folding.passed, F::finish(last))
        })
    }

    fn into_source(self) -> Self::Source {
        collect::to_source(self)
    }
}

fn pass_on<T, C: Consumer<T>>(next: &C, passed: C::Partial, output: T) -> C::Partial {
    next.consume(&mut next.local(), passed, iter::once(output))
}

struct FoldConsumer<'a, N, F, C> {
    init: &'a N,
    folder: F,
    next: &'a C,
}

/// The state of one part. Its last accumulator stays open, so only a theft starts a new one.
struct Folding<A, P> {
    /// What the next consumer has made of the earlier accumulators.
    passed: P,
    total: Option<A>,
}

impl<A, P> Folding<A, P> {
    fn new(passed: P) -> Self {
        let total = None;
        Self { passed, total }
    }
}

impl<T, N, F, C> Consumer<T> for FoldConsumer<'_, N, F, C>
where
    N: Factory<Value: Send>,
    F: Folder<N::Value, T>,
    C: Consumer<F::Output>,
{
    type Partial = Folding<N::Value, C::Partial>;
    type Local = ();

    const POLICY: Policy = Policy {
        grouping: Grouping::Free,
        ..C::POLICY
    };

    fn start(&self, start: Start) -> Self::Partial {
        Folding::new(self.next.start(start))
    }

    fn local(&self) {}

    #[inline]
    fn consume(
        &self,
        (): &mut (),
        Folding { passed, total }: Self::Partial,
        items: impl Iterator<Item = T>,
    ) -> Self::Partial {
        let total = total.unwrap_or_else(|| self.init.make());
        match self.folder.fold(total, items) {
            Ok(total) => Folding {
                passed,
                total: Some(total),
            },
            Err(failure) => Folding::new(pass_on(self.next, passed, failure)),
        }
    }

    fn combine(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial {
        let passed = match earlier.total {
            Some(total) => pass_on(self.next, earlier.passed, F::finish(total)),
            None => earlier.passed,
        };
        Folding {
            passed: self.next.combine(passed, later.passed),
            total: later.total,
        }
    }

    fn is_done(&self, folding: &Self::Partial) -> bool {
        self.next.is_done(&folding.passed)
    }
}
