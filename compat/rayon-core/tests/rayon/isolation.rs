//! A waiting worker runs only what it waits for.

use std::cell::Cell;
use std::sync::{Mutex, mpsc};

use rayon::prelude::*;

use crate::pool;
use crate::support::{Gate, Latch, watchdog};

/// On 4 workers, 200 items each hold one shared lock around `sum`, which adds up 0 to 9,999.
fn hold_a_lock_around(sum: fn() -> u64) {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    watchdog(move || {
        let pool = pool(4);
        for _ in 0..100 {
            let total = Mutex::new(0);
            pool.install(|| {
                (0..200).into_par_iter().for_each(|_| {
                    assert!(!INSIDE.replace(true), "an item started inside another");
                    let mut total = total.lock().unwrap();
                    *total += sum();
                    INSIDE.set(false);
                });
            });
            assert_eq!(total.into_inner().unwrap(), 200 * (0..10_000).sum::<u64>());
        }
    });
}

#[test]
fn a_lock_may_be_held_around_a_parallel_iterator() {
    hold_a_lock_around(|| (0..10_000_u64).into_par_iter().sum());
}

#[test]
fn a_lock_may_be_held_around_a_scope() {
    hold_a_lock_around(|| {
        let mut parts = [0; 4];
        rayon::scope_fifo(|s| {
            for (part, start) in parts.iter_mut().zip((0..).step_by(2500)) {
                s.spawn_fifo(move |_| *part = (2 * start + 2499) * 1250);
            }
        });
        parts.iter().sum()
    });
}

#[test]
fn a_finished_job_returns_ahead_of_one_that_waits_for_it() {
    watchdog(|| {
        let pool = pool(2);
        let (held, returned) = (Gate::new(), Latch::new(1));
        let (log, events) = mpsc::channel();
        pool.spawn({
            let (held, returned, log) = (held.clone(), returned.clone(), log.clone());
            move || {
                crate::stolen(held.job());
                log.send("A").unwrap();
                returned.count_down();
            }
        });
        held.await_arrivals(1);
        pool.spawn(move || {
            returned.wait();
            log.send("B").unwrap();
        });
        // The waiter has to wake for this, and passes B over.
        let passed = Latch::new(1);
        pool.spawn_broadcast({
            let passed = passed.clone();
            move |_| passed.count_down()
        });
        passed.wait();
        held.open();
        assert_eq!(Vec::from_iter(events), ["A", "B"]);
    });
}

#[test]
fn an_inner_scope_leaves_the_outer_scopes_jobs_alone() {
    let order = Mutex::new(Vec::new());
    let log = |event| order.lock().unwrap().push(event);
    pool(1).scope(|outer| {
        rayon::scope(|inner| {
            inner.spawn(|_| log("inner job"));
            outer.spawn(|_| log("outer job"));
        });
        log("inner scope ended");
    });
    let expected = ["inner job", "inner scope ended", "outer job"];
    assert_eq!(*order.lock().unwrap(), expected);
}
