//! The two APIs share their pools.

use std::collections::HashSet;
use std::sync::{Mutex, mpsc};

use forkweave::ForkJoinPool;
use rayon::prelude::*;

use crate::support::{Latch, in_own_process_with_env, watchdog};
use crate::{pool, thread_id};

/// Alternates between the two APIs on the way down, and counts the leaves.
fn alternate(depth: u32, leaf: &(impl Fn() + Sync)) -> u64 {
    if depth == 0 {
        leaf();
        return 1;
    }
    let half = || (0..3).into_par_iter().map(|_| alternate(depth - 1, leaf));
    let (left, right) = forkweave::join(|| half().sum::<u64>(), || half().sum::<u64>());
    left + right
}

fn assert_nested_work_stays_on_the_workers() {
    let seen = Mutex::new(HashSet::new());
    let leaf = || _ = seen.lock().unwrap().insert(thread_id());
    assert_eq!(alternate(5, &leaf), 6_u64.pow(5));
    let workers = HashSet::from_iter(rayon::broadcast(|_| thread_id()));
    assert_eq!(workers.len(), 3);
    assert!(seen.into_inner().unwrap().is_subset(&workers));
}

#[cfg(target_os = "linux")]
fn assert_one_global_pool(first_use: fn()) {
    let count_threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    in_own_process_with_env(&[("RAYON_NUM_THREADS", "3")], move || {
        let before = count_threads();
        first_use();
        assert_nested_work_stays_on_the_workers();
        assert_eq!(count_threads(), before + 3);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn there_is_one_global_pool_if_rayon_is_used_first() {
    assert_one_global_pool(|| _ = rayon::join(|| (), || ()));
}

#[test]
#[cfg(target_os = "linux")]
fn there_is_one_global_pool_if_forkweave_is_used_first() {
    assert_one_global_pool(|| _ = forkweave::join(|| (), || ()));
}

#[test]
fn forkweave_uses_the_rayon_pool_that_it_is_called_in() {
    watchdog(|| pool(3).install(assert_nested_work_stays_on_the_workers));
}

#[test]
fn rayon_uses_the_forkweave_pool_that_it_is_called_in() {
    in_own_process_with_env(&[], || {
        let (report, panics) = mpsc::channel();
        let pool = ForkJoinPool::builder()
            .threads(5)
            .panic_handler(move |panic| report.send(panic.message().to_owned()).unwrap())
            .build()
            .unwrap();
        pool.install(|| {
            assert_eq!(rayon::current_num_threads(), 5);
            assert_eq!(alternate(3, &|| ()), 216);
            assert_eq!(rayon::broadcast(|context| context.index()), [0, 1, 2, 3, 4]);
            rayon::spawn_fifo(|| panic!("detached"));
        });
        assert_eq!(panics.recv().unwrap(), "detached");
        let untouched = rayon::ThreadPoolBuilder::new().build_global();
        assert!(untouched.is_ok(), "the global pool was started");
    });
}

#[test]
fn rayon_uses_a_global_pool_that_forkweave_built() {
    in_own_process_with_env(&[], || {
        ForkJoinPool::builder().threads(5).build_global().unwrap();
        assert_eq!(rayon::current_num_threads(), 5);
        assert_eq!(alternate(3, &|| ()), 216);
        assert_eq!(rayon::scope(|_| 7), 7);
        assert!(rayon::ThreadPoolBuilder::new().build_global().is_err());
    });
}

#[test]
fn cancellation_never_skips_rayon_jobs() {
    watchdog(|| {
        let token = forkweave::CancelToken::new();
        token.cancel();
        let (send, receive) = mpsc::channel();
        pool(2).install(move || {
            token.run(|| {
                rayon::scope(|s| s.spawn(|_| send.send(()).unwrap()));
                rayon::spawn(move || send.send(()).unwrap());
            })
        });
        assert_eq!(receive.iter().count(), 2);
    });
}

/// A worker runs other jobs while it waits for another pool, so these all lie on top of one another.
#[test]
fn more_jobs_than_fit_on_a_stack_may_wait_for_another_pool() {
    const JOBS: usize = 500;
    watchdog(|| {
        let small = rayon::ThreadPoolBuilder::new().num_threads(1);
        let (here, there) = (small.stack_size(256 << 10).build().unwrap(), pool(1));
        let all_started = Latch::new(JOBS);
        here.scope(|scope| {
            for _ in 0..JOBS {
                scope.spawn(|_| {
                    all_started.count_down();
                    there.install(|| all_started.wait());
                });
            }
        });
        assert!(all_started.is_open());
    });
}
