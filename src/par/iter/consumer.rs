//! The end of a chain, as the loop sees it.

use crate::par::engine::{Policy, Start};

/// Turns the items of a loop into a result, a part at a time. All threads share one consumer.
pub trait Consumer<T>: Sync {
    /// The result of some consecutive items.
    type Partial: Send;

    /// State that stays on one thread, and lasts for one or more calls of [`consume`](Self::consume).
    type Local;

    const POLICY: Policy;

    /// The result of no items. It runs no code of the user's.
    fn start(&self, start: Start) -> Self::Partial;

    fn local(&self) -> Self::Local;

    /// Adds `items` to `partial`: all of them, unless it is [done](Self::is_done) before that.
    fn consume(
        &self,
        local: &mut Self::Local,
        partial: Self::Partial,
        items: impl Iterator<Item = T>,
    ) -> Self::Partial;

    /// Joins the results of two neighbouring parts.
    fn combine(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial;

    /// Whether no later item can change `partial`.
    #[inline]
    fn is_done(&self, _partial: &Self::Partial) -> bool {
        false
    }
}

/// Lets several loops feed one consumer.
impl<T, C: Consumer<T>> Consumer<T> for &C {
    type Partial = C::Partial;
    type Local = C::Local;

    const POLICY: Policy = C::POLICY;

    #[inline]
    fn start(&self, start: Start) -> C::Partial {
        C::start(self, start)
    }

    #[inline]
    fn local(&self) -> C::Local {
        C::local(self)
    }

    #[inline]
    fn consume(
        &self,
        local: &mut C::Local,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        C::consume(self, local, partial, items)
    }

    #[inline]
    fn combine(&self, earlier: C::Partial, later: C::Partial) -> C::Partial {
        C::combine(self, earlier, later)
    }

    #[inline]
    fn is_done(&self, partial: &C::Partial) -> bool {
        C::is_done(self, partial)
    }
}
