//! `fork()` while other threads are in the middle of a pool's protocols, and may hold its locks.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use forkweave::{RejectReason, Task, blocking, par};

use crate::pools::{Kind, Pool, check_forks};
use crate::scaled;
use crate::support::Latch;
use crate::support::fork::{in_forked_child, works_or_names_the_fork};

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
