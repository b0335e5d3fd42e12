//! The parallel algorithms, through the public API.

#[path = "../support/mod.rs"]
mod support;

mod bad_comparators;
mod chains;
mod drops;
mod inputs;
mod loops;
mod memory;
mod repeatable;
mod same_as_rayon;
mod sharing;
mod sorts;
mod stopping;
mod stream;

use std::sync::atomic::{AtomicUsize, Ordering};

use forkweave::ForkJoinPool;
use proptest::test_runner::{Config, RngSeed};

/// Runs a test's body in a new pool, under the watchdog.
fn in_pool<T: Send + 'static>(threads: usize, body: impl FnOnce() -> T + Send + 'static) -> T {
    support::watchdog(move || ForkJoinPool::new(threads).unwrap().install(body))
}

/// Runs a test's body on 1, 2 and 7 threads.
fn in_pools(body: impl Fn() + Clone + Send + 'static) {
    for threads in [1, 2, 7] {
        in_pool(threads, body.clone());
    }
}

/// Gives up the core at about one item in a hundred, so that thieves find a loop at all stages.
fn invite_thieves() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    if CALLS.fetch_add(1, Ordering::Relaxed).is_multiple_of(101) {
        std::thread::yield_now();
    }
}

/// Makes a property test try the same `cases` each time.
fn seeded(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    }
}
