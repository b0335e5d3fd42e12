//! A caller from outside may hold a lock that the jobs on every permit are blocked on.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use forkweave::executor::Executor;
use forkweave::{ForkJoinPool, ForkJoinPoolBuilder, RecursiveTask, WaitError, par, scope, spawn};

use crate::common::{Call, check_workers_meet, on_worker, pool};
use crate::support::{Counter, Latch, PATIENCE, in_own_process, wait_until, watchdog};

/// Runs `call` with a lock held, on which `running` jobs are blocked and more are queued to block.
fn with_jobs_blocked(
    running: usize,
    spawn: impl Fn(Box<dyn FnOnce() + Send>),
    queued: usize,
    call: impl FnOnce(),
) {
    let (lock, started, ended) = (Arc::new(Mutex::new(())), Counter::new(), Counter::new());
    let held = lock.lock().unwrap();
    let add_job = |_| {
        let (lock, started, ended) = (Arc::clone(&lock), started.job(), ended.job());
        spawn(Box::new(move || {
            _ = (started(), drop(lock.lock()), ended())
        }));
    };
    (0..running).for_each(add_job);
    wait_until("the jobs block", || started.get() == running);
    (0..queued).for_each(add_job);
    call();
    assert_eq!(started.get(), running, "only awaited work may start");
    drop(held);
    wait_until("the jobs end", || ended.get() == running + queued);
}

fn check_blocked_pool(builder: ForkJoinPoolBuilder, call: fn(&ForkJoinPool)) {
    watchdog(move || {
        let pool = builder.threads(2).build().unwrap();
        with_jobs_blocked(2, |job| drop(pool.spawn(job)), 5, || call(&pool));
        check_workers_meet(&pool, 2);
    });
}

fn call_in_every_way(pool: &ForkJoinPool) {
    // Only the first of these has to wait for the stall to show.
    for _ in 0..20 {
        assert_eq!(pool.install(|| par::map(0..3, |n| n)), [0, 1, 2]);
        assert_eq!(pool.join(|| 1, || 2), (1, 2));
        assert_eq!(pool.scope(|scope| scope.fork(Call(|| 3)).join()), 3);
        assert_eq!(pool.install(|| Call(|| 4).fork()).join(), 4);
        assert_eq!(pool.install(|| spawn(|| 5)).wait().unwrap(), 5);
        assert_eq!(
            pool.spawn(|| spawn(|| 6).wait()).wait().unwrap().unwrap(),
            6
        );
        assert_eq!(pool.spawn(|| 7).wait_timeout(PATIENCE).unwrap(), 7);
    }
}

#[test]
fn a_lock_may_be_held_across_any_call() {
    check_blocked_pool(ForkJoinPool::builder(), call_in_every_way);
}

#[test]
fn that_needs_no_spares_and_no_room_in_the_queue() {
    let builder = ForkJoinPool::builder().max_spares(0).queue_capacity(5);
    check_blocked_pool(builder.max_stack_growth(0), call_in_every_way);
}

#[test]
fn that_holds_for_another_pools_job() {
    check_blocked_pool(ForkJoinPool::builder(), |blocked| {
        pool(1).install(|| call_in_every_way(blocked));
    });
}

