//! Work that races with a shutdown is either refused or accounted for, and the pool terminates.

use std::time::Duration;

use super::{builder, explore, outsider, with_pool};
use crate::sync::model::{Witness, check};
use crate::{ForkJoinPool, TaskError};

fn await_end(pool: &ForkJoinPool) {
    assert!(pool.await_termination(Duration::MAX));
}

#[test]
fn a_task_that_was_accepted_runs_before_the_pool_ends() {
    check(2, || {
        with_pool(builder(1), 0, |pool| {
            let ran = Witness::new();
            let theirs = ran.clone();
            let other = outsider(pool, |pool| pool.try_spawn(move || theirs.touch()).is_ok());
            pool.shutdown();
            await_end(pool);
            let runs = ran.count();
            assert_eq!(runs, usize::from(other.join().unwrap()));
        });
    });
}

#[test]
fn a_caller_keeps_the_pool_open_for_what_it_spawns() {
    check(2, || {
        with_pool(builder(1), 1, |pool| {
            let other = outsider(pool, ForkJoinPool::shutdown);
            let task = pool.install(|| crate::spawn(|| ()));
            await_end(pool);
            assert!(task.is_finished());
            other.join().unwrap();
        });
    });
}

#[test]
fn shutdown_now_settles_every_task() {
    check(1, || {
        with_pool(builder(1), 0, |pool| {
            let ran = Witness::new();
            let theirs = ran.clone();
            let other = outsider(pool, ForkJoinPool::shutdown_now);
            let result = pool.spawn(move || theirs.touch()).wait();
            assert!(matches!(result, Ok(()) | Err(TaskError::Discarded)));
            assert_eq!(ran.count(), usize::from(result.is_ok()));
            await_end(pool);
            other.join().unwrap();
        });
    });
}

#[test]
fn a_blocked_spawner_is_told_of_room() {
    check(2, || {
        with_pool(builder(1).queue_capacity(1), 0, |pool| {
            pool.spawn(|| ());
            let second = pool.spawn(|| ());
            explore(false);
            assert!(second.wait().is_ok());
        });
    });
}

#[test]
fn a_blocked_spawner_is_told_of_the_shutdown() {
    check(2, || {
        with_pool(builder(1).queue_capacity(1), 1, |pool| {
            // While we hold the only permit, the queue stays full.
            pool.install(|| {
                let spawner = outsider(pool, |pool| [(); 2].map(|()| pool.spawn(|| ())));
                pool.shutdown();
                let [_, second] = spawner.join().unwrap();
                assert!(matches!(second.wait(), Err(TaskError::Discarded)));
            });
        });
    });
}
