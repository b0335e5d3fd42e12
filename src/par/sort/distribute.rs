//! Does five levels of a quicksort for one visit to each element.
//!
//! When a comparison follows a pointer, as for strings, every level over a long slice misses the
//! cache once for each element. So each short chunk is partitioned by all the levels' pivots while
//! it is cached, and the chunks' parts are then brought together by moves alone.

use super::compare::Compare;
use super::partition::swap_misplaced;
use super::sample;
use super::segments::Segmented;
use crate::forkjoin::join;
use crate::par::items::chunks_mut;
use crate::par::loops::map;

pub(super) const LEVELS: u32 = 5;

/// In a shorter sort, the extra moves cost more than the misses that they save.
pub(super) const MIN_SORT_LEN: usize = 1 << 19;

const BUCKETS: usize = 1 << LEVELS;

/// So that what a chunk's elements point to fits in the cache and the TLB.
const CHUNK_LEN: usize = 4096;

const SAMPLES_PER_BUCKET: usize = 16;

/// Divides `values` into buckets that are in order, and calls `sort` on each.
pub(super) fn distribute<T: Send + Sync>(
    values: &mut [T],
    compare: &impl Compare<T>,
    sort: &(impl Fn(&mut [T]) + Sync),
) {
    let sample_len = BUCKETS * SAMPLES_PER_BUCKET;
    for (place, pick) in sample::spread(values.len(), sample_len).enumerate() {
        values.swap(place, pick);
    }
    let (sample, rest) = values.split_at_mut(sample_len);
    sample.sort_unstable_by(compare);
    let sample = &*sample;
    let chunks = map(chunks_mut(rest, CHUNK_LEN), |chunk| {
        let mut lens = [0; BUCKETS];
        partition_chunk(chunk, sample, &mut lens, compare);
        lens
    });
    // Once sorted, the sample is itself a partitioned chunk.
    let chunks = [[SAMPLES_PER_BUCKET; BUCKETS]].into_iter().chain(chunks);
    gather(Segmented::from_chunks(values, chunks), BUCKETS, sort);
}

/// Partitions `chunk` into one bucket for each of `lens`, with pivots from the sorted `sample`.
fn partition_chunk<T>(
    chunk: &mut [T],
    sample: &[T],
    lens: &mut [usize],
    compare: &impl Compare<T>,
) {
    if let [len] = lens {
        *len = chunk.len();
        return;
    }
    let (low_sample, high_sample) = sample.split_at(sample.len() / 2);
    let (low_lens, high_lens) = lens.split_at_mut(lens.len() / 2);
    let pivot = &high_sample[0];
    let lesser = swap_misplaced(chunk, &|value| compare(value, pivot).is_lt());
    let (low, high) = chunk.split_at_mut(lesser);
    partition_chunk(low, low_sample, low_lens, compare);
    partition_chunk(high, high_sample, high_lens, compare);
}

/// Makes each of `count` buckets contiguous, and sorts it.
fn gather<T: Send>(part: Segmented<'_, T>, count: usize, sort: &(impl Fn(&mut [T]) + Sync)) {
    if count == 1 {
        return sort(part.values);
    }
    let half = count / 2;
    let (low, high) = part.separate(half);
    join(|| gather(low, half, sort), || gather(high, half, sort));
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    /// A sort comes this way only if its comparator is as fast as an optimised one.
    #[test]
    fn sorting_the_buckets_sorts_the_slice() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (len, distinct) in [(600, 1000), (20_000, 3), (20_000, 100), (50_001, u32::MAX)] {
            let mut values: Vec<_> = (0..len).map(|_| rng.u32(..distinct)).collect();
            let mut expected = values.clone();
            expected.sort_unstable();
            distribute(&mut values, &u32::cmp, &<[u32]>::sort_unstable);
            assert!(values == expected);
        }
    }
}
