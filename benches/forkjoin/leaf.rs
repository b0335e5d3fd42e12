//! Work of a chosen length, and trees of it.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::scheduler::for_every_scheduler;

/// Arithmetic that never calls a scheduler. It is a fixed amount of work: a leaf that watched the
/// clock would hide two threads sharing one core.
#[derive(Clone, Copy)]
pub struct Leaf {
    steps: u64,
}

impl Leaf {
    pub fn lasting(duration: Duration) -> Self {
        const PROBE: Leaf = Leaf { steps: 100_000 };
        static PROBE_TIME: LazyLock<Duration> = LazyLock::new(|| {
            let times = (0..20).map(|seed| {
                let start = Instant::now();
                black_box(black_box(PROBE).run(seed));
                start.elapsed()
            });
            times.min().expect("there are probes")
        });
        let steps = PROBE.steps as f64 * duration.div_duration_f64(*PROBE_TIME);
        Self {
            steps: steps as u64,
        }
    }

    #[inline(never)]
    pub fn run(self, seed: u64) -> u64 {
        let mix = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (0..self.steps).fold(seed, mix) >> 32
    }
}

for_every_scheduler! {
    #[allow(dead_code, reason = "chili has no global `join`, and no pinning")]
    pub fn balanced(context: Context<'_, '_>, leaves: u64, leaf: Leaf) -> u64 {
        if leaves == 1 {
            return leaf.run(black_box(1));
        }
        let half = leaves / 2;
        let (a, b) = join!(context, balanced(context, half, leaf), balanced(context, leaves - half, leaf));
        a + b
    }
}
