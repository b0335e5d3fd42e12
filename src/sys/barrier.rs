//! The asymmetric barrier: a [`light`] half that costs nothing, and a [`heavy`] half that pays for
//! both.
//!
//! A `light` and a `heavy` order memory as two `SeqCst` fences would. `heavy` makes every running
//! thread of the process execute a full fence at some point in its instruction stream, and a
//! thread that is not running passed one when it was switched out. `light` stops the compiler from
//! moving accesses across it, so wherever that point falls, either the store before `light` is
//! visible when `heavy` returns, or the load after `light` sees what was stored before `heavy`.
//! The argument needs no more from the processor than precise interrupts, so it holds on ARM64 as
//! on x86-64.
//!
//! On a system that has no such call, both halves are plain fences. On one that has it but refuses,
//! [`is_asymmetric`] is false, and the light side must add a fence of its own.

use super::os;
use crate::sync::atomic::{AtomicBool, Ordering, fence};

#[cfg(not(forkweave_loom))]
static ASYMMETRIC: AtomicBool = AtomicBool::new(false);
#[cfg(forkweave_loom)]
loom::lazy_static! {
    static ref ASYMMETRIC: AtomicBool = AtomicBool::new(os::register_barrier());
}

/// Asks the system for the barrier. Call it before starting threads: on Linux it takes a
/// microsecond in a process with one thread, and milliseconds with more.
pub(crate) fn register() {
    cfg_select! {
        forkweave_loom => {
            let _ = &*ASYMMETRIC;
        }
        _ => {
            static REGISTER: std::sync::Once = std::sync::Once::new();
            REGISTER.call_once(|| ASYMMETRIC.store(os::register_barrier(), Ordering::Relaxed));
        }
    }
}

/// Whether [`light`] may stand in for a fence. Once a `heavy` has been refused it is false for good.
#[inline]
pub(crate) fn is_asymmetric() -> bool {
    ASYMMETRIC.load(Ordering::Relaxed)
}

#[inline(always)]
pub(crate) fn light() {
    os::light_barrier();
}

/// Returns false if the system refused, in which case only the caller's own thread was fenced.
#[must_use]
pub(crate) fn heavy() -> bool {
    fence(Ordering::SeqCst);
    let done = os::process_barrier() || {
        // A seccomp filter came later. Threads already in a job still rely on the barrier.
        ASYMMETRIC.store(false, Ordering::Relaxed);
        os::slow_process_barrier()
    };
    fence(Ordering::SeqCst);
    done
}
