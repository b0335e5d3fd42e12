//! Calls from one pool into another.

use std::sync::Arc;
use std::thread;

use forkweave::{current_num_threads, current_thread_index, spawn};

use crate::common::{
    check_parallel_sum, fail, for_each, hold_permits, in_any_pool, on_worker, pool,
};
use crate::support::{Latch, panic_message, watchdog};

#[test]
fn the_innermost_pool_is_current() {
    in_any_pool(|| {
        let (outer_size, inner) = (current_num_threads(), pool(3));
        assert_eq!(inner.install(current_num_threads), 3);
        assert_eq!(inner.join(current_num_threads, current_num_threads), (3, 3));
        assert_eq!(panic_message(|| inner.install(|| fail("inner"))), "inner");
        assert_eq!(current_num_threads(), outer_size);
        assert!(current_thread_index().is_some_and(|index| index < outer_size));
    });
}

#[test]
fn inner_work_stays_in_the_inner_pool() {
    in_any_pool(|| {
        let (inner, outer_size) = (pool(3), current_num_threads());
        for_each(0..50, &|_| {
            inner.install(|| for_each(0..20, &|_| assert_eq!(current_num_threads(), 3)));
            assert_eq!(current_num_threads(), outer_size);
        });
    });
}

#[test]
fn one_thread_pools_may_call_each_other_back() {
    watchdog(|| {
        let (a, b) = (pool(1), pool(1));
        a.install(|| b.install(|| a.install(|| b.install(|| check_parallel_sum(100)))));
    });
}

#[test]
fn full_pools_may_call_each_other_at_once() {
    watchdog(|| {
        let (a, b, both_full) = (&pool(1), &pool(1), &Latch::new(2));
        thread::scope(|threads| {
            for (first, second) in [(a, b), (b, a)] {
                threads.spawn(move || {
                    first.install(|| {
                        both_full.meet();
                        second.install(|| check_parallel_sum(100));
                    });
                });
            }
        });
    });
}

#[test]
fn a_task_in_another_pool_may_wait_for_one_in_ours() {
    watchdog(|| {
        let (a, b) = (Arc::new(pool(1)), Arc::new(pool(1)));
        let (a_again, b_again) = (a.clone(), b.clone());
        let call_back = move || on_worker(&a_again, || 7);
        assert_eq!(
            on_worker(&a, move || b_again.spawn(call_back).wait().unwrap()),
            7
        );
    });
}

#[test]
fn waiting_to_enter_another_pool_lends_the_permit() {
    watchdog(|| {
        let (ours, theirs) = (pool(1), pool(1));
        let gate = hold_permits(&theirs, 1);
        ours.install(|| {
            spawn(move || gate.open());
            theirs.install(|| check_parallel_sum(10));
        });
    });
}
