//! A pool of the user's own.

use std::fmt;

use forkweave::ForkJoinPool;
use forkweave::embed::PoolRef;

use crate::broadcast::{BroadcastContext, broadcast_in, spawn_broadcast_in};
use crate::current::{self, Yield};
use crate::scope::{Scope, ScopeFifo};
use crate::spawn::{spawn_fifo_in, spawn_in};

/// A set of worker threads, made by a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder).
///
/// Dropping it does not wait. Its threads finish the work that was spawned, and then exit.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(rayon_core::current_num_threads), 3);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPool(pub(crate) ForkJoinPool);

impl ThreadPool {
    #[inline]
    fn as_pool(&self) -> PoolRef<'_> {
        PoolRef::from(&self.0)
    }

    /// Answers only on one of this pool's threads.
    #[inline]
    fn if_current<R>(&self, f: impl FnOnce() -> Option<R>) -> Option<R> {
        self.as_pool().is_current().then(f)?
    }

    /// Runs `op` on one of this pool's threads, where the free functions and parallel iterators use
    /// this pool. A panic in `op` continues in the caller.
    ///
    /// A worker of another pool runs that pool's jobs while it waits here.
    #[inline]
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        self.as_pool().install(op)
    }

    /// [`join`](crate::join()), in this pool.
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join(a, b))
    }

    /// [`scope`](crate::scope()), in this pool.
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo), in this pool.
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope), with the jobs in this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::run(self.as_pool(), op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), with the jobs in this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::run(self.as_pool(), op)
    }

    /// [`spawn`](crate::spawn()), in this pool.
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn_in(self.as_pool(), op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo), in this pool.
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn_fifo_in(self.as_pool(), op);
    }

    /// [`broadcast`](crate::broadcast()), in this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast_in(self.as_pool(), op)
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast), in this pool.
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        spawn_broadcast_in(self.as_pool(), op);
    }

    /// How many threads this pool has.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.as_pool().num_threads()
    }

    /// [`current_thread_index`](crate::current_thread_index), or `None` outside this pool.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.if_current(current::current_thread_index)
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), or `None`
    /// outside this pool.
    #[inline]
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.if_current(current::current_thread_has_pending_tasks)
    }

    /// [`yield_now`](crate::yield_now), or `None` outside this pool.
    pub fn yield_now(&self) -> Option<Yield> {
        self.if_current(current::yield_now)
    }

    /// [`yield_local`](crate::yield_local), or `None` outside this pool.
    pub fn yield_local(&self) -> Option<Yield> {
        self.if_current(current::yield_local)
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("num_threads", &self.current_num_threads())
            .field("scheduler", &"forkweave")
            .finish()
    }
}
