//! Windows, macOS and the rest, where new threads and processes do not inherit a pin.

use std::sync::atomic::{Ordering, compiler_fence, fence};

/// The CPUs that the process may run on, in ascending order. Empty if the system will not say.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    cores.into_iter().map(|core| core.id).collect()
}

#[inline]
pub(crate) fn current_cpu() -> Option<usize> {
    None
}

pub(crate) fn replace_cpus(_old: &[usize], _new: &[usize]) -> bool {
    false
}

pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    f()
}

#[inline(always)]
pub(super) fn light_barrier() {
    if cfg!(windows) {
        compiler_fence(Ordering::SeqCst);
    } else {
        fence(Ordering::SeqCst);
    }
}

pub(super) fn register_barrier() -> bool {
    true
}

/// Elsewhere than on Windows the light half is a full fence, which leaves nothing to do.
#[cfg_attr(windows, expect(unsafe_code))]
pub(super) fn process_barrier() -> bool {
    #[cfg(windows)]
    // SAFETY: the call takes no arguments and has no preconditions.
    unsafe {
        windows_sys::Win32::System::Threading::FlushProcessWriteBuffers();
    }
    true
}

pub(super) fn slow_process_barrier() -> bool {
    false
}
