//! Random chains give what the standard library's iterators do.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use forkweave::prelude::*;
use proptest::prelude::*;

use crate::{in_pools, invite_thieves, seeded};

/// The settings of a chain that has every adaptor. Each has a value that makes it do nothing.
#[derive(Clone, Debug)]
struct Chain {
    len: u32,
    appended: Vec<u32>,
    skip: usize,
    step: usize,
    take: usize,
    zipped: u32,
    /// One item in this many passes the filter.
    rarity: u32,
    /// The most items that a flattening makes from one.
    fan_out: [u32; 2],
}

fn chains() -> impl Strategy<Value = Chain> {
    let len = || prop_oneof![0..40_u32, 40..6_000_u32];
    let limit = move || prop_oneof![len(), Just(u32::MAX), Just(u32::MAX)];
    let indexed = (len(), prop::collection::vec(any::<u32>(), 0..50));
    let strides = (0..20_usize, 1..4_usize, limit(), limit());
    let rest = (prop_oneof![1..4_u32, 4..500_u32], [1..4_u32, 1..4_u32]);
    (indexed, strides, rest).prop_map(
        |((len, appended), (skip, step, take, zipped), (rarity, fan_out))| Chain {
            len,
            appended,
            skip,
            step,
            take: take as usize,
            zipped,
            rarity,
            fan_out,
        },
    )
}

fn mix(n: u32) -> u32 {
    invite_thieves();
    n.wrapping_mul(0x9e37_79b9).rotate_left(13) % 1_000_003
}

impl Chain {
    fn indexed(&self) -> impl IndexedParallelIterator<Item = u32> {
        ((0..self.len).into_par_iter().map(mix))
            .chain(self.appended.par_iter().copied())
            .rev()
            .skip(self.skip)
            .step_by(self.step)
            .take(self.take)
            .zip(0..self.zipped)
            .enumerate()
            .map_init(|| 7, |seven, (i, (a, b))| mix(a ^ b ^ *seven) + i as u32)
    }

    fn indexed_in_sequence(&self) -> Vec<u32> {
        ((0..self.len).map(mix))
            .chain(self.appended.iter().copied())
            .rev()
            .skip(self.skip)
            .step_by(self.step)
            .take(self.take)
            .zip(0..self.zipped)
            .enumerate()
            .map(|(i, (a, b))| mix(a ^ b ^ 7) + i as u32)
            .collect()
    }

    fn unindexed(&self) -> impl ParallelIterator<Item = u32> {
        (self.indexed().filter(|n| n % self.rarity == 0))
            .flat_map(|n| n..=n + mix(n) % self.fan_out[0])
            .chain(self.appended.clone())
            .flat_map_iter(|n| (0..=mix(n) % self.fan_out[1]).map(move |k| n / 2 + k))
            .filter_map(|n| n.checked_sub(1_000))
    }

    fn unindexed_in_sequence(&self) -> Vec<u32> {
        let indexed = self.indexed_in_sequence().into_iter();
        (indexed.filter(|n| n % self.rarity == 0))
            .flat_map(|n| n..=n + mix(n) % self.fan_out[0])
            .chain(self.appended.clone())
            .flat_map(|n| (0..=mix(n) % self.fan_out[1]).map(move |k| n / 2 + k))
            .filter_map(|n| n.checked_sub(1_000))
            .collect()
    }
}

fn check_reductions<I: ParallelIterator<Item = u32>>(ours: impl Fn() -> I, expected: &[u32]) {
    let std = || expected.iter().copied();
    let (key, odd) = (|n: &u32| n % 10, |n: u32| std::num::Wrapping(n | 1));
    assert_eq!(ours().count(), expected.len());
    assert_eq!(
        ours().map(u64::from).sum::<u64>(),
        std().map(u64::from).sum::<u64>()
    );
    assert_eq!(
        std().map(odd).product::<std::num::Wrapping<u32>>(),
        ours().map(odd).product()
    );
    assert_eq!((ours().min(), ours().max()), (std().min(), std().max()));
    assert_eq!(ours().min_by_key(key), std().min_by_key(key));
    assert_eq!(ours().max_by_key(key), std().max_by_key(key));
    assert_eq!(ours().reduce_with(|_, later| later), std().last());

    let append = |mut a: Vec<u32>, b| {
        a.extend(b);
        a
    };
    assert_eq!(ours().map(|n| vec![n]).reduce(Vec::new, append), expected);
    let runs = ours().fold(Vec::new, |run, n| append(run, vec![n]));
    assert_eq!(runs.reduce_with(append).unwrap(), expected);
}

