//! A job for one worker of a dedicated pool is run, whatever that worker is doing.

use super::{builder, explore, goal, rendezvous, run_workers};
use crate::embed::{self, PoolRef, Worker};
use crate::sync::model::{Witness, check, spawn};
use crate::{ForkJoinPool, join};

/// Runs `model` on a dedicated pool whose first `started` workers are asleep. It gets the others.
fn with_dedicated(threads: usize, started: usize, model: impl FnOnce(&ForkJoinPool, Vec<Worker>)) {
    let (pool, mut workers) = embed::dedicated(builder(threads)).unwrap();
    let (unstarted, mut running) = (workers.split_off(started), Vec::new());
    run_workers(&pool, 1, started, |_| {
        let worker = workers.remove(0);
        running.push(spawn(|| worker.run()));
    });
    model(&pool, unstarted);
    explore(false);
    drop(pool);
    running
        .into_iter()
        .for_each(|worker| worker.join().unwrap());
}

#[test]
fn a_targeted_task_reaches_a_worker_that_is_falling_asleep() {
    check(2, || {
        with_dedicated(2, 2, |pool, _| {
            let ((wait_for_start, started), (wait, arrived)) = (rendezvous(), goal());
            explore(false);
            PoolRef::from(pool).spawn_on(1, || (started(), explore(true)).1);
            wait_for_start();
            PoolRef::from(pool).spawn_on(1, arrived);
            wait();
        });
    });
}

#[test]
fn a_targeted_task_reaches_a_worker_that_waits_in_a_join() {
    check(2, || {
        with_dedicated(2, 2, |pool, _| {
            let ((wait_for_theft, stolen), (wait, arrived)) = (rendezvous(), goal());
            explore(false);
            pool.install(|| {
                let waiter = crate::current_thread_index().unwrap();
                join(wait_for_theft, || {
                    stolen();
                    explore(true);
                    PoolRef::from(pool).spawn_on(waiter, arrived);
                    wait();
                });
            });
        });
    });
}

#[test]
fn a_broadcast_from_a_worker_ends_after_every_call() {
    check(1, || {
        with_dedicated(2, 2, |pool, _| {
            let ran = [Witness::new(), Witness::new()];
            explore(false);
            pool.install(|| {
                explore(true);
                PoolRef::from(pool).broadcast(|index| ran[index].touch());
                assert_eq!(ran.each_ref().map(Witness::count), [1, 1]);
                explore(false);
            });
        });
    });
}

#[test]
fn a_task_for_a_worker_that_is_being_dropped_goes_to_another() {
    check(2, || {
        with_dedicated(2, 1, |pool, unstarted| {
            let (wait, arrived) = goal();
            let dropper = spawn(|| drop(unstarted));
            PoolRef::from(pool).spawn_on(1, arrived);
            wait();
            dropper.join().unwrap();
        });
    });
}
