//! loom models of whole pools, driven through their public interface.

mod admission;
mod forks;
mod permits;
mod scopes;
mod sleep;
mod targeted;
mod the_deque;

use std::cell::Cell;
use std::sync::Arc;

use super::enter::PoolHandle;
use super::registry::Registry;
use super::{ForkJoinPool, ForkJoinPoolBuilder};
use crate::sync::atomic::{Ordering, fence};
use crate::sync::model::{Latch, spawn};
use crate::sync::thread::{JoinHandle, yield_now};

std::thread_local! {
    static EXPLORING: Cell<bool> = const { Cell::new(true) };
}

/// While this is off, loom tries only one of the ways in which the threads could go on. A pool takes
/// hundreds of steps to do anything, so each model turns it on only for the race that it is about.
fn explore(on: bool) {
    match (EXPLORING.replace(on), on) {
        (false, true) => loom::explore(),
        (true, false) => loom::stop_exploring(),
        _ => {}
    }
}

fn builder(threads: usize) -> ForkJoinPoolBuilder {
    ForkJoinPool::builder().threads(threads)
}

/// Runs `model` on a pool whose workers are asleep, and which has `guests` work queues for guests and
/// spares.
fn with_pool(builder: ForkJoinPoolBuilder, guests: usize, model: impl FnOnce(&Arc<ForkJoinPool>)) {
    let config = builder.into_settings().check().unwrap();
    let pool = Arc::new(ForkJoinPool::from_handle(PoolHandle::without_workers(
        config,
    )));
    run_workers(&pool, guests, pool.num_threads(), |index| {
        pool.handle().start_worker(index).unwrap();
    });
    model(&pool);
    explore(false);
    drop(pool);
}

/// Has `start` start so many workers, and begins to explore once they are asleep.
fn run_workers(pool: &ForkJoinPool, guests: usize, workers: usize, mut start: impl FnMut(usize)) {
    EXPLORING.set(true);
    explore(false);
    // loom cannot see how the list of queues publishes a new one, so all are added now.
    add_queues(pool.handle(), guests);
    for index in 0..workers {
        start(index);
        while pool.stats().workers[index].parks == 0 {
            yield_now();
        }
    }
    fence(Ordering::SeqCst);
    explore(true);
}

fn add_queues(registry: &Registry, count: usize) {
    if count > 0 {
        registry
            .queues()
            .borrow(0, |_owned| add_queues(registry, count - 1));
    }
}

/// Starts `f` on another thread from outside the pool.
fn outsider<T: Send + 'static>(
    pool: &Arc<ForkJoinPool>,
    f: impl FnOnce(&ForkJoinPool) -> T + Send + 'static,
) -> JoinHandle<T> {
    let pool = Arc::clone(pool);
    spawn(move || f(&pool))
}

/// Two jobs, the first of which ends only if another thread runs the second.
fn rendezvous() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let waiting = Latch::new();
    let opening = waiting.clone();
    (move || waiting.wait(), move || opening.open())
}

/// A [`rendezvous`] whose second job is all that the model has yet to reach.
fn goal() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let (wait, open) = rendezvous();
    (wait, || (explore(false), open()).1)
}

/// Spawns `task` and returns once it has started, without exploring how it got there.
fn start(pool: &ForkJoinPool, task: impl FnOnce() + Send + 'static) {
    explore(false);
    let (wait, started) = rendezvous();
    pool.spawn(|| (started(), explore(true), task()));
    wait();
}
