//! Noticing `fork()`, which copies a pool's memory but not its threads.

use crate::sync::unmodelled::{AtomicU32, Ordering};

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The process that something was created in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(all(unix, not(miri)))]
        count_forks();
        Self(GENERATION.load(Ordering::Relaxed))
    }

    /// False in a child made by `fork()`.
    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == GENERATION.load(Ordering::Relaxed)
    }
}

#[cfg(all(unix, not(miri)))]
#[expect(unsafe_code)]
fn count_forks() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTER: crate::sync::OnceLock<()> = crate::sync::OnceLock::new();
    // SAFETY: the handler only touches an atomic, so it is async-signal-safe.
    REGISTER.get_or_init(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
