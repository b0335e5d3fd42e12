//! Reductions and scans group their operands in the same way, whatever the threads do.

use std::fmt::Debug;

use forkweave::par;
use forkweave::prelude::*;

use crate::{in_pool, invite_thieves};

const LENS: [usize; 8] = [0, 1, 2, 17, 1_024, 1_025, 3_000, 20_000];

/// Checks that `compute` gives one result for each length, on any number of threads.
#[track_caller]
fn assert_repeatable<R: Debug + PartialEq + Send + 'static>(compute: fn(usize) -> R) {
    let expected = in_pool(1, move || LENS.map(compute));
    for threads in [2, 2, 7, 7, 32] {
        assert_eq!(in_pool(threads, move || LENS.map(compute)), expected);
    }
    assert_eq!(LENS.map(compute), expected);
}

/// Of such different sizes that nearly any change of grouping changes their sum.
fn term(index: usize) -> f32 {
    invite_thieves();
    let mut random = fastrand::Rng::with_seed(index as u64);
    (random.f32() - 0.5) * 10_f32.powi(random.i32(0..6))
}

/// Any change of grouping changes what this makes of a sequence.
fn tangle(a: u64, b: u64) -> u64 {
    (a.rotate_left(7) ^ 1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .wrapping_add(b)
}

fn numbers(len: usize) -> impl IndexedParallelIterator<Item = u64> {
    (0..len).into_par_iter().map(|i| term(i).to_bits().into())
}

#[test]
fn float_sums_have_the_same_bits() {
    assert_repeatable(|len| (0..len).into_par_iter().map(term).sum::<f32>().to_bits());
    assert_repeatable(|len| par::map_reduce(0..len, || 0.0, term, |a, b| a + b).to_bits());
}

#[test]
fn plain_and_bulky_operands_are_grouped_alike_each_time() {
    assert_repeatable(|len| numbers(len).reduce(|| 0, tangle));
    assert_repeatable(|len| {
        let boxed = numbers(len).map(Box::new);
        boxed.reduce_with(|a, b| Box::new(tangle(*a, *b)))
    });
}

#[test]
fn filters_flattenings_and_chains_keep_the_grouping() {
    assert_repeatable(|len| {
        (numbers(len).filter(|n| n % 3 == 0))
            .flat_map(|n| numbers(if n % 500 == 0 { 1_500 } else { n as usize % 3 }))
            .chain(numbers(len))
            .flat_map_iter(|n| n..n + n % 3)
            .reduce(|| 0, tangle)
    });
}

#[test]
fn fallible_reductions_give_the_same_total_or_error() {
    assert_repeatable(|len| {
        numbers(len)
            .map(Some)
            .try_reduce(|| 0, |a, b| Some(tangle(a, b)))
    });
    assert_repeatable(|len| {
        let unless_rare = |n: u64| if n % 4_001 < 2 { Err(n) } else { Ok(n) };
        (numbers(len).map(unless_rare)).try_reduce(|| 0, |a, b| unless_rare(tangle(a, b)))
    });
}

#[test]
fn scans_are_grouped_alike_each_time() {
    assert_repeatable(|len| {
        let mut plain: Vec<_> = numbers(len).collect();
        let mut bulky: Vec<_> = numbers(len).map(Box::new).collect();
        par::scan(&mut plain, |a, b| (invite_thieves(), tangle(*a, *b)).1);
        par::scan(&mut bulky, |a, b| Box::new(tangle(**a, **b)));
        let all = plain.into_iter().chain(bulky.into_iter().map(|n| *n));
        all.fold(0, tangle)
    });
}

#[test]
fn an_order_that_is_not_total_picks_the_same_item() {
    assert_repeatable(|len| {
        let values = || numbers(len).map(|n| if n % 5 == 0 { f64::NAN } else { n as f64 });
        let compare = |a: &f64, b: &f64| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
        [values().min_by(compare), values().max_by(compare)].map(|pick| pick.map(f64::to_bits))
    });
}
