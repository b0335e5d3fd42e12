//! Times each library where it is meant to be called from.

use std::hint::black_box;
use std::mem;
use std::time::{Duration, Instant};

use forkunion::{ThreadPool, Topology};

use crate::harness::{Contender, FORKWEAVE, SEQUENTIAL, Workload, threads};
use crate::{with_forkunion, with_orx, with_prelude, workloads};

/// Compares five ways to get the same result.
pub fn compare<R: PartialEq + Sync>(
    workload: Workload<'_>,
    plain: impl Fn() -> R,
    rayon: impl Fn() -> R + Sync,
    orx: impl Fn() -> R,
    forkunion: impl Fn(&mut ThreadPool) -> R,
    forkweave: impl Fn() -> R,
) {
    let expected = &plain();
    let topology = Topology::new().expect("the machine has a topology");
    workload.compare([
        Contender::timed(SEQUENTIAL, |runs| time(runs, expected, &plain)),
        Contender::timed("rayon", |runs| {
            rayon::scope(|_| time(runs, expected, &rayon))
        }),
        Contender::timed("orx-parallel", |runs| time(runs, expected, &orx)),
        // Its idle workers spin, so the pool must not outlive the sample.
        Contender::timed("forkunion", |runs| {
            let mut pool = forkunion::spawn(&topology, threads());
            time(runs, expected, || forkunion(&mut pool))
        }),
        Contender::timed(FORKWEAVE, |runs| time(runs, expected, &forkweave)),
    ]);
}

/// Compares a thousand steps of the stencil.
pub fn compare_steps(workload: Workload<'_>, cells: usize) {
    compare(
        workload,
        || run_steps(cells, workloads::stencil_step),
        || run_steps(cells, with_prelude::rayon::stencil_step),
        || run_steps(cells, with_orx::stencil_step),
        |pool| {
            run_steps(cells, |from, to| {
                with_forkunion::stencil_step(pool, from, to)
            })
        },
        || run_steps(cells, with_prelude::forkweave::stencil_step),
    );
}

fn run_steps(cells: usize, mut step: impl FnMut(&[f64], &mut [f64])) -> Vec<f64> {
    let mut from = Vec::from_iter((0..black_box(cells)).map(|i| f64::from(i as u8)));
    let mut to = from.clone();
    for _ in 0..1_000 {
        step(&from, &mut to[1..cells - 1]);
        mem::swap(&mut from, &mut to);
    }
    from
}

/// One more run is checked off the clock, since comparing may take as long as computing.
fn time<R: PartialEq>(runs: u64, expected: &R, mut routine: impl FnMut() -> R) -> Duration {
    assert!(routine() == *expected, "the result is wrong");
    let start = Instant::now();
    (0..runs).for_each(|_| drop(black_box(routine())));
    start.elapsed()
}
