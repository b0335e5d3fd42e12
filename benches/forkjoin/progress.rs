//! Coarse or lopsided work, where a scheduler must find the parallelism that exists.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::harness::Group;
use crate::scheduler::{compare, for_every_scheduler};
use crate::{matrix, uts};

pub fn workloads(group: &mut Group<'_>) {
    for (name, lean, leaves, micros) in [
        ("two leaves of 100 µs", Lean::Left, 2, 100),
        ("two leaves of 10 ms", Lean::Left, 2, 10_000),
        ("left chain, 200 leaves of 50 µs", Lean::Left, 200, 50),
        ("right chain, 200 leaves of 50 µs", Lean::Right, 200, 50),
    ] {
        group.workload(name, |workload| {
            let leaf = Leaf::lasting(Duration::from_micros(micros));
            let expected = (1..=leaves).map(|seed| leaf.run(seed)).sum();
            compare!(workload, chain(lean, leaves, leaf), expected);
        });
    }
    uts::workloads(group);
    matrix::workloads(group);
}

/// Arithmetic that never calls a scheduler. It is a fixed amount of work: a leaf that watched the
/// clock would hide two threads sharing one core.
#[derive(Clone, Copy)]
struct Leaf {
    steps: u64,
}

impl Leaf {
    fn lasting(duration: Duration) -> Self {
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
    fn run(self, seed: u64) -> u64 {
        let mix = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (0..self.steps).fold(seed, mix) >> 32
    }
}

/// Which half of each `join` holds the rest of a chain.
#[derive(Clone, Copy)]
enum Lean {
    Left,
    Right,
}

for_every_scheduler! {
    pub fn chain(context: Context<'_, '_>, lean: Lean, leaves: u64, leaf: Leaf) -> u64 {
        if leaves == 1 {
            return leaf.run(leaves);
        }
        let (a, b) = match lean {
            Lean::Left => join!(context, chain(context, lean, leaves - 1, leaf), leaf.run(leaves)),
            Lean::Right => join!(context, leaf.run(leaves), chain(context, lean, leaves - 1, leaf)),
        };
        a + b
    }
}
