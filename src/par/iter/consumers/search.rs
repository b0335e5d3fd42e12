//! Stopping at an item that matches.

use crate::par::engine::{Policy, Start, Stop};
use crate::par::iter::consumer::Consumer;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// Finds the earliest item for which a function gives a value.
pub(crate) struct FindFirst<F>(pub(crate) F);

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync> Consumer<T> for FindFirst<F> {
    type Partial = Option<R>;
    type Local = ();

    const POLICY: Policy = Policy {
        stop: Stop::AtFirstMatch,
        ..Policy::EXHAUSTIVE
    };

    fn start(&self, _: Start) -> Option<R> {
        None
    }

    fn local(&self) {}

    #[inline]
    fn consume(
        &self,
        (): &mut (),
        found: Option<R>,
        mut items: impl Iterator<Item = T>,
    ) -> Option<R> {
        found.or_else(|| items.find_map(&self.0))
    }

    fn combine(&self, earlier: Option<R>, later: Option<R>) -> Option<R> {
        earlier.or(later)
    }

    fn is_done(&self, found: &Option<R>) -> bool {
        found.is_some()
    }
}

/// Finds any item for which a function gives a value.
pub(crate) struct FindAny<F> {
    test: F,
    /// Stops the inner loops of a `flat_map`, which know nothing of each other. It publishes no data.
    is_found: AtomicBool,
}

impl<F> FindAny<F> {
    pub(crate) fn new(test: F) -> Self {
        let is_found = AtomicBool::new(false);
        Self { test, is_found }
    }
}

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync> Consumer<T> for FindAny<F> {
    type Partial = Option<R>;
    type Local = ();

    const POLICY: Policy = Policy {
        stop: Stop::AtAnyMatch,
        ..Policy::EXHAUSTIVE
    };

    fn start(&self, _: Start) -> Option<R> {
        None
    }

    fn local(&self) {}

    #[inline]
    fn consume(&self, (): &mut (), found: Option<R>, items: impl Iterator<Item = T>) -> Option<R> {
        let mut wanted = items.take_while(|_| !self.is_found.load(Relaxed));
        let found = found.or_else(|| wanted.find_map(&self.test));
        found.inspect(|_| self.is_found.store(true, Relaxed))
    }

    fn combine(&self, earlier: Option<R>, later: Option<R>) -> Option<R> {
        earlier.or(later)
    }

    fn is_done(&self, _: &Option<R>) -> bool {
        self.is_found.load(Relaxed)
    }
}
