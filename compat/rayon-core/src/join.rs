//! `join`, and telling its closures whether they have changed threads.

use std::marker::PhantomData;
use std::ptr;

/// Runs `a` and `b`, in parallel if another worker is free, and returns both results.
///
/// Outside any pool, the caller blocks while the global pool runs both. A worker that waits for a
/// stolen `b` runs only what `b` forked, so it may hold a lock across the call.
///
/// ```
/// let (low, high) = rayon_core::join(|| (1..=5).sum::<u32>(), || (6..=10).sum::<u32>());
/// assert_eq!(low + high, 55);
/// ```
///
/// # Panics
///
/// Both closures always run, and a panic continues once both have ended. If both panic, it is `a`'s.
#[inline(always)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    forkweave::join(a, b)
}

/// Like [`join`], and tells each closure whether it has moved to another thread.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).build()?;
/// let moved = pool.install(|| rayon_core::join_context(|a| a.migrated(), |b| b.migrated()));
/// assert_eq!(moved, (false, false));
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
#[inline(always)]
pub fn join_context<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let origin = ThreadMark::current();
    forkweave::join(
        move || a(FnContext::coming_from(origin)),
        move || b(FnContext::coming_from(origin)),
    )
}

/// What [`join_context`] tells a closure about where it runs.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    /// It describes one thread, so it is neither `Send` nor `Sync`.
    local: PhantomData<*mut ()>,
}

impl FnContext {
    #[inline(always)]
    fn coming_from(origin: ThreadMark) -> Self {
        Self {
            migrated: ThreadMark::current() != origin,
            local: PhantomData,
        }
    }

    /// Whether the closure runs on another thread than the one that called [`join_context`].
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Tells living threads apart by the address of a thread-local, which is far cheaper to get than a
/// `ThreadId`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ThreadMark(usize);

impl ThreadMark {
    #[inline(always)]
    fn current() -> Self {
        thread_local!(static MARK: u8 = const { 0 });
        Self(MARK.with(|mark| ptr::from_ref(mark).addr()))
    }
}
