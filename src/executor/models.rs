//! loom models of the executors, through their public interface.
//!
//! A lost wake-up or a stranded task leaves every thread blocked, which loom reports. Timers are
//! due either at once or in an hour, so that no model depends on the clock.

use std::sync::Arc;
use std::time::Duration;

use super::{
    CompletionService, Executor, ExecutorBuilder, PendingTimers, RejectionPolicy, ScheduledExecutor,
};
use crate::sync::model::{Latch, STACK_SIZE, Witness, check, spawn};
use crate::task::{RejectReason, TaskError};

const HOUR: Duration = Duration::from_secs(3600);

fn builder(threads: usize, capacity: usize) -> ExecutorBuilder {
    let builder = Executor::builder().stack_size(STACK_SIZE);
    builder.core_threads(threads).queue_capacity(capacity)
}

fn build(builder: ExecutorBuilder) -> Arc<Executor> {
    Arc::new(builder.build().unwrap())
}

fn timers(threads: usize) -> Arc<ScheduledExecutor> {
    let builder = ScheduledExecutor::builder().stack_size(STACK_SIZE);
    Arc::new(builder.threads(threads).prestart(true).build().unwrap())
}

fn touches(witness: &Witness) -> impl FnOnce() + Send + use<> {
    let witness = witness.clone();
    move || witness.touch()
}

/// A task that blocks, and one that releases it.
fn pair() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let latch = Latch::new();
    let opener = latch.clone();
    (move || latch.wait(), move || opener.open())
}

#[test]
fn a_task_accepted_during_shutdown_runs_before_termination() {
    for prestart in [false, true] {
        check(3, move || {
            let (pool, ran) = (build(builder(1, 2).prestart(prestart)), Witness::new());
            let (other, jobs) = (Arc::clone(&pool), [touches(&ran), touches(&ran)]);
            let producer = spawn(move || jobs.map(|job| usize::from(other.execute(job).is_ok())));
            pool.shutdown();
            assert!(pool.execute(|| ()).is_err());
            assert!(pool.await_termination(Duration::MAX));
            let ran = ran.count();
            assert_eq!(ran, producer.join().unwrap().iter().sum::<usize>());
        });
    }
}

#[test]
fn shutdown_now_returns_exactly_the_tasks_that_do_not_run() {
    check(3, || {
        let (pool, ran) = (build(builder(1, 3).prestart(true)), Witness::new());
        (0..3).for_each(|_| pool.execute(touches(&ran)).unwrap());
        let returned = pool.shutdown_now().len();
        drop(pool);
        assert_eq!(ran.count() + returned, 3);
    });
}

#[test]
fn a_worker_that_times_out_strands_nothing() {
    check(3, || {
        let pool = build(builder(0, 2).keep_alive(Duration::ZERO));
        for round in 0..2 {
            assert_eq!(pool.submit(move || round).unwrap().wait().unwrap(), round);
        }
    });
}

#[test]
fn a_task_behind_a_blocked_one_wakes_the_other_worker() {
    check(2, || {
        let (pool, (blocks, releases)) = (build(builder(2, 2).prestart(true)), pair());
        let blocked = pool.submit(blocks).unwrap();
        pool.execute(releases).unwrap();
        blocked.wait().unwrap();
    });
}

#[test]
fn a_pop_from_the_front_wakes_a_blocked_producer() {
    check(3, || {
        let pool = build(
            builder(1, 2)
                .rejection(RejectionPolicy::Block)
                .prestart(true),
        );
        let (blocks, releases) = pair();
        // The first two share a chunk. The last needs the room of the second, which then blocks.
        pool.execute(|| ()).unwrap();
        pool.execute(blocks).unwrap();
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        releases();
    });
}

