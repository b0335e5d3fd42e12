//! Telling from outside whether another thread of the process is computing or blocked.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::time::Duration;

/// Names a thread to the system. It may be used after that thread has exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(pub(crate) u32);

impl OsThread {
    #[inline]
    pub(crate) fn current() -> Self {
        std::thread_local! {
            /// Asking takes a system call on Linux, and the answer changes only in a child of `fork()`.
            static CURRENT: Cell<Option<(super::Process, u32)>> = const { Cell::new(None) };
        }
        let known = CURRENT.get().filter(|(process, _)| process.is_current());
        let (process, id) = known.unwrap_or_else(|| (super::Process::current(), os::current()));
        CURRENT.set(Some((process, id)));
        Self(id)
    }

    /// How long the thread has run. On Windows it is only roughly so, since it counts cycles as
    /// nanoseconds. `None` where the system does not say.
    pub(crate) fn cpu_time(self) -> Option<Duration> {
        os::cpu_nanos(self.0).map(Duration::from_nanos)
    }

    /// Whether the thread is known to be running, or waiting only for a CPU.
    pub(crate) fn is_runnable(self) -> bool {
        let status = || std::fs::read_to_string(format!("/proc/self/task/{}/status", self.0));
        cfg!(target_os = "linux") && status().is_ok_and(|status| status.contains("\nState:\tR"))
    }
}

cfg_select! {
    all(target_os = "linux", not(miri)) => {
        mod os {
            pub(super) fn current() -> u32 {
                rustix::thread::gettid().as_raw_pid().cast_unsigned()
            }

            pub(super) fn cpu_nanos(thread: u32) -> Option<u64> {
                // The kernel's name for a thread's CPU clock. `pthread_getcpuclockid` gives the
                // same, but must not be asked about a thread that has exited.
                let clock = (!thread.cast_signed() << 3) | 6;
                let mut time = std::mem::MaybeUninit::uninit();
                // SAFETY: `time` is valid for writing, and is read only if the call has set it.
                let time = unsafe {
                    (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
                };
                Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
            }
        }
    }
    all(target_vendor = "apple", not(miri)) => {
        mod os {
            pub(super) fn current() -> u32 {
                // SAFETY: the calling thread is alive.
                unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) }
            }

            pub(super) fn cpu_nanos(thread: u32) -> Option<u64> {
                let mut info = std::mem::MaybeUninit::<libc::thread_basic_info>::uninit();
                let (flavor, mut count) = (libc::THREAD_BASIC_INFO as u32, libc::THREAD_BASIC_INFO_COUNT);
                // SAFETY: `info` has room for `count` words, and is read only if the call has set
                // it. A stale port is an error.
                let info = unsafe {
                    let result = libc::thread_info(thread, flavor, info.as_mut_ptr().cast(), &mut count);
                    (result == libc::KERN_SUCCESS).then(|| info.assume_init())?
                };
                let micros = |time: libc::time_value_t| time.seconds as u64 * 1_000_000 + time.microseconds as u64;
                Some((micros(info.user_time) + micros(info.system_time)) * 1000)
            }
        }
    }
    all(windows, not(miri)) => {
        mod os {
            use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

            use windows_sys::Win32::System::Threading::{
                GetCurrentThreadId, OpenThread, THREAD_QUERY_LIMITED_INFORMATION,
            };
            use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

            pub(super) fn current() -> u32 {
                // SAFETY: the call has no preconditions.
                unsafe { GetCurrentThreadId() }
            }

            pub(super) fn cpu_nanos(thread: u32) -> Option<u64> {
                // SAFETY: the call returns null or a handle that is ours to close.
                let handle = unsafe {
                    HandleOrNull::from_raw_handle(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, thread))
                };
                let (handle, mut cycles) = (OwnedHandle::try_from(handle).ok()?, 0);
                // SAFETY: the handle is open, and `cycles` is valid for writing.
                (unsafe { QueryThreadCycleTime(handle.as_raw_handle(), &mut cycles) } != 0).then_some(cycles)
            }
        }
    }
    _ => {
        mod os {
            pub(super) fn current() -> u32 {
                0
            }

            pub(super) fn cpu_nanos(_thread: u32) -> Option<u64> {
                None
            }
        }
    }
}
