//! `fork()` while other threads are in the middle of a pool's protocols, and may hold its locks.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use forkweave::{RejectReason, Task, blocking, par};

use crate::pools::{Kind, Pool, check_forks};
use crate::scaled;
use crate::support::{Latch, PATIENCE, payload_text};

#[expect(unsafe_code, reason = "only libc can fork")]
fn in_forked_child(body: impl FnOnce()) {
    // SAFETY: the other threads use only the library, whose locks are the thing under test, and
    // the allocator, which is ready for this. The child never returns from here.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    assert_eq!(status, 0, "the child failed, or hung if this is 14");
}

fn works_or_names_the_fork(call: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
        assert!(payload_text(&*payload).contains("fork()"));
    }
}

fn use_inherited(pool: &Pool, tasks: [Task<()>; 3]) {
    let [waited, cancelled, dropped] = tasks;
    works_or_names_the_fork(|| _ = waited.wait());
    works_or_names_the_fork(|| _ = cancelled.cancel_and_wait());
    drop(dropped);
    assert_eq!(pool.try_submit(|| ()).unwrap_err(), RejectReason::Forked);
    works_or_names_the_fork(check_forks);
    works_or_names_the_fork(|| pool.install(|| blocking(check_forks)));
    works_or_names_the_fork(|| _ = pool.install(|| par::for_each_with(0..9, || (), |(), _| ())));
    works_or_names_the_fork(|| _ = pool.describe());
    pool.shutdown_now();
    pool.await_termination(Duration::MAX);
}

fn a_child_of_a_busy_process_never_hangs(kind: Kind) {
    let (pool, stop) = (Pool::new(kind, 2), AtomicBool::new(false));
    // No thread may be starting at the fork: the standard library holds a lock then.
    pool.hold(2).open();
    pool.run(check_forks);
    let started = Latch::new(3);
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                started.count_down();
                while !stop.load(Ordering::Relaxed) {
                    pool.submit(|| ()).cancel();
                    pool.run(|| ());
                    pool.install(|| forkweave::join(|| pool.describe(), || ()));
                }
            });
        }
        started.meet();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            for _ in 0..scaled(600) {
                let tasks = [(); 3].map(|()| pool.submit(|| ()));
                in_forked_child(|| {
                    use_inherited(&pool, tasks);
                    Pool::new(kind, 2).hold(2).open();
                });
            }
        }));
        stop.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    pool.hold(2).open();
}

test_kinds!(in_own_process, all: a_child_of_a_busy_process_never_hangs);
