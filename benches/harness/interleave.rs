//! Samples contenders in turn, so that a machine whose speed drifts treats them all alike.

use std::thread;
use std::time::{Duration, Instant};

use super::Contender;

/// Long enough for the pool that ran last to stop spinning and park.
const SETTLE: Duration = Duration::from_millis(2);

/// How long to spend on one workload.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A short routine is repeated until a sample takes this long.
    sample: Duration,
    min_rounds: usize,
    /// Further rounds start until this much time has gone.
    budget: Duration,
}

impl Effort {
    pub const FULL: Self = Self {
        sample: Duration::from_millis(20),
        min_rounds: 7,
        budget: Duration::from_secs(2),
    };
    pub const QUICK: Self = Self {
        sample: Duration::from_millis(4),
        min_rounds: 3,
        budget: Duration::from_millis(250),
    };
    /// On a busy machine a thread runs for one time slice in five, so a sample must span many.
    pub const LOADED: Self = Self {
        sample: Duration::from_millis(100),
        min_rounds: 5,
        budget: Duration::from_secs(1),
    };
    pub const LOADED_QUICK: Self = Self {
        sample: Duration::from_millis(40),
        min_rounds: 3,
        budget: Duration::ZERO,
    };
}

/// Each contender's median cost for one run.
pub fn medians<'a>(
    contenders: impl IntoIterator<Item = Contender<'a>>,
    effort: Effort,
) -> Vec<(&'static str, f64)> {
    let mut samplers: Vec<_> = contenders
        .into_iter()
        .map(|contender| Sampler::warm_up(contender, effort.sample))
        .collect();
    let count = samplers.len();
    let start = Instant::now();
    let mut round = 0;
    while round < effort.min_rounds || start.elapsed() < effort.budget {
        // Alternate the direction, so that nobody always inherits the same contender's caches.
        for turn in 0..count {
            let index = if round % 2 == 0 {
                turn
            } else {
                count - 1 - turn
            };
            samplers[index].sample(effort.sample);
        }
        round += 1;
    }
    samplers.into_iter().map(Sampler::median).collect()
}

struct Sampler<'a> {
    contender: Contender<'a>,
    runs_per_sample: u64,
    samples: Vec<f64>,
}

impl<'a> Sampler<'a> {
    /// Finds how many runs fill a sample, which also warms the contender up.
    fn warm_up(mut contender: Contender<'a>, sample: Duration) -> Self {
        let mut runs_per_sample = 1;
        loop {
            let start = Instant::now();
            contender.total(runs_per_sample);
            if start.elapsed() >= sample {
                return Self {
                    contender,
                    runs_per_sample,
                    samples: Vec::new(),
                };
            }
            runs_per_sample *= 2;
        }
    }

    fn sample(&mut self, length: Duration) {
        thread::sleep(SETTLE);
        let start = Instant::now();
        let mut total = self.contender.total(self.runs_per_sample);
        // Losing the core ends a warm-up early. Samples that short would mostly fit in one time
        // slice, and their median would hide the stalls.
        while start.elapsed() < length / 2 {
            total += self.contender.total(self.runs_per_sample);
            self.runs_per_sample *= 2;
        }
        self.samples.push(total / self.runs_per_sample as f64);
    }

    fn median(mut self) -> (&'static str, f64) {
        self.samples.sort_by(f64::total_cmp);
        let count = self.samples.len();
        let middle = self.samples[(count - 1) / 2].midpoint(self.samples[count / 2]);
        (self.contender.name(), middle)
    }
}
