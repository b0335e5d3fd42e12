//! One scheduler's way of doing one workload.

use std::fmt::Debug;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// A named routine that can be measured repeatedly, and that checks each of its results.
pub struct Contender<'a> {
    name: &'static str,
    total: Box<dyn FnMut(u64) -> f64 + 'a>,
}

impl<'a> Contender<'a> {
    /// Times `routine`, which must return `expected`. The comparison is timed too, so keep it cheap.
    pub fn new<T: PartialEq + Debug + 'a>(
        name: &'static str,
        expected: T,
        mut routine: impl FnMut() -> T + 'a,
    ) -> Self {
        Self::timed(name, move |runs| {
            let start = Instant::now();
            for _ in 0..runs {
                assert_eq!(black_box(routine()), expected, "{name} is wrong");
            }
            start.elapsed()
        })
    }

    /// Times `routine` on a fresh input each run. `prepare` and `check` are not timed.
    ///
    /// The clock is read around each run, which adds some tens of nanoseconds to it.
    pub fn with_input<I, O>(
        name: &'static str,
        mut prepare: impl FnMut() -> I + 'a,
        mut routine: impl FnMut(I) -> O + 'a,
        mut check: impl FnMut(O) + 'a,
    ) -> Self {
        let mut run = move || {
            let input = black_box(prepare());
            let start = Instant::now();
            let output = black_box(routine(input));
            let elapsed = start.elapsed();
            check(output);
            elapsed
        };
        Self::timed(name, move |runs| (0..runs).map(|_| run()).sum())
    }

    /// For a routine that keeps its own clock: it makes the given number of runs, checks them, and
    /// returns their total time.
    pub fn timed(name: &'static str, mut routine: impl FnMut(u64) -> Duration + 'a) -> Self {
        let total = Box::new(move |runs| routine(runs).as_secs_f64());
        Self { name, total }
    }

    /// For a routine that returns a cost of its own choosing. Less is better.
    pub fn figure(name: &'static str, mut routine: impl FnMut() -> f64 + 'a) -> Self {
        let total = Box::new(move |runs| (0..runs).map(|_| routine()).sum());
        Self { name, total }
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    /// The total cost of `runs` runs.
    pub(super) fn total(&mut self, runs: u64) -> f64 {
        (self.total)(runs)
    }
}
