//! What `scope` runs, and when it returns.

use std::thread;

use forkweave::{Scope, scope};

use crate::common::{Log, in_any_pool, in_pools, pool};
use crate::support::{Counter, Latch, watchdog};

#[test]
fn a_scope_returns_the_value_of_its_body() {
    in_any_pool(|| assert_eq!(scope(|_| 42), 42));
}

#[test]
fn jobs_may_borrow_mutably() {
    watchdog(|| {
        let mut squares = vec![0; 20_000];
        pool(3).scope(|scope| {
            for (index, square) in squares.iter_mut().enumerate() {
                scope.spawn(move |_| *square = index * index);
            }
        });
        assert!(
            squares
                .into_iter()
                .eq((0..20_000).map(|index| index * index))
        );
    });
}

#[test]
fn a_scope_waits_for_jobs_spawned_by_its_jobs() {
    fn branch<'scope>(scope: &Scope<'scope>, levels: u32, nodes: &'scope Counter) {
        nodes.increment();
        for _ in (0..3).filter(|_| levels > 1) {
            scope.spawn(move |scope| branch(scope, levels - 1, nodes));
        }
    }
    in_any_pool(|| {
        let nodes = Counter::new();
        scope(|scope| branch(scope, 8, &nodes));
        assert_eq!(nodes.get(), (3_usize.pow(8) - 1) / 2);
    });
}

#[test]
fn a_relay_of_jobs_needs_no_stack() {
    fn relay<'scope>(scope: &Scope<'scope>, legs: &'scope Counter) {
        if legs.increment() < 99_999 {
            scope.spawn(|scope| relay(scope, legs));
        }
    }
    in_pools(&[1, 2], || {
        let legs = Counter::new();
        scope(|scope| relay(scope, &legs));
        assert_eq!(legs.get(), 100_000);
    });
}

#[test]
fn closures_of_any_size_are_dropped_before_the_scope_returns() {
    in_any_pool(|| {
        let drops = Counter::new();
        scope(|scope| {
            for _ in 0..500 {
                let (small, large) = (drops.on_drop(), (drops.on_drop(), [9_u8; 3000]));
                scope.spawn(move |_| drop(small));
                scope.spawn(move |_| assert_eq!({ large }.1, [9; 3000]));
            }
        });
        assert_eq!(drops.get(), 1000);
    });
}

#[test]
fn an_inner_job_may_spawn_into_the_outer_scope() {
    in_any_pool(|| {
        let runs = Counter::new();
        scope(|outer| {
            scope(|inner| {
                for _ in 0..100 {
                    inner.spawn(|_| outer.spawn(|_| runs.job()()));
                }
            });
        });
        assert_eq!(runs.get(), 100);
    });
}

#[test]
fn threads_outside_the_pool_may_spawn_into_a_scope() {
    in_any_pool(|| {
        let runs = Counter::new();
        scope(|scope| {
            thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| (0..250).for_each(|_| scope.spawn(|_| runs.job()())));
                }
            });
        });
        assert_eq!(runs.get(), 1000);
    });
}

#[test]
fn a_job_spawned_from_outside_wakes_the_waiting_owner() {
    in_pools(&[2], || {
        let (started, both) = (Latch::new(2), Latch::new(2));
        scope(|scope| {
            scope.spawn(|scope| {
                started.meet();
                thread::scope(|threads| {
                    threads.spawn(|| scope.spawn(|_| both.meet()));
                });
                both.meet();
            });
            started.meet();
        });
    });
}

#[test]
fn an_owner_takes_its_newest_job_first() {
    in_pools(&[1], || {
        let log = &Log::new();
        scope(|scope| (0..5).for_each(|index| scope.spawn(move |_| log.push(index))));
        assert_eq!(log.events(), [4, 3, 2, 1, 0]);
    });
}
