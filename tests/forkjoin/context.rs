//! A caller's thread-local context follows its work.

use std::cell::Cell;
use std::thread;

use forkweave::{ForkJoinPool, RecursiveTask, join, scope, spawn};

use crate::common::{Call, Log, fail, for_each, hold_permits};
use crate::support::{Counter, Latch, panic_message, wait_until, watchdog};

thread_local! {
    static REQUEST: Cell<Option<u32>> = const { Cell::new(None) };
}

/// A pool that carries `REQUEST`, and what each of its threads holds there when it exits.
fn carrying_pool(threads: usize) -> (ForkJoinPool, Log<Option<u32>>) {
    let left_behind = Log::new();
    let log = left_behind.clone();
    let pool = ForkJoinPool::builder()
        .threads(threads)
        .propagate(
            || REQUEST.get(),
            |request| {
                let outer = REQUEST.replace(request);
                move || REQUEST.set(outer)
            },
        )
        .on_thread_exit(move |_| log.push(REQUEST.get()));
    (pool.build().unwrap(), left_behind)
}

#[test]
fn every_piece_sees_its_own_callers_request() {
    watchdog(|| {
        let ((pool, left_behind), matches) = (carrying_pool(3), Counter::new());
        let serve = |request| {
            REQUEST.set(Some(request));
            let piece = || {
                let matches = matches.clone();
                move || {
                    thread::yield_now();
                    assert_eq!(REQUEST.get(), Some(request));
                    matches.increment();
                }
            };
            let from_outside = [(); 200].map(|()| pool.spawn(piece()));
            pool.install(|| {
                for_each(0..200, &|_| piece()());
                scope(|scope| (0..200).for_each(|_| scope.spawn(|_| piece()())));
                for_each(0..200, &|_| spawn(piece()).wait().unwrap());
                for_each(0..200, &|_| Call(piece()).fork().join());
            });
            from_outside
                .into_iter()
                .for_each(|task| task.wait().unwrap());
            assert_eq!(REQUEST.get(), Some(request));
        };
        thread::scope(|callers| {
            callers.spawn(|| serve(1));
            callers.spawn(|| serve(2));
        });
        assert_eq!(matches.get(), 2000);
        drop(pool);
        assert_eq!(left_behind.sorted().last(), Some(&None));
    });
}

#[test]
fn a_stolen_half_sees_the_request_from_when_it_was_forked() {
    watchdog(|| {
        let ((pool, _), both) = (carrying_pool(2), Latch::new(2));
        let busy = hold_permits(&pool, 1);
        let move_on = || {
            REQUEST.set(Some(2));
            busy.open();
            both.meet();
        };
        let (_, seen) = pool.install(|| {
            REQUEST.set(Some(1));
            join(move_on, || (both.meet(), REQUEST.get()).1)
        });
        assert_eq!(seen, Some(1));
    });
}

#[test]
fn a_request_follows_a_caller_into_a_full_pool() {
    watchdog(|| {
        let (pool, _) = carrying_pool(1);
        let gate = hold_permits(&pool, 1);
        thread::scope(|threads| {
            threads.spawn(|| {
                REQUEST.set(Some(1));
                assert_eq!(pool.install(|| REQUEST.get()), Some(1));
            });
            wait_until("the caller is queued", || pool.stats().injector_depth == 1);
            gate.open();
        });
    });
}

#[test]
fn a_panic_leaves_no_request_on_a_worker() {
    watchdog(|| {
        let ((pool, left_behind), both) = (carrying_pool(2), Latch::new(2));
        REQUEST.set(Some(1));
        let halves = || pool.join(|| both.meet(), || (both.meet(), fail("stolen")));
        assert_eq!(panic_message(halves), "stolen");
        pool.spawn(|| fail("spawned"));
        drop(pool);
        assert_eq!(left_behind.events(), [None, None]);
    });
}
