//! Stopping a pool loses nothing.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use forkweave::{
    Cancelled, ForkJoinPool, RecursiveTask, RejectReason, TaskError, blocking, checkpoint, join,
    scope, spawn,
};

use crate::common::{
    Bomb, Call, Log, assert_discarded, check_parallel_sum, hold_permits, pool, pool_with_handler,
};
use crate::support::{CountOnDrop, Counter, Gate, Latch, PATIENCE, wait_until, watchdog};

#[test]
fn drop_finishes_accepted_work_and_joins_the_threads() {
    thread_local!(static LOCAL: RefCell<Option<CountOnDrop>> = const { RefCell::new(None) });
    watchdog(|| {
        let (runs, destructors) = (Counter::new(), Counter::new());
        let counted = destructors.clone();
        let pool = ForkJoinPool::builder()
            .threads(4)
            .on_thread_start(move |_| LOCAL.set(Some(counted.on_drop())))
            .build()
            .unwrap();
        let gate = hold_permits(&pool, 4);
        for _ in 0..1000 {
            let (parent, child) = (runs.job(), runs.job());
            pool.spawn(move || (parent(), spawn(child)));
        }
        gate.open();
        drop(pool);
        assert_eq!((runs.get(), destructors.get()), (2000, 4));
    });
}

#[test]
fn drop_waits_for_a_job_that_has_lent_its_permit() {
    watchdog(|| {
        let (pool, runs) = (pool(1), Counter::new());
        let later = runs.job();
        pool.spawn(|| {
            blocking(|| thread::sleep(Duration::from_millis(20)));
            spawn(later);
        });
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_pool_passes_through_shutdown_to_termination() {
    watchdog(|| {
        let pool = pool(2);
        assert!(!pool.is_shutdown() && !pool.await_termination(Duration::ZERO));
        let gate = hold_permits(&pool, 2);
        let queued = pool.spawn(|| 7);

        pool.shutdown();
        pool.shutdown();
        assert!(pool.is_shutdown() && !pool.is_terminated());
        assert!(!pool.await_termination(Duration::from_millis(2)));

        gate.open();
        assert!(pool.await_termination(Duration::MAX) && pool.is_terminated());
        assert_eq!(queued.wait().unwrap(), 7);
    });
}

#[test]
fn every_waiter_hears_of_termination() {
    watchdog(|| {
        let pool = pool(2);
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| assert!(pool.await_termination(Duration::MAX)));
            }
            pool.shutdown();
        });
    });
}

#[test]
fn a_stopped_pool_refuses_jobs_from_outside() {
    watchdog(|| {
        let (pool, drops) = (pool(1), Counter::new());
        pool.shutdown();
        let captured = drops.on_drop();
        assert_discarded(pool.spawn(move || captured).wait());
        assert_eq!(drops.get(), 1);
        assert_discarded(pool.spawn_urgent(|| ()).wait());
        let refused = pool.try_spawn(|| 7).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::ShutDown);
        assert_eq!(refused.into_inner()(), 7);
    });
}

#[test]
fn jobs_still_fork_and_spawn_while_the_pool_drains() {
    watchdog(|| {
        let (pool, gate) = (pool(2), Gate::new());
        let held = gate.job();
        let task = pool.spawn(|| {
            held();
            let both = Latch::new(2);
            join(|| both.meet(), || both.meet());
            spawn(|| 1).wait().unwrap() + Call(|| 2).fork().join()
        });
        gate.await_arrivals(1);
        pool.shutdown();
        gate.open();
        assert_eq!(task.wait().unwrap(), 3);
    });
}

#[test]
fn borrowed_work_on_a_stopped_pool_runs_on_the_caller() {
    watchdog(|| {
        let pool = pool(2);
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE));
        let here = || thread::current().id();
        assert_eq!(pool.install(here), here());
        assert_eq!(pool.join(here, here), (here(), here()));
        assert_eq!(pool.invoke(Call(|| Call(here).fork().join())), here());
        let mut job = None;
        pool.scope(|scope| scope.spawn(|_| job = Some(here())));
        assert_eq!(job, Some(here()));
        pool.install(|| check_parallel_sum(1000));
    });
}

#[test]
fn shutdown_now_skips_queued_jobs_and_resolves_their_handles() {
    watchdog(|| {
        let (pool, runs, drops) = (pool(2), Counter::new(), Counter::new());
        let gate = hold_permits(&pool, 2);
        let tasks = [(); 100].map(|()| {
            let (run, captured) = (runs.job(), drops.on_drop());
            pool.spawn(move || (run(), captured))
        });
        pool.shutdown_now();
        tasks
            .into_iter()
            .for_each(|task| assert_discarded(task.wait()));
        gate.open();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!((runs.get(), drops.get()), (0, 100));
    });
}

