//! Dedicated pools, alone and beside ordinary ones.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use forkweave::embed::{self, PoolRef, Reach, Worker};
use forkweave::{ForkJoinPool, current_thread_index, scope, spawn};

use crate::common::{Log, pool};
use crate::support::{Latch, watchdog};

fn unstarted(threads: usize) -> (ForkJoinPool, Vec<Worker>) {
    embed::dedicated(ForkJoinPool::builder().threads(threads)).unwrap()
}

fn dedicated(threads: usize) -> ForkJoinPool {
    let (pool, workers) = unstarted(threads);
    for worker in workers {
        thread::spawn(|| worker.run());
    }
    pool
}

#[test]
fn work_never_runs_on_the_caller() {
    watchdog(|| {
        let caller = thread::current().id();
        assert_ne!(dedicated(2).install(|| thread::current().id()), caller);
    });
}

#[test]
fn a_waiter_takes_part_in_its_thiefs_broadcast() {
    watchdog(|| {
        let (pool, stolen) = (dedicated(2), Latch::new(1));
        let broadcast = || {
            stolen.count_down();
            PoolRef::from(&pool).broadcast(|_| current_thread_index())
        };
        assert_eq!(pool.join(|| stolen.wait(), broadcast).1, [Some(0), Some(1)]);
    });
}

#[test]
fn a_broadcast_comes_after_the_workers_own_spawns() {
    watchdog(|| {
        let (pool, log) = (dedicated(1), Log::new());
        pool.install(|| {
            spawn(log.job("spawn"));
            PoolRef::from(&pool).broadcast(|_| log.push("broadcast"));
        });
        assert_eq!(log.events(), ["spawn", "broadcast"]);
    });
}

#[test]
fn a_stopped_pool_broadcasts_on_the_caller() {
    watchdog(|| {
        let pool = dedicated(3);
        pool.shutdown();
        assert_eq!(PoolRef::from(&pool).broadcast(|index| index), [0, 1, 2]);
    });
}

#[test]
fn yielding_runs_the_threads_own_pending_half() {
    watchdog(|| {
        let ran = AtomicBool::new(false);
        let (yields, ()) = dedicated(1).join(
            || [embed::run_one(Reach::Local), embed::run_one(Reach::Local)],
            || ran.store(true, Ordering::Relaxed),
        );
        assert_eq!(yields, [Some(true), Some(false)]);
        assert!(ran.into_inner());
    });
}

#[test]
fn an_ordinary_pool_may_call_back_into_a_dedicated_one() {
    watchdog(|| {
        let (home, other, stolen) = (dedicated(1), pool(2), Latch::new(1));
        let call_back = || {
            stolen.count_down();
            home.install(current_thread_index)
        };
        assert_eq!(
            home.install(|| other.join(|| stolen.wait(), call_back)).1,
            Some(0)
        );
    });
}

#[test]
fn shutdown_loses_nothing_that_an_adopted_worker_spawned() {
    watchdog(|| {
        let (pool, mut workers) = unstarted(2);
        let late = workers.pop().unwrap();
        workers.pop().unwrap().adopt();
        let before = spawn(|| 1);
        pool.shutdown();
        let after = spawn(|| 2);
        thread::spawn(|| late.run()).join().unwrap();
        assert!(before.is_finished() && after.is_finished());
        assert_eq!((before.wait().unwrap(), after.wait().unwrap()), (1, 2));
    });
}

#[test]
fn a_broadcast_inside_an_ordinary_pool_needs_no_spare() {
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(1).max_spares(0);
        let home = Arc::new(builder.build().unwrap());

        let (report, indices) = mpsc::channel();
        let shared = Arc::clone(&home);
        home.spawn(move || {
            let broadcast = || PoolRef::from(&*shared).broadcast(|index| index);
            report
                .send([broadcast(), pool(1).install(broadcast)])
                .unwrap();
        });
        assert_eq!(indices.recv().unwrap(), [[0], [0]]);
    });
}

#[test]
fn a_pool_outlasts_the_job_that_its_adopted_worker_is_running() {
    watchdog(|| {
        let (pool, mut workers) = unstarted(2);
        let other = workers.pop().unwrap();
        let other = thread::spawn(|| other.run());
        workers.pop().unwrap().adopt();
        let (report, spawned) = mpsc::channel();
        PoolRef::from(&pool).spawn_on(0, move || report.send(spawn(|| 7).wait()).unwrap());
        drop(pool);
        assert_eq!(embed::run_one(Reach::Local), Some(true));
        assert_eq!(spawned.recv().unwrap().unwrap(), 7);
        other.join().unwrap();
    });
}

#[test]
fn an_adopted_worker_stays_isolated_after_its_pool_has_ended() {
    watchdog(|| {
        let (pool, mut workers) = unstarted(1);
        workers.pop().unwrap().adopt();
        pool.shutdown();
        let log = Log::new();
        scope(|outer| {
            scope(|inner| {
                inner.spawn(|_| log.push("inner"));
                outer.spawn(|_| log.push("outer"));
            });
            log.push("between");
        });
        assert_eq!(log.events(), ["inner", "between", "outer"]);
    });
}

#[test]
fn a_job_for_a_worker_that_never_runs_goes_to_another() {
    watchdog(|| {
        let ((pool, mut workers), log) = (unstarted(2), Log::new());
        let (absent, present) = (workers.pop().unwrap(), workers.pop().unwrap());
        let present = thread::spawn(|| present.run());
        PoolRef::from(&pool).spawn_on(1, log.job("early"));
        drop(absent);
        PoolRef::from(&pool).spawn_on(1, log.job("late"));
        let threads = PoolRef::from(&pool).broadcast(|_| current_thread_index());
        assert_eq!(threads, [Some(0); 2]);
        drop(pool);
        present.join().unwrap();
        assert_eq!(log.events(), ["early", "late"]);
    });
}
