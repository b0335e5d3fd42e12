//! Which jobs from outside get in, and in what order they start.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use forkweave::{ForkJoinPool, RejectReason, join, spawn};

use crate::common::{
    Crowd, Log, assert_discarded, check_parallel_sum, fail, for_each, hold_permits, on_worker, pool,
};
use crate::support::{Counter, Gate, wait_until, watchdog};

fn bounded_pool(threads: usize, capacity: usize) -> ForkJoinPool {
    ForkJoinPool::builder()
        .threads(threads)
        .queue_capacity(capacity)
        .build()
        .unwrap()
}

#[test]
fn a_full_queue_hands_each_closure_back() {
    watchdog(|| {
        let (pool, runs, refusals) = (bounded_pool(2, 8), Counter::new(), Counter::new());
        let gate = hold_permits(&pool, 2);
        let submit = || {
            if let Err(refused) = pool.try_spawn(runs.job()) {
                assert_eq!(refused.reason(), RejectReason::Full);
                refusals.increment();
                refused.into_inner()();
            }
        };
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..250).for_each(|_| submit()));
            }
        });
        assert_eq!((refusals.get(), pool.stats().injector_depth), (992, 8));
        gate.open();
        drop(pool);
        assert_eq!(runs.get(), 1000);
    });
}

#[test]
fn room_comes_back_as_jobs_start() {
    watchdog(|| {
        let pool = bounded_pool(1, 1);
        for round in 0..200 {
            assert_eq!(
                pool.try_spawn(move || round).unwrap().wait().unwrap(),
                round
            );
        }
    });
}

#[test]
fn cancelled_jobs_do_not_use_up_the_queue() {
    watchdog(|| {
        let pool = bounded_pool(1, 2);
        for _ in 0..10 {
            let gate = hold_permits(&pool, 1);
            for _ in 0..2 {
                pool.try_spawn(|| ()).unwrap().cancel();
            }
            gate.open();
            wait_until("the queue is empty", || pool.stats().injector_depth == 0);
        }
    });
}

#[test]
fn the_capacity_does_not_limit_a_pools_own_jobs() {
    watchdog(|| {
        let tasks = on_worker(&bounded_pool(1, 1), || [(); 100].map(|()| spawn(|| 1)));
        assert_eq!(
            tasks
                .into_iter()
                .map(|task| task.wait().unwrap())
                .sum::<u32>(),
            100
        );
    });
}

#[test]
fn jobs_from_outside_start_in_order() {
    watchdog(|| {
        let (pool, log) = (pool(1), Log::new());
        let gate = hold_permits(&pool, 1);
        (0..200).for_each(|index| drop(pool.spawn(log.job(index))));
        gate.open();
        drop(pool);
        assert!(log.events().into_iter().eq(0..200));
    });
}

#[test]
fn a_job_from_outside_goes_ahead_of_stealing() {
    watchdog(|| {
        let (pool, log, owner) = (pool(2), Log::new(), Gate::new());
        let thief = hold_permits(&pool, 1);
        let halves = (owner.job(), log.job("stolen"));
        pool.spawn(|| join(halves.0, halves.1));
        owner.await_arrivals(1);
        pool.spawn(log.job("outside"));
        thief.open();
        wait_until("both have run", || log.events().len() == 2);
        owner.open();
        assert_eq!(log.events(), ["outside", "stolen"]);
    });
}

#[test]
fn an_urgent_job_starts_and_forks_while_every_permit_is_held() {
    watchdog(|| {
        let (pool, ordinary) = (pool(2), Counter::new());
        let gate = hold_permits(&pool, 2);
        pool.spawn(ordinary.job());
        for _ in 0..3 {
            pool.spawn_urgent(|| fail("urgent")).wait().unwrap_err();
            pool.spawn_urgent(|| check_parallel_sum(1000))
                .wait()
                .unwrap();
            assert_eq!(
                pool.spawn_urgent(|| spawn(|| 7).wait().unwrap())
                    .wait()
                    .unwrap(),
                7
            );
        }
        assert_eq!(
            ordinary.get(),
            0,
            "the extra thread is for urgent jobs only"
        );
        gate.open();
    });
}

