//! What it costs to build a pool and drop it.

use std::sync::{Arc, Barrier};

use forkweave::ForkJoinPool;
use rayon_core::{ThreadBuilder, ThreadPoolBuilder};

use crate::harness::{Contender, FORKWEAVE, Group, threads};
use crate::scheduler::RAYON;

pub fn workloads(group: &mut Group<'_>) {
    let ours = || {
        let pool = ForkJoinPool::new(threads()).expect("the pool starts");
        occupy_every_thread(|job| _ = pool.spawn(job));
    };
    let theirs = || ThreadPoolBuilder::new().num_threads(threads());
    let use_theirs = |pool: &rayon_core::ThreadPool| occupy_every_thread(|job| pool.spawn(job));

    group.workload("build, use every thread, drop", |workload| {
        let rayon = || use_theirs(&theirs().build().expect("the pool starts"));
        workload.compare([
            Contender::new(RAYON, (), rayon),
            Contender::new(FORKWEAVE, (), ours),
        ]);
    });
    // Dropping a rayon pool does not wait for its threads, as dropping ours does.
    group.workload("the same, until the threads are gone", |workload| {
        let rayon = || {
            theirs()
                .build_scoped(ThreadBuilder::run, use_theirs)
                .expect("the pool starts")
        };
        workload.compare([
            Contender::new(RAYON, (), rayon),
            Contender::new(FORKWEAVE, (), ours),
        ]);
    });
}

fn occupy_every_thread(spawn: impl Fn(Box<dyn FnOnce() + Send>)) {
    let all = Arc::new(Barrier::new(threads() + 1));
    for all in std::iter::repeat_n(Arc::clone(&all), threads()) {
        spawn(Box::new(move || _ = all.wait()));
    }
    all.wait();
}
