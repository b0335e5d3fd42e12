//! A waiter that has nothing to help with leaves its core to other work, within the pool's bound.

use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::thread;

use forkweave::{ForkJoinPool, current_thread_index, join, scope, spawn};

use crate::common::{Crowd, check_workers_meet, hold_permits, pool};
use crate::support::{Latch, watchdog};

type Half<'a> = &'a (dyn Fn() + Sync);

/// Each runs the first half, and offers the second to other threads.
const FORKS: [fn(Half<'_>, Half<'_>); 2] = [
    |first, second| _ = join(first, second),
    |first, second| scope(|scope| (scope.spawn(|_| second()), first()).1),
];

/// Forks `depth` times, each time waiting until the second half has been stolen.
fn chain(fork: fn(Half<'_>, Half<'_>), depth: usize, leaf: Half<'_>) {
    if depth == 0 {
        return leaf();
    }
    let stolen = Latch::new(2);
    fork(&|| stolen.meet(), &|| {
        stolen.meet();
        chain(fork, depth - 1, leaf);
    });
    assert!(current_thread_index().is_some(), "the permit is shared");
}

#[test]
fn a_chain_of_waiters_leaves_all_permits_but_one_to_other_work() {
    for (fork, threads) in FORKS.into_iter().flat_map(|fork| [(fork, 2), (fork, 6)]) {
        watchdog(move || {
            let (pool, gate) = (pool(threads), Mutex::new(None));
            let leaf = || *gate.lock().unwrap() = Some(hold_permits(&pool, threads - 1));
            // The other work is still running as the chain unwinds.
            pool.install(|| chain(fork, 2 * threads, &leaf));
            gate.into_inner().unwrap().unwrap().open();
            check_workers_meet(&pool, threads);
        });
    }
}

#[test]
fn handing_permits_over_never_exceeds_the_bound() {
    fn tree(fork: fn(Half<'_>, Half<'_>), seed: u64, depth: u32, crowd: &Crowd) {
        let compute = || crowd.during(|| (0..1 << (seed % 14)).for_each(|n| _ = black_box(n)));
        if depth > 0 {
            let child = |n| move || tree(fork, seed * 31 % 1009 + n, depth - 1, crowd);
            fork(&child(1), &child(2));
        }
        compute();
    }
    for fork in FORKS {
        watchdog(move || {
            let (pool, crowd) = (pool(3), Arc::new(Crowd::default()));
            let tasks = Vec::from_iter((0..60).map(|seed| {
                let crowd = Arc::clone(&crowd);
                pool.spawn(move || tree(fork, seed, 4, &crowd))
            }));
            tasks.into_iter().for_each(|task| task.wait().unwrap());
            assert!(crowd.peak() <= 3, "{} ran at once", crowd.peak());
        });
    }
}

#[test]
fn a_sleeping_waiter_does_not_count_against_the_queues_capacity() {
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(2).queue_capacity(1);
        let pool = builder.build().unwrap();
        let leaf = || {
            // This runs on the waiter's permit, so the waiter is asleep.
            hold_permits(&pool, 1).open();
            let outsider = || pool.try_spawn(|| ()).is_ok();
            assert!(thread::scope(|threads| threads
                .spawn(outsider)
                .join()
                .unwrap()));
        };
        pool.install(|| chain(FORKS[0], 1, &leaf));
    });
}

#[test]
fn a_start_hook_may_come_out_of_a_join_with_another_permit() {
    watchdog(|| {
        let (other_started, released, ended) = (Latch::new(1), Latch::new(1), Latch::new(1));
        let hook_ended = ended.clone();
        let hook = move |index| {
            if index == 0 {
                let (started, held) = (other_started.clone(), released.clone());
                let other = move || (started.count_down(), held.wait());
                chain(FORKS[0], 1, &|| {
                    (drop(spawn(other.clone())), other_started.wait()).1
                });
                released.count_down();
                hook_ended.count_down();
            }
        };
        let builder = ForkJoinPool::builder().threads(2).on_thread_start(hook);
        let pool = builder.build().unwrap();
        ended.wait();
        (0..20).for_each(|_| check_workers_meet(&pool, 2));
    });
}