fn check_searches<I: ParallelIterator<Item = u32>>(ours: impl Fn() -> I, expected: &[u32]) {
    let std = || expected.iter().copied();
    let is_rare = |n: &u32| n.is_multiple_of(701);
    let (first, last) = (std().find(is_rare), std().rfind(is_rare));
    assert_eq!(ours().find_first(is_rare), first);
    assert_eq!(ours().find_last(is_rare), last);
    assert_eq!(
        ours().find_any(is_rare).map(|n| is_rare(&n)),
        first.map(|_| true)
    );
    assert_eq!(ours().all(|n| !is_rare(&n)), first.is_none());

    let check = |n| if is_rare(&n) { Err(n) } else { Ok(n) };
    let checked: Result<Vec<_>, _> = std().map(check).collect();
    assert_eq!(checked, ours().map(check).collect());
    assert_eq!(ours().try_for_each(|n| check(n).map(drop)).err(), first);
    let xor = checked.map(|all| all.into_iter().fold(0, |a, b| a ^ b));
    assert_eq!(ours().map(check).try_reduce(|| 0, |a, b| Ok(a ^ b)), xor);
    let totals = ours().try_fold(|| 0, |total, n| Ok(total ^ check(n)?));
    assert_eq!(totals.try_reduce_with(|a, b| Ok(a ^ b)), Some(xor));
}

fn check_collections<I: ParallelIterator<Item = u32>>(ours: impl Fn() -> I, expected: &[u32]) {
    let std = || expected.iter().copied();
    assert_eq!(ours().collect::<Vec<_>>(), expected);
    assert_eq!(ours().collect::<VecDeque<_>>(), expected);
    assert_eq!(ours().collect::<BTreeSet<_>>(), std().collect());
    // Keys repeat, and the last value must win.
    let entry = |n| (n % 50, n);
    assert_eq!(
        ours().map(entry).collect::<HashMap<_, _>>(),
        std().map(entry).collect()
    );
    assert_eq!(
        ours().map(entry).collect::<BTreeMap<_, _>>(),
        std().map(entry).collect()
    );
    let letter = |n| char::from_u32(n % 2_000).unwrap();
    assert_eq!(
        ours().map(letter).collect::<String>(),
        std().map(letter).collect::<String>()
    );

    let halves: (Vec<u32>, Vec<u32>) = std().map(entry).unzip();
    assert_eq!(halves, ours().map(entry).unzip());
    let sides: (Vec<u32>, Vec<u32>) = std().partition(|n| n % 3 == 0);
    assert_eq!(sides, ours().partition(|n| n % 3 == 0));
    let mut extended = vec![1, 2];
    extended.par_extend(ours());
    assert_eq!(extended, [&[1, 2], expected].concat());
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn indexed_chains_agree_with_std(chain in chains()) {
        in_pools(move || {
            let (ours, expected) = (|| chain.indexed(), chain.indexed_in_sequence());
            check_reductions(ours, &expected);
            check_searches(ours, &expected);
            check_collections(ours, &expected);

            let is_rare = |n: u32| n.is_multiple_of(301);
            let std = || expected.iter().copied();
            assert_eq!(ours().len(), expected.len());
            assert_eq!(ours().position_first(is_rare), std().position(is_rare));
            assert_eq!(ours().position_last(is_rare), std().rposition(is_rare));
            assert!(ours().chunks(7).eq(Vec::from_iter(expected.chunks(7))));
        });
    }

    #[test]
    fn unindexed_chains_agree_with_std(chain in chains()) {
        in_pools(move || {
            let (ours, expected) = (|| chain.unindexed(), chain.unindexed_in_sequence());
            check_reductions(ours, &expected);
            check_searches(ours, &expected);
            check_collections(ours, &expected);
        });
    }
}
