//! A waiter that has nothing to help with leaves its core to other work, within the pool's bound.

use std::hint::black_box;
use std::sync::{Arc, Mutex};

use forkweave::{current_thread_index, join, scope};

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
