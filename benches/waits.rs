//! Each way to wait for a pool or to submit to a full one, beside a pool on std's channels.
//!
//! That pool just sleeps and is woken, so with `--loaded` it shows what polling costs on a busy
//! machine.

#[path = "harness/mod.rs"]
mod harness;

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use forkweave::executor::{CompletionService, Executor, RejectionPolicy};
use forkweave::{ForkJoinPool, par};

use harness::{Contender, FORKWEAVE, Group, Unit, threads};

const CHANNEL: &str = "std channel";
/// How long one run of a workload lasts.
const RUN: Duration = Duration::from_millis(60);
/// A queue that no round trip fills.
const ROOMY: usize = 1024;
/// The size of a batch, and of a stream's window.
const BATCH: usize = 8;
/// How many multiplications a job makes.
const JOBS: [(&str, u32); 2] = [("empty", 0), ("20 µs", 20_000)];

fn main() {
    harness::run(|suite| {
        suite.group("executor waits", executor_waits);
        suite.group("fork-join waits", fork_join_waits);
        suite.group("full queues", full_queues);
    });
}

fn executor_waits(group: &mut Group<'_>) {
    for (size, steps) in JOBS {
        let job = move || work(steps);
        for (shape, workers, callers) in [
            ("1 worker", 1, 1),
            ("1 caller", threads(), 1),
            ("4 callers", threads(), 4),
        ] {
            group.workload(&format!("submit and wait, {shape}, {size}"), |workload| {
                let (ours, theirs) = (executor(workers, ROOMY), ChannelPool::new(workers, ROOMY));
                workload.compare_figures(
                    Unit::Seconds,
                    [
                        calls(FORKWEAVE, callers, 1, || {
                            ours.submit(job).unwrap().wait().unwrap()
                        }),
                        calls(CHANNEL, callers, 1, || theirs.batch(1, job)),
                    ],
                );
            });
        }
        let mut compare = |name: &str, jobs, call: &(dyn Fn(&Executor) -> usize + Sync)| {
            group.workload(&format!("{name}, {size}"), |workload| {
                let ours = executor(threads(), ROOMY);
                let theirs = ChannelPool::new(threads(), ROOMY);
                workload.compare_figures(
                    Unit::Seconds,
                    [
                        calls(FORKWEAVE, 1, jobs, || call(&ours)),
                        calls(CHANNEL, 1, jobs, || theirs.batch(jobs, job)),
                    ],
                );
            });
        };
        compare("submit 8 and wait", BATCH, &|pool| {
            let tasks = [job; BATCH].map(|job| pool.submit(job).unwrap());
            tasks.into_iter().map(|task| task.wait().unwrap()).sum()
        });
        compare("CompletionService of 8", BATCH, &|pool| {
            let mut service = CompletionService::new(pool);
            (0..BATCH).for_each(|_| _ = service.submit(job).unwrap());
            (0..BATCH).map(|_| service.take().unwrap().1.unwrap()).sum()
        });
    }
}

