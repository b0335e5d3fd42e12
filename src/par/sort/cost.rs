//! What a sort's steps cost, which decides how finely to divide it.
//!
//! A loop can leave that to the thieves. A sort cannot, because it pays for each division with a
//! partition or a merge, so it times its comparator. A wrong measurement costs only speed.

use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use super::Compare;

/// Slices shorter than this are always sorted on one thread.
pub(super) const MIN_PARALLEL_LEN: usize = 2 * PROBES;

/// How many comparisons are timed.
const PROBES: usize = 32;

const MIN_GRAIN: usize = 16;

/// Work that takes a few times as long as handing it to another thread and getting it back.
const WORTHWHILE_NANOS: f32 = 3000.0;

/// A stand-in for log n, at the lengths where it matters.
const LEVELS: f32 = 8.0;

/// No comparison and move together take less.
const MIN_STEP_NANOS: f32 = 0.6;

const BYTES_MOVED_PER_NANO: f32 = 128.0;

/// More than comparing two numbers takes, and less than a cache miss.
const INDIRECT_NANOS: Range<f32> = 1.3..30.0;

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
        let first = Self::new::<T>(time_comparison(values, compare));
        if values.len() < 2 * first.grain {
            return first;
        }
        // Cold caches or an interrupt may have slowed the first try.
        Self::new::<T>(time_comparison(values, compare).min(first.comparison_nanos))
    }

    fn new<T>(comparison_nanos: f32) -> Self {
        let move_nanos = size_of::<T>() as f32 / BYTES_MOVED_PER_NANO;
        let step_nanos = (comparison_nanos + move_nanos).max(MIN_STEP_NANOS);
        Self {
            grain: ((WORTHWHILE_NANOS / LEVELS / step_nanos) as usize).max(MIN_GRAIN),
            comparison_nanos,
            move_nanos,
        }
    }

    /// Whether it pays to move elements more in order to compare them less.
    pub(super) fn is_mostly_comparing(self) -> bool {
        self.comparison_nanos >= INDIRECT_NANOS.start.max(6.0 * self.move_nanos)
    }

    /// Whether sorting `len` elements seems bound by the cache misses of a comparator that follows
    /// pointers, as that of strings does.
    pub(super) fn is_mostly_misses(self, len: usize) -> bool {
        len >= UNCACHED_LEN && INDIRECT_NANOS.contains(&self.comparison_nanos)
    }
}

fn time_comparison<T>(values: &[T], compare: &impl Compare<T>) -> f32 {
    let (first, second) = values[..MIN_PARALLEL_LEN].split_at(PROBES);
    let before_clock = Instant::now();
    let start = Instant::now();
    compare_pairs(black_box(first), second, compare);
    let comparing = start.elapsed().saturating_sub(start - before_clock);
    comparing.as_secs_f32() * 1e9 / PROBES as f32
}

/// Makes comparisons that do not depend on one another, and ignores the answers.
pub(super) fn compare_pairs<T>(these: &[T], those: &[T], compare: &impl Compare<T>) {
    for (a, b) in these.iter().zip(those) {
        black_box(compare(a, b).is_lt());
    }
}
