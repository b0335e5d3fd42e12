//! The builder's settings, good and bad.

use std::hint::black_box;
use std::thread;

use forkweave::{ForkJoinPool, ForkJoinPoolBuilder, Pinning};

use crate::common::{Log, assert_mentions, check_parallel_sum, check_workers_meet, on_worker};
use crate::support::{Counter, watchdog};

#[track_caller]
fn assert_refused(builder: ForkJoinPoolBuilder, setting: &str, value: &str) {
    let starts = Counter::new();
    let counted = starts.clone();
    let error = builder
        .on_thread_start(move |_| _ = counted.increment())
        .build()
        .unwrap_err();
    assert_mentions(&error.to_string(), &[setting, value]);
    assert_eq!(starts.get(), 0);
}

#[test]
fn an_impossible_thread_count_is_refused() {
    for threads in [0, 1_000_000, usize::MAX] {
        assert_refused(
            ForkJoinPool::builder().threads(threads),
            "threads",
            &threads.to_string(),
        );
        assert!(ForkJoinPool::new(threads).is_err());
    }
}

#[test]
fn a_core_that_the_process_cannot_use_is_refused() {
    for core in [1023, 1024, usize::MAX] {
        let builder = ForkJoinPool::builder()
            .threads(1)
            .pinning(Pinning::Cores(vec![core]));
        assert_refused(builder, "pinning", &core.to_string());
    }
}

#[test]
fn an_empty_list_of_cores_is_refused() {
    assert_refused(
        ForkJoinPool::builder().pinning(Pinning::Cores(Vec::new())),
        "pinning",
        "[]",
    );
}

#[test]
fn a_nul_in_the_name_is_refused() {
    assert_refused(ForkJoinPool::builder().name("a\0b"), "name", r"a\0b");
}

#[test]
fn an_impossible_stack_size_is_refused() {
    for size in [0, usize::MAX] {
        assert_refused(
            ForkJoinPool::builder().stack_size(size),
            "stack_size",
            &size.to_string(),
        );
    }
}

#[test]
fn the_default_size_is_the_available_parallelism() {
    let pool = ForkJoinPool::builder().build().unwrap();
    assert_eq!(
        pool.num_threads(),
        thread::available_parallelism().unwrap().get()
    );
}

#[test]
fn a_pool_may_have_far_more_threads_than_cores() {
    watchdog(|| {
        let pool = ForkJoinPool::new(200).unwrap();
        check_workers_meet(&pool, 200);
        pool.install(|| check_parallel_sum(10_000));
    });
}

#[test]
fn hooks_run_once_on_each_named_thread() {
    watchdog(|| {
        let (starts, exits) = (Log::new(), Log::new());
        let record = |log: &Log<_>| {
            let log = log.clone();
            move |index| log.push((index, thread::current().name().unwrap().to_owned()))
        };
        let builder = ForkJoinPool::builder().threads(3).name("cpu");
        let pool = builder
            .on_thread_start(record(&starts))
            .on_thread_exit(record(&exits))
            .build()
            .unwrap();
        check_workers_meet(&pool, 3);
        let expected = [0, 1, 2].map(|index| (index, format!("cpu-{index}")));
        assert_eq!(starts.sorted(), expected);
        assert_eq!(exits.events(), []);
        drop(pool);
        assert_eq!(exits.sorted(), expected);
    });
}

#[test]
fn hooks_may_fork() {
    watchdog(|| {
        let finished = Counter::new();
        let hook = || {
            let finished = finished.clone();
            move |_| {
                check_parallel_sum(100);
                finished.increment();
            }
        };
        drop(
            ForkJoinPool::builder()
                .threads(2)
                .on_thread_start(hook())
                .on_thread_exit(hook())
                .build()
                .unwrap(),
        );
        assert_eq!(finished.get(), 4);
    });
}

#[test]
fn workers_get_the_stack_that_was_asked_for() {
    watchdog(|| {
        let pool = ForkJoinPool::builder()
            .threads(1)
            .stack_size(256 << 20)
            .build()
            .unwrap();
        #[inline(never)]
        fn use_stack() -> usize {
            black_box(&[black_box(1_u8); 40 << 20]).len()
        }
        assert_eq!(on_worker(&pool, use_stack), 40 << 20);
    });
}
