//! The allowed CPUs change under a running pool, as with `taskset -a -p`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use forkweave::{ForkJoinPool, blocking};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::process::threads;
use crate::pools::{Kind, Pool, check_forks};
use crate::support::{Counter, wait_until};

fn confine_process(cpus: &CpuSet) {
    // A thread may have exited since it was listed.
    threads()
        .into_iter()
        .for_each(|thread| _ = sched_setaffinity(Some(thread), cpus));
}

fn each_cpu(allowed: &CpuSet) -> Vec<CpuSet> {
    let only = |cpu| {
        let mut set = CpuSet::new();
        set.set(cpu);
        set
    };
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| allowed.is_set(cpu))
        .map(only)
        .collect()
}

fn work_goes_on_while_the_cpus_change(kind: Kind) {
    let allowed = sched_getaffinity(None).unwrap();
    let size = allowed.count() as usize;
    let (pool, rounds, stop) = (
        Pool::new(kind, size),
        Counter::new(),
        AtomicBool::new(false),
    );
    thread::scope(|threads| {
        threads.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                pool.run(|| blocking(check_forks));
                pool.install(check_forks);
                rounds.increment();
            }
        });
        for cpus in each_cpu(&allowed).iter().chain([&allowed]).cycle().take(30) {
            confine_process(cpus);
            let before = rounds.get();
            wait_until("the work goes on", || rounds.get() > before + 1);
        }
        stop.store(true, Ordering::Relaxed);
    });
    pool.hold(size).open();
}

fn a_pool_keeps_to_the_cpus_that_remain(kind: Kind) {
    let allowed = sched_getaffinity(None).unwrap();
    let size = allowed.count() as usize;
    let (pool, remaining) = (Pool::new(kind, size), each_cpu(&allowed).pop().unwrap());
    pool.hold(size).open();
    confine_process(&remaining);
    for _ in 0..20 {
        pool.run(move || {
            assert_eq!(blocking(|| sched_getaffinity(None)), Ok(remaining));
            assert_eq!(sched_getaffinity(None), Ok(remaining));
            assert_eq!(ForkJoinPool::builder().build().unwrap().num_threads(), 1);
        });
    }
}

test_kinds!(in_own_process, all: work_goes_on_while_the_cpus_change, a_pool_keeps_to_the_cpus_that_remain);