#[test]
fn shutdown_now_skips_tasks_that_a_job_has_spawned() {
    watchdog(|| {
        let pool = pool(1);
        let task = pool.install(|| {
            let task = spawn(|| ());
            pool.shutdown_now();
            task
        });
        assert!(task.wait().is_err());
    });
}

#[test]
fn shutdown_now_never_skips_borrowed_work() {
    watchdog(|| {
        for threads in [1, 3] {
            let (pool, runs) = (pool(threads), Counter::new());
            pool.scope(|outer| {
                (0..100).for_each(|_| outer.spawn(|_| runs.job()()));
                let forked = outer.fork(Call(runs.job()));
                join(|| pool.shutdown_now(), runs.job());
                scope(|inner| inner.spawn(|_| runs.job()()));
                forked.join();
            });
            assert_eq!(runs.get(), 103);
        }
    });
}

#[test]
fn shutdown_now_never_skips_a_queued_caller() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        thread::scope(|threads| {
            let caller = threads.spawn(|| pool.install(|| 7));
            wait_until("the caller is queued", || pool.stats().injector_depth == 1);
            pool.shutdown_now();
            gate.open();
            assert_eq!(caller.join().unwrap(), 7);
        });
    });
}

#[test]
fn a_skipped_closure_may_panic_when_dropped() {
    watchdog(|| {
        let (pool, reports) = pool_with_handler(1);
        let gate = hold_permits(&pool, 1);
        let tasks = [Bomb, Bomb].map(|bomb| pool.spawn(move || drop(bomb)));
        pool.shutdown_now();
        gate.open();
        drop(pool);
        tasks
            .into_iter()
            .for_each(|task| assert_discarded(task.wait()));
        assert_eq!(reports.events(), ["bomb", "bomb"]);
    });
}

#[test]
fn a_pool_dropped_by_its_own_job_drains_by_itself() {
    watchdog(|| {
        let (runs, exits) = (Counter::new(), Counter::new());
        let counted = exits.clone();
        let pool = ForkJoinPool::builder()
            .threads(1)
            .on_thread_exit(move |_| _ = counted.increment());
        let pool = pool.build().unwrap();
        let (sender, receiver) = mpsc::channel::<ForkJoinPool>();
        pool.spawn(move || drop(receiver.recv().unwrap()));
        (0..10).for_each(|_| drop(pool.spawn(runs.job())));
        sender.send(pool).unwrap();
        wait_until("the pool has drained", || {
            runs.get() == 10 && exits.get() > 0
        });
    });
}

#[test]
fn a_job_that_races_with_shutdown_runs_or_says_that_it_did_not() {
    watchdog(|| {
        for round in 0..200 {
            let (pool, runs, start) = (pool(2), Counter::new(), Latch::new(3));
            let submit = || {
                start.meet();
                let tasks = [(); 30].map(|()| pool.spawn(runs.job()));
                pool.install(|| check_parallel_sum(10));
                tasks.map(|task| task.wait())
            };
            let outcomes = thread::scope(|threads| {
                let submitters = [threads.spawn(submit), threads.spawn(submit)];
                start.meet();
                match round % 2 {
                    0 => pool.shutdown(),
                    _ => pool.shutdown_now(),
                }
                submitters.map(|submitter| submitter.join().unwrap())
            });
            drop(pool);
            let outcomes = outcomes.as_flattened().iter();
            let started = outcomes.filter(|outcome| !matches!(outcome, Err(TaskError::Discarded)));
            assert_eq!(started.count(), runs.get(), "round {round}");
        }
    });
}

#[test]
fn shutdown_now_cancels_running_tasks() {
    watchdog(|| {
        let (pool, gate, seen) = (pool(1), Gate::new(), Log::new());
        let (held, log) = (gate.job(), seen.clone());
        pool.spawn(move || (held(), log.push(join(checkpoint, checkpoint))));
        gate.await_arrivals(1);
        pool.shutdown_now();
        gate.open();
        drop(pool);
        assert_eq!(seen.events(), [(Err(Cancelled), Err(Cancelled))]);
    });
}

#[test]
fn a_job_cannot_wait_for_its_own_pool_to_terminate() {
    watchdog(|| {
        let pool = pool(2);
        pool.install(|| {
            pool.shutdown();
            assert!(!pool.await_termination(Duration::MAX));
            assert!(!blocking(|| pool.await_termination(Duration::MAX)));
        });
        assert!(pool.await_termination(PATIENCE));
    });
}
