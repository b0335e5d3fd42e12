//! Loops give what sequential ones do.

use std::sync::Arc;

use forkweave::par;
use proptest::prelude::*;

use crate::support::{Counter, Latch, panic_message};
use crate::{in_pool, seeded};

fn numbers() -> impl Strategy<Value = Vec<u32>> {
    let len = prop_oneof![0..40_usize, 40..40_000_usize];
    (len, any::<u64>()).prop_map(|(len, seed)| {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..len).map(|_| rng.u32(..100_000)).collect()
    })
}

/// The map `x * self.0 + self.1`. Composing these is associative, but not commutative.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Affine(u32, u32);

impl Affine {
    const IDENTITY: Self = Self(1, 0);

    fn of(&n: &u32) -> Self {
        Self(2 * n + 1, n ^ 5)
    }

    fn then(self, next: Self) -> Self {
        let offset = self.1.wrapping_mul(next.0).wrapping_add(next.1);
        Self(self.0.wrapping_mul(next.0), offset)
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn maps_agree_with_std(threads in 1..6_usize, numbers in numbers()) {
        in_pool(threads, move || {
            let expected: Vec<_> = numbers.iter().map(u32::to_string).collect();
            assert_eq!(par::map(&numbers, u32::to_string), expected);
            assert_eq!(par::map_with(&numbers, || (), |(), n| n.to_string()), expected);
            assert_eq!(par::try_map(&expected, |text| text.parse()), Ok(numbers));
        });
    }

    #[test]
    fn reductions_combine_in_order(threads in 1..6_usize, numbers in numbers()) {
        in_pool(threads, move || {
            let identity = || Affine::IDENTITY;
            let expected = numbers.iter().map(Affine::of).fold(identity(), Affine::then);
            assert_eq!(par::map_reduce(&numbers, identity, Affine::of, Affine::then), expected);
            let fallible = |n| Ok::<_, ()>(Affine::of(n));
            assert_eq!(par::try_map_reduce(&numbers, identity, fallible, Affine::then), Ok(expected));
        });
    }

    #[test]
    fn a_scan_agrees_with_a_running_total(threads in 1..6_usize, numbers in numbers()) {
        in_pool(threads, move || {
            let mut values: Vec<_> = numbers.iter().map(Affine::of).collect();
            let mut expected = values.clone();
            for i in 1..expected.len() {
                expected[i] = expected[i - 1].then(expected[i]);
            }
            let calls = Counter::new();
            par::scan(&mut values, |a, b| {
                calls.increment();
                a.then(*b)
            });
            assert_eq!(values, expected);
            assert!(calls.get() <= 2 * values.len());
        });
    }

    #[test]
    fn find_first_agrees_with_find(threads in 1..6_usize, numbers in numbers(), below in 0..20_u32) {
        in_pool(threads, move || {
            let expected = numbers.iter().enumerate().find(|(_, n)| **n < below);
            assert_eq!(par::find_first(par::enumerate(&numbers), |(_, n)| **n < below), expected);
        });
    }

    #[test]
    fn chunks_are_those_of_std(numbers in numbers(), size in prop_oneof![1..50_usize, Just(usize::MAX)]) {
        let expected: Vec<_> = numbers.chunks(size).collect();
        assert_eq!(par::map(par::chunks(&numbers, size), |chunk| chunk), expected);

        let (mut ours, mut std) = (numbers.clone(), numbers);
        par::for_each(par::chunks_mut(&mut ours, size), <[_]>::reverse);
        std.chunks_mut(size).for_each(<[_]>::reverse);
        assert_eq!(ours, std);
    }

    #[test]
    fn zip_ends_with_the_shorter(numbers in numbers(), start in 0..100_usize, end in 0..5_000_usize) {
        let expected: Vec<_> = (start..end).zip(&numbers).collect();
        assert_eq!(par::map(par::zip(start..end, &numbers), |pair| pair), expected);
    }
}

#[test]
fn every_item_is_visited_once_at_every_short_length() {
    in_pool(3, || {
        for len in 0..300 {
            let mut visits = vec![0; len];
            par::for_each(&mut visits, |count| *count += 1);
            assert_eq!(visits, vec![1; len]);
        }
    });
}

#[test]
fn a_scan_carries_totals_across_stolen_stretches() {
    in_pool(2, || {
        let mut values: Vec<Vec<usize>> = (0..64).map(|i| vec![i]).collect();
        let both_threads = Latch::new(2);
        par::scan(&mut values, |a, b| {
            both_threads.meet();
            [&a[..], b].concat()
        });
        assert!((0..64).all(|i| values[i].iter().copied().eq(0..=i)));
    });
}

#[test]
fn an_early_match_beats_one_that_was_found_sooner() {
    in_pool(2, || {
        let later_match = Latch::new(1);
        let found = par::find_first(0..1_000, |&i| {
            match i {
                0 => later_match.wait(),
                500.. => later_match.count_down(),
                _ => {}
            }
            i == 1 || i >= 500
        });
        assert_eq!(found, Some(1));
    });
}

#[test]
#[expect(
    clippy::needless_borrows_for_generic_args,
    reason = "a user may write them"
)]
fn the_usual_owners_of_a_slice_can_be_looped_over() {
    let double = |n: &u8| n * 2;
    let slice: &[u8] = &[1, 2];
    let doubled = [
        par::map(slice, double),
        par::map(&slice, double),
        par::map(&[1, 2], double),
        par::map(&Box::<[u8]>::from(slice), double),
        par::map(&Arc::<[u8]>::from(slice), double),
        par::map(&Arc::new(slice.to_vec()), double),
    ];
    assert!(doubled.iter().all(|doubled| doubled == &[2, 4]));
}

#[test]
fn a_range_may_end_at_the_last_index() {
    let range = usize::MAX - 100..usize::MAX;
    assert_eq!(par::map(range.clone(), |i| i), Vec::from_iter(range));
}

#[test]
fn zero_sized_items_and_results_are_all_there() {
    static DROPS: std::sync::LazyLock<Counter> = std::sync::LazyLock::new(Counter::new);
    struct Empty;
    impl Drop for Empty {
        fn drop(&mut self) {
            DROPS.increment();
        }
    }
    let results = par::map(&[(); 10_000], |()| Empty);
    assert_eq!((results.len(), DROPS.get()), (10_000, 0));
    drop(results);
    assert_eq!(DROPS.get(), 10_000);
}

#[test]
fn a_chunk_size_of_zero_is_refused() {
    assert!(panic_message(|| par::chunks(&[1], 0)).contains("chunk size"));
    assert!(panic_message(|| _ = par::chunks_mut(&mut [1], 0)).contains("chunk size"));
}
