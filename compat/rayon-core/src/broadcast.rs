//! Running a closure once on each of a pool's threads.

use std::marker::PhantomData;
use std::sync::Arc;

use forkweave::embed::PoolRef;

use crate::current::with_pool;
use crate::panic::run_detached;

/// Runs `op` on every thread of the current pool, or else the global one, and returns the results
/// in order of thread index.
///
/// Each thread gets to it after its own queued work, and before it steals.
///
/// ```
/// let indices = rayon_core::broadcast(|context| context.index());
/// assert!(indices.into_iter().eq(0..rayon_core::current_num_threads()));
/// ```
///
/// # Panics
///
/// If any of the calls panics, one panic continues once they have all ended.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    with_pool(|pool| broadcast_in(pool, op))
}

/// Like [`broadcast`], but returns at once. Panics are treated as in [`spawn`](crate::spawn()).
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    with_pool(|pool| spawn_broadcast_in(pool, op));
}

pub(crate) fn broadcast_in<R: Send>(
    pool: PoolRef<'_>,
    op: impl Fn(BroadcastContext<'_>) -> R + Sync,
) -> Vec<R> {
    let num_threads = pool.num_threads();
    pool.broadcast(|index| op(BroadcastContext::new(index, num_threads)))
}

pub(crate) fn spawn_broadcast_in(
    pool: PoolRef<'_>,
    op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
) {
    let num_threads = pool.num_threads();
    for (index, op) in shares(op, num_threads) {
        let job = move || op(BroadcastContext::new(index, num_threads));
        pool.spawn_on(index, || run_detached(job));
    }
}

/// Each thread's index and its share in `op`. No share is kept back, so a job is what drops `op`.
pub(crate) fn shares<T>(op: T, num_threads: usize) -> impl Iterator<Item = (usize, Arc<T>)> {
    std::iter::repeat_n(Arc::new(op), num_threads).enumerate()
}

/// Tells a broadcast closure which thread it is on.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    /// It describes one thread, so it is neither `Send` nor `Sync`.
    local: PhantomData<&'a *mut ()>,
}

impl BroadcastContext<'_> {
    pub(crate) fn new(index: usize, num_threads: usize) -> Self {
        Self {
            index,
            num_threads,
            local: PhantomData,
        }
    }

    /// This thread's index, below [`num_threads`](Self::num_threads).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads run this broadcast.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}
