//! The parallel algorithms, through the public API.

#[path = "../support/mod.rs"]
mod support;

mod bad_comparators;
mod loops;
mod memory;
mod sharing;
mod sorts;
mod stopping;
mod stream;

use forkweave::ForkJoinPool;
use proptest::test_runner::{Config, RngSeed};

/// Runs a test's body in a new pool, under the watchdog.
fn in_pool<T: Send + 'static>(threads: usize, body: impl FnOnce() -> T + Send + 'static) -> T {
    support::watchdog(move || ForkJoinPool::new(threads).unwrap().install(body))
}

/// Makes a property test try the same `cases` each time.
fn seeded(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    }
}
