//! What a sort's steps cost, which decides how finely to divide it.
//!
//! A loop can leave that to the thieves. A sort cannot, because it pays for each division with a
//! partition or a merge, so it times its comparator. A wrong measurement costs only speed.

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use super::compare::Compare;
use crate::par::timing::WORTH_SHARING;
use crate::sync::Instant;

/// Slices shorter than this are always sorted on one thread.
pub(super) const MIN_PARALLEL_LEN: usize = 2 * TIMED_COMPARISONS;

/// How many comparisons are timed.
const TIMED_COMPARISONS: usize = 32;

const LEN_PER_RETRY: usize = 2048;
const MAX_RETRIES: usize = 16;

const MIN_GRAIN: usize = 16;

/// A stand-in for log n, at the lengths where it matters.
const LEVELS: f32 = 8.0;

/// What a step takes beyond the measured part of it, which for a number is nothing.
const BASE_STEP_NANOS: f32 = 0.5;

const BYTES_MOVED_PER_NANO: f32 = 128.0;

/// More than comparing two numbers takes, and less than a cache miss.
const INDIRECT_NANOS: Range<f32> = 0.7..30.0;

/// From this length, what the elements point to is unlikely to be cached.
const UNCACHED_LEN: usize = 1 << 17;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// How many elements are worth sorting on another thread.
    pub(super) grain: usize,
    comparison_nanos: f32,
    move_nanos: f32,
}

impl Cost {
    /// `values` has at least [`MIN_PARALLEL_LEN`] elements.
    pub(super) fn measure<T>(values: &[T], compare: &impl Compare<T>) -> Self {
        let mut best = Timing::take(values, compare);
        let first = Self::new::<T>(best.nanos_each());
        if values.len() < 2 * first.grain {
            return first;
        }
        // Cold caches and interrupts only add time. A longer sort can afford more tries.
        for _ in 0..(values.len() / LEN_PER_RETRY).clamp(1, MAX_RETRIES) {
            best = best.min(Timing::take(values, compare));
        }
        Self::new::<T>(best.nanos_each())
    }

    fn new<T>(comparison_nanos: f32) -> Self {
        let move_nanos = size_of::<T>() as f32 / BYTES_MOVED_PER_NANO;
        let step_nanos = BASE_STEP_NANOS + comparison_nanos + move_nanos;
        Self {
            grain: ((WORTH_SHARING.as_nanos() as f32 / LEVELS / step_nanos) as usize)
                .max(MIN_GRAIN),
            comparison_nanos,
            move_nanos,
        }
    }

    /// Whether it pays to move elements more in order to compare them less.
    pub(super) fn is_mostly_comparing(self) -> bool {
        self.comparison_nanos >= INDIRECT_NANOS.start.max(4.0 * self.move_nanos)
    }

    /// Whether sorting `len` elements seems bound by the cache misses of a comparator that follows
    /// pointers, as that of strings does.
    pub(super) fn is_mostly_misses(self, len: usize) -> bool {
        len >= UNCACHED_LEN && INDIRECT_NANOS.contains(&self.comparison_nanos)
    }
}

/// The times between two readings of the clock.
struct Timing {
    empty: Duration,
    comparing: Duration,
}

impl Timing {
    fn take<T>(values: &[T], compare: &impl Compare<T>) -> Self {
        let (first, second) = values[..MIN_PARALLEL_LEN].split_at(TIMED_COMPARISONS);
        let before = Instant::now();
        let start = Instant::now();
        compare_pairs(black_box(first), second, compare);
        Self {
            comparing: start.elapsed(),
            empty: start - before,
        }
    }

    fn min(self, other: Self) -> Self {
        Self {
            empty: self.empty.min(other.empty),
            comparing: self.comparing.min(other.comparing),
        }
    }

    fn nanos_each(&self) -> f32 {
        self.comparing.saturating_sub(self.empty).as_secs_f32() * 1e9 / TIMED_COMPARISONS as f32
    }
}

/// Makes comparisons that do not depend on one another, and ignores the answers.
pub(super) fn compare_pairs<T>(these: &[T], those: &[T], compare: &impl Compare<T>) {
    for (a, b) in these.iter().zip(those) {
        black_box(compare(a, b).is_lt());
    }
}
