//! What `stats` reports.

use forkweave::{ForkJoinPool, WorkerStats, join};

use crate::common::{await_parked, check_parallel_sum, hold_permits, on_worker, pool};
use crate::support::{Latch, wait_until, watchdog};

fn total(pool: &ForkJoinPool, field: fn(&WorkerStats) -> u64) -> u64 {
    pool.stats().workers.iter().map(field).sum()
}

#[test]
fn a_new_pool_has_done_nothing() {
    watchdog(|| {
        let pool = pool(3);
        assert_eq!(
            (pool.stats().workers.len(), pool.stats().injector_depth),
            (3, 0)
        );
        assert_eq!(total(&pool, |worker| worker.steals + worker.tasks), 0);
    });
}

#[test]
fn queued_jobs_become_tasks_done() {
    watchdog(|| {
        let pool = pool(2);
        let gate = hold_permits(&pool, 2);
        (0..8).for_each(|_| drop(pool.spawn(|| ())));
        assert_eq!(pool.stats().injector_depth, 8);
        gate.open();
        pool.shutdown();
        wait_until("the pool has drained", || pool.is_terminated());
        assert_eq!(pool.stats().injector_depth, 0);
        assert_eq!(total(&pool, |worker| worker.tasks), 10);
    });
}

#[test]
fn each_stolen_half_counts_once() {
    watchdog(|| {
        let pool = pool(2);
        for _ in 0..10 {
            let both = Latch::new(2);
            pool.join(|| both.meet(), || both.meet());
        }
        wait_until("ten steals show", || {
            total(&pool, |worker| worker.steals) == 10
        });
    });
}

#[test]
fn a_lone_worker_steals_nothing() {
    watchdog(|| {
        let pool = pool(1);
        on_worker(&pool, || check_parallel_sum(1000));
        assert_eq!(total(&pool, |worker| worker.steals), 0);
    });
}

#[test]
fn a_worker_parks_again_after_each_job() {
    watchdog(|| {
        let pool = pool(1);
        await_parked(&pool);
        for _ in 0..3 {
            let gate = hold_permits(&pool, 1);
            let before = total(&pool, |worker| worker.parks);
            gate.open();
            wait_until("the worker parks", || {
                total(&pool, |worker| worker.parks) > before
            });
        }
    });
}

#[test]
fn a_job_may_read_the_statistics() {
    watchdog(|| {
        let pool = pool(2);
        let read = || pool.stats().workers.len();
        assert_eq!(pool.install(|| join(read, read)), (2, 2));
    });
}
