//! The CPU time that a pool burns when it has little or nothing to do.
//!
//! Figures cover the whole process. The sequential column, in which the main thread only sleeps and
//! does the jobs itself, is the floor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use crate::harness::{Contender, FORKWEAVE, Group, SEQUENTIAL, Unit, process_cpu_time};
use crate::outside::{FORKWEAVE_POOL, tiny_job};
use crate::scheduler::{RAYON, RAYON_POOL};

static JOBS_DONE: AtomicU32 = AtomicU32::new(0);

fn job() {
    JOBS_DONE.fetch_add(tiny_job(), Ordering::Relaxed);
}

/// Hands one job to a pool.
type Submit = fn();

/// Each way to do so, on rayon and on forkweave.
const SUBMISSIONS: [(&str, Submit, Submit); 3] = [
    (
        "spawn",
        || RAYON_POOL.spawn(job),
        || drop(FORKWEAVE_POOL.spawn(job)),
    ),
    (
        "install",
        || RAYON_POOL.install(job),
        || FORKWEAVE_POOL.install(job),
    ),
    (
        "join",
        || RAYON_POOL.join(job, tiny_job).0,
        || FORKWEAVE_POOL.join(job, tiny_job).0,
    ),
];

pub fn idle(group: &mut Group<'_>) {
    let contender = |name, submit| {
        Contender::figure(name, move || {
            submit_jobs(1000, Duration::ZERO, submit);
            thread::sleep(Duration::from_millis(10));
            cpu_seconds(|| thread::sleep(Duration::from_millis(100)))
        })
    };
    let [(_, rayon, forkweave), ..] = SUBMISSIONS;
    group.workload("CPU time in 100 ms, after a burst", |workload| {
        let contenders = [
            contender(SEQUENTIAL, job as Submit),
            contender(RAYON, rayon),
            contender(FORKWEAVE, forkweave),
        ];
        workload.compare_figures(Unit::Seconds, contenders);
    });
}

pub fn trickle(group: &mut Group<'_>) {
    const JOBS: u32 = 50;
    let contender = |name, submit| {
        Contender::figure(name, move || {
            cpu_seconds(|| submit_jobs(JOBS, Duration::from_millis(1), submit)) / f64::from(JOBS)
        })
    };
    for (name, rayon, forkweave) in SUBMISSIONS {
        group.workload(&format!("CPU time per {name}, one a ms"), |workload| {
            let contenders = [
                contender(SEQUENTIAL, job as Submit),
                contender(RAYON, rayon),
                contender(FORKWEAVE, forkweave),
            ];
            workload.compare_figures(Unit::Seconds, contenders);
        });
    }
}

/// Submits `count` jobs, pausing after each, and returns once all have run.
fn submit_jobs(count: u32, pause: Duration, submit: Submit) {
    for _ in 0..count {
        submit();
        thread::sleep(pause);
    }
    while JOBS_DONE.load(Ordering::Relaxed) < count {
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(JOBS_DONE.swap(0, Ordering::Relaxed), count);
}

fn cpu_seconds(body: impl FnOnce()) -> f64 {
    let start = process_cpu_time();
    body();
    (process_cpu_time() - start).as_secs_f64()
}
