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
//!
//! # If the system refuses later
//!
//! A seccomp filter may arrive while threads are relying on the barrier. Nothing stands in for it then:
//! forcing context switches, for one, only seems to work in a sandbox such as gVisor, and a barrier that
//! did not happen lets a thief read a freed frame. So `heavy` reports the failure, and the thief leaves
//! the frames to their owner, which loses parallelism but no work. The owner sees the thief's request at
//! its next fork or join, and uses fences from then on.

use super::os;
use crate::sync::atomic::{AtomicBool, Ordering, fence};

#[cfg(not(forkweave_loom))]
static ASYMMETRIC: AtomicBool = AtomicBool::new(false);
#[cfg(forkweave_loom)]
loom::lazy_static! {
    static ref ASYMMETRIC: AtomicBool = AtomicBool::new(os::register_barrier());
}

/// Asks the system for the barrier. Call it before starting a pool's threads: on Linux the first call
/// takes a microsecond in a process with one thread, and milliseconds with more.
pub(crate) fn register() {
    cfg_select! {
        forkweave_loom => {
            let _ = &*ASYMMETRIC;
        }
        _ => {
            static FIRST_CALL: crate::sync::OnceLock<()> = crate::sync::OnceLock::new();
            FIRST_CALL.get_or_init(|| ASYMMETRIC.store(os::register_barrier(), Ordering::Relaxed));
            // A pool that is built after a refusal should use fences from the start.
            if is_asymmetric() && !os::register_barrier() {
                ASYMMETRIC.store(false, Ordering::Relaxed);
            }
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
/// A refusal takes a short sleep, so the caller may retry in a loop.
#[must_use]
pub(crate) fn heavy() -> bool {
    fence(Ordering::SeqCst);
    let done = os::process_barrier();
    if !done {
        ASYMMETRIC.store(false, Ordering::Relaxed);
    }
    fence(Ordering::SeqCst);
    done
}
