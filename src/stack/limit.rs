//! How much stack all the threads in one pool may add between them.

use std::ops::RangeInclusive;
use std::thread;

use crate::exhaustion::{Cause, StackExhausted};
use crate::scoped_ref::ScopedRef;
use crate::sync::const_thread_local;
use crate::sync::unmodelled::{AtomicUsize, Ordering::Relaxed};

/// The default for `max_stack_growth`.
pub(crate) const DEFAULT_LIMIT: usize = if usize::BITS < 64 {
    256 << 20
} else {
    u32::MAX as usize
};

/// Shared by the threads that are in no fork-join pool.
static OUTSIDE: Limit = Limit::new(DEFAULT_LIMIT, || false);

const_thread_local! {
    static CURRENT: ScopedRef<'static, Limit> = ScopedRef::new(&OUTSIDE);
}

/// The least that destructors may add beyond the limit.
const LEAST_OVERDRAFT: usize = 8 << 20;

pub(crate) struct Limit {
    bytes: usize,
    used: AtomicUsize,
    /// Whether the calling thread's recursion has run out of stack on another thread.
    is_in_runaway: fn() -> bool,
}

impl Limit {
    pub(crate) const fn new(bytes: usize, is_in_runaway: fn() -> bool) -> Self {
        Self {
            bytes,
            used: AtomicUsize::new(0),
            is_in_runaway,
        }
    }

    /// Runs `f` so that the segments which it adds are charged to this limit.
    #[inline]
    pub(crate) fn apply<R>(&self, f: impl FnOnce() -> R) -> R {
        CURRENT.with(|current| current.replace_during(self, f))
    }

    /// Like [`apply`](Self::apply), for the rest of the thread's life.
    pub(crate) fn apply_for_good(&'static self) {
        CURRENT.with(|current| current.set(self));
    }

    /// Takes the largest of `sizes` that is left.
    fn take(&self, sizes: RangeInclusive<usize>) -> Result<usize, Cause> {
        let allowed = if thread::panicking() {
            // The caller is a destructor, perhaps one that an exhaustion is running, and a second panic
            // would abort the process.
            self.bytes.saturating_add(self.bytes.max(LEAST_OVERDRAFT))
        } else if (self.is_in_runaway)() {
            return Err(Cause::Sibling);
        } else {
            self.bytes
        };
        let grant = |used: usize| allowed.saturating_sub(used).min(*sizes.end());
        let take = |used| sizes.contains(&grant(used)).then(|| used + grant(used));
        let used = self.used.fetch_update(Relaxed, Relaxed, take);
        used.map(grant).map_err(|_| Cause::Limit(self.bytes))
    }
}

/// Calls `f` with the largest of `sizes` that the current limit allows, which is charged meanwhile.
pub(super) fn charge(sizes: RangeInclusive<usize>, f: impl FnOnce(usize)) {
    let charge = |limit: &Limit| {
        let size = (limit.take(sizes)).unwrap_or_else(|cause| StackExhausted::new(cause).raise());
        scopeguard::defer! { limit.used.fetch_sub(size, Relaxed); }
        f(size);
    };
    CURRENT.with(|current| current.with(charge));
}
