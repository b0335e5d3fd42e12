//! Questions about the pool that the calling thread is in.

use crate::forkjoin::enter::global;
use crate::forkjoin::registry::permits::Tenure;
use crate::forkjoin::registry::shared::Scheduler;
use crate::forkjoin::worker::context::Runner;

/// How many threads the current pool runs at once. Outside any pool, this starts the global one.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(3)?;
/// assert_eq!(pool.install(forkweave::current_num_threads), 3);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_num_threads() -> usize {
    Runner::with_current(|runner| scheduler_of(runner).config.threads.max(1))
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
    Runner::with_current(|runner| {
        let runner = runner?;
        match runner.scheduler.config.dedicated {
            true => runner.worker,
            false => runner
                .place
                .get()
                .filter(|_| runner.tenure.get() == Some(Tenure::Sole)),
        }
    })
}

/// Whether a fork made now is likely to be taken by another thread.
#[inline]
pub(crate) fn has_idle_worker() -> bool {
    Runner::with_current(|runner| match runner {
        Some(runner) => {
            runner.scheduler.places.counts().any_free() || runner.scheduler.waiters.any()
        }
        None => global::scheduler().config.threads > 1,
    })
}

/// The pool that the free functions use.
#[inline]
pub(in crate::forkjoin) fn scheduler_of<'a>(runner: Option<&Runner<'a>>) -> &'a Scheduler {
    match runner {
        Some(runner) => runner.scheduler,
        None => global::scheduler(),
    }
}

/// For code that can only be reached inside a pool.
#[inline]
pub(in crate::forkjoin) fn with_runner<R>(f: impl FnOnce(&Runner<'_>) -> R) -> R {
    Runner::with_current(|runner| f(runner.expect("the thread is in a pool")))
}