fn fork_join_waits(group: &mut Group<'_>) {
    for (size, steps) in JOBS {
        let job = move || work(steps);
        let spawn = |pool: &ForkJoinPool| pool.spawn(job).wait().unwrap();
        let install = |pool: &ForkJoinPool| pool.install(job);
        let join = |pool: &ForkJoinPool| {
            let (a, b) = pool.join(job, job);
            a + b
        };
        let scope = |pool: &ForkJoinPool| {
            let mut results = [0; BATCH];
            pool.scope(|scope| {
                for result in &mut results {
                    scope.spawn(move |_| *result = job());
                }
            });
            results.iter().sum()
        };
        type Call<'a> = &'a (dyn Fn(&ForkJoinPool) -> usize + Sync);
        let ways: [(_, _, Call<'_>); 4] = [
            ("spawn and wait", 1, &spawn),
            ("install", 1, &install),
            ("join", 2, &join),
            ("scope of 8", BATCH, &scope),
        ];
        for (way, jobs, call) in ways {
            // More callers than threads keep a pool full.
            for (state, callers) in [("free", 1), ("full", 4 * threads())] {
                group.workload(&format!("{way}, {state} pool, {size}"), |workload| {
                    let ours = ForkJoinPool::new(threads()).unwrap();
                    let theirs = ChannelPool::new(threads(), ROOMY);
                    workload.compare_figures(
                        Unit::Seconds,
                        [
                            calls(FORKWEAVE, callers, jobs, || call(&ours)),
                            calls(CHANNEL, callers, jobs, || theirs.batch(jobs, job)),
                        ],
                    );
                });
            }
        }
        // A start hook keeps callers from running the pool's work themselves.
        group.workload(&format!("install, start hook, {size}"), |workload| {
            let ours = ForkJoinPool::builder().threads(threads());
            let ours = ours.on_thread_start(|_| ()).build().unwrap();
            let theirs = ChannelPool::new(threads(), ROOMY);
            workload.compare_figures(
                Unit::Seconds,
                [
                    calls(FORKWEAVE, 1, 1, || install(&ours)),
                    calls(CHANNEL, 1, 1, || theirs.batch(1, job)),
                ],
            );
        });
        group.workload(&format!("map_ordered of 64, {size}"), |workload| {
            let theirs = ChannelPool::new(threads(), ROOMY);
            workload.compare_figures(
                Unit::Seconds,
                [
                    calls(FORKWEAVE, 1, 64, || {
                        par::map_ordered(0..64, BATCH, |_| job(), |results| results.sum::<usize>())
                    }),
                    calls(CHANNEL, 1, 64, || theirs.stream(64, job)),
                ],
            );
        });
    }
}

fn full_queues(group: &mut Group<'_>) {
    for (size, steps) in JOBS {
        let job = move || work(steps);
        for (shape, workers, capacity, producers) in [
            ("queue of 4, 1 worker", 1, 4, 1),
            ("queue of 4", threads(), 4, 1),
            ("queue of 256", threads(), 256, 1),
            ("queue of 256, 4 producers", threads(), 256, 4),
            ("queue of 10 K", threads(), 10_000, 1),
        ] {
            group.workload(&format!("execute, {shape}, {size}"), |workload| {
                let ours = executor(workers, capacity);
                let theirs = ChannelPool::new(workers, capacity);
                workload.compare_figures(
                    Unit::Seconds,
                    [
                        submissions(FORKWEAVE, producers, job, |job| ours.execute(job).unwrap()),
                        submissions(CHANNEL, producers, job, |job| theirs.execute(job)),
                    ],
                );
            });
        }
        group.workload(&format!("spawn, queue of 4, {size}"), |workload| {
            let ours = ForkJoinPool::builder().threads(threads());
            let ours = ours.queue_capacity(4).build().unwrap();
            let theirs = ChannelPool::new(threads(), 4);
            workload.compare_figures(
                Unit::Seconds,
                [
                    submissions(FORKWEAVE, 1, job, |job| drop(ours.spawn(job))),
                    submissions(CHANNEL, 1, job, |job| theirs.execute(job)),
                ],
            );
        });
    }
}

/// Gives 1, so that results add up to the number of jobs.
fn work(steps: u32) -> usize {
    black_box((0..steps).fold(black_box(3u64), |value, _| value.wrapping_mul(value) ^ 1));
    1
}

fn executor(workers: usize, capacity: usize) -> Executor {
    let builder = Executor::builder().core_threads(workers);
    let builder = builder.queue_capacity(capacity);
    builder.rejection(RejectionPolicy::Block).build().unwrap()
}

/// The time for each step, when `callers` threads each run `steps` for a fixed time. It is given a
/// function that says whether to go on, and returns how many steps it took.
///
/// A fixed number of steps would not do: under load, starting the threads can outlast them.
fn per_step<'a>(
    name: &'static str,
    callers: usize,
    steps: impl Fn(&dyn Fn() -> bool) -> u64 + Sync + 'a,
) -> Contender<'a> {
    Contender::figure(name, move || {
        let stopped = AtomicBool::new(false);
        let rate = || {
            let start = Instant::now();
            steps(&|| !stopped.load(Relaxed)) as f64 / start.elapsed().as_secs_f64()
        };
        thread::scope(|scope| {
            let callers: Vec<_> = (0..callers).map(|_| scope.spawn(rate)).collect();
            thread::sleep(RUN);
            stopped.store(true, Relaxed);
            let rates = callers.into_iter().map(|caller| caller.join().unwrap());
            rates.sum::<f64>().recip()
        })
    })
}

/// The time for each `call`, which must give `expected`.
fn calls<'a>(
    name: &'static str,
    callers: usize,
    expected: usize,
    call: impl Fn() -> usize + Sync + 'a,
) -> Contender<'a> {
    per_step(name, callers, move |goes_on| {
        let mut calls = 0;
        while goes_on() {
            assert_eq!(call(), expected);
            calls += 1;
        }
        calls
    })
}

/// The time for each job that is given to `submit`. Each producer waits for its last job, so that
/// a sample does not leave a full queue to the next.
fn submissions<'a>(
    name: &'static str,
    producers: usize,
    job: impl Fn() -> usize + Copy + Send + Sync + 'static,
    submit: impl Fn(Job) + Sync + 'a,
) -> Contender<'a> {
    per_step(name, producers, move |goes_on| {
        let mut jobs = 1;
        while goes_on() {
            submit(Box::new(move || _ = job()));
            jobs += 1;
        }
        let (reply, result) = mpsc::channel();
        submit(Box::new(move || reply.send(job()).unwrap()));
        assert_eq!(result.recv(), Ok(1));
        jobs
    })
}

type Job = Box<dyn FnOnce() + Send>;

/// Threads that share a bounded channel of jobs, and end when it is dropped.
struct ChannelPool(SyncSender<Job>);

impl ChannelPool {
    fn new(workers: usize, capacity: usize) -> Self {
        let (jobs, queue) = mpsc::sync_channel::<Job>(capacity);
        let queue = Arc::new(Mutex::new(queue));
        for queue in std::iter::repeat_n(queue, workers) {
            let next = move || queue.lock().unwrap().recv().ok();
            thread::spawn(move || std::iter::from_fn(next).for_each(|job| job()));
        }
        Self(jobs)
    }

    fn execute(&self, job: Job) {
        self.0.send(job).unwrap();
    }

    /// Submits `count` copies of `job`, and adds up their results as they come.
    fn batch(&self, count: usize, job: impl Fn() -> usize + Copy + Send + 'static) -> usize {
        let (reply, results) = mpsc::channel();
        for reply in std::iter::repeat_n(reply, count) {
            self.execute(Box::new(move || reply.send(job()).unwrap()));
        }
        results.iter().take(count).sum()
    }

    /// Like [`batch`](Self::batch), but in order, and with at most [`BATCH`] outstanding.
    fn stream(&self, count: usize, job: impl Fn() -> usize + Copy + Send + 'static) -> usize {
        let mut submitted = (0..count).map(|_| {
            let (reply, result) = mpsc::channel();
            self.execute(Box::new(move || reply.send(job()).unwrap()));
            result
        });
        let mut window: VecDeque<Receiver<usize>> = submitted.by_ref().take(BATCH).collect();
        let mut sum = 0;
        while let Some(result) = window.pop_front() {
            sum += result.recv().unwrap();
            window.extend(submitted.next());
        }
        sum
    }
}
