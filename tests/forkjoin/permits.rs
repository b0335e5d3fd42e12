//! A pool runs at most `threads` jobs at once, whoever's threads they are on.

use std::sync::Mutex;
use std::thread;

use forkweave::{current_num_threads, current_thread_index, join, scope, spawn};

use crate::common::{Log, await_parked, for_each, hold_permits, in_pools, on_worker, pool};
use crate::support::{Latch, wait_until, watchdog};

#[test]
fn no_two_threads_hold_a_permit_at_once() {
    watchdog(|| {
        for threads in [1, 2, 3] {
            let pool = pool(threads);
            let permits: Vec<_> = (0..threads).map(|_| Mutex::new(())).collect();
            let leaf = |_| {
                let permit = &permits[current_thread_index().expect("a job holds a permit")];
                let _held = permit.try_lock().expect("nobody else holds this permit");
                thread::yield_now();
            };
            thread::scope(|callers| {
                for _ in 0..6 {
                    callers.spawn(|| {
                        for _ in 0..30 {
                            pool.install(|| for_each(0..8, &leaf));
                            pool.join(|| leaf(0), || leaf(1));
                            pool.scope(|scope| scope.spawn(|_| leaf(0)));
                        }
                    });
                }
            });
        }
    });
}

#[test]
fn permits_are_numbered_from_zero() {
    in_pools(&[4], || {
        let (all, indices) = (Latch::new(4), Log::new());
        for_each(0..4, &|_| {
            indices.push(current_thread_index());
            all.meet();
        });
        assert_eq!(indices.sorted(), [0, 1, 2, 3].map(Some));
    });
}

#[test]
fn a_caller_gives_its_permit_back() {
    watchdog(|| {
        let pool = pool(1);
        assert_eq!(current_thread_index(), None);
        assert_eq!(pool.install(current_thread_index), Some(0));
        assert_eq!(current_thread_index(), None);
        assert_eq!(on_worker(&pool, current_thread_index), Some(0));
    });
}

#[test]
fn a_caller_takes_a_free_permit_on_its_own_thread() {
    watchdog(|| {
        let pool = pool(2);
        await_parked(&pool);
        assert_eq!(
            pool.install(|| thread::current().id()),
            thread::current().id()
        );
    });
}

#[test]
fn a_caller_queues_when_no_permit_is_free() {
    watchdog(|| {
        let pool = pool(2);
        let gate = hold_permits(&pool, 2);
        thread::scope(|threads| {
            threads.spawn(|| pool.install(|| assert!(gate.is_open())));
            wait_until("the caller is queued", || pool.stats().injector_depth == 1);
            gate.open();
        });
    });
}

#[test]
fn a_job_queued_behind_a_caller_runs_when_it_leaves() {
    watchdog(|| {
        let (pool, ran) = (pool(1), Latch::new(1));
        await_parked(&pool);
        pool.install(|| {
            let ran = ran.clone();
            spawn(move || ran.count_down());
        });
        ran.wait();
    });
}

#[test]
fn entering_again_reuses_the_permit() {
    watchdog(|| {
        let pool = pool(1);
        let here = || (thread::current().id(), current_thread_index());
        pool.install(|| {
            assert_eq!(pool.install(here), here());
            assert_eq!(pool.join(here, here), (here(), here()));
            assert_eq!(pool.scope(|_| here()), here());
        });
    });
}

#[test]
fn free_functions_use_the_pool_that_they_are_called_in() {
    in_pools(&[13], || {
        let both = Latch::new(2);
        let size = || {
            both.meet();
            current_num_threads()
        };
        assert_eq!(join(size, size), (13, 13));
        assert_eq!(spawn(current_num_threads).wait().unwrap(), 13);
        scope(|scope| scope.spawn(|_| assert_eq!(current_num_threads(), 13)));
    });
}
