//! The scope whose jobs start in the order of spawning.
//!
//! A job goes in its spawner's queue, and an ordinary job is spawned in its place that runs
//! whichever entry of that queue is the oldest by then.
#![expect(unsafe_code)]

use std::fmt;
use std::ptr::NonNull;

use crossbeam_queue::SegQueue;
use forkweave::embed::PoolRef;

use super::Scope;
use crate::broadcast::BroadcastContext;
use crate::current::{current_thread_index, with_pool};
use crate::queued::{Queued, queued};

/// Like [`scope`](super::scope), but the jobs that one thread spawns start in the order of spawning.
///
/// ```
/// let order = std::sync::Mutex::new(Vec::new());
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).build()?;
/// pool.install(|| {
///     rayon_core::scope_fifo(|s| {
///         s.spawn_fifo(|_| order.lock().unwrap().push("first"));
///         s.spawn_fifo(|_| order.lock().unwrap().push("second"));
///     })
/// });
/// assert_eq!(*order.lock().unwrap(), ["first", "second"]);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
///
/// A job cannot borrow what ends before the scope does:
///
/// ```compile_fail,E0373
/// rayon_core::scope_fifo(|s| {
///     let local = 1;
///     s.spawn_fifo(|_| println!("{local}"));
/// });
/// ```
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    with_pool(|pool| pool.install(|| in_place_scope_fifo(op)))
}

/// Like [`scope_fifo`], but `op` runs on the calling thread, even outside the pool.
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    with_pool(|pool| ScopeFifo::run(pool, op))
}

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope_fifo`].
pub struct ScopeFifo<'scope> {
    scope: Borrowed<Scope<'scope>>,
    /// By thread index.
    queues: Borrowed<[Queue<'scope>]>,
}

type Queue<'scope> = SegQueue<Queued<dyn FnMut(&ScopeFifo<'scope>) + Send + 'scope>>;

impl<'scope> ScopeFifo<'scope> {
    pub(crate) fn run<R>(pool: PoolRef<'_>, op: impl FnOnce(&Self) -> R) -> R {
        let queues: Box<[Queue<'_>]> = (0..pool.num_threads()).map(|_| Queue::new()).collect();
        // SAFETY: only `op` and the scope's jobs get a copy, and they all end before `Scope::run`
        // returns or unwinds.
        let queues = unsafe { Borrowed::new(&*queues) };
        Scope::run(pool, |scope| Self::lend(scope, queues, op))
    }

    #[inline]
    fn lend<R>(
        scope: &Scope<'scope>,
        queues: Borrowed<[Queue<'scope>]>,
        f: impl FnOnce(&Self) -> R,
    ) -> R {
        // SAFETY: `f` cannot keep the handle, and no method copies this field out of it.
        let scope = unsafe { Borrowed::new(scope) };
        f(&Self { scope, queues })
    }

    /// Spawns a job, which starts after those that this thread has already spawned in this scope.
    #[inline]
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        let queues = self.queues;
        // Sharing a queue keeps each thread's order too, so any will do for an outside thread.
        let index = current_thread_index().filter(|&index| index < queues.get().len());
        let index = index.unwrap_or(0);
        queues.get()[index].push(queued!(body, scope: &ScopeFifo<'scope>));
        self.scope.get().spawn(move |scope| {
            let mut oldest = queues.get()[index].pop().expect("an entry for each job");
            Self::lend(scope, queues, &mut *oldest);
        });
    }

    /// Spawns a job on each of the pool's threads.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let queues = self.queues;
        self.scope.get().spawn_broadcast(move |scope, context| {
            Self::lend(scope, queues, |scope| body(scope, context));
        });
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").finish_non_exhaustive()
    }
}

/// A shared reference without its lifetime, for which rayon's `ScopeFifo` has no parameter.
struct Borrowed<T: ?Sized>(NonNull<T>);

// SAFETY: as for `&T`.
unsafe impl<T: Sync + ?Sized> Send for Borrowed<T> {}
// SAFETY: as for `&T`.
unsafe impl<T: Sync + ?Sized> Sync for Borrowed<T> {}

impl<T: ?Sized> Borrowed<T> {
    /// # Safety
    ///
    /// No copy of the result is used after the borrow of `target` could have ended.
    #[inline]
    unsafe fn new(target: &T) -> Self {
        Self(target.into())
    }

    #[inline]
    fn get(&self) -> &T {
        // SAFETY: as the caller of `new` promised.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> Copy for Borrowed<T> {}

impl<T: ?Sized> Clone for Borrowed<T> {
    fn clone(&self) -> Self {
        *self
    }
}
