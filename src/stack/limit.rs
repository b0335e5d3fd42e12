//! How much stack all the threads in one pool may add between them.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::ptr;

use crate::exhaustion::{Cause, StackExhausted};
use crate::sync::const_thread_local;
use crate::sync::unmodelled::{AtomicUsize, Ordering::Relaxed};

/// The default for `max_stack_growth`.
pub(crate) const DEFAULT_LIMIT: usize = if usize::BITS < 64 {
    256 << 20
} else {
    u32::MAX as usize
};

/// Shared by the threads that are in no fork-join pool.
static OUTSIDE: Limit = Limit::new(DEFAULT_LIMIT);

const_thread_local! {
    /// Null, or borrowed by the innermost `apply` on this thread.
    static CURRENT: Cell<*const Limit> = Cell::new(ptr::null());
}

pub(crate) struct Limit {
    bytes: usize,
    used: AtomicUsize,
}

impl Limit {
    pub(crate) const fn new(bytes: usize) -> Self {
        Self {
            bytes,
            used: AtomicUsize::new(0),
        }
    }

    /// Runs `f` so that the segments which it adds are charged to this limit.
    #[inline]
    pub(crate) fn apply<R>(&self, f: impl FnOnce() -> R) -> R {
        let outer = CURRENT.with(|current| current.replace(self));
        let _restore = scopeguard::guard(outer, |outer| CURRENT.with(|current| current.set(outer)));
        f()
    }

    /// Like [`apply`](Self::apply), for the rest of the thread's life.
    pub(crate) fn apply_for_good(&'static self) {
        CURRENT.with(|current| current.set(self));
    }
}

/// Calls `f` with the largest of `sizes` that the current limit allows, which is charged meanwhile.
pub(super) fn charge(sizes: RangeInclusive<usize>, f: impl FnOnce(usize)) {
    // SAFETY: the pointer is null, static, or borrowed by a call that outlives this one.
    let Limit { bytes, used } = unsafe { CURRENT.with(Cell::get).as_ref() }.unwrap_or(&OUTSIDE);
    let grant = |used: usize| (bytes - used).min(*sizes.end());
    let take = |used| sizes.contains(&grant(used)).then(|| used + grant(used));
    let Ok(size) = used.fetch_update(Relaxed, Relaxed, take).map(grant) else {
        StackExhausted::new(Cause::Limit(*bytes)).raise()
    };
    scopeguard::defer! { used.fetch_sub(size, Relaxed); }
    f(size);
}
