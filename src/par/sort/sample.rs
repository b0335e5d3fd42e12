//! Looks at a few elements to choose a pivot, and a way to go on.

use super::compare::Compare;

/// The most elements that a pivot is the median of.
const MAX_LEN: usize = 127;

/// `count` ascending indices, spread over `0..len`.
pub(super) fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let stride = len / count;
    // Jittered, so that periodic input cannot keep in step with the stride.
    let mut jitter = fastrand::Rng::with_seed(len as u64);
    (0..count).map(move |step| step * stride + jitter.usize(..stride))
}

/// Whether nearly all of a few pairs of neighbours ascend. Ties do not count: where they abound,
/// partitioning beats merging.
pub(super) fn has_long_runs<T>(values: &[T], compare: &impl Compare<T>) -> bool {
    let pairs = (values.len() / 8).min(32);
    let is_break = |&index: &usize| !compare(&values[index], &values[index + 1]).is_lt();
    let mut breaks = spread(values.len() - 1, pairs).filter(is_break);
    breaks.nth(pairs / 12).is_none()
}

/// What a few elements say about their slice.
pub(super) struct Sample {
    /// The index of their median.
    pub(super) median: usize,
    pub(super) repeats: Repeats,
    pub(super) is_ascending: bool,
}

/// How far the median's equals extend in a sorted sample.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeats {
    Never,
    /// Not to the low end.
    Some,
    /// To the low end, but not the high one.
    Downwards,
    Throughout,
}

impl Sample {
    // Out of line, to keep its array out of the frames of a recursion.
    #[inline(never)]
    pub(super) fn of<T>(values: &[T], compare: &impl Compare<T>) -> Self {
        let count = (values.len().isqrt() / 2).clamp(3, MAX_LEN) | 1;
        let mut sample = [&values[0]; MAX_LEN];
        let sample = &mut sample[..count];
        for (pick, index) in sample.iter_mut().zip(spread(values.len(), count)) {
            *pick = &values[index];
        }
        let is_ascending = sample.is_sorted_by(|a, b| !compare(b, a).is_lt());
        if !is_ascending {
            sample.sort_unstable_by(|a, b| compare(a, b));
        }
        let mid = count / 2;
        let is_median = |index: usize| compare(sample[index], sample[mid]).is_eq();
        let repeats = if !is_median(mid - 1) && !is_median(mid + 1) {
            Repeats::Never
        } else if !is_median(count / 8) {
            Repeats::Some
        } else if !is_median(count - 1 - count / 8) {
            Repeats::Downwards
        } else {
            Repeats::Throughout
        };
        Self {
            median: values
                .element_offset(sample[mid])
                .expect("it is an element"),
            repeats,
            is_ascending,
        }
    }
}
