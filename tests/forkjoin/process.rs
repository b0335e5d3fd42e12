//! What pools leave in a process, and what `fork()` leaves of them.

use std::thread;

use forkweave::{ForkJoinPool, Pinning, blocking, spawn};

use crate::common::{
    await_thread_count, check_parallel_sum, check_workers_meet, count_in_process, for_each,
    hold_permits, pool,
};
use crate::support::fork::{in_forked_child, works_or_names_the_fork};
use crate::support::{Latch, in_own_process, wait_until};

#[test]
fn dropped_pools_leave_no_thread_or_descriptor() {
    in_own_process(|| {
        let (threads, descriptors) = (count_in_process("task"), count_in_process("fd"));
        for _ in 0..100 {
            let (pool, all) = (pool(2), Latch::new(4));
            pool.install(|| for_each(0..4, &|_| blocking(|| all.meet())));
            let gate = hold_permits(&pool, 2);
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
fn callers_that_come_and_go_leave_no_threads_behind() {
    in_own_process(|| {
        check_parallel_sum(100);
        // The pool may keep a spare for each worker that has slept in a `join`, and one more.
        let most = count_in_process("task") + forkweave::current_num_threads() + 1;
        for _ in 0..300 {
            thread::spawn(|| check_parallel_sum(100)).join().unwrap();
        }
        wait_until("the threads are gone", || count_in_process("task") <= most);
    });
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
