//! Sorts, by element type, length and pattern.

use std::cmp::Ordering;

use fastrand::Rng;
use forkweave::par;
use rayon::slice::ParallelSliceMut;

use crate::harness::{Contender, FORKWEAVE, Group, SEQUENTIAL};
use crate::{RAYON, churn, label};

/// Short sorts take turns among inputs this long in all, or the branch predictor would learn them.
const MIN_TOTAL_LEN: usize = 64_000;

/// The key at an index, in a slice of the given length.
type Pattern = fn(u64, u64, &mut Rng) -> u64;

const MAIN_PATTERNS: [(&str, Pattern); 4] = [
    ("random", |_, _, rng| rng.u64(..)),
    ("sorted", |i, _, _| i),
    ("reversed", |i, len, _| len - i),
    ("few distinct", |_, _, rng| churn(rng.u64(..16), 2)),
];

const OTHER_PATTERNS: [(&str, Pattern); 6] = [
    ("organ pipe", |i, len, _| i.min(len - i)),
    ("sawtooth", |i, len, _| i % (len / 20)),
    ("reversed with ties", |i, len, _| (len - i) / 4),
    ("ten misplaced", |i, len, rng| {
        if i % (len / 10) == len / 20 {
            rng.u64(..len)
        } else {
            i
        }
    }),
    ("1% misplaced", |i, len, rng| {
        if rng.u8(..100) == 0 {
            rng.u64(..len)
        } else {
            i
        }
    }),
    ("1% appended", |i, len, rng| {
        if i >= len - len / 100 {
            rng.u64(..len)
        } else {
            i
        }
    }),
];

pub fn main_patterns<S: Sorts>(group: &mut Group<'_>) {
    let lens = [1_000, 100_000, 10_000_000];
    workloads::<S, u64>(group, &lens, &MAIN_PATTERNS);
    workloads::<S, String>(group, &lens, &MAIN_PATTERNS);
    workloads::<S, Record>(group, &lens, &MAIN_PATTERNS);
}

pub fn other_patterns<S: Sorts>(group: &mut Group<'_>) {
    workloads::<S, u64>(group, &[1_000_000], &OTHER_PATTERNS);
    workloads::<S, String>(group, &[300_000], &OTHER_PATTERNS);
    workloads::<S, Record>(group, &[300_000], &OTHER_PATTERNS);
    workloads::<S, (u32, u32)>(group, &[5_000, 1_000_000], &MAIN_PATTERNS[..1]);
    workloads::<S, (u32, u32)>(group, &[10_000], &MAIN_PATTERNS[3..]);
    workloads::<S, Costly>(group, &[500], &MAIN_PATTERNS[..1]);
}

fn workloads<S: Sorts, T: Element>(
    group: &mut Group<'_>,
    lens: &[usize],
    patterns: &[(&str, Pattern)],
) {
    for &len in lens {
        for (name, pattern) in patterns {
            let name = format!("{} {}, {name}", label(len), T::NAME);
            group.workload(&name, |workload| {
                let mut rng = Rng::with_seed(1);
                let inputs: Vec<T> = (0..len * MIN_TOTAL_LEN.div_ceil(len))
                    .map(|i| T::with_key(pattern((i % len) as u64, len as u64, &mut rng)))
                    .collect();
                workload.compare(S::all::<T>().map(|(name, sort)| {
                    let mut inputs = inputs.chunks(len).cycle();
                    Contender::with_input(
                        name,
                        move || inputs.next().expect("a cycle is endless").to_vec(),
                        move |mut values| {
                            sort(&mut values);
                            values
                        },
                        move |values| assert!(values.is_sorted(), "{name} is wrong"),
                    )
                }));
            });
        }
    }
}

type Sort<T> = (&'static str, fn(&mut [T]));

/// Each contender's sort of one kind.
pub trait Sorts {
    fn all<T: Element>() -> [Sort<T>; 3];
}

pub struct Stable;

impl Sorts for Stable {
    fn all<T: Element>() -> [Sort<T>; 3] {
        [
            (SEQUENTIAL, <[T]>::sort),
            (RAYON, <[T]>::par_sort),
            (FORKWEAVE, par::sort),
        ]
    }
}

pub struct Unstable;

impl Sorts for Unstable {
    fn all<T: Element>() -> [Sort<T>; 3] {
        [
            (SEQUENTIAL, <[T]>::sort_unstable),
            (RAYON, <[T]>::par_sort_unstable),
            (FORKWEAVE, par::sort_unstable),
        ]
    }
}

/// A type to sort.
pub trait Element: Ord + Clone + Send + Sync {
    const NAME: &str;

    fn with_key(key: u64) -> Self;
}

impl Element for u64 {
    const NAME: &str = "u64";

    fn with_key(key: u64) -> Self {
        key
    }
}

impl Element for (u32, u32) {
    const NAME: &str = "pairs";

    fn with_key(key: u64) -> Self {
        ((key >> 32) as u32, key as u32)
    }
}

impl Element for String {
    const NAME: &str = "strings";

    fn with_key(key: u64) -> Self {
        format!("{key:016x}")
    }
}

/// A key with `WORDS` of payload, which each comparison first scrambles `ROUNDS` times.
#[derive(Clone)]
struct Keyed<const WORDS: usize, const ROUNDS: usize> {
    key: u64,
    _payload: [u64; WORDS],
}

type Record = Keyed<7, 0>;
type Costly = Keyed<0, 200>;

impl<const WORDS: usize, const ROUNDS: usize> Element for Keyed<WORDS, ROUNDS> {
    const NAME: &str = if ROUNDS == 0 {
        "records"
    } else {
        "costly keys"
    };

    fn with_key(key: u64) -> Self {
        let _payload = [key; WORDS];
        Self { key, _payload }
    }
}

impl<const WORDS: usize, const ROUNDS: usize> Ord for Keyed<WORDS, ROUNDS> {
    fn cmp(&self, other: &Self) -> Ordering {
        churn(self.key, ROUNDS).cmp(&churn(other.key, ROUNDS))
    }
}

impl<const WORDS: usize, const ROUNDS: usize> PartialOrd for Keyed<WORDS, ROUNDS> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<const WORDS: usize, const ROUNDS: usize> PartialEq for Keyed<WORDS, ROUNDS> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<const WORDS: usize, const ROUNDS: usize> Eq for Keyed<WORDS, ROUNDS> {}
