//! Tasks that run on their own, and are awaited through a [`Task`].

use crate::forkjoin::enter::global;
use crate::forkjoin::enter::submit::{self, Destination};
use crate::forkjoin::worker::WorkerContext;
use crate::task::Task;

/// Runs `f` in the background, in the current pool or else the global one.
///
/// Dropping the handle detaches the task. It always runs, unless its handle cancels it or its pool is
/// stopped. The caller's cancellation shows in it through [`checkpoint`](crate::checkpoint).
///
/// ```
/// let tasks: Vec<_> = (1..=3).map(|n| forkweave::spawn(move || n * n)).collect();
/// let squares: Result<Vec<i32>, _> = tasks.into_iter().map(|task| task.wait()).collect();
/// assert_eq!(squares?, [1, 4, 9]);
/// # Ok::<(), forkweave::TaskError>(())
/// ```
pub fn spawn<F, T>(f: F) -> Task<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    WorkerContext::with_current(|cx| submit::spawn(global::unless_in(cx), Destination::Anywhere, f))
}
