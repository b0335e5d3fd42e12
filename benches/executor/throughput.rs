//! The time for each of many tiny tasks, from the first submission to the last result.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::harness::{Contender, Group, SEQUENTIAL};
use crate::pools::{CAPACITY, Pool, for_each_pool};

const TASKS: u64 = 100_000;

pub fn describe(group: &mut Group<'_>) {
    for (producers, who) in [(1, "1 producer"), (4, "4 producers")] {
        group.workload(&format!("execute, {who}"), |workload| {
            workload.compare(for_each_pool!(detached(producers, CAPACITY, 0)));
        });
        group.workload(&format!("submit and wait, {who}"), |workload| {
            workload.compare(for_each_pool!(with_handles(producers, 1000)));
        });
    }
    group.workload("submit and wait, 8 at a time", |workload| {
        workload.compare(for_each_pool!(with_handles(1, 8)));
    });
    group.workload("execute, 4 producers, queue of 256", |workload| {
        workload.compare(for_each_pool!(detached(4, 256, 0)));
    });
}

/// Tasks long enough that a second worker pays, and that the cores set the limit.
pub fn describe_longer(group: &mut Group<'_>) {
    for steps in [100, 500, 2000] {
        group.workload(&format!("execute, {steps} multiplications"), |workload| {
            let plain = || _ = work(steps);
            let pools = for_each_pool!(detached(1, CAPACITY, steps));
            workload.compare(
                pools
                    .into_iter()
                    .chain([Contender::new(SEQUENTIAL, (), plain)]),
            );
        });
    }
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

fn in_parallel(producers: u64, produce: impl Fn() + Sync) {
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

fn detached<P: Pool>(producers: u64, capacity: usize, steps: u32) -> Contender<'static> {
    let (pool, countdown) = (P::new(capacity), Countdown::leaked());
    per_task(P::NAME, TASKS, move || {
        let job = move || {
            work(steps);
            countdown.tick();
        };
        let produce = || (0..TASKS / producers).for_each(|_| pool.execute(job));
        countdown.expect(TASKS, || in_parallel(producers, produce));
    })
}

/// Each producer collects `window` handles before it waits for them.
fn with_handles<P: Pool>(producers: u64, window: u64) -> Contender<'static> {
    let pool = P::new(CAPACITY);
    per_task(P::NAME, TASKS, move || {
        in_parallel(producers, || {
            let mut handles = Vec::new();
            for _ in 0..TASKS / producers / window {
                handles.extend((0..window).map(|number| pool.submit(move || number)));
                assert_eq!(pool.sum(handles.drain(..)), (0..window).sum::<u64>());
            }
        });
    })
}
