//! Calls from threads that belong to no pool.

use std::hint::black_box;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use forkweave::ForkJoinPool;

use crate::harness::{self, Contender, FORKWEAVE, Group, SEQUENTIAL};
use crate::leaf::{Leaf, on_forkweave, on_rayon, sequential};
use crate::scheduler::{RAYON, RAYON_POOL};

pub static FORKWEAVE_POOL: LazyLock<ForkJoinPool> =
    LazyLock::new(|| ForkJoinPool::new(harness::threads()).expect("forkweave's pool starts"));

pub fn tiny_job() -> u32 {
    black_box(1)
}

pub fn workloads(group: &mut Group<'_>) {
    group.workload("join", |workload| {
        workload.compare([
            Contender::new(RAYON, (1, 1), || rayon_core::join(tiny_job, tiny_job)),
            Contender::new(FORKWEAVE, (1, 1), || forkweave::join(tiny_job, tiny_job)),
        ]);
    });
    group.workload("pool.join", |workload| {
        workload.compare([
            Contender::new(RAYON, (1, 1), || RAYON_POOL.join(tiny_job, tiny_job)),
            Contender::new(FORKWEAVE, (1, 1), || {
                FORKWEAVE_POOL.join(tiny_job, tiny_job)
            }),
        ]);
    });
    group.workload("pool.install", |workload| {
        workload.compare([
            Contender::new(RAYON, 1, || RAYON_POOL.install(tiny_job)),
            Contender::new(FORKWEAVE, 1, || FORKWEAVE_POOL.install(tiny_job)),
        ]);
    });
    for (name, leaves, micros) in [
        ("empty", 1, 0),
        ("of 10 µs", 10, 1),
        ("of 100 µs", 100, 1),
        ("of 1 ms", 100, 10),
    ] {
        let call = || Call::new(leaves, Duration::from_micros(micros));
        group.workload(&format!("a call {name} to a sleeping pool"), |workload| {
            workload.compare(call().contenders(after_a_sleep));
        });
        group.workload(&format!("calls {name} from 8 threads"), |workload| {
            workload.compare(call().contenders(from_many_threads));
        });
    }
}

/// A balanced tree of joins, which is called through the global pool.
#[derive(Clone, Copy)]
struct Call {
    leaves: u64,
    leaf: Leaf,
}

/// Times so many runs of a routine.
type Driver = fn(u64, &(dyn Fn() + Sync)) -> Duration;

impl Call {
    fn new(pairs: u64, pair: Duration) -> Self {
        Self {
            leaves: 2 * pairs,
            leaf: Leaf::lasting(pair / 2),
        }
    }

    fn contenders(self, drive: Driver) -> [Contender<'static>; 3] {
        let Self { leaves, leaf } = self;
        let expected = sequential::balanced((), leaves, leaf);
        let contender = |name, call: fn((), u64, Leaf) -> u64| {
            let checked = move || assert_eq!(call((), black_box(leaves), leaf), expected);
            Contender::timed(name, move |runs| drive(runs, &checked))
        };
        [
            contender(SEQUENTIAL, sequential::balanced),
            contender(RAYON, on_rayon::balanced),
            contender(FORKWEAVE, on_forkweave::balanced),
        ]
    }
}

fn after_a_sleep(runs: u64, call: &(dyn Fn() + Sync)) -> Duration {
    let time = |_| {
        thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        call();
        start.elapsed()
    };
    (0..runs).map(time).sum()
}

/// The time for each call, when all are made as fast as possible.
fn from_many_threads(runs: u64, call: &(dyn Fn() + Sync)) -> Duration {
    const CALLERS: u32 = 8;
    // Enough to hide starting the threads.
    const CALLS: u32 = 16;
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..CALLERS {
            scope.spawn(|| (0..runs * u64::from(CALLS)).for_each(|_| call()));
        }
    });
    start.elapsed() / (CALLERS * CALLS)
}
