//! A `join` that nobody steals from allocates nothing, and memory follows the work that is live.

#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use forkweave::{ForkJoinPool, RecursiveTask, join, scope, spawn};

use crate::common::{Call, check_parallel_sum, hold_permits, in_pools, on_worker, pool};
use crate::support::{Gate, Latch, in_own_process, watchdog};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller has met the same conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller has met the same conditions.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often this thread allocates in `body`, once a first run has set up whatever it needs.
fn allocations_in(body: impl Fn()) -> usize {
    body();
    let before = ALLOCATIONS.get();
    body();
    ALLOCATIONS.get() - before
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations_in(|| drop(black_box(Box::new(1)))), 1);
}

#[test]
fn joins_on_one_thread_do_not_allocate() {
    in_pools(&[1], || {
        assert_eq!(allocations_in(|| check_parallel_sum(20_000)), 0)
    });
}

#[test]
fn joins_beside_busy_workers_do_not_allocate() {
    watchdog(|| {
        let pool = pool(3);
        let gate = hold_permits(&pool, 2);
        let count = on_worker(&pool, || allocations_in(|| check_parallel_sum(20_000)));
        gate.open();
        assert_eq!(count, 0);
    });
}

#[test]
fn large_closures_and_results_are_not_boxed() {
    in_pools(&[1], || {
        let block = [7_u8; 4096];
        let count =
            allocations_in(|| assert_eq!(join(move || block, move || block), (block, block)));
        assert_eq!(count, 0);
    });
}

/// Fails if `body` leaves more than a bounded cache's worth of memory behind.
#[track_caller]
fn check_leaves_little(body: impl FnOnce()) {
    let before = LIVE_BYTES.load(Relaxed);
    body();
    let kept = LIVE_BYTES.load(Relaxed).saturating_sub(before);
    assert!(kept < 512 << 10, "{kept} bytes were kept");
}

/// Runs `body` while the global pool's workers are held.
fn beside_a_full_pool(body: fn()) {
    in_own_process(move || {
        ForkJoinPool::builder().threads(2).build_global().unwrap();
        let gate = Gate::new();
        (0..2).for_each(|_| drop(spawn(gate.job())));
        gate.await_arrivals(2);
        body();
        gate.open();
    });
}

#[test]
fn work_that_left_the_queue_by_another_way_leaves_nothing_in_it() {
    fn churn() {
        let rounds = || 0..30_000;
        check_leaves_little(|| rounds().for_each(|n| assert_eq!(Call(move || n).fork().join(), n)));
        check_leaves_little(|| rounds().for_each(|_| assert!(spawn(|| ()).cancel())));
    }
    beside_a_full_pool(|| {
        let older = Vec::from_iter((0..10).map(|n| spawn(move || n)));
        churn();
        scope(|_| churn());
        assert!(older.iter().all(|task| !task.is_finished()));
    });
}

#[test]
fn a_crowd_of_callers_leaves_nothing_behind() {
    beside_a_full_pool(|| {
        check_leaves_little(|| {
            let all_in = Latch::new(500);
            thread::scope(|threads| {
                for _ in 0..500 {
                    threads.spawn(|| join(|| all_in.meet(), || ()));
                }
            });
        });
    });
}

#[test]
fn a_deep_recursion_leaves_nothing_behind() {
    fn descend(depth: usize) {
        match depth {
            0 => forkweave::blocking(|| ()),
            _ => join(|| descend(depth - 1), || ()).0,
        }
    }
    in_own_process(|| {
        let pool = ForkJoinPool::builder().threads(1).max_spares(0);
        let pool = pool.build().unwrap();
        check_leaves_little(|| pool.install(|| descend(100_000)));
    });
}

#[test]
fn recursion_between_two_pools_allocates_nothing_for_each_level() {
    fn alternate(levels: u32, here: &ForkJoinPool, there: &ForkJoinPool) {
        if levels > 0 {
            here.install(|| alternate(levels - 1, there, here));
        }
    }
    watchdog(|| {
        let (a, b) = (pool(1), pool(1));
        let before = ALLOCATIONS.get();
        alternate(1000, &a, &b);
        assert!(ALLOCATIONS.get() - before < 100);
    });
}
