//! Lets one part of a `try_join`, a `try_scope` or the like cancel the others.
//!
//! A recursion makes one of these at each level, and checks at each level too. So that a check need
//! not ask them all, each thread counts those of its own that are cancelled and still exist. While
//! that count is zero, a check skips any number of them with one load.

use crossbeam_utils::CachePadded;

use super::CancelToken;
use crate::panic::catch;
use crate::sync::OnceLock;
use crate::sync::atomic::{AtomicUsize, Ordering};

/// The cancellation that the parts of one call share. It allocates only when used.
pub(crate) struct CancelGroup {
    token: OnceLock<CancelToken>,
    /// That of the thread that made it.
    failures: &'static Failures,
    /// How much this one has added to `failures`.
    counted: AtomicUsize,
}

impl Default for CancelGroup {
    #[inline]
    fn default() -> Self {
        Self {
            token: OnceLock::new(),
            failures: Failures::of_this_thread(),
            counted: AtomicUsize::new(0),
        }
    }
}

impl CancelGroup {
    pub(crate) fn cancel(&self) {
        if !self.is_cancelled() {
            // Before the token's flag, whose release then shows the count to all who see the flag.
            self.failures.0.fetch_add(1, Ordering::Relaxed);
            self.counted.fetch_add(1, Ordering::Relaxed);
            self.token().cancel();
        }
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.token.get().is_some_and(CancelToken::is_requested)
    }

    #[inline]
    pub(crate) fn cancel_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.cancel();
            std::panic::resume_unwind(payload)
        })
    }

    pub(super) fn token(&self) -> &CancelToken {
        self.token.get_or_init(CancelToken::new)
    }

    /// Whether [`has_no_cancelled_peer`](Self::has_no_cancelled_peer) answers for both.
    #[inline]
    pub(super) fn is_peer_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.failures, other.failures)
    }

    /// True only if neither this nor any of its peers is cancelled.
    #[inline]
    pub(super) fn has_no_cancelled_peer(&self) -> bool {
        self.failures.0.load(Ordering::Relaxed) == 0
    }
}

impl Drop for CancelGroup {
    #[inline]
    fn drop(&mut self) {
        let counted = self.counted.load(Ordering::Relaxed);
        if counted > 0 {
            self.failures.0.fetch_sub(counted, Ordering::Relaxed);
        }
    }
}

struct Failures(CachePadded<AtomicUsize>);

impl Failures {
    /// The counts are static, since other threads write them. They are dealt out in turn, and two
    /// threads that share one only make each other's checks take the longer way.
    #[cfg(not(forkweave_loom))]
    #[inline]
    fn of_this_thread() -> &'static Self {
        static COUNTS: [Failures; 256] =
            [const { Failures(CachePadded::new(AtomicUsize::new(0))) }; 256];
        static DEALT: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static OWN: &'static Failures =
                &COUNTS[DEALT.fetch_add(1, Ordering::Relaxed) % COUNTS.len()];
        }
        OWN.with(|own| *own)
    }

    /// loom's atomics cannot be static.
    #[cfg(forkweave_loom)]
    fn of_this_thread() -> &'static Self {
        loom::thread_local! {
            static OWN: &'static Failures = Box::leak(Box::new(Failures(CachePadded::default())));
        }
        OWN.with(|own| *own)
    }
}
