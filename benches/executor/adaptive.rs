//! An adaptive pool beside fixed ones: the time for each task while a producer keeps the queue full.

use std::hint::black_box;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use forkweave::executor::{AdaptiveSizing, Executor, ExecutorBuilder, RejectionPolicy};

use crate::harness::{Contender, FORKWEAVE, Group, Unit};

const MOST_THREADS: usize = 128;
const FIXED: [(&str, usize); 3] = [("2 threads", 2), ("20 threads", 20), ("128 threads", 128)];
/// How long each sample keeps a pool busy. A pool lives through all of its samples.
const SAMPLE: Duration = Duration::from_millis(300);
const SETTLING: Duration = Duration::from_millis(1200);
const WAIT: Duration = Duration::from_millis(2);

/// The task that a pool is kept busy with, in each phase of a load.
type Phases = &'static [fn()];

pub fn describe(group: &mut Group<'_>) {
    let loads: [(&str, Phases); 5] = [
        ("CPU-bound", &[compute]),
        ("I/O-bound", &[wait]),
        ("behind 20 connections", &[query]),
        ("CPU-bound, then I/O-bound", &[compute, wait]),
        ("I/O-bound, then 20 connections", &[wait, query]),
    ];
    for (name, phases) in loads {
        group.workload(name, |workload| {
            let sizing = AdaptiveSizing::new(1..=MOST_THREADS).interval(Duration::from_millis(25));
            let adaptive = build(Executor::builder().adaptive(sizing));
            let fixed =
                FIXED.map(|(name, size)| (name, build(Executor::builder().core_threads(size))));
            let peers = fixed
                .iter()
                .map(|(name, pool)| contender(name, pool, phases, Duration::ZERO));
            let ours = contender(FORKWEAVE, &adaptive, phases, SETTLING);
            workload.compare_figures(Unit::Seconds, peers.chain([ours]));
            if let size @ 1.. = adaptive.stats().pool_size {
                println!("{name}: the adaptive pool ended with {size} threads\n");
            }
        });
    }
}

fn build(builder: ExecutorBuilder) -> Executor {
    let builder = builder.queue_capacity(64).rejection(RejectionPolicy::Block);
    builder.build().unwrap()
}

/// Measures the last of `phases`, after `settling` in each of them.
fn contender<'a>(
    name: &'static str,
    pool: &'a Executor,
    phases: Phases,
    settling: Duration,
) -> Contender<'a> {
    let mut unvisited = phases.iter();
    Contender::figure(name, move || {
        (unvisited.by_ref()).for_each(|&task| _ = saturate(pool, task, settling));
        saturate(pool, phases[phases.len() - 1], SAMPLE)
    })
}

/// Gives the seconds for each task, and leaves the pool idle.
fn saturate(pool: &Executor, task: fn(), duration: Duration) -> f64 {
    let (start, before) = (Instant::now(), pool.stats().completed);
    let mut submitted = before;
    while start.elapsed() < duration {
        pool.execute(task).unwrap();
        submitted += 1;
    }
    let each = start.elapsed().as_secs_f64() / (pool.stats().completed - before) as f64;
    while pool.stats().completed < submitted {
        thread::sleep(WAIT);
    }
    each
}

fn compute() {
    (0..400_000u64).for_each(|step| _ = black_box(step));
}

fn wait() {
    thread::sleep(WAIT);
}

/// Waits for one of 20 connections, and holds it for the length of a query.
fn query() {
    static FREE: Mutex<usize> = Mutex::new(20);
    static RETURNED: Condvar = Condvar::new();
    *(RETURNED.wait_while(FREE.lock().unwrap(), |free| *free == 0)).unwrap() -= 1;
    wait();
    *FREE.lock().unwrap() += 1;
    RETURNED.notify_one();
}
