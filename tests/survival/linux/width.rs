//! Very many jobs, workers and pools: memory is in line with the work, and nothing is left behind.

use std::sync::atomic::{AtomicUsize, Ordering};

use forkweave::{ForkJoinPool, Task, scope};
use peak_alloc::PeakAlloc;

use super::process::{descriptors, mappings, threads};
use crate::pools::{Kind, Pool, check_forks};
use crate::scaled;
use crate::support::{Counter, wait_until};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// Allows for what is freed lazily, such as a deque's old buffers.
const LEFTOVER_BYTES: usize = 1 << 20;

/// Runs `body`, which may take `bytes` of heap at its peak, and must give everything back.
fn check_footprint(kind: Kind, bytes: usize, body: impl FnOnce()) {
    // The global pool, which an executor's jobs fork in, is there to stay, as its spares would be.
    _ = ForkJoinPool::builder().max_spares(0).build_global();
    check_forks();
    let (thread_count, descriptor_count) = (threads().len(), descriptors());
    let heap = HEAP.current_usage();
    HEAP.reset_peak_usage();
    body();
    let peak = HEAP.peak_usage() - heap;
    assert!(peak <= bytes + LEFTOVER_BYTES, "{kind:?} took {peak} bytes");
    wait_until("the threads are gone", || threads().len() == thread_count);
    assert_eq!(descriptors(), descriptor_count);
    let left = HEAP.current_usage().saturating_sub(heap);
    assert!(left <= LEFTOVER_BYTES, "{left} bytes are left of {peak}");
}

fn ten_million_spawns_in_one_scope(kind: Kind) {
    let spawns = scaled(10_000_000);
    for size in [1, 4] {
        check_footprint(kind, spawns * 256, || {
            let runs = AtomicUsize::new(0);
            let job = |_: &_| _ = runs.fetch_add(1, Ordering::Relaxed);
            Pool::new(kind, size)
                .install(|| scope(|scope| (0..spawns).for_each(|_| scope.spawn(job))));
            assert_eq!(runs.into_inner(), spawns);
        });
    }
}

test_kinds!(in_own_process, [fork_join = ForkJoin, dedicated = Dedicated]: ten_million_spawns_in_one_scope);

fn a_million_queued_tasks(kind: Kind) {
    let tasks = scaled(1_000_000);
    check_footprint(kind, tasks * 512, || {
        let (pool, runs) = (Pool::new(kind, 2), Counter::new());
        let gate = pool.hold(2);
        (0..tasks).for_each(|_| drop(pool.submit(runs.job())));
        gate.open();
        wait_until("all have run", || runs.get() == tasks);
    });
}

fn cancelled_tasks_do_not_pile_up(kind: Kind) {
    check_footprint(kind, 0, || {
        // In a fork-join pool they keep their slots, so it is the capacity that bounds them.
        let pool = match kind {
            Kind::ForkJoin | Kind::Dedicated => {
                let builder = ForkJoinPool::builder().threads(1).queue_capacity(1000);
                Pool::fork_join(kind, builder).unwrap()
            }
            Kind::Executor | Kind::Scheduled => Pool::new(kind, 1),
        };
        let gate = pool.hold(1);
        let accepted = (0..scaled(1_000_000)).filter_map(|_| pool.try_submit(|| ()).ok());
        assert!(accepted.filter(Task::cancel).count() >= 1000);
        gate.open();
    });
}

fn a_thousand_workers(kind: Kind) {
    let workers = scaled(1000);
    check_footprint(kind, workers * (32 << 10), || {
        let pool = Pool::new(kind, workers);
        pool.hold(workers).open();
        let tasks: Vec<_> = (0..workers).map(|_| pool.submit(check_forks)).collect();
        tasks.into_iter().for_each(|task| task.wait().unwrap());
    });
}

fn ten_thousand_pools(kind: Kind) {
    let churn = |pools| (0..pools).for_each(|_| Pool::new(kind, 2).run(check_forks));
    check_footprint(kind, 1 << 20, || {
        // The allocator makes its arenas, and its cache of stacks.
        churn(100);
        let (heap, mapped) = (HEAP.current_usage(), mappings());
        let pools = scaled(10_000);
        churn(pools);
        assert!(mappings() < mapped + 100);
        let grown = HEAP.current_usage().saturating_sub(heap);
        assert!(grown < 200_000, "{pools} pools left {grown} bytes");
    });
}

test_kinds!(in_own_process, all:
    a_million_queued_tasks,
    cancelled_tasks_do_not_pile_up,
    a_thousand_workers,
    ten_thousand_pools,
);
