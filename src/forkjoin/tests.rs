//! A bug of our own must never unwind a frame that another thread is using.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::{env, thread};

use super::enter::PoolHandle;
use super::{ForkJoinPool, join, scope, spawn};

type Half<'a> = &'a (dyn Fn() + Sync);

/// Runs the calling test again in a child process, in which the scheduler panics while `fork` waits for
/// its stolen second half.
fn check_aborts(fork: fn(Half<'_>, Half<'_>)) {
    const IS_CHILD: &str = "FORKWEAVE_TEST_CHILD";
    if env::var_os(IS_CHILD).is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([thread::current().name().unwrap(), "--exact"]);
        let status = child.env(IS_CHILD, "1").output().unwrap().status;
        return assert_eq!(status.signal(), Some(libc::SIGABRT));
    }
    let mut config = ForkJoinPool::builder()
        .threads(2)
        .into_settings()
        .check()
        .unwrap();
    let started = AtomicUsize::new(0);
    config.thread.refuse_spawn = Some(Arc::new(move || {
        assert!(
            started.fetch_add(1, SeqCst) < 2,
            "a bug in starting a spare"
        );
        false
    }));
    let pool = ForkJoinPool::from_handle(PoolHandle::start(config).unwrap());
    let job = move || {
        let stolen = Barrier::new(2);
        // The waiter gives up its permit, and the queued task makes it call for a spare.
        fork(&|| _ = (stolen.wait(), spawn(|| ())), &|| {
            stolen.wait();
            loop {
                thread::park();
            }
        });
    };
    // Without the abort, the child would end normally here or when the time runs out.
    _ = pool
        .spawn(job)
        .wait_timeout(std::time::Duration::from_secs(60));
    std::process::exit(0);
}

#[test]
fn our_own_panic_in_a_join_that_waits_aborts() {
    check_aborts(|first, second| _ = join(first, second));
}

#[test]
fn our_own_panic_in_a_scope_that_waits_aborts() {
    check_aborts(|first, second| scope(|scope| (scope.spawn(|_| second()), first()).1));
}
