//! Yielding, and asking whether there is anything to yield to.

use rayon::{Yield, yield_local, yield_now};
use rayon_core::current_thread_has_pending_tasks as has_pending;

use crate::support::{Counter, Latch, wait_until, watchdog};
use crate::{pool, stolen};

#[test]
fn outside_a_pool_there_is_no_answer() {
    assert_eq!(
        (yield_now(), yield_local(), has_pending()),
        (None, None, None)
    );
}

#[test]
fn each_yield_runs_one_job() {
    pool(1).install(|| {
        let runs = Counter::new();
        rayon::spawn(runs.job());
        rayon::spawn_fifo(runs.job());
        assert_eq!(has_pending(), Some(true));
        assert_eq!((yield_local(), runs.get()), (Some(Yield::Executed), 1));
        assert_eq!((yield_now(), runs.get()), (Some(Yield::Executed), 2));
        assert_eq!(
            (yield_now(), has_pending()),
            (Some(Yield::Idle), Some(false))
        );
    });
}

#[test]
fn a_yield_runs_the_threads_own_forks() {
    pool(1).install(|| {
        for yield_once in [yield_local, yield_now] {
            let runs = Counter::new();
            let expect_run = |number| {
                assert_eq!(has_pending(), Some(true));
                assert_eq!((yield_once(), runs.get()), (Some(Yield::Executed), number));
            };
            rayon::join(|| expect_run(1), runs.job());
            rayon::scope(|s| {
                s.spawn(|_| _ = runs.increment());
                expect_run(2);
            });
            assert_eq!(runs.get(), 2);
        }
    });
}

#[test]
fn only_yield_now_takes_jobs_from_outside() {
    watchdog(|| {
        let (pool, runs) = (pool(1), Counter::new());
        pool.install(|| {
            std::thread::scope(|s| _ = s.spawn(|| pool.spawn(runs.job())));
            assert_eq!((yield_local(), runs.get()), (Some(Yield::Idle), 0));
            assert_eq!((yield_now(), runs.get()), (Some(Yield::Executed), 1));
        });
    });
}

#[test]
fn yield_now_steals_from_a_blocked_worker() {
    watchdog(|| {
        let (both, done) = (Latch::new(2), Latch::new(1));
        let block = || {
            both.meet();
            rayon::join(|| done.wait(), || done.count_down());
        };
        let poll = || {
            both.meet();
            wait_until("the fork has run", || {
                yield_now().is_some() && done.is_open()
            });
        };
        pool(2).join(block, poll);
    });
}

#[test]
fn stolen_work_is_no_longer_pending() {
    watchdog(|| assert_eq!(pool(2).install(|| stolen(has_pending)), Some(false)));
}
