//! The order in which one worker starts jobs.

use std::sync::{Mutex, mpsc};

use rayon::prelude::*;

use crate::pool;
use crate::support::{Counter, Gate, watchdog};

type Job = Box<dyn FnOnce() + Send>;

/// Hands `spawn` 200 jobs, and returns their numbers in order of running.
fn order_of(spawn: impl FnOnce(Vec<Job>)) -> Vec<usize> {
    let (log, order) = mpsc::channel();
    let job = |(number, log): (usize, mpsc::Sender<_>)| -> Job {
        Box::new(move || log.send(number).unwrap())
    };
    spawn(std::iter::repeat_n(log, 200).enumerate().map(job).collect());
    Vec::from_iter(order)
}

fn ascending() -> Vec<usize> {
    (0..200).collect()
}

fn descending() -> Vec<usize> {
    (0..200).rev().collect()
}

#[test]
fn a_worker_starts_its_newest_job_first() {
    let pool = pool(1);
    let detached = order_of(|jobs| pool.install(|| jobs.into_iter().for_each(rayon::spawn)));
    assert_eq!(detached, descending());
    let scoped = |jobs: Vec<Job>| pool.scope(|s| jobs.into_iter().for_each(|f| s.spawn(|_| f())));
    assert_eq!(order_of(scoped), descending());
}

#[test]
fn fifo_jobs_start_in_order_of_spawning() {
    let pool = pool(1);
    let detached = order_of(|jobs| pool.install(|| jobs.into_iter().for_each(rayon::spawn_fifo)));
    assert_eq!(detached, ascending());
    let spawn_all = |s: &rayon::ScopeFifo<'_>, jobs: Vec<Job>| {
        jobs.into_iter().for_each(|f| s.spawn_fifo(|_| f()));
    };
    let inside = order_of(|jobs| pool.scope_fifo(|s| spawn_all(s, jobs)));
    assert_eq!(inside, ascending());
    let outside = order_of(|jobs| pool.in_place_scope_fifo(|s| spawn_all(s, jobs)));
    assert_eq!(outside, ascending());
}

#[test]
fn jobs_from_outside_start_in_order_of_spawning() {
    let (pool, held) = (pool(1), Gate::new());
    pool.spawn(held.job());
    let order = order_of(|jobs| {
        jobs.into_iter().for_each(|job| pool.spawn_fifo(job));
        held.open();
    });
    assert_eq!(order, ascending());
}

#[test]
fn a_fifo_scope_walks_a_tree_breadth_first() {
    fn visit<'s>(s: &rayon::ScopeFifo<'s>, node: u32, order: &'s Mutex<Vec<u32>>) {
        order.lock().unwrap().push(node);
        for child in [2 * node, 2 * node + 1].into_iter().filter(|&n| n < 64) {
            s.spawn_fifo(move |s| visit(s, child, order));
        }
    }
    let order = Mutex::default();
    pool(1).scope_fifo(|s| visit(s, 1, &order));
    assert_eq!(*order.lock().unwrap(), Vec::from_iter(1..64));
}

#[test]
fn fifo_jobs_from_many_threads_run_and_drop_once() {
    watchdog(|| {
        let (larger, runs, drops) = (pool(6), Counter::new(), Counter::new());
        pool(3).scope_fifo(|s| {
            let spawn_one = |_| {
                let (run, guard) = (runs.job(), drops.on_drop());
                s.spawn_fifo(|s| {
                    run();
                    s.spawn_fifo(|_| drop(guard));
                });
            };
            (0..1000).into_par_iter().for_each(spawn_one);
            larger.broadcast(|_| spawn_one(0));
        });
        assert_eq!((runs.get(), drops.get()), (1006, 1006));
    });
}
