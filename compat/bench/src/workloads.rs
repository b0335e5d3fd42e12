//! Ordinary rayon code, called from outside the global pool as a program's `main` would.

use std::fmt::Debug;
use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// Makes the given number of runs, checks them, and returns their total time.
type Workload = Box<dyn FnMut(u64) -> Duration>;
type Prepare = fn() -> Workload;

pub const WORKLOADS: &[(&str, Prepare)] = &[
    ("join: fib(30)", || timed(832_040, || fib(black_box(30)))),
    ("join: tree sum, 1 K nodes", || tree_sum(10)),
    ("join: tree sum, 128 K nodes", || tree_sum(17)),
    ("join: empty, from outside", || {
        timed((1, 2), || rayon::join(|| 1, || 2))
    }),
    ("install: empty, from outside", || {
        let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
        timed(1, move || pool.install(|| 1))
    }),
    ("par_iter: nested, 1 K x 100", || nested(1000, 100)),
    ("par_iter: nested, 100 x 10 K", || nested(100, 10_000)),
    ("par_iter: recursive, 10 queens", || {
        timed(724, || queens(black_box(10), 0, 0, 0))
    }),
    ("par_iter: one item a job, 100 K", || flat(100_000, 1)),
    ("par_iter: sum, 1 K", || flat(1000, usize::MAX)),
    ("par_iter: sum, 100 K", || flat(100_000, usize::MAX)),
    ("par_iter: sum, 10 M", || flat(10_000_000, usize::MAX)),
    ("par_iter: skewed items, 1 K", skewed),
    ("par_iter: filter and collect, 1 M", collect),
    ("par_bridge: 10 K", bridge),
    ("par_sort: 1 M", || sort(|values| values.par_sort())),
    ("par_sort_unstable: 1 M", || {
        sort(|values| values.par_sort_unstable())
    }),
    ("scope: 3 jobs", || slots(3, in_scope)),
    ("scope: 10 K jobs", || slots(10_000, in_scope)),
    ("scope: 10 K jobs of 256 bytes", || {
        slots(10_000, large_jobs)
    }),
    ("scope: 10 K jobs from a par_iter", || {
        slots(10_000, from_loop)
    }),
    ("scope_fifo: 10 K jobs", || slots(10_000, in_fifo_scope)),
    ("in_place_scope: 10 K jobs", || slots(10_000, in_place)),
    ("spawn: 10 K from outside", || {
        detached(rayon::spawn, |spawn_all| spawn_all())
    }),
    ("spawn: 10 K from a worker", || {
        detached(rayon::spawn, on_a_worker)
    }),
    ("spawn_fifo: 10 K from a worker", || {
        detached(rayon::spawn_fifo, on_a_worker)
    }),
    ("broadcast", broadcast),
    ("build, use and drop a pool", short_lived_pool),
];

fn timed<T: PartialEq + Debug + 'static>(
    expected: T,
    mut run: impl FnMut() -> T + 'static,
) -> Workload {
    Box::new(move |runs| {
        let start = Instant::now();
        (0..runs).for_each(|_| assert_eq!(black_box(run()), expected));
        start.elapsed()
    })
}

