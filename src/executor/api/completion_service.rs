//! Results in the order that they arrive.

use std::fmt;
use std::time::Duration;

use super::executor::Executor;
use crate::executor::batch::{Completion, CompletionSet};
use crate::sync::Deadline;
use crate::task::Rejected;

/// Submits tasks to an [`Executor`], and yields each result once, in the order that they finish.
///
/// A task that is cancelled or discarded is yielded at once, with that error. Dropping the service
/// detaches the tasks that remain.
///
/// ```
/// use forkweave::executor::{CompletionService, Executor};
///
/// let pool = Executor::fixed(4)?;
/// let mut squares = CompletionService::new(&pool);
/// for n in 0..10 {
///     squares.submit(move || n * n)?;
/// }
/// while let Some((index, square)) = squares.take() {
///     assert_eq!(square?, index * index);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CompletionService<'a, T>(CompletionSet<'a, T>);

impl<'a, T: Send + 'static> CompletionService<'a, T> {
    /// A service with nothing outstanding.
    pub fn new(executor: &'a Executor) -> Self {
        Self(CompletionSet::new(executor.pool()))
    }

    /// Submits `f`, and gives the index that its result will come with: 0, 1, 2 and so on.
    ///
    /// # Errors
    ///
    /// As for [`Executor::execute`].
    ///
    /// # Panics
    ///
    /// If a custom rejection policy does. A task that it took first is detached, and its index is
    /// skipped.
    pub fn submit<F>(&mut self, f: F) -> Result<usize, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        self.0.submit(f)
    }

    /// Waits for the next result. Gives `None` at once if nothing is outstanding.
    ///
    /// # Panics
    ///
    /// If the wait could never end, as for [`Task::wait`](crate::Task::wait).
    pub fn take(&mut self) -> Option<Completion<T>> {
        self.0.take_before(Deadline::Never)
    }

    /// The next result, if one is ready. It never waits.
    pub fn poll(&mut self) -> Option<Completion<T>> {
        self.0.poll()
    }

    /// Like [`take`](Self::take), but also gives `None` after `timeout`.
    pub fn poll_timeout(&mut self, timeout: Duration) -> Option<Completion<T>> {
        self.0.take_before(Deadline::after(timeout))
    }

    /// Cancels the task with this index, and says whether it had no result yet.
    pub fn cancel(&self, index: usize) -> bool {
        self.0.cancel(index)
    }

    /// Cancels every task that has no result yet.
    pub fn cancel_all(&self) {
        self.0.cancel_all();
    }

    /// How many results have not been taken.
    pub fn outstanding(&self) -> usize {
        self.0.outstanding()
    }
}

impl<T> fmt::Debug for CompletionService<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionService")
            .field("outstanding", &self.0.outstanding())
            .finish_non_exhaustive()
    }
}
