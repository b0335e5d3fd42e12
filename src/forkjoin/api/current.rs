//! Questions about the pool that the calling thread is in.

use crate::forkjoin::enter::global;
use crate::forkjoin::worker::WorkerContext;

/// How many threads the current pool runs at once. Outside any pool, this starts the global one.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(3)?;
/// assert_eq!(pool.install(forkweave::current_num_threads), 3);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_num_threads() -> usize {
    WorkerContext::with_current(|cx| global::unless_in(cx).config().concurrency())
}

/// The index of the permit that this thread holds, below [`current_num_threads`], if it holds one.
///
/// No two threads have the same index at once. A thread can lose its index across
/// [`blocking`](crate::blocking), a `join` or any other wait, so keep scratch state by thread and not by index.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(1)?;
/// assert_eq!(pool.install(forkweave::current_thread_index), Some(0));
/// assert_eq!(forkweave::current_thread_index(), None);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    WorkerContext::with_current(|cx| {
        let exclusive = cx?.permit().get().filter(|permit| permit.is_exclusive());
        (cx?.role().dedicated_index()).or(exclusive.map(|permit| permit.index()))
    })
}

/// Whether a fork made now is likely to be taken by another thread.
#[inline]
pub(crate) fn has_idle_worker() -> bool {
    WorkerContext::with_current(|cx| match cx.map(WorkerContext::registry) {
        Some(pool) => pool.permits().idle_counts().any_free() || pool.waiters().any_idle(),
        None => global::registry().config().threads > 1,
    })
}
