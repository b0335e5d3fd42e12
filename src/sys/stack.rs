//! Where a thread's stack ends, and running code on another one.
#![expect(unsafe_code)]

use std::ops::Range;

pub(crate) use segment::Segment;

/// An address at the top of the calling thread's stack, which grows downwards.
#[inline(always)]
pub(crate) fn pointer() -> usize {
    // A local's address would do, but it costs a stack slot, and a sanitizer moves locals away.
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            let address: usize;
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags)) };
            address
        }
        all(target_arch = "aarch64", not(miri)) => {
            let address: usize;
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags)) };
            address
        }
        _ => {
            let local = std::mem::MaybeUninit::<u8>::uninit();
            local.as_ptr().addr()
        }
    }
}

/// The addresses of the calling thread's own stack. `None` if the system does not say, or if
/// nothing could be done about it.
pub(crate) fn thread_stack() -> Option<Range<usize>> {
    // loom's and the simulator's threads are coroutines, which are not on the thread's stack.
    (Segment::IS_SUPPORTED && !cfg!(any(forkweave_loom, forkweave_sim, miri)))
        .then(reported_stack)?
}

fn reported_stack() -> Option<Range<usize>> {
    cfg_select! {
        any(target_os = "linux", target_os = "android", target_os = "netbsd") => {
            let mut attributes = std::mem::MaybeUninit::uninit();
            let (mut end, mut size) = (std::ptr::null_mut(), 0);
            // SAFETY: the attributes are read and destroyed only if the first call has set them.
            unsafe {
                if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                    return None;
                }
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut end, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
            (size > 0).then(|| end.addr()..end.addr() + size)
        }
        target_vendor = "apple" => {
            // SAFETY: the calling thread is alive.
            unsafe {
                let thread = libc::pthread_self();
                let top = libc::pthread_get_stackaddr_np(thread).addr();
                Some(top - libc::pthread_get_stacksize_np(thread)..top)
            }
        }
        windows => {
            let (mut low, mut high) = (0, 0);
            // SAFETY: both pointers are valid for writing.
            unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut low, &mut high) };
            Some(low..high)
        }
        _ => { None }
    }
}

cfg_select! {
    // The same targets as in Cargo.toml.
    any(
        all(any(unix, windows), any(target_arch = "x86_64", target_arch = "x86")),
        all(unix, any(target_arch = "aarch64", target_arch = "riscv64", target_arch = "loongarch64")),
        all(target_os = "linux", target_arch = "arm"),
    ) => {
        mod segment {
            use std::io;

            use corosensei::stack::{DefaultStack, Stack};

            use crate::panic::{Payload, catch};

            /// A piece of call stack, above a guard page.
            pub(crate) struct Segment {
                stack: DefaultStack,
                size: usize,
            }

            impl Segment {
                pub(super) const IS_SUPPORTED: bool = true;

                pub(crate) fn map(size: usize) -> io::Result<Self> {
                    DefaultStack::new(size).map(|stack| Self { stack, size })
                }

                pub(crate) fn size(&self) -> usize {
                    self.size
                }

                /// Its lowest address.
                pub(crate) fn end(&self) -> usize {
                    self.stack.base().get() - self.size
                }

                pub(crate) fn run(&mut self, f: &mut dyn FnMut()) -> Result<(), Payload> {
                    corosensei::on_stack(&mut self.stack, || catch(f))
                }
            }
        }
    }
    _ => {
        mod segment {
            use std::io;

            use crate::panic::Payload;

            /// There are none on this target.
            pub(crate) enum Segment {}

            impl Segment {
                pub(super) const IS_SUPPORTED: bool = false;

                pub(crate) fn map(_size: usize) -> io::Result<Self> {
                    Err(io::ErrorKind::Unsupported.into())
                }

                pub(crate) fn size(&self) -> usize {
                    match *self {}
                }

                pub(crate) fn end(&self) -> usize {
                    match *self {}
                }

                pub(crate) fn run(&mut self, _f: &mut dyn FnMut()) -> Result<(), Payload> {
                    match *self {}
                }
            }
        }
    }
}
