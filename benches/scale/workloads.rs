//! The timed programs, each written once and sized for a number of cores.

use std::error::Error;
use std::hint::black_box;
use std::thread;
use std::time::Duration;

use forkweave::ForkJoinPool;

use crate::Contender;

/// Long enough for either pool's workers to fall asleep.
const REST: Duration = Duration::from_millis(3);

pub struct Pools {
    forkweave: ForkJoinPool,
    rayon: rayon::ThreadPool,
}

impl Pools {
    pub fn new(threads: usize) -> Result<Self, Box<dyn Error>> {
        Ok(Self {
            forkweave: ForkJoinPool::new(threads)?,
            rayon: rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()?,
        })
    }
}

pub struct Workload {
    pub name: &'static str,
    pub sequential: fn(usize) -> Contender<'static>,
    /// forkweave's, and then rayon's.
    pub parallel: fn(&Pools, usize) -> [Contender<'_>; 2],
}

/// Times `$run` on what `$prepare` makes of the number of cores. `$is_right` checks its result.
macro_rules! workload {
    ($name:literal, $prepare:expr, $run:ident, $is_right:expr) => {
        Workload {
            name: $name,
            sequential: |cores| {
                contender("sequential", cores, $prepare, sequential::$run, $is_right)
            },
            parallel: |pools, cores| {
                let ours = |input| pools.forkweave.install(|| on_forkweave::$run(input));
                let rayons = |input| pools.rayon.install(|| on_rayon::$run(input));
                [
                    contender("forkweave", cores, $prepare, ours, $is_right),
                    contender("rayon", cores, $prepare, rayons, $is_right),
                ]
            },
        }
    };
}

pub const WORKLOADS: &[Workload] = &[
    workload!("fib, with no cut-off", fib_argument, fib, is_fib),
    workload!(
        "an uneven tree",
        |cores| cores * TREE_LEAVES,
        uneven_tree,
        |cores, leaves| leaves == cores * TREE_LEAVES
    ),
    workload!(
        "an unstable sort",
        random_numbers,
        sorted,
        |_, numbers: Vec<u64>| numbers.is_sorted()
    ),
    workload!(
        "a hundred short loops",
        |cores| cores * LOOP_ITEMS,
        loops,
        |cores, items| items == 100 * cores * LOOP_ITEMS
    ),
    workload!(
        "a burst on a sleeping pool",
        rest,
        burst,
        |cores, leaves| leaves == cores * BURST_LEAVES
    ),
];

// For each core. A step of `leaf` takes a nanosecond or two.
const TREE_LEAVES: usize = 10_000;
const LOOP_ITEMS: usize = 100;
const BURST_LEAVES: usize = 8;
const SORTED_NUMBERS: usize = 1 << 18;

fn contender<'a, I, O>(
    name: &'static str,
    cores: usize,
    prepare: impl Fn(usize) -> I + 'a,
    run: impl Fn(I) -> O + 'a,
    is_right: impl Fn(usize, O) -> bool + 'a,
) -> Contender<'a> {
    let check = move |output| assert!(is_right(cores, output), "{name} is wrong");
    Contender::with_input(name, move || prepare(cores), run, check)
}

/// Defines the functions in one module for each scheduler, which supplies `join`, `sum` and `sort`.
macro_rules! for_every_scheduler {
    (@parallel $module:ident, $library:ident, $($function:item)*) => {
        mod $module {
            use super::*;
            use $library::{join, prelude::*};
            fn sum(items: usize, item: impl Fn(usize) -> usize + Send + Sync) -> usize {
                (0..items).into_par_iter().map(item).sum()
            }
            fn sort(numbers: &mut [u64]) {
                numbers.par_sort_unstable();
            }
            $($function)*
        }
    };
    ($($function:item)*) => {
        mod sequential {
            use super::*;
            fn join<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
                (a(), b())
            }
            fn sum(items: usize, item: impl Fn(usize) -> usize) -> usize {
                (0..items).map(item).sum()
            }
            fn sort(numbers: &mut [u64]) {
                numbers.sort_unstable();
            }
            $($function)*
        }
        for_every_scheduler!(@parallel on_forkweave, forkweave, $($function)*);
        for_every_scheduler!(@parallel on_rayon, rayon, $($function)*);
    };
}

for_every_scheduler! {
    pub fn fib(n: u32) -> u64 {
        if n < 2 {
            return n.into();
        }
        let (a, b) = join(|| fib(n - 1), || fib(n - 2));
        a + b
    }

    /// Each fork splits its leaves at a point that looks random.
    pub fn uneven_tree(leaves: usize) -> usize {
        if leaves == 1 {
            return leaf(500);
        }
        let left = 1 + mix(leaves as u64) as usize % (leaves - 1);
        let (a, b) = join(|| uneven_tree(left), || uneven_tree(leaves - left));
        a + b
    }

    pub fn sorted(mut numbers: Vec<u64>) -> Vec<u64> {
        sort(&mut numbers);
        numbers
    }

    pub fn loops(items: usize) -> usize {
        (0..100).map(|_| sum(items, |_| leaf(500))).sum()
    }

    pub fn burst(leaves: usize) -> usize {
        if leaves == 1 {
            return leaf(64_000);
        }
        let (a, b) = join(|| burst(leaves / 2), || burst(leaves.div_ceil(2)));
        a + b
    }
}

fn mix(state: u64) -> u64 {
    (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Computes for so many steps, and counts as one.
#[inline(never)]
fn leaf(steps: u32) -> usize {
    black_box((0..steps).fold(black_box(1), |state, _| mix(state)));
    1
}

/// Each step up makes 1.6 times the work.
fn fib_argument(cores: usize) -> u32 {
    32 + cores.ilog2() * 3 / 2
}

fn is_fib(cores: usize, result: u64) -> bool {
    result
        == (0..fib_argument(cores))
            .fold((0, 1), |(a, b), _| (b, a + b))
            .0
}

fn random_numbers(cores: usize) -> Vec<u64> {
    (0..(cores * SORTED_NUMBERS) as u64)
        .map(|index| mix(mix(index)))
        .collect()
}

fn rest(cores: usize) -> usize {
    thread::sleep(REST);
    cores * BURST_LEAVES
}
