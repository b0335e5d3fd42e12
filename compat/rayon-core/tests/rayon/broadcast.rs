//! Broadcasts reach every thread, whatever it is waiting for.

use std::sync::mpsc;

use rayon::prelude::*;

use crate::support::{Counter, Latch, watchdog};
use crate::{pool, stolen};

#[test]
fn the_context_describes_the_thread() {
    let seen = pool(3).broadcast(|context| {
        assert_eq!(Some(context.index()), rayon::current_thread_index());
        (context.index(), context.num_threads())
    });
    assert_eq!(seen, [(0, 3), (1, 3), (2, 3)]);
}

#[test]
fn it_reaches_a_worker_that_waits_in_a_join() {
    let broadcast = || rayon::broadcast(|context| context.index());
    assert_eq!(
        watchdog(move || pool(2).install(|| stolen(broadcast))),
        [0, 1]
    );
}

#[test]
fn workers_may_broadcast_to_one_another_from_scopes() {
    watchdog(|| {
        let (all, runs) = (Latch::new(3), Counter::new());
        pool(3).broadcast(|_| {
            all.meet();
            rayon::scope(|s| s.spawn_broadcast(|_, _| _ = runs.increment()));
            rayon::scope_fifo(|s| s.spawn_broadcast(|s, _| s.spawn_fifo(|_| _ = runs.increment())));
        });
        assert_eq!(runs.get(), 2 * 3 * 3);
    });
}

#[test]
fn loop_items_may_broadcast() {
    watchdog(|| {
        let items = (0..500).into_par_iter();
        let calls: usize = pool(4).install(|| items.map(|_| rayon::broadcast(|_| ()).len()).sum());
        assert_eq!(calls, 2000);
    });
}

#[test]
fn a_scope_broadcasts_to_its_own_pool_from_any_thread() {
    watchdog(|| {
        let (ours, other, runs) = (pool(3), pool(1), Counter::new());
        ours.scope(|s| {
            other.install(|| {
                s.spawn_broadcast(|_, context| {
                    assert_eq!(ours.current_thread_index(), Some(context.index()));
                    runs.increment();
                });
            });
        });
        assert_eq!(runs.get(), 3);
    });
}

#[test]
fn it_runs_after_local_work_and_earlier_broadcasts() {
    watchdog(|| {
        let (log, events) = mpsc::channel();
        pool(1).install(move || {
            let (early, local) = (log.clone(), log.clone());
            rayon::spawn_broadcast(move |_| early.send("earlier").unwrap());
            rayon::spawn(move || local.send("local").unwrap());
            rayon::broadcast(|_| log.send("later").unwrap());
        });
        assert_eq!(Vec::from_iter(events), ["local", "earlier", "later"]);
    });
}
