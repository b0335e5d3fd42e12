//! Tasks that keep spawning their successors do not shut out older ones.

use std::sync::mpsc;

use forkweave::{blocking, spawn};

use crate::common::pool;
use crate::support::{Counter, Latch, watchdog};

/// Far more hops than any older task should have to wait for.
const ENDLESS: usize = 20_000;

/// Spawns its own successor, and calls `also`, until `done` is open.
fn hop(hops: Counter, done: Latch, also: impl Fn() + Send + Clone + 'static) {
    if !done.is_open() && hops.increment() < ENDLESS {
        let again = also.clone();
        also();
        spawn(move || hop(hops, done, again));
    }
}

#[test]
fn the_tasks_beneath_a_chain_get_their_turn() {
    watchdog(|| {
        let (pool, hops, older) = (pool(1), Counter::new(), Latch::new(1000));
        let counted = hops.clone();
        pool.spawn(move || {
            for older in vec![older.clone(); 1000] {
                spawn(move || older.count_down());
            }
            hop(counted, older, || ());
        });
        drop(pool);
        assert!(hops.get() < ENDLESS);
    });
}

#[test]
fn a_chain_that_also_spawns_leaves_builds_no_backlog() {
    watchdog(|| {
        let (pool, hops, leaves) = (pool(1), Counter::new(), Counter::new());
        let (counted, late) = (hops.clone(), Counter::new());
        let note_late = late.clone();
        let add_leaf = move || {
            if counted.get() - leaves.get() > 200 {
                note_late.increment();
            }
            spawn(leaves.job());
        };
        pool.spawn(move || hop(hops, Latch::new(1), add_leaf));
        drop(pool);
        assert_eq!(late.get(), 0);
    });
}

#[test]
fn a_blocked_threads_task_gets_its_turn() {
    watchdog(|| {
        let (pool, hops, done) = (pool(1), Counter::new(), Latch::new(1));
        let (counted, (send, receive)) = (hops.clone(), mpsc::channel());
        let finished = done.clone();
        pool.spawn(move || {
            // A thief takes the oldest, and then has the chain to keep it busy.
            spawn(move || hop(counted, done, || ()));
            spawn(move || (finished.count_down(), send.send(())));
            blocking(|| receive.recv())
        });
        drop(pool);
        assert!(hops.get() < ENDLESS);
    });
}
