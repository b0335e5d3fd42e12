//! The pool that the calling thread is in: asking about it, and yielding to it.

use forkweave::embed::{self, PoolRef, Reach};

/// Calls `f` with the pool that the free functions use: the caller's own, or else the global one.
#[inline]
pub(crate) fn with_pool<R>(f: impl FnOnce(PoolRef<'_>) -> R) -> R {
    embed::with_current_pool(|pool| match pool {
        Some(pool) => f(pool),
        None => f(PoolRef::global()),
    })
}

/// How many threads the current pool has. Outside any pool, this starts the global one.
#[inline]
pub fn current_num_threads() -> usize {
    forkweave::current_num_threads()
}

/// This thread's index in its pool, which never changes, or `None` outside any pool.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    forkweave::current_thread_index()
}

/// Whether this thread has forked or spawned work that has not started, or `None` outside any pool.
///
/// A thief can take that work at any moment, so the answer is only a hint.
#[inline]
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    embed::has_local_work()
}

/// Runs one pending job from anywhere in the current pool. Returns `None` outside any pool.
///
/// The job may be unrelated to the caller, so hold no lock that it could want.
///
/// ```
/// use rayon_core::{ThreadPoolBuilder, Yield};
///
/// ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
///     rayon_core::spawn(|| println!("ran inside the yield"));
///     assert_eq!(rayon_core::yield_now(), Some(Yield::Executed));
///     assert_eq!(rayon_core::yield_now(), Some(Yield::Idle));
/// });
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub fn yield_now() -> Option<Yield> {
    Yield::within(Reach::Anywhere)
}

/// Like [`yield_now`], but takes a job only from this thread's own queue.
pub fn yield_local() -> Option<Yield> {
    Yield::within(Reach::Local)
}

/// What [`yield_now`] or [`yield_local`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// It ran a job.
    Executed,
    /// It found none.
    Idle,
}

impl Yield {
    fn within(reach: Reach) -> Option<Self> {
        embed::run_one(reach).map(|ran| if ran { Self::Executed } else { Self::Idle })
    }
}
