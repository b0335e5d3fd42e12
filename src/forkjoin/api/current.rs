//! Questions about the pool that the calling thread is in.

use crate::forkjoin::enter::global;
use crate::forkjoin::registry::permits::Tenure;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;

/// How many threads the current pool runs at once. Outside any pool, this starts the global one.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(3)?;
/// assert_eq!(pool.install(forkweave::current_num_threads), 3);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_num_threads() -> usize {
    WorkerContext::with_current(|cx| scheduler_of(cx).config.threads.max(1))
}

/// The index of the place that this thread holds, below [`current_num_threads`], if it holds one.
///
/// No two threads have the same index at once. A thread can lose its index across
/// [`blocking`](crate::blocking) or a wait, so keep scratch state by thread and not by index.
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
        let cx = cx?;
        match cx.scheduler.config.dedicated {
            true => cx.worker,
            false => cx
                .place
                .get()
                .filter(|_| cx.tenure.get() == Some(Tenure::Sole)),
        }
    })
}

/// Whether a fork made now is likely to be taken by another thread.
#[inline]
pub(crate) fn has_idle_worker() -> bool {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => cx.scheduler.places.counts().any_free() || cx.scheduler.waiters.any(),
        None => global::scheduler().config.threads > 1,
    })
}

/// The pool that the free functions use.
#[inline]
pub(in crate::forkjoin) fn scheduler_of<'a>(cx: Option<&WorkerContext<'a>>) -> &'a Registry {
    match cx {
        Some(cx) => cx.scheduler,
        None => global::scheduler(),
    }
}

/// For code that can only be reached inside a pool.
#[inline]
pub(in crate::forkjoin) fn with_runner<R>(f: impl FnOnce(&WorkerContext<'_>) -> R) -> R {
    WorkerContext::with_current(|cx| f(cx.expect("the thread is in a pool")))
}
