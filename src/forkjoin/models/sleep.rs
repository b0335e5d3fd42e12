//! No thread sleeps while there is work that only it can do.

use super::{builder, explore, goal, rendezvous, start, with_pool};
use crate::sync::model::{check, check_with};
use crate::sys::model::Barrier::{Absent, Granted};
use crate::{join, scope};

#[test]
fn a_task_reaches_a_worker_that_is_falling_asleep() {
    check(2, || {
        with_pool(builder(1), 0, |pool| {
            let (wait, reach) = goal();
            start(pool, || ());
            pool.spawn(reach);
            wait();
        });
    });
}

#[test]
fn the_last_searcher_wakes_another_when_it_finds_work() {
    check(2, || {
        with_pool(builder(2), 0, |pool| {
            let ((wait, open), (wait_for_goal, reach)) = (rendezvous(), goal());
            pool.spawn(wait);
            pool.spawn(|| (reach(), open()));
            wait_for_goal();
        });
    });
}

#[test]
fn a_fork_reaches_a_worker_that_is_falling_asleep() {
    check_with(&[Granted, Absent], 2, || {
        with_pool(builder(2), 1, |pool| {
            pool.install(|| {
                join(|| (), || ());
                let (wait, open) = goal();
                join(wait, open);
            });
        });
    });
}

#[test]
fn a_scoped_job_reaches_a_worker_that_is_falling_asleep() {
    check_with(&[Granted, Absent], 2, || {
        with_pool(builder(2), 1, |pool| {
            pool.install(|| {
                join(|| (), || ());
                let (wait, open) = goal();
                scope(|s| {
                    s.spawn(|_| open());
                    wait();
                });
            });
        });
    });
}

#[test]
fn a_waiter_is_woken_to_help_its_thief() {
    check_with(&[Granted, Absent], 2, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let ((wait_for_theft, stolen), (wait, open)) = (rendezvous(), goal());
            explore(false);
            pool.join(wait_for_theft, || {
                stolen();
                explore(true);
                join(|| (), || ());
                join(wait, open);
            });
        });
    });
}
