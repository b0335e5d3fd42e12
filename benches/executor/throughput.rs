//! The time for each of many tiny tasks, from the first submission to the last result.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::harness::{Contender, Group, SEQUENTIAL, threads};
use crate::pools::{CAPACITY, Pool, for_each_pool};

pub const TASKS: u64 = 100_000;

/// How tasks reach a pool.
#[derive(Clone, Copy)]
struct Load {
    producers: u64,
    workers: usize,
    capacity: usize,
    /// How many handles a producer collects before it waits for them.
    window: u64,
    /// The multiplications in each task.
    steps: u32,
}

impl Load {
    fn of(producers: u64) -> Self {
        Self {
            producers,
            workers: threads(),
            capacity: CAPACITY,
            window: 1000,
            steps: 0,
        }
    }
}

pub fn describe(group: &mut Group<'_>) {
    let (one, four) = (Load::of(1), Load::of(4));
    compare_detached::<0>(group, "1 producer", one);
    compare_detached::<0>(group, "4 producers", four);
    let capacity = 256;
    compare_detached::<0>(
        group,
        "4 producers, queue of 256",
        Load { capacity, ..four },
    );
    compare_with_handles::<1>(group, "1 producer", one);
    compare_with_handles::<1>(group, "4 producers", four);
    compare_with_handles::<1>(group, "8 at a time", Load { window: 8, ..one });
}

/// Larger closures and results, and more workers than cores.
pub fn describe_sizes(group: &mut Group<'_>) {
    let one = Load::of(1);
    compare_detached::<32>(group, "closure of 256 B", one);
    compare_detached::<512>(group, "closure of 4 KB", one);
    compare_with_handles::<32>(group, "closure and result of 256 B", one);
    compare_with_handles::<512>(group, "closure and result of 4 KB", one);
    compare_with_handles::<1>(group, "50 at a time", Load { window: 50, ..one });
    for workers in [8, 64] {
        let name = format!("{workers} workers");
        compare_detached::<0>(group, &name, Load { workers, ..one });
        compare_with_handles::<1>(group, &name, Load { workers, ..one });
    }
}

/// Tasks long enough that a second worker pays, and that the cores set the limit.
pub fn describe_longer(group: &mut Group<'_>) {
    for steps in [100, 500, 2000] {
        group.workload(&format!("execute, {steps} multiplications"), |workload| {
            let load = Load {
                steps,
                ..Load::of(1)
            };
            let plain = Contender::new(SEQUENTIAL, (), || _ = work(steps));
            workload.compare(
                for_each_pool!(detached::<0>(load))
                    .into_iter()
                    .chain([plain]),
            );
        });
    }
}

fn compare_detached<const N: usize>(group: &mut Group<'_>, name: &str, load: Load) {
    group.workload(&format!("execute, {name}"), |workload| {
        workload.compare(for_each_pool!(detached::<N>(load)));
    });
}

fn compare_with_handles<const N: usize>(group: &mut Group<'_>, name: &str, load: Load) {
    group.workload(&format!("submit and wait, {name}"), |workload| {
        workload.compare(for_each_pool!(with_handles::<N>(load)));
    });
}

pub fn work(steps: u32) -> u64 {
    black_box((0..steps).fold(black_box(3u64), |value, _| value.wrapping_mul(value) ^ 1))
}

/// A contender whose cost is that of one task, where `batch` runs `tasks` of them.
pub fn per_task<'a>(name: &'static str, tasks: u64, mut batch: impl FnMut() + 'a) -> Contender<'a> {
    // Criterion asks for as many runs as fill its sample, and each stands for one task.
    Contender::timed(name, move |runs| {
        let batches = runs.div_ceil(tasks);
        let start = Instant::now();
        (0..batches).for_each(|_| batch());
        let each = start.elapsed().as_secs_f64() / (batches * tasks) as f64;
        Duration::from_secs_f64(each * runs as f64)
    })
}

pub fn in_parallel(producers: u64, produce: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 1..producers {
            scope.spawn(&produce);
        }
        produce();
    });
}

/// Wakes a thread when a number of tasks have run.
pub struct Countdown {
    left: AtomicU64,
    waiter: Thread,
}

impl Countdown {
    pub fn leaked() -> &'static Self {
        Box::leak(Box::new(Self {
            left: AtomicU64::new(0),
            waiter: thread::current(),
        }))
    }

    pub fn tick(&self) {
        if self.left.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.waiter.unpark();
        }
    }

    /// Calls `start`, and waits for exactly `ticks`.
    pub fn expect(&self, ticks: u64, start: impl FnOnce()) {
        assert_eq!(self.left.swap(ticks, Ordering::AcqRel), 0, "ran twice");
        start();
        while self.left.load(Ordering::Acquire) > 0 {
            thread::park();
        }
    }
}

/// `send` has a task tick the countdown.
pub fn ticks(
    name: &'static str,
    send: impl Fn(u64, &'static Countdown) + 'static,
) -> Contender<'static> {
    let countdown = Countdown::leaked();
    per_task(name, TASKS, move || {
        countdown.expect(TASKS, || {
            (0..TASKS).for_each(|number| send(number, countdown))
        });
    })
}

/// Each closure holds `N` words more than it needs.
fn detached<P: Pool, const N: usize>(load: Load) -> Contender<'static> {
    let Load {
        producers, steps, ..
    } = load;
    let (pool, countdown) = (P::sized(load.workers, load.capacity), Countdown::leaked());
    per_task(P::NAME, TASKS, move || {
        let ballast = [0u64; N];
        let job = move || {
            black_box(&ballast);
            work(steps);
            countdown.tick();
        };
        let produce = || (0..TASKS / producers).for_each(|_| pool.execute(job));
        countdown.expect(TASKS, || in_parallel(producers, produce));
    })
}

/// Each closure holds `N` words, and returns them.
fn with_handles<P: Pool, const N: usize>(load: Load) -> Contender<'static> {
    let Load {
        producers, window, ..
    } = load;
    let pool = P::sized(load.workers, load.capacity);
    per_task(P::NAME, TASKS, move || {
        in_parallel(producers, || {
            let mut handles = Vec::new();
            for _ in 0..TASKS / producers / window {
                let jobs = (0..window).map(|number| [number; N]);
                handles.extend(jobs.map(|words| pool.submit(move || words)));
                assert_eq!(pool.sum(handles.drain(..)), (0..window).sum::<u64>());
            }
        });
    })
}
