//! Stops a fallible loop at its first error.

use std::sync::{Mutex, PoisonError};

use super::divide::Limit;
use crate::task::Sibling;

/// The first error among a loop's items, if there has been one.
pub(super) struct Failure<E> {
    limit: Limit,
    running_items: Sibling,
    /// Written once, by whoever lowers the limit.
    error: Mutex<Option<E>>,
}

/// Runs a loop whose items go through [`Failure::attempt`]. Its result counts only if none failed.
pub(super) fn until_failure<R, E>(run: impl FnOnce(&Failure<E>) -> R) -> Result<R, E> {
    let failure = Failure {
        limit: Limit::none(),
        running_items: Sibling::default(),
        error: Mutex::new(None),
    };
    let result = failure.running_items.run(|| run(&failure));
    let error = failure.error.into_inner();
    (error.unwrap_or_else(PoisonError::into_inner)).map_or(Ok(result), Err)
}

impl<E> Failure<E> {
    pub(super) fn limit(&self) -> &Limit {
        &self.limit
    }

    /// Runs one item, unless the loop has stopped. `None` means that it has now.
    #[inline]
    pub(super) fn attempt<T>(&self, item: impl FnOnce() -> Result<T, E>) -> Option<T> {
        if !self.limit.allows(0) {
            return None;
        }
        item().map_err(|error| self.record(error)).ok()
    }

    #[cold]
    fn record(&self, error: E) {
        if self.limit.lower_to(0) {
            *self.error.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            // Only now, or an error caused by the cancellation could be taken for the first.
            self.running_items.cancel();
        }
    }
}
