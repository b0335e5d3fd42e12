//! Combining all the items into one.

use crate::forkjoin::{as_pool_work, discard};
use crate::par::engine::{Grouping, Policy, Start, Stop};
use crate::par::iter::consumer::Consumer;

/// Combines operands in an order that depends only on the length of the loop. See [`Grouping`].
pub(crate) struct Reduce<N, F> {
    pub(crate) identity: N,
    pub(crate) combine: F,
}

pub(crate) enum Reduction<T> {
    /// Of a part that begins where a group does.
    Total(Option<T>),
    /// Of a part that begins inside a group, and so has no total to fold them into.
    Operands(Operands<T>),
}

impl<T: Send> Reduction<T> {
    /// The result of a whole loop.
    #[inline]
    pub(crate) fn unwrap_or_else(self, identity: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Total(total) => total.unwrap_or_else(|| as_pool_work(identity)),
            Self::Operands(_) => unreachable!("a loop begins with a group"),
        }
    }
}

/// Values that wait to be folded. If a panic leaves them behind, their destructors may panic too.
pub(crate) struct Operands<T>(Vec<T>);

impl<T> Operands<T> {
    /// Out of line, so that it takes no registers from the loop that folds.
    #[inline(never)]
    fn extended(mut self, operands: impl Iterator<Item = T>) -> Self {
        for operand in operands {
            self.0.push(operand);
        }
        self
    }
}

impl<T> Drop for Operands<T> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(discard);
    }
}

impl<T: Send, N: Fn() -> T + Sync, F: Fn(T, T) -> T + Sync> Consumer<T> for Reduce<N, F> {
    type Partial = Reduction<T>;
    type Local = ();

    const POLICY: Policy = Policy {
        grouping: Grouping::fixed::<T>(),
        stop: Stop::Never,
    };

    fn start(&self, start: Start) -> Reduction<T> {
        match start.is_mid_group {
            true => Reduction::Operands(Operands(Vec::new())),
            false => Reduction::Total(None),
        }
    }

    fn local(&self) {}

    #[inline]
    fn consume(
        &self,
        (): &mut (),
        partial: Reduction<T>,
        items: impl Iterator<Item = T>,
    ) -> Reduction<T> {
        match partial {
            Reduction::Total(total) => {
                let total = total.unwrap_or_else(&self.identity);
                Reduction::Total(Some(items.fold(total, &self.combine)))
            }
            Reduction::Operands(operands) => Reduction::Operands(operands.extended(items)),
        }
    }

    /// A later total is one more operand. That is so of a later group, and of the items that one
    /// item of a `flat_map` gave.
    #[inline]
    fn combine(&self, earlier: Reduction<T>, later: Reduction<T>) -> Reduction<T> {
        use Reduction::{Operands, Total};
        match (earlier, later) {
            (earlier, Total(None)) => earlier,
            (Total(None), Total(total)) => Total(total),
            (Total(Some(a)), Total(Some(b))) => Total(Some((self.combine)(a, b))),
            (Total(total), Operands(mut later)) => {
                // Taken one by one, so that `later` still has the rest if `combine` panics.
                later.0.reverse();
                let total = total.or_else(|| later.0.pop());
                let operands = std::iter::from_fn(|| later.0.pop());
                Total(total.map(|total| operands.fold(total, &self.combine)))
            }
            (Operands(mut earlier), Total(Some(total))) => {
                earlier.0.push(total);
                Operands(earlier)
            }
            (Operands(mut earlier), Operands(mut later)) => {
                earlier.0.append(&mut later.0);
                Operands(earlier)
            }
        }
    }
}

/// Lifts `combine` to values that may be absent, for a reduction that has no identity.
#[inline]
pub(crate) fn or_combine<T>(a: Option<T>, b: Option<T>, combine: impl Fn(T, T) -> T) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(combine(a, b)),
        (a, b) => a.or(b),
    }
}

/// Combines items in order, and in any grouping. It suits functions whose result does not depend on
/// that, such as the greater of two.
pub(crate) struct ReduceFreely<F>(pub(crate) F);

impl<T: Send, F: Fn(T, T) -> T + Sync> Consumer<T> for ReduceFreely<F> {
    type Partial = Option<T>;
    type Local = ();

    const POLICY: Policy = Policy::EXHAUSTIVE;

    fn start(&self, _: Start) -> Option<T> {
        None
    }

    fn local(&self) {}

    #[inline]
    fn consume(
        &self,
        (): &mut (),
        partial: Option<T>,
        mut items: impl Iterator<Item = T>,
    ) -> Option<T> {
        let first = partial.or_else(|| items.next())?;
        Some(items.fold(first, &self.0))
    }

    fn combine(&self, earlier: Option<T>, later: Option<T>) -> Option<T> {
        or_combine(earlier, later, &self.0)
    }
}