#[test]
fn urgent_jobs_share_one_extra_thread() {
    watchdog(|| {
        let (pool, crowd) = (pool(2), Arc::new(Crowd::default()));
        let gate = hold_permits(&pool, 2);
        let tasks = [(); 10].map(|()| {
            let crowd = crowd.clone();
            pool.spawn_urgent(move || crowd.during(|| thread::sleep(Duration::from_millis(1))))
        });
        tasks.into_iter().for_each(|task| task.wait().unwrap());
        gate.open();
        assert_eq!(crowd.peak(), 1);
    });
}

#[test]
fn a_worker_that_comes_free_takes_an_urgent_job_first() {
    watchdog(|| {
        let (pool, log, extra_thread) = (pool(1), Log::new(), Gate::new());
        let worker = hold_permits(&pool, 1);
        pool.spawn_urgent(extra_thread.job());
        extra_thread.await_arrivals(1);
        pool.spawn(log.job("ordinary"));
        pool.spawn_urgent(log.job("urgent"));
        worker.open();
        wait_until("both have run", || log.events().len() == 2);
        extra_thread.open();
        assert_eq!(log.events(), ["urgent", "ordinary"]);
    });
}

#[test]
fn an_urgent_job_overtakes_a_large_loop_and_its_backlog() {
    const ITEMS: usize = 2000;
    watchdog(|| {
        let (pool, items, ordinary) = (pool(2), Counter::new(), Counter::new());
        let (underway, overtaken) = (Gate::new(), Gate::new());
        let large = pool.spawn({
            let (items, underway, overtaken) = (items.clone(), underway.clone(), overtaken.clone());
            move || {
                for_each(0..ITEMS, &|_| {
                    if items.increment() >= 100 && !overtaken.is_open() {
                        underway.wait();
                        thread::sleep(Duration::from_millis(1));
                    }
                });
            }
        });
        underway.await_arrivals(2);
        (0..100).for_each(|_| drop(pool.spawn(ordinary.job())));
        underway.open();
        let progress = (items.clone(), ordinary.clone());
        let urgent = pool.spawn_urgent(move || (progress.0.get(), progress.1.get()));
        let (items_before, ordinary_before) = urgent.wait().unwrap();
        overtaken.open();
        assert!(items_before < 1100, "{items_before} items came first");
        assert_eq!(ordinary_before, 0);
        large.wait().unwrap();
        drop(pool);
        assert_eq!((items.get(), ordinary.get()), (ITEMS, 100));
    });
}

#[test]
fn spawn_waits_for_room() {
    watchdog(|| {
        let (pool, runs) = (bounded_pool(2, 3), Counter::new());
        let submit = || {
            pool.spawn(runs.job());
            assert!(pool.stats().injector_depth <= 3);
        };
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..500).for_each(|_| submit()));
            }
        });
        drop(pool);
        assert_eq!(runs.get(), 2000);
    });
}

#[test]
fn shutdown_releases_those_who_wait_for_room() {
    watchdog(|| {
        let pool = bounded_pool(1, 1);
        let gate = hold_permits(&pool, 1);
        pool.spawn(|| ());
        thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| assert_discarded(pool.spawn(|| ()).wait()));
            }
            // The outcome is the same for a thread that has not started to wait by then.
            thread::sleep(Duration::from_millis(10));
            pool.shutdown();
        });
        gate.open();
    });
}

#[test]
fn try_spawn_counts_the_jobs_that_have_lent_their_permits() {
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(2).queue_capacity(4);
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let lend = || {
            let job = gate.job();
            pool.try_spawn(|| forkweave::blocking(job))
        };
        let tasks =
            Vec::from_iter((1..=4).map(|count| (lend().unwrap(), gate.await_arrivals(count))));
        assert_eq!(lend().unwrap_err().reason(), RejectReason::Full);
        // A submitter that would wait is let in, since those jobs may be waiting for it.
        assert_eq!(pool.spawn(|| 1).wait().unwrap(), 1);
        gate.open();
        tasks
            .into_iter()
            .for_each(|(task, ())| task.wait().unwrap());
        assert!(lend().is_ok());
    });
}

#[test]
fn a_cancelled_task_gives_up_its_slot_and_the_others_keep_their_order() {
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(1).queue_capacity(3);
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let gate = hold_permits(&pool, 1);
        let tasks = [1, 2, 3].map(|n| pool.try_spawn(log.job(n)).unwrap());
        assert!(tasks[1].cancel());
        assert!(pool.try_spawn(log.job(4)).is_ok());
        assert!(pool.try_spawn(log.job(5)).is_err());
        gate.open();
        drop(pool);
        assert_eq!(log.events(), [1, 3, 4]);
    });
}
