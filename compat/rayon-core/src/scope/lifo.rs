//! The ordinary scope: forkweave's, under rayon's name.
#![expect(unsafe_code)]

use std::ptr;

use forkweave::embed::{self, PoolRef};

use crate::broadcast::{self, BroadcastContext};
use crate::current::with_pool;

/// Runs `op` in the current pool, or else the global one, and waits for the jobs that it spawns.
///
/// ```
/// let mut lengths = [0; 2];
/// rayon_core::scope(|s| {
///     for (word, length) in ["fork", "weave"].into_iter().zip(&mut lengths) {
///         s.spawn(move |_| *length = word.len());
///     }
/// });
/// assert_eq!(lengths, [4, 5]);
/// ```
///
/// A job cannot borrow what ends before the scope does:
///
/// ```compile_fail,E0373
/// rayon_core::scope(|s| {
///     let local = 1;
///     s.spawn(|_| println!("{local}"));
/// });
/// ```
///
/// # Panics
///
/// Every job runs even if some panic, and one of the panics continues once all have ended.
#[inline]
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    with_pool(|pool| pool.install(|| in_place_scope(op)))
}

/// Like [`scope`], but `op` runs on the calling thread, even outside the pool.
#[inline]
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    with_pool(|pool| Scope::run(pool, op))
}

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope`].
#[derive(Debug)]
#[repr(transparent)]
pub struct Scope<'scope>(forkweave::Scope<'scope>);

// SAFETY: only shared references to a scope are ever handed out, so none can be sent. The original
// is `Send`, and a bound may ask for that.
unsafe impl Send for Scope<'_> {}

impl<'scope> Scope<'scope> {
    #[inline]
    pub(crate) fn run<R>(pool: PoolRef<'_>, op: impl FnOnce(&Self) -> R) -> R {
        pool.in_place_scope(|scope| op(Self::wrap(scope)))
    }

    #[inline]
    fn wrap<'a>(scope: &'a forkweave::Scope<'scope>) -> &'a Self {
        // SAFETY: the wrapper is transparent, and both lifetimes are kept.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    pub(super) fn pool(&self) -> PoolRef<'_> {
        PoolRef::from(&self.0)
    }

    /// Spawns a job, which can spawn more through its argument.
    ///
    /// A worker runs its own newest job first, and thieves take the oldest.
    #[inline]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        self.0.spawn(|scope| body(Self::wrap(scope)));
    }

    /// Spawns a job on each of the pool's threads.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let num_threads = self.pool().num_threads();
        for (index, body) in broadcast::shares(body, num_threads) {
            embed::scope_spawn_on(&self.0, index, move |scope| {
                body(Self::wrap(scope), BroadcastContext::new(index, num_threads));
            });
        }
    }
}
