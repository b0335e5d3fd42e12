//! Times a loop from outside or inside its pool.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::RAYON;
use crate::harness::{Contender, FORKWEAVE, SEQUENTIAL, Workload};

/// Where a loop is called from.
#[derive(Clone, Copy)]
pub enum Caller {
    /// An ordinary thread, so that each call enters the pool.
    Outside,
    /// A job of the contender's own pool.
    Worker,
}

impl Caller {
    /// Compares three ways to get the same result.
    pub fn compare<R: PartialEq + Sync>(
        self,
        workload: Workload<'_>,
        plain: impl Fn() -> R,
        rayon: impl Fn() -> R + Sync,
        forkweave: impl Fn() -> R + Sync,
    ) {
        let expected = &plain();
        workload.compare([
            Contender::timed(SEQUENTIAL, |runs| time(runs, expected, &plain)),
            Contender::timed(RAYON, |runs| match self {
                Self::Outside => time(runs, expected, &rayon),
                Self::Worker => rayon::scope(|_| time(runs, expected, &rayon)),
            }),
            Contender::timed(FORKWEAVE, |runs| match self {
                Self::Outside => time(runs, expected, &forkweave),
                Self::Worker => forkweave::scope(|_| time(runs, expected, &forkweave)),
            }),
        ]);
    }
}

/// One more run is checked off the clock, since comparing may take as long as computing.
fn time<R: PartialEq>(runs: u64, expected: &R, routine: impl Fn() -> R) -> Duration {
    assert!(routine() == *expected, "the result is wrong");
    let start = Instant::now();
    (0..runs).for_each(|_| drop(black_box(routine())));
    start.elapsed()
}
