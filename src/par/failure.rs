//! Stops a fallible loop at its first error.

use super::discard;
use super::divide::Limit;
use crate::sync::Mutex;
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
    failure.take_error().map_or(Ok(result), Err)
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
        let result = self.running_items.cancel_on_panic(item);
        result.map_err(|error| self.record(error)).ok()
    }

    #[cold]
    fn record(&self, error: E) {
        if self.limit.lower_to(0) {
            *self.error.lock() = Some(error);
            // Only now, or an error caused by the cancellation could be taken for the first.
            self.running_items.cancel();
        } else {
            discard(error);
        }
    }

    fn take_error(&self) -> Option<E> {
        self.error.lock().take()
    }
}

impl<E> Drop for Failure<E> {
    /// An error is left only if another item panicked.
    fn drop(&mut self) {
        discard(self.take_error());
    }
}
