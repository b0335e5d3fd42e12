//! Workers keep to their cores, and nothing that they start is trapped there.

use std::process::Command;
use std::thread;

use forkweave::executor::Executor;
use forkweave::{ForkJoinPool, Pinning, blocking};
use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_setaffinity};

use crate::common::{Log, assert_mentions, await_parked, fail, on_worker};
use crate::support::{Latch, in_own_process, panic_message, wait_until, watchdog};

/// The CPUs that the calling thread may run on.
fn own_cpus() -> Vec<usize> {
    cpus_of(None)
}

fn cpus_of(thread: Option<Pid>) -> Vec<usize> {
    let mask = sched_getaffinity(thread).unwrap();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| mask.is_set(cpu))
        .collect()
}

fn childs_cpus() -> Vec<u8> {
    let child = Command::new("grep")
        .args(["Cpus_allowed:", "/proc/self/status"])
        .output()
        .unwrap();
    assert!(child.status.success());
    child.stdout
}

fn build(threads: usize, pinning: Pinning) -> ForkJoinPool {
    ForkJoinPool::builder()
        .threads(threads)
        .pinning(pinning)
        .build()
        .unwrap()
}

/// A pool of one worker, and the CPUs that it is confined to.
fn pinned_pool() -> (ForkJoinPool, Vec<usize>) {
    let last = Vec::from_iter(own_cpus().pop());
    (build(1, Pinning::Cores(last.clone())), last)
}

/// Each worker's real mask, in ascending order.
fn worker_cpus(pool: &ForkJoinPool) -> Vec<Vec<usize>> {
    let (masks, all) = (Log::new(), Latch::new(pool.num_threads() + 1));
    for _ in 0..pool.num_threads() {
        let (masks, all) = (masks.clone(), all.clone());
        pool.spawn(move || (masks.push(own_cpus()), all.meet()));
    }
    all.meet();
    masks.sorted()
}

fn reported_cores(pool: &ForkJoinPool) -> Vec<Option<usize>> {
    let mut cores: Vec<_> = pool
        .stats()
        .workers
        .iter()
        .map(|worker| worker.core)
        .collect();
    cores.sort();
    cores
}

#[test]
#[cfg_attr(forkweave_portable, ignore = "needs Linux's affinity calls")]
fn auto_pins_workers_while_they_sleep_and_never_their_jobs() {
    watchdog(|| {
        let (allowed, workers) = (own_cpus(), Log::new());
        let note_worker = workers.clone();
        let pool = ForkJoinPool::builder()
            .threads(allowed.len())
            .on_thread_start(move |index| {
                note_worker.push((index, gettid().as_raw_pid(), own_cpus()))
            })
            .build()
            .unwrap();
        for _ in 0..3 {
            assert_eq!(worker_cpus(&pool), vec![allowed.clone(); allowed.len()]);
            for (index, thread, in_hook) in workers.sorted() {
                assert_eq!(in_hook, allowed);
                wait_until("the worker sleeps on its core", || {
                    cpus_of(Pid::from_raw(thread)) == [allowed[index]]
                });
            }
        }
        assert_eq!(
            reported_cores(&pool),
            Vec::from_iter(allowed.into_iter().map(Some))
        );
    });
}

#[test]
fn what_a_default_pools_job_starts_has_every_cpu() {
    watchdog(|| {
        let inherited = || (thread::spawn(own_cpus).join().unwrap(), childs_cpus());
        let pool = ForkJoinPool::builder().build().unwrap();
        await_parked(&pool);
        assert_eq!(on_worker(&pool, inherited), inherited());
    });
}

#[test]
fn a_main_thread_that_pins_itself_traps_no_worker() {
    in_own_process(|| {
        let (allowed, pool) = (own_cpus(), ForkJoinPool::builder().build().unwrap());
        await_parked(&pool);
        let mut mask = CpuSet::new();
        mask.set(allowed[0]);
        sched_setaffinity(Some(rustix::process::getpid()), &mask).unwrap();
        assert_eq!(worker_cpus(&pool), vec![allowed.clone(); allowed.len()]);
    });
}

#[test]
fn a_mask_that_a_start_hook_sets_is_kept() {
    watchdog(|| {
        let (allowed, mut mask) = (own_cpus(), CpuSet::new());
        mask.set(allowed[0]);
        let pool = ForkJoinPool::builder()
            .threads(allowed.len())
            .on_thread_start(move |_| sched_setaffinity(None, &mask).unwrap())
            .build()
            .unwrap();
        await_parked(&pool);
        assert_eq!(worker_cpus(&pool), vec![&allowed[..1]; allowed.len()]);
    });
}

