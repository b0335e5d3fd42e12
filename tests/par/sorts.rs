//! Sorts give what the standard library's do, within their bounds on comparisons.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::Mutex;

use fastrand::Rng;
use forkweave::par;
use proptest::prelude::*;

use crate::support::Counter;
use crate::{in_pool, seeded};

/// The key at an index, in a slice of the given length.
type Pattern = fn(usize, usize, &mut Rng) -> usize;

const PATTERNS: [Pattern; 13] = [
    |i, len, rng| {
        if rng.u8(..50) == 0 {
            rng.usize(..len)
        } else {
            i
        }
    },
    |_, len, rng| rng.usize(..len),
    |_, _, rng| rng.usize(..5),
    |_, _, _| 7,
    |i, _, _| i,
    |i, len, _| len - i,
    |i, len, _| (len - i) / 3,
    |i, len, _| (len - i) * 3 / len,
    |i, len, _| i.min(len - i),
    |i, len, _| i % (len / 7 + 1),
    |i, len, _| (i + len / 3) % len,
    |i, len, rng| if i + 5 < len { i } else { rng.usize(..len) },
    |_, len, rng| {
        if rng.bool() {
            len / 2
        } else {
            rng.usize(..len)
        }
    },
];

/// A key, its first place, and `WORDS` of padding.
type Entry<const WORDS: usize> = (usize, usize, [usize; WORDS]);

fn entries<const WORDS: usize>(keys: &[usize]) -> Vec<Entry<WORDS>> {
    let entry = |(place, &key)| (key, place, [place; WORDS]);
    keys.iter().enumerate().map(entry).collect()
}

fn keys(pattern: Pattern, len: usize, rng: &mut Rng) -> Vec<usize> {
    (0..len).map(|i| pattern(i, len, rng)).collect()
}

fn check_sorts<const WORDS: usize>(keys: &[usize]) {
    let input = entries::<WORDS>(keys);
    let mut expected = input.clone();
    expected.sort_by_key(|entry| entry.0);

    let mut stable = input.clone();
    par::sort_by_key(&mut stable, |entry| entry.0);
    assert!(stable == expected, "the stable sort differs");

    let mut unstable = input;
    par::sort_unstable_by_key(&mut unstable, |entry| entry.0);
    assert!(unstable.is_sorted_by_key(|entry| entry.0));
    unstable.sort();
    assert!(unstable == expected, "the unstable sort changed an element");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn sorts_agree_with_std(
        threads in 1..6_usize,
        pattern in 0..PATTERNS.len(),
        len in prop_oneof![0..200_usize, 200..9_000_usize],
        misplaced in prop_oneof![Just(0), 1..3],
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let mut keys = keys(PATTERNS[pattern], len, &mut rng);
        for _ in 0..misplaced.min(len as i32) {
            keys[rng.usize(..len)] = rng.usize(..len);
        }
        in_pool(threads, move || {
            check_sorts::<0>(&keys);
            check_sorts::<10>(&keys);
        });
    }

    #[test]
    fn every_form_agrees_with_std(words in prop::collection::vec(any::<u16>(), 0..500)) {
        let words: Vec<String> = words.iter().map(u16::to_string).collect();
        let check = |ours: fn(&mut [String]), std: fn(&mut [String])| {
            let (mut sorted, mut expected) = (words.clone(), words.clone());
            ours(&mut sorted);
            std(&mut expected);
            assert_eq!(sorted, expected);
        };
        check(par::sort, <[_]>::sort);
        check(par::sort_unstable, <[_]>::sort);
        check(|v| par::sort_by(v, |a, b| b.cmp(a)), |v| v.sort_by(|a, b| b.cmp(a)));
        check(|v| par::sort_unstable_by(v, |a, b| b.cmp(a)), |v| v.sort_by(|a, b| b.cmp(a)));
        check(|v| par::sort_by_cached_key(v, String::len), |v| v.sort_by_key(String::len));
    }
}

#[test]
fn long_slices_of_every_pattern_agree_with_std() {
    in_pool(3, || {
        for pattern in PATTERNS {
            check_sorts::<0>(&keys(pattern, 70_001, &mut Rng::with_seed(1)));
        }
    });
}

#[test]
fn many_strings_agree_with_std() {
    // Long enough for the paths that hide cache misses, which an optimised build takes.
    in_pool(3, || {
        let keys = keys(
            |_, len, rng| rng.usize(..len),
            140_000,
            &mut Rng::with_seed(1),
        );
        let words: Vec<_> = keys.iter().map(usize::to_string).collect();
        let mut expected = words.clone();
        expected.sort_unstable();
        for sort in [par::sort, par::sort_unstable] {
            let mut sorted = words.clone();
            sort(&mut sorted);
            assert!(sorted == expected);
        }
    });
}

