//! What pools leave in a process, and what `fork()` leaves of them.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use forkweave::{ForkJoinPool, Pinning, blocking, spawn};

use crate::common::{
    assert_mentions, await_thread_count, check_parallel_sum, check_workers_meet, count_in_process,
    for_each, hold_places, pool,
};
use crate::support::{Latch, PATIENCE, in_own_process, payload_text};

#[test]
fn dropped_pools_leave_no_thread_or_descriptor() {
    in_own_process(|| {
        let (threads, descriptors) = (count_in_process("task"), count_in_process("fd"));
        for _ in 0..100 {
            let (pool, all) = (pool(2), Latch::new(4));
            pool.install(|| for_each(0..4, &|_| blocking(|| all.meet())));
            let gate = hold_places(&pool, 2);
            pool.spawn_urgent(move || gate.open());
        }
        await_thread_count(threads);
        assert_eq!(count_in_process("fd"), descriptors);
    });
}

#[test]
fn a_refused_build_leaves_no_thread() {
    in_own_process(|| {
        let (threads, usable) = (count_in_process("task"), rustix::thread::sched_getcpu());
        let cores = Pinning::Cores(vec![usable, usize::MAX]);
        ForkJoinPool::builder()
            .threads(2)
            .pinning(cores)
            .build()
            .unwrap_err();
        await_thread_count(threads);
    });
}

#[test]
fn callers_that_come_and_go_add_no_threads() {
    in_own_process(|| {
        check_parallel_sum(100);
        let threads = count_in_process("task");
        for _ in 0..300 {
            thread::spawn(|| check_parallel_sum(100)).join().unwrap();
        }
        await_thread_count(threads);
    });
}

/// Runs `body` in a child made by `fork()`, and fails if it panics or hangs.
#[expect(unsafe_code, reason = "only libc can fork")]
fn in_forked_child(body: impl FnOnce()) {
    // SAFETY: no other test runs in this process, so the only locks that the child can find held
    // are the library's, which is the thing under test. The child never returns from here.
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
    assert_eq!(status, 0, "the forked child failed");
}

fn works_or_names_the_fork(call: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
        assert_mentions(payload_text(&*payload), &["fork()"]);
    }
}

#[test]
fn pools_work_or_refuse_clearly_after_fork() {
    in_own_process(|| {
        let sum = || check_parallel_sum(100_000);
        let mut own = Some(pool(2));
        sum();
        own.as_ref().unwrap().install(sum);

        in_forked_child(|| {
            let inherited = own.take().unwrap();
            works_or_names_the_fork(sum);
            works_or_names_the_fork(|| inherited.install(sum));
            works_or_names_the_fork(|| inherited.scope(|scope| scope.spawn(|_| sum())));
            works_or_names_the_fork(|| spawn(sum).wait().unwrap());
            works_or_names_the_fork(|| inherited.spawn(sum).wait().unwrap());
            drop(inherited);

            let fresh = pool(2);
            check_workers_meet(&fresh, 2);
            let both = Latch::new(2);
            fresh.join(|| both.meet(), || both.meet());
        });

        sum();
        check_workers_meet(&own.unwrap(), 2);
    });
}