fn scramble(n: u64) -> u64 {
    let product = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ product >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

fn grind(seed: u64, rounds: u64) -> u64 {
    (0..rounds).fold(seed, |value, round| scramble(value + round))
}

fn fib(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

struct Tree(u64, Option<Box<(Tree, Tree)>>);

fn tree_sum(levels: u32) -> Workload {
    fn grow(levels: u32) -> Tree {
        let children = || Box::new((grow(levels - 1), grow(levels - 1)));
        Tree(1, (levels > 1).then(children))
    }
    fn sum(Tree(value, children): &Tree) -> u64 {
        let Some(children) = children else {
            return *value;
        };
        let (left, right) = rayon::join(|| sum(&children.0), || sum(&children.1));
        value + left + right
    }
    let tree = grow(levels);
    timed((1 << levels) - 1, move || sum(&tree))
}

fn nested(rows: usize, columns: usize) -> Workload {
    let values: Vec<u64> = (0..(rows * columns) as u64).map(scramble).collect();
    timed(values.iter().sum::<u64>(), move || {
        let rows = values.par_chunks(columns);
        rows.map(|row| row.par_iter().sum::<u64>()).sum()
    })
}

fn queens(size: u32, columns: u32, left: u32, right: u32) -> u64 {
    if columns.count_ones() == size {
        return 1;
    }
    let squares = (0..size).into_par_iter().map(|column| 1 << column);
    squares
        .filter(|square| square & (columns | left | right) == 0)
        .map(|square| {
            queens(
                size,
                columns | square,
                (left | square) << 1,
                (right | square) >> 1,
            )
        })
        .sum()
}

fn flat(items: u64, max_len: usize) -> Workload {
    let values: Vec<u64> = (0..items).collect();
    timed(
        values.iter().map(|&n| scramble(n)).sum::<u64>(),
        move || {
            let values = values.par_iter().with_max_len(max_len);
            values.map(|&n| scramble(n)).sum()
        },
    )
}

fn skewed() -> Workload {
    let item = |n| grind(n, n * n / 500);
    timed((0..1000).map(item).sum::<u64>(), move || {
        (0..black_box(1000)).into_par_iter().map(item).sum()
    })
}

fn collect() -> Workload {
    let item = |n| Some(scramble(n)).filter(|value| value % 4 == 0);
    timed((0..1_000_000).filter_map(item).count(), move || {
        let kept: Vec<u64> = (0..1_000_000).into_par_iter().filter_map(item).collect();
        black_box(kept).len()
    })
}

fn bridge() -> Workload {
    let item = |n| grind(n, 200);
    timed((0..10_000).map(item).sum::<u64>(), move || {
        (0..10_000).par_bridge().map(item).sum()
    })
}

fn sort(sort: fn(&mut [u64])) -> Workload {
    let input: Vec<u64> = (0..1_000_000).map(scramble).collect();
    let run = move || {
        let mut values = input.clone();
        let start = Instant::now();
        sort(&mut values);
        let elapsed = start.elapsed();
        assert!(values.is_sorted());
        elapsed
    };
    Box::new(move |runs| (0..runs).map(|_| run()).sum())
}

/// `increment` spawns a job for each slot.
fn slots(count: usize, increment: fn(&mut [u64])) -> Workload {
    timed(count as u64, move || {
        let mut slots = vec![0; count];
        increment(&mut slots);
        slots.iter().sum::<u64>()
    })
}

fn in_scope(slots: &mut [u64]) {
    rayon::scope(|s| slots.iter_mut().for_each(|slot| s.spawn(|_| *slot += 1)));
}

fn large_jobs(slots: &mut [u64]) {
    rayon::scope(|s| {
        for slot in slots {
            let words = black_box([1; 32]);
            s.spawn(move |_| *slot += black_box(words)[0]);
        }
    });
}

fn in_fifo_scope(slots: &mut [u64]) {
    rayon::scope_fifo(|s| {
        slots
            .iter_mut()
            .for_each(|slot| s.spawn_fifo(|_| *slot += 1))
    });
}

fn in_place(slots: &mut [u64]) {
    rayon::in_place_scope(|s| slots.iter_mut().for_each(|slot| s.spawn(|_| *slot += 1)));
}

fn from_loop(slots: &mut [u64]) {
    rayon::scope(|s| {
        slots
            .par_iter_mut()
            .for_each(|slot| s.spawn(|_| *slot += 1))
    });
}

fn on_a_worker(f: &(dyn Fn() + Sync)) {
    rayon::scope(|_| f());
}

/// `on_spawner` calls its argument on the thread that is to spawn the jobs.
fn detached(spawn: fn(fn()), on_spawner: fn(&(dyn Fn() + Sync))) -> Workload {
    static LEFT: AtomicU64 = AtomicU64::new(0);
    static FINISHED: Barrier = Barrier::new(2);
    fn job() {
        if LEFT.fetch_sub(1, Relaxed) == 1 {
            FINISHED.wait();
        }
    }
    timed(0, move || {
        LEFT.store(10_000, Relaxed);
        on_spawner(&|| (0..10_000).for_each(|_| spawn(job)));
        FINISHED.wait();
        LEFT.load(Relaxed)
    })
}

fn broadcast() -> Workload {
    timed(rayon::current_num_threads(), || {
        rayon::broadcast(|context| context.index()).len()
    })
}

fn short_lived_pool() -> Workload {
    timed(55, || {
        let builder = rayon::ThreadPoolBuilder::new();
        let result = builder.build_scoped(|worker| worker.run(), |pool| pool.install(|| fib(10)));
        result.expect("the pool starts")
    })
}