#[test]
fn shutdown_wakes_every_blocked_producer() {
    check(2, || {
        let (pool, (blocks, releases)) = (
            build(builder(1, 0).rejection(RejectionPolicy::Block)),
            pair(),
        );
        pool.execute(blocks).unwrap();
        let producers = [Arc::clone(&pool), Arc::clone(&pool)]
            .map(|pool| spawn(move || pool.execute(|| ()).unwrap_err().reason()));
        pool.shutdown();
        let reasons = producers.map(|producer| producer.join().unwrap());
        assert_eq!(reasons, [RejectReason::ShutDown; 2]);
        releases();
    });
}

#[test]
fn a_cancelled_task_either_ran_or_left_the_queue() {
    check(3, || {
        let (pool, ran) = (build(builder(1, 2).prestart(true)), Witness::new());
        pool.execute(|| ()).unwrap();
        pool.submit(touches(&ran)).unwrap().cancel();
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
        let (stats, ran) = (pool.stats(), ran.count() as u64);
        assert_eq!((stats.completed, stats.cancelled), (1 + ran, 1 - ran));
    });
}

#[test]
fn tasks_of_one_key_happen_in_order() {
    check(2, || {
        let (pool, ran) = (build(builder(2, 2).prestart(true)), Witness::new());
        pool.with_key(0).execute(touches(&ran)).unwrap();
        let second = pool.with_key(0).submit(move || ran.count());
        assert_eq!(second.unwrap().wait().unwrap(), 1);
    });
}

#[test]
fn a_worker_that_waits_behind_a_key_is_offered_its_turn() {
    check(1, || {
        let pool = build(builder(2, 4));
        let (first, second) = (pair(), pair());
        // Each worker then stays taken, so only the other waiter can run its own task.
        let tasks = [(first.1, second.0), (second.1, first.0)].map(|(own, other)| {
            let inner = Arc::clone(&pool);
            let wait = move || {
                inner.with_key(0).submit(own).unwrap().wait().unwrap();
                other();
            };
            pool.submit(wait).unwrap()
        });
        tasks.into_iter().for_each(|task| task.wait().unwrap());
    });
}

#[test]
fn a_completion_service_yields_every_result() {
    check(2, || {
        let pool = build(builder(1, 2).prestart(true));
        let mut service = CompletionService::new(&pool);
        (0..2).for_each(|number| _ = service.submit(move || number).unwrap());
        let results = std::iter::from_fn(|| service.take());
        assert!((results.map(|(index, result)| (index, result.unwrap()))).eq([(0, 0), (1, 1)]));
    });
}

#[test]
fn an_earlier_timer_wakes_the_timer_leader() {
    check(3, || {
        let timers = timers(1);
        let distant = timers.schedule(HOUR, || ()).unwrap();
        timers.submit(|| ()).unwrap().wait().unwrap();
        drop(timers);
        assert!(matches!(distant.wait(), Err(TaskError::Cancelled)));
    });
}

#[test]
fn a_due_timer_does_not_wait_for_a_slow_one() {
    check(2, || {
        let (timers, (blocks, releases)) = (timers(2), pair());
        let blocked = timers.submit(blocks).unwrap();
        timers.execute(releases).unwrap();
        blocked.wait().unwrap();
    });
}

#[test]
fn cancelling_the_last_timer_lets_a_stopped_pool_terminate() {
    check(3, || {
        let timers = timers(1);
        let distant = timers.schedule(HOUR, || ()).unwrap();
        let canceller = spawn(move || distant.cancel());
        timers.shutdown_with(PendingTimers::Run);
        assert!(timers.await_termination(Duration::MAX) && canceller.join().unwrap());
    });
}

#[test]
fn no_periodic_run_outlasts_cancel_and_wait() {
    check(3, || {
        let (timers, runs) = (timers(1), Witness::new());
        let witness = runs.clone();
        let series =
            timers.schedule_with_fixed_delay(Duration::ZERO, HOUR, move || witness.touch());
        assert!(series.unwrap().cancel_and_wait().is_err());
        runs.touch();
        timers.shutdown();
        assert!(timers.await_termination(Duration::MAX));
    });
}
