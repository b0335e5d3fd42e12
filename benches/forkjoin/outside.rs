//! The price of one small call from a thread that belongs to no pool.

use std::hint::black_box;
use std::sync::LazyLock;

use forkweave::ForkJoinPool;

use crate::harness::{self, Contender, FORKWEAVE, Group};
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
}
