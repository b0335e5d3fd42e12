//! A `join` that nobody steals from allocates nothing.

#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use forkweave::join;

use crate::common::{check_parallel_sum, hold_places, in_pools, on_worker, pool};
use crate::support::watchdog;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller has met the same conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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
        let gate = hold_places(&pool, 2);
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
