//! What the workloads need, on the real machine.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use std::thread;

static STEPS_PER_MICROSECOND: LazyLock<u64> = LazyLock::new(|| {
    const STEPS: u64 = 1_000_000;
    (STEPS as f64 * 1000.0 / median(15, || time(|| compute(STEPS)))) as u64
});

/// Computes for about this long. It counts steps, so that an interrupt makes it take longer.
#[inline]
pub fn work(time: Duration) {
    compute(time.as_nanos() as u64 * *STEPS_PER_MICROSECOND / 1000);
}

/// Keeps the multiplier busy, so that the processor cannot overlap one short call with the next.
#[inline(never)]
fn compute(steps: u64) {
    let mut lanes = black_box([3_u64, 5, 7, 9]);
    for _ in 0..steps {
        lanes = lanes.map(|lane| (lane | 1).wrapping_mul(lane));
    }
    black_box(lanes);
}

/// In nanoseconds.
pub fn time(f: impl FnOnce()) -> f64 {
    let began = Instant::now();
    f();
    began.elapsed().as_nanos() as f64
}

pub fn median(samples: usize, sample: impl FnMut() -> f64) -> f64 {
    let mut all: Vec<_> = std::iter::repeat_with(sample).take(samples).collect();
    all.sort_by(f64::total_cmp);
    all[samples / 2]
}
