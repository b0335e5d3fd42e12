//! Each function of `par` on other types of item, result and accumulator, called inside a pool.

use std::collections::HashMap;
use std::hint::black_box;

use forkweave::par;
use rayon::prelude::*;

use crate::harness::Group;
use crate::{Caller, churn, label};

type Wide = [u64; 32];

pub fn workloads(group: &mut Group<'_>) {
    for len in [777, 133_333] {
        reductions(group, len);
        maps(group, len);
        early_exits(group, len);
    }
    try_join(group);
}

/// Compares a plain loop, rayon and forkweave, in that order, on `len` items made from random keys.
fn compare<T: Sync, R: PartialEq + Sync>(
    group: &mut Group<'_>,
    (name, len): (&str, usize),
    item: fn(u64) -> T,
    [plain, rayon, forkweave]: [fn(&[T]) -> R; 3],
) {
    group.workload(&format!("{}, {name}", label(len)), |workload| {
        let items: Vec<T> = (0..len as u64).map(|i| item(churn(i, 3) >> 8)).collect();
        let items = || black_box(&items[..]);
        Caller::Worker.compare(
            workload,
            || plain(items()),
            || rayon(items()),
            || forkweave(items()),
        );
    });
}

fn reductions(group: &mut Group<'_>, len: usize) {
    compare(
        group,
        ("sum of u32", len),
        |key| key as u32,
        [
            |v| v.iter().copied().fold(0, u32::wrapping_add),
            |v| v.par_iter().copied().reduce(|| 0, u32::wrapping_add),
            |v| par::map_reduce(v, || 0, |&n| n, u32::wrapping_add),
        ],
    );
    // Small whole numbers, whose sum is the same in any grouping.
    compare(
        group,
        ("sum of f64", len),
        |key| f64::from(key as u8),
        [
            |v| v.iter().sum::<f64>(),
            |v| v.par_iter().sum(),
            |v| par::map_reduce(v, || 0.0, |&x| x, |a, b| a + b),
        ],
    );
    fn xor(a: Wide, b: Wide) -> Wide {
        std::array::from_fn(|i| a[i] ^ b[i])
    }
    compare(
        group,
        ("256-byte totals", len),
        |key| [key; 32],
        [
            |v| v.iter().copied().fold([0; 32], xor),
            |v| v.par_iter().copied().reduce(|| [0; 32], xor),
            |v| par::map_reduce(v, || [0; 32], |&wide| wide, xor),
        ],
    );
    fn merge(mut a: HashMap<u64, u32>, b: HashMap<u64, u32>) -> HashMap<u64, u32> {
        for (key, count) in b {
            *a.entry(key).or_default() += count;
        }
        a
    }
    fn one(&key: &u64) -> HashMap<u64, u32> {
        HashMap::from([(key, 1)])
    }
    compare(
        group,
        ("HashMap totals", len),
        |key| key % 5_000,
        [
            |v| v.iter().map(one).fold(HashMap::new(), merge),
            |v| v.par_iter().map(one).reduce(HashMap::new, merge),
            |v| par::map_reduce(v, HashMap::new, one, merge),
        ],
    );
    fn count(counts: &mut [u32], &byte: &u8) {
        counts[usize::from(byte)] += 1;
    }
    fn counted(mut counts: Vec<u32>, byte: &u8) -> Vec<u32> {
        count(&mut counts, byte);
        counts
    }
    fn zeros() -> Vec<u32> {
        vec![0; 256]
    }
    fn add(a: Vec<u32>, b: Vec<u32>) -> Vec<u32> {
        a.into_iter().zip(b).map(|(a, b)| a + b).collect()
    }
    compare(
        group,
        ("histogram", len),
        |key| key as u8,
        [
            |v| Some(v.iter().fold(zeros(), counted)),
            |v| v.par_iter().fold(zeros, counted).reduce_with(add),
            |v| {
                par::for_each_with(v, zeros, |counts, byte| count(counts, byte))
                    .into_iter()
                    .reduce(add)
            },
        ],
    );
}

fn maps(group: &mut Group<'_>, len: usize) {
    fn swap(&(a, b): &(u32, u16)) -> (u16, u32) {
        (b, a)
    }
    compare(
        group,
        ("map of pairs", len),
        |key| (key as u32, key as u16),
        [
            |v| v.iter().map(swap).collect(),
            |v| v.par_iter().map(swap).collect(),
            |v| par::map(v, swap),
        ],
    );
    compare(
        group,
        ("map to strings", len),
        |key| key,
        [
            |v| v.iter().map(u64::to_string).collect(),
            |v| v.par_iter().map(u64::to_string).collect(),
            |v| par::map(v, u64::to_string),
        ],
    );
}

fn early_exits(group: &mut Group<'_>, len: usize) {
    fn check(&key: &u64) -> Result<u64, u64> {
        if key == 7 { Err(key) } else { Ok(key ^ 3) }
    }
    compare(
        group,
        ("try_map", len),
        |key| key,
        [
            |v| v.iter().map(check).collect(),
            |v| v.par_iter().map(check).collect(),
            |v| par::try_map(v, check),
        ],
    );
    /// Matches the key a fifth of the way along, and takes a few hundred nanoseconds to say so.
    fn costly(keys: &[u64]) -> impl Fn(&&u64) -> bool + Sync {
        let target = churn(keys[keys.len() / 5], 300);
        move |&&key| churn(key, 300) == target
    }
    compare(
        group,
        ("costly find_first", len),
        |key| key,
        [
            |v| v.iter().find(costly(v)).copied(),
            |v| {
                v.par_iter()
                    .by_exponential_blocks()
                    .find_first(costly(v))
                    .copied()
            },
            |v| par::find_first(v, costly(v)).copied(),
        ],
    );
}

/// rayon has no such call, so its side is a plain `join` that cancels nothing.
fn try_join(group: &mut Group<'_>) {
    macro_rules! fib {
        ($name:ident, |$a:ident, $b:ident| $both:expr) => {
            fn $name(n: u64) -> Result<u64, ()> {
                if n < 2 {
                    return Ok(n);
                }
                let ($a, $b) = (|| $name(n - 1), || $name(n - 2));
                let (a, b) = $both;
                Ok(a + b)
            }
        };
    }
    fib!(plain, |a, b| (a()?, b()?));
    fib!(with_rayon, |a, b| {
        let (a, b) = rayon::join(a, b);
        (a?, b?)
    });
    fib!(with_forkweave, |a, b| forkweave::try_join(a, b)?);
    group.workload("fib(24) with try_join", |workload| {
        let n = || black_box(24);
        Caller::Worker.compare(
            workload,
            || plain(n()),
            || with_rayon(n()),
            || with_forkweave(n()),
        );
    });
}
