//! loom models of whole pools, driven through their public interface.

mod admission;
mod forks;
mod mail;
mod places;
mod ring;
mod scopes;
mod sleep;

use std::cell::Cell;
use std::sync::Arc;

use crate::forkjoin::api::builder::ForkJoinPoolBuilder;
use crate::forkjoin::api::pool::ForkJoinPool;
use crate::forkjoin::registry::shared::Registry;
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

/// Runs `model` on a pool whose workers are asleep, and which has `guests` seats for callers and
/// spares.
fn with_pool(builder: ForkJoinPoolBuilder, guests: usize, model: impl FnOnce(&Arc<ForkJoinPool>)) {
    let config = builder.check().unwrap();
    let pool = Arc::new(ForkJoinPool {
        scheduler: Registry::new(config),
    });
    let scheduler = pool.scheduler();
    run_workers(&pool, guests, pool.num_threads(), |index| {
        scheduler.crew.start_worker(scheduler, index).unwrap();
    });
    model(&pool);
    explore(false);
    drop(pool);
}

/// Has `start` start so many workers, and begins to explore once they are asleep.
fn run_workers(pool: &ForkJoinPool, guests: usize, workers: usize, mut start: impl FnMut(usize)) {
    EXPLORING.set(true);
    explore(false);
    // loom cannot see how the list of seats publishes a new one, so all are added now.
    add_seats(pool.scheduler(), guests);
    for index in 0..workers {
        start(index);
        while pool.stats().workers[index].parks == 0 {
            yield_now();
        }
    }
    fence(Ordering::SeqCst);
    explore(true);
}

fn add_seats(scheduler: &Registry, count: usize) {
    if count > 0 {
        (scheduler.seats).borrow(0, |_occupied| add_seats(scheduler, count - 1));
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
