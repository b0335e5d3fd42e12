//! Windows, macOS and the rest, where new threads and processes do not inherit a pin.

use crate::sync::atomic::{Ordering, compiler_fence, fence};

/// The CPUs that the process may run on, in ascending order. Empty if the system will not say.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    cores.into_iter().map(|core| core.id).collect()
}

#[inline]
pub(crate) fn current_cpu() -> Option<usize> {
    None
}

/// Pins the calling thread to `cpu` until the result is dropped, if the system agrees.
#[cfg(windows)]
#[expect(unsafe_code)]
pub(crate) fn pin_for_now(cpu: usize) -> Option<impl Sized> {
    use windows_sys::Win32::System::Threading::{GetCurrentThread, SetThreadAffinityMask};
    // SAFETY: the handle stands for the calling thread, and any mask may be asked for.
    let replace_mask = |mask| unsafe { SetThreadAffinityMask(GetCurrentThread(), mask) };
    let own = replace_mask(1_usize.checked_shl(cpu as u32)?);
    (own != 0).then(|| scopeguard::guard(own, move |own| _ = replace_mask(own)))
}

/// Nothing here can undo a pin.
#[cfg(not(windows))]
pub(crate) fn pin_for_now(_cpu: usize) -> Option<()> {
    None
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