#[test]
fn one_element_out_of_order_is_noticed_wherever_it_is() {
    // So wide that the checks for presorted input divide this short slice several times.
    const WORDS: usize = 1_000;
    for len in [100, 101] {
        for place in 1..len {
            let mut keys: Vec<usize> = (0..len).collect();
            keys.swap(place - 1, place);
            check_sorts::<WORDS>(&keys);
            keys.reverse();
            check_sorts::<WORDS>(&keys);
        }
    }
}

type SortBy<T> = fn(&mut [T], &(dyn Fn(&T, &T) -> Ordering + Sync));

pub fn both_sorts<T: Send + Sync>() -> [SortBy<T>; 2] {
    [
        |values, compare| par::sort_by(values, compare),
        |values, compare| par::sort_unstable_by(values, compare),
    ]
}

fn count_comparisons<T: Ord + Debug>(sort: SortBy<T>, mut values: Vec<T>) -> usize {
    let calls = Counter::new();
    let counted = calls.clone();
    sort(&mut values, &move |a, b| {
        counted.increment();
        a.cmp(b)
    });
    assert!(values.is_sorted());
    calls.get()
}

#[test]
fn sorted_and_reversed_input_take_linear_time() {
    in_pool(4, || {
        const LEN: usize = 50_000;
        for sort in both_sorts() {
            assert!(count_comparisons(sort, (0..LEN).collect()) < LEN + 100);
            assert!(count_comparisons(sort, (0..LEN).rev().collect()) < LEN + 100);
            assert!(count_comparisons(sort, vec![7; LEN]) < LEN + 100);
            let with_ties = (0..LEN).rev().map(|i| i / 3).collect();
            assert!(count_comparisons(sort, with_ties) < 3 * LEN);
        }
    });
}

/// McIlroy's adversary: it fixes an element's value only when it must, and then as low as it can,
/// so that whatever is used as a pivot turns out to be a bad one.
struct Adversary {
    values: Vec<usize>,
    fixed: usize,
    likely_pivot: usize,
    comparisons: usize,
}

impl Adversary {
    const UNFIXED: usize = usize::MAX;

    fn compare(&mut self, a: usize, b: usize) -> Ordering {
        self.comparisons += 1;
        if self.values[a] == Self::UNFIXED && self.values[b] == Self::UNFIXED {
            self.values[if a == self.likely_pivot { a } else { b }] = self.fixed;
            self.fixed += 1;
        }
        let unfixed = [a, b]
            .into_iter()
            .find(|&i| self.values[i] == Self::UNFIXED);
        self.likely_pivot = unfixed.unwrap_or(self.likely_pivot);
        self.values[a].cmp(&self.values[b])
    }
}

#[test]
fn an_adversary_cannot_make_a_sort_quadratic() {
    in_pool(2, || {
        const LEN: usize = 30_000;
        for sort in both_sorts() {
            // Every tenth value is fixed in advance, or the input would turn out to be sorted.
            let mut rng = Rng::with_seed(1);
            let value = |i| {
                if i % 10 == 0 {
                    rng.usize(..LEN)
                } else {
                    Adversary::UNFIXED
                }
            };
            let adversary = Mutex::new(Adversary {
                values: (0..LEN).map(value).collect(),
                fixed: LEN,
                likely_pivot: 0,
                comparisons: 0,
            });
            let mut order: Vec<usize> = (0..LEN).collect();
            sort(&mut order, &|&a, &b| {
                adversary.lock().unwrap().compare(a, b)
            });
            let adversary = adversary.into_inner().unwrap();
            assert!(order.is_sorted_by_key(|&i| adversary.values[i]));
            assert!(adversary.comparisons < 8 * LEN * LEN.ilog2() as usize);
        }
    });
}

#[test]
fn a_cached_key_is_made_once_for_each_element() {
    let calls = Counter::new();
    let mut values: Vec<usize> = (0..5_000).collect();
    par::sort_by_cached_key(&mut values, |n| {
        calls.increment();
        n % 10
    });
    assert_eq!(calls.get(), values.len());
    assert!(values.is_sorted_by_key(|&n| (n % 10, n)));
}

#[test]
fn what_a_comparator_writes_to_an_element_is_kept() {
    let calls = Counter::new();
    let keys = keys(
        |_, len, rng| rng.usize(..len),
        20_000,
        &mut Rng::with_seed(1),
    );
    // These are not `Sync`.
    let mut values: Vec<_> = keys.iter().map(|&key| (key, Cell::new(0))).collect();
    par::sort_by(&mut values, |a, b| {
        calls.increment();
        a.1.update(|seen| seen + 1);
        a.0.cmp(&b.0)
    });
    let seen: usize = values.iter().map(|value| value.1.get()).sum();
    assert_eq!(seen, calls.get());
}

#[test]
fn zero_sized_elements_need_no_comparisons() {
    for sort in both_sorts() {
        assert_eq!(count_comparisons(sort, vec![(); 1_000]), 0);
    }
    par::sort_by_cached_key(&mut [(); 1_000], |()| -> u8 { unreachable!() });
}
