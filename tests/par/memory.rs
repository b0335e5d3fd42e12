//! How much memory sorts, loops and streams take.

use fastrand::Rng;
use forkweave::prelude::*;
use forkweave::{ForkJoinPool, par};
use peak_alloc::PeakAlloc;

use crate::support::in_own_process;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// The most that `body` has allocated at once.
fn peak_bytes<T>(body: impl FnOnce() -> T) -> usize {
    ALLOCATOR.reset_peak_usage();
    let before = ALLOCATOR.current_usage();
    body();
    ALLOCATOR.peak_usage().saturating_sub(before)
}

/// The memory that `sort` takes, as a fraction of the slice that it sorts.
fn extra_copies<const WORDS: usize>(threads: usize, sort: fn(&mut [[u64; WORDS]])) -> f64 {
    let mut rng = Rng::with_seed(1);
    let mut values: Vec<_> = (0..200_000 / WORDS).map(|_| [rng.u64(..); WORDS]).collect();
    let pool = ForkJoinPool::new(threads).unwrap();
    let extra = peak_bytes(|| pool.install(|| sort(&mut values)));
    assert!(values.is_sorted());
    extra as f64 / size_of_val(&values[..]) as f64
}

#[test]
fn the_stable_sort_takes_one_copy_at_most_and_the_unstable_next_to_nothing() {
    in_own_process(|| {
        for threads in [1, 4] {
            let narrow = extra_copies::<1>(threads, par::sort);
            assert!((0.1..1.02).contains(&narrow), "{narrow} copies");
            assert!(extra_copies::<5>(threads, par::sort) < 1.02);
            assert!(extra_copies::<1>(threads, par::sort_unstable) < 0.1);
            assert!(extra_copies::<5>(threads, par::sort_unstable) < 0.1);
        }
    });
}

#[test]
fn a_chain_takes_memory_for_its_output_and_not_its_input() {
    in_own_process(|| {
        let pool = ForkJoinPool::new(4).unwrap();
        let peak = |chain: fn()| peak_bytes(|| pool.install(chain));
        let few_of_many = || {
            let kept = (0..2_000_000_u64)
                .into_par_iter()
                .filter(|n| n % 1_000 == 0);
            assert_eq!(kept.collect::<Vec<_>>().len(), 2_000);
        };
        assert!(peak(few_of_many) < 200_000);
        let long_inner_sequences = || {
            let ones = (0..20).into_par_iter().flat_map_iter(|_| 0..100_000);
            assert_eq!(ones.map(|_| 1.0).sum::<f64>(), 2e6);
        };
        assert!(peak(long_inner_sequences) < 200_000);
        let bulky_operands = || {
            let operands = (0..40_000).into_par_iter().map(|_| vec![1_u8; 1_000]);
            assert_eq!(operands.reduce(Vec::new, |_, later| later).len(), 1_000);
        };
        assert!(peak(bulky_operands) < 800_000);
    });
}

#[test]
fn a_long_stream_takes_no_more_memory_than_a_short_one() {
    in_own_process(|| {
        for threads in [1, 4] {
            let pool = ForkJoinPool::new(threads).unwrap();
            let peak = |len: usize| {
                peak_bytes(|| {
                    pool.install(|| par::map_ordered(0..len, 16, |i| i, |all| all.count()))
                })
            };
            let (short, long) = (peak(1_000), peak(100_000));
            assert!(long < short + 200_000, "{short} and {long} bytes");
        }
    });
}
