//! Stopping this process's threads at arbitrary instructions, as a busy kernel might.
//!
//! The signal also makes their system calls fail with `EINTR`.
#![expect(unsafe_code, reason = "only libc can handle signals")]

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, mem, ptr, thread};

use fastrand::Rng;

extern "C" fn stall(_signal: libc::c_int) {
    let pause = libc::timespec {
        tv_sec: 0,
        tv_nsec: 200_000,
    };
    // SAFETY: `nanosleep` is async-signal-safe, and the interrupted code gets its `errno` back.
    unsafe {
        let errno = *libc::__errno_location();
        libc::nanosleep(&pause, ptr::null_mut());
        *libc::__errno_location() = errno;
    }
}

fn own_threads() -> Vec<libc::pid_t> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let id = |thread: fs::DirEntry| thread.file_name().to_str()?.parse().ok();
    threads.filter_map(id).collect()
}

/// Runs `body` while random threads are stalled.
pub fn during<T>(seed: u64, body: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is an action with no flags and an empty mask, and `stall` suits a handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = stall as extern "C" fn(_) as libc::sighandler_t;
        assert_eq!(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()), 0);
    }
    let (done, mut random) = (AtomicBool::new(false), Rng::with_seed(seed));
    thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for thread in own_threads().into_iter().filter(|_| random.u8(..4) == 0) {
                    // SAFETY: it reaches only a thread of this process, which has the handler.
                    unsafe {
                        libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGUSR1)
                    };
                }
                thread::sleep(Duration::from_micros(random.u64(100..600)));
            }
        });
        let result = body();
        done.store(true, Ordering::Relaxed);
        result
    })
}