#[test]
fn strict_pinning_holds_one_worker_on_each_cpu() {
    watchdog(|| {
        let pool = ForkJoinPool::builder().pinning(Pinning::Strict);
        let pool = pool.build().unwrap();
        await_parked(&pool);
        assert_eq!(worker_cpus(&pool), Vec::from_iter(own_cpus().chunks(1)));
    });
}

#[test]
fn other_pools_are_left_unpinned() {
    watchdog(|| {
        let allowed = own_cpus();
        let count = allowed.len();
        for (threads, pinning) in [
            (count - 1, Pinning::Auto),
            (count + 1, Pinning::Auto),
            (count, Pinning::Off),
        ] {
            if threads > 0 {
                let pool = build(threads, pinning);
                assert_eq!(worker_cpus(&pool), vec![allowed.clone(); threads]);
                assert_eq!(reported_cores(&pool), vec![None; threads]);
            }
        }
    });
}

#[test]
fn listed_cores_are_used() {
    watchdog(|| {
        let (pool, cores) = pinned_pool();
        assert_eq!(reported_cores(&pool), [Some(cores[0])]);
        assert_eq!(worker_cpus(&pool), [cores]);
    });
}

#[test]
fn a_callers_own_thread_is_never_pinned() {
    watchdog(|| {
        let (allowed, (pool, _)) = (own_cpus(), pinned_pool());
        let caller = thread::current().id();
        for _ in 0..100 {
            let (runner, cpus) = pool.install(|| (thread::current().id(), own_cpus()));
            assert!(runner != caller || cpus == allowed);
        }
        assert_eq!(own_cpus(), allowed);
    });
}

#[test]
#[cfg_attr(forkweave_portable, ignore = "needs Linux's affinity calls")]
fn pools_built_on_a_pinned_worker_have_the_whole_process_set() {
    watchdog(|| {
        let (allowed, (outer, pinned)) = (own_cpus(), pinned_pool());
        let default_size = thread::available_parallelism().unwrap().get();
        on_worker(&outer, move || {
            assert_eq!(
                ForkJoinPool::builder().build().unwrap().num_threads(),
                default_size
            );
            assert_eq!(
                worker_cpus(&build(1, Pinning::Off)),
                std::slice::from_ref(&allowed)
            );
            assert_eq!(
                worker_cpus(&build(allowed.len(), Pinning::Strict)),
                Vec::from_iter(allowed.chunks(1))
            );
            let executor = Executor::single().unwrap();
            assert_eq!(executor.submit(own_cpus).unwrap().wait().unwrap(), allowed);
            assert_eq!(own_cpus(), pinned);
        });
    });
}

#[test]
#[cfg_attr(forkweave_portable, ignore = "needs Linux's affinity calls")]
fn blocking_gives_threads_and_children_the_whole_set() {
    watchdog(|| {
        let (whole, (pool, pinned)) = ((own_cpus(), childs_cpus()), pinned_pool());
        on_worker(&pool, move || {
            assert_eq!(
                blocking(|| (thread::spawn(own_cpus).join().unwrap(), childs_cpus())),
                whole
            );
            assert_eq!(own_cpus(), pinned);
            assert_eq!(panic_message(|| blocking(|| fail("blocked"))), "blocked");
            assert_eq!(own_cpus(), pinned);
        });
    });
}

#[test]
#[cfg_attr(forkweave_portable, ignore = "needs Linux's affinity calls")]
fn a_pool_follows_the_mask_that_the_process_has_when_it_is_built() {
    in_own_process(|| {
        drop(ForkJoinPool::builder().build().unwrap());
        let mut others = own_cpus();
        let only = others.pop().unwrap();
        let mut mask = CpuSet::new();
        mask.set(only);
        sched_setaffinity(Some(rustix::process::getpid()), &mask).unwrap();

        assert_eq!(
            worker_cpus(&ForkJoinPool::builder().build().unwrap()),
            [[only]]
        );
        for core in others {
            let error = ForkJoinPool::builder()
                .pinning(Pinning::Cores(vec![core]))
                .build()
                .unwrap_err();
            assert_mentions(&error.to_string(), &["pinning", &core.to_string()]);
        }
    });
}