#[test]
fn a_stalled_pool_keeps_to_its_settings() {
    thread_local!(static PREPARED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let builder = ForkJoinPool::builder().on_thread_start(|_| PREPARED.set(true));
    check_blocked_pool(builder, |pool| {
        assert!(pool.install(|| PREPARED.get()));
        assert!(pool.spawn(|| PREPARED.get()).wait().unwrap());
    });
}

#[test]
fn the_free_functions_get_through_a_blocked_pool_that_takes_no_guests() {
    in_own_process(|| {
        let builder = ForkJoinPool::builder().threads(2).stack_size(4 << 20);
        builder.build_global().unwrap();
        with_jobs_blocked(
            2,
            |job| drop(spawn(job)),
            5,
            || {
                let runs = Counter::new();
                scope(|scope| (0..10).for_each(|_| scope.spawn(|_| _ = runs.increment())));
                assert_eq!(runs.get(), 10);
                assert_eq!(scope(|scope| scope.fork(Call(|| 1)).join()), 1);
                assert_eq!(Call(|| 2).fork().join(), 2);
                assert_eq!(forkweave::join(|| 3, || 4), (3, 4));
            },
        );
    });
}

#[test]
fn other_callers_that_block_on_the_lock_do_not_hold_its_owner_up() {
    watchdog(|| {
        let (pool, lock, started) = (pool(1), Mutex::new(()), Counter::new());
        thread::scope(|threads| {
            let _held = lock.lock().unwrap();
            for _ in 0..4 {
                threads.spawn(|| pool.install(|| (started.increment(), drop(lock.lock()))));
            }
            wait_until("the callers block", || started.get() == 4);
            assert_eq!(pool.install(|| 1), 1);
        });
    });
}

#[test]
fn a_job_that_polls_the_lock_counts_as_blocked() {
    watchdog(|| {
        let (pool, started) = (pool(1), Latch::new(2));
        let (is_free, arrived) = (Arc::new(Mutex::new(false)), started.clone());
        let polled = Arc::clone(&is_free);
        pool.spawn(move || {
            arrived.meet();
            let (unused, mut is_free) = (Condvar::new(), polled.lock().unwrap());
            while !*is_free {
                is_free = unused
                    .wait_timeout(is_free, Duration::from_millis(5))
                    .unwrap()
                    .0;
            }
        });
        started.meet();
        pool.install(|| *is_free.lock().unwrap() = true);
    });
}

/// While one job computes, no task may start beside the `others` that `job` makes block.
fn check_no_stall(others: usize, job: fn(&(dyn Fn() + Sync), &(dyn Fn() + Sync))) {
    watchdog(move || {
        let (pool, stop) = (pool(1 + others), Arc::new(AtomicBool::new(false)));
        let (started, end) = (Latch::new(2), Latch::new(1));
        let (stopped, arrived, ended) = (Arc::clone(&stop), started.clone(), end.clone());
        let compute = move || {
            arrived.meet();
            while !stopped.load(SeqCst) {}
        };
        pool.spawn(move || job(&compute, &|| ended.wait()));
        started.meet();
        let outcome = pool.spawn(|| ()).wait_timeout(Duration::from_millis(1500));
        stop.store(true, SeqCst);
        end.count_down();
        assert!(matches!(outcome, Err(WaitError::Timeout(_))));
    });
}

#[test]
fn a_job_that_computes_is_never_taken_for_stalled() {
    check_no_stall(0, |compute, _| compute());
}

#[test]
fn one_blocked_job_is_no_stall_while_another_computes() {
    check_no_stall(1, |compute, block| {
        let both = Latch::new(2);
        forkweave::join(|| (both.meet(), block()), || (both.meet(), compute()));
    });
}

#[test]
fn a_job_that_never_ends_does_not_hide_one_that_is_blocked() {
    watchdog(|| {
        let (pool, stop) = (pool(2), Arc::new(AtomicBool::new(false)));
        let (started, stopped) = (Latch::new(2), Arc::clone(&stop));
        let arrived = started.clone();
        pool.spawn(move || {
            arrived.meet();
            while !stopped.load(SeqCst) {}
        });
        started.meet();
        let call = || pool.install(|| stop.store(true, SeqCst));
        with_jobs_blocked(1, |job| drop(pool.spawn(job)), 0, call);
    });
}

#[test]
fn waits_through_an_executor_outlast_the_spares() {
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(2).max_spares(2);
        let pool = Arc::new(builder.queue_capacity(3).build().unwrap());
        let io = Arc::new(Executor::fixed(2).unwrap());
        let request = |n| {
            let (inner, io) = (Arc::clone(&pool), Arc::clone(&io));
            let lookup = move || inner.spawn(move || n).wait().unwrap();
            pool.spawn(move || io.submit(lookup).unwrap().wait().unwrap())
        };
        let tasks = Vec::from_iter((0..40).map(request));
        assert!(tasks.into_iter().map(|task| task.wait().unwrap()).eq(0..40));
        assert_eq!(on_worker(&pool, || 1), 1);
    });
}
