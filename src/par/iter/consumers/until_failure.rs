//! Stopping at the earliest item that has failed.

use crate::forkjoin::discard;
use crate::par::engine::{Policy, Start, Stop};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::fallible::Try;

/// Gives another consumer the values of the items that come before the first failure.
pub(crate) struct UntilFailure<C>(pub(crate) C);

/// The result of the items before the first failure, and that failure.
pub(crate) struct Attempt<P, E> {
    pub(crate) before: P,
    pub(crate) failure: Option<E>,
}

impl<P, E> Attempt<P, E> {
    pub(crate) fn into_result(self) -> Result<P, E> {
        let Some(failure) = self.failure else {
            return Ok(self.before);
        };
        discard(self.before);
        Err(failure)
    }
}

impl<T: Try, C: Consumer<T::Output>> Consumer<T> for UntilFailure<C> {
    type Partial = Attempt<C::Partial, T::Failure>;
    type Local = C::Local;

    const POLICY: Policy = Policy {
        stop: Stop::AtFirstError,
        ..C::POLICY
    };

    fn start(&self, start: Start) -> Self::Partial {
        Attempt {
            before: self.0.start(start),
            failure: None,
        }
    }

    fn local(&self) -> C::Local {
        self.0.local()
    }

    #[inline]
    fn consume(
        &self,
        local: &mut C::Local,
        attempt: Self::Partial,
        items: impl Iterator<Item = T>,
    ) -> Self::Partial {
        if attempt.failure.is_some() {
            return attempt;
        }
        let mut failure = None;
        let values = items.map_while(|item| {
            let result = item.into_result();
            result.map_err(|error| failure = Some(error)).ok()
        });
        let before = self.0.consume(local, attempt.before, values);
        Attempt { before, failure }
    }

    fn combine(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial {
        if earlier.failure.is_some() {
            discard(later.before);
            discard(later.failure);
            return earlier;
        }
        Attempt {
            before: self.0.combine(earlier.before, later.before),
            failure: later.failure,
        }
    }

    fn is_done(&self, attempt: &Self::Partial) -> bool {
        attempt.failure.is_some()
    }
}
