//! Urgent 1 ms requests, on a pool that a 200 ms computation keeps busy.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use forkweave::{ForkJoinPool, par};
use rayon::prelude::*;

use crate::harness::{Contender, FORKWEAVE, Group, Unit, threads};
use crate::{RAYON, churn};

/// The computation is this many milliseconds of work for each thread, in items of 1 ms.
const COMPUTATION_MILLIS: usize = 200;

const REQUESTS: u32 = 20;
const REQUEST_INTERVAL: Duration = Duration::from_millis(9);

/// Enough for the 99th percentile to be one of the requests.
const TRIALS: usize = 5;

trait Server: Sync {
    /// Runs `item` so many times, and waits.
    fn compute(&self, count: usize, item: impl Fn() + Sync);

    fn request(&self, job: impl FnOnce() + Send + 'static);
}

impl Server for ForkJoinPool {
    fn compute(&self, count: usize, item: impl Fn() + Sync) {
        self.install(|| par::for_each(0..count, |_| item()));
    }

    fn request(&self, job: impl FnOnce() + Send + 'static) {
        self.spawn_urgent(job);
    }
}

/// rayon has no priorities, and takes a job from outside when a worker has nothing to steal.
impl Server for rayon::ThreadPool {
    fn compute(&self, count: usize, item: impl Fn() + Sync) {
        self.install(|| (0..count).into_par_iter().for_each(|_| item()));
    }

    fn request(&self, job: impl FnOnce() + Send + 'static) {
        self.spawn(job);
    }
}

pub fn workloads(group: &mut Group<'_>) {
    compare(group, "p99 latency", |load, run| {
        let mut latencies: Vec<_> = (0..TRIALS).flat_map(|_| run(load).latencies).collect();
        latencies.sort_unstable();
        latencies[(latencies.len() * 99).div_ceil(100) - 1]
    });
    compare(group, "the computation, beside requests", |load, run| {
        run(load).computation
    });
    compare(
        group,
        "the computation, with their work added",
        |load, run| {
            let items = load.items + load.requests as usize;
            let requests = 0;
            run(Load {
                items,
                requests,
                ..load
            })
            .computation
        },
    );
}

fn compare(
    group: &mut Group<'_>,
    name: &str,
    figure: fn(Load, &dyn Fn(Load) -> Trial) -> Duration,
) {
    group.workload(name, |workload| {
        let load = Load {
            rounds_per_milli: rounds_per_milli(),
            items: COMPUTATION_MILLIS * threads(),
            requests: REQUESTS,
        };
        let rayon = rayon::ThreadPoolBuilder::new().num_threads(threads());
        let rayon = rayon.build().expect("the pool starts");
        let forkweave = ForkJoinPool::new(threads()).expect("the pool starts");
        let seconds = |run: &dyn Fn(Load) -> Trial| figure(load, run).as_secs_f64();
        let contenders = [
            Contender::figure(RAYON, || seconds(&|load| load.run_on(&rayon))),
            Contender::figure(FORKWEAVE, || seconds(&|load| load.run_on(&forkweave))),
        ];
        workload.compare_figures(Unit::Seconds, contenders);
    });
}

/// Jobs are a fixed amount of work, not of time, so that sharing a core slows them.
fn rounds_per_milli() -> usize {
    const ROUNDS: usize = 5_000_000;
    let start = Instant::now();
    black_box(churn(1, black_box(ROUNDS)));
    (ROUNDS as f64 / (start.elapsed().as_secs_f64() * 1e3)) as usize
}

#[derive(Clone, Copy)]
struct Load {
    rounds_per_milli: usize,
    items: usize,
    requests: u32,
}

struct Trial {
    computation: Duration,
    /// From when each request was due until it had finished.
    latencies: Vec<Duration>,
}

impl Load {
    fn run_on(self, server: &impl Server) -> Trial {
        let work = move || _ = black_box(churn(1, black_box(self.rounds_per_milli)));
        let (finished, latencies) = mpsc::channel();
        let start = Instant::now();
        let computation = thread::scope(|scope| {
            scope.spawn(move || {
                for request in 1..=self.requests {
                    let due = start + REQUEST_INTERVAL * request;
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    let finished = finished.clone();
                    server.request(move || {
                        work();
                        finished.send(due.elapsed()).expect("the trial waits");
                    });
                }
            });
            server.compute(self.items, work);
            start.elapsed()
        });
        let latencies: Vec<_> = latencies.iter().collect();
        assert_eq!(latencies.len(), self.requests as usize);
        Trial {
            computation,
            latencies,
        }
    }
}
