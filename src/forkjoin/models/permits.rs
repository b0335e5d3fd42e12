//! A permit passes between workers, callers and spares without being shared or stranded.

use super::{builder, explore, goal, outsider, rendezvous, start, with_pool};
use crate::sync::model::{Witness, check};
use crate::{blocking, current_thread_index};

/// Uses what belongs to the pool's only index, if this thread has it.
fn use_index(scratch: &Witness) {
    if current_thread_index() == Some(0) {
        scratch.touch();
    }
}

#[test]
fn two_callers_take_turns_on_one_permit() {
    check(1, || {
        with_pool(builder(1), 2, |pool| {
            let scratch = Witness::new();
            let theirs = scratch.clone();
            let other = outsider(pool, move |pool| pool.install(|| use_index(&theirs)));
            pool.install(|| use_index(&scratch));
            other.join().unwrap();
            assert_eq!(scratch.count(), 2);
        });
    });
}

#[test]
fn a_caller_that_takes_the_searchers_permit_hands_its_task_on() {
    check(2, || {
        with_pool(builder(1), 1, |pool| {
            let (scratch, (wait, open)) = (Witness::new(), goal());
            let theirs = scratch.clone();
            pool.spawn(move || (use_index(&theirs), open()));
            pool.install(|| use_index(&scratch));
            wait();
            assert_eq!(scratch.count(), 2);
        });
    });
}

#[test]
fn a_task_that_arrives_as_a_caller_leaves_is_run() {
    check(2, || {
        with_pool(builder(1), 1, |pool| {
            let (wait, open) = goal();
            let other = outsider(pool, |pool| drop(pool.spawn(open)));
            pool.install(|| ());
            wait();
            other.join().unwrap();
        });
    });
}

#[test]
fn a_caller_that_blocks_lends_its_permit_to_the_worker() {
    check(2, || {
        with_pool(builder(1), 1, |pool| {
            let (scratch, (wait, open)) = (Witness::new(), rendezvous());
            pool.join(
                || (blocking(wait), use_index(&scratch)),
                || (open(), use_index(&scratch)),
            );
            assert_ne!(scratch.count(), 0);
        });
    });
}

#[test]
fn a_worker_that_blocks_lends_its_permit_to_a_spare() {
    check(2, || {
        with_pool(builder(1).max_spares(1), 1, |pool| {
            let ((wait, open), (wait_for_goal, reach)) = (rendezvous(), goal());
            start(pool, || blocking(wait));
            pool.spawn(|| (reach(), open()));
            wait_for_goal();
        });
    });
}

#[test]
fn a_worker_that_resumes_strands_no_task() {
    check(2, || {
        with_pool(builder(1).max_spares(1), 1, |pool| {
            let (wait, reach) = goal();
            start(pool, || blocking(|| ()));
            pool.spawn(reach);
            wait();
        });
    });
}

#[test]
fn a_waiter_makes_way_for_a_lender_on_the_same_permit() {
    check(1, || {
        with_pool(builder(1).max_spares(1), 2, |pool| {
            let ((wait_for_theft, stolen), (wait_for_return, returned)) =
                (rendezvous(), rendezvous());
            explore(false);
            pool.join(
                || (blocking(wait_for_theft), returned(), explore(true)),
                || {
                    (stolen(), wait_for_return());
                    let (wait, reach) = goal();
                    crate::spawn(reach);
                    blocking(wait);
                },
            );
        });
    });
}

#[test]
fn an_urgent_job_that_arrives_as_its_thread_leaves_is_run() {
    check(2, || {
        with_pool(builder(1), 1, |pool| {
            let ((hold, release), (wait_for_first, first)) = (rendezvous(), rendezvous());
            let (wait, reach) = goal();
            start(pool, || (explore(false), hold()).1);
            pool.spawn_urgent(|| (first(), explore(true)));
            wait_for_first();
            pool.spawn_urgent(reach);
            wait();
            release();
        });
    });
}

/// Has another task take the permit of a waiter that is asleep in `wait_for`, which is given the two
/// halves. The waiter must come out with a permit of its own, although the other task is still running.
fn check_hand_over(wait_for: fn(Box<dyn FnOnce() + Send>, Box<dyn FnOnce() + Send>)) {
    check(2, move || {
        with_pool(builder(2).max_spares(1), 2, |pool| {
            let [
                (wait_for_theft, stolen),
                (wait_for_other, other_started),
                (hold, release),
            ] = [(); 3].map(|()| rendezvous());
            explore(false);
            pool.install(|| {
                let other = move || (other_started(), hold());
                let first = move || (wait_for_theft(), drop(crate::spawn(other))).1;
                let second = move || (stolen(), wait_for_other(), explore(true)).2;
                wait_for(Box::new(first), Box::new(second));
                explore(false);
                assert!(current_thread_index().is_some());
                release();
            });
        });
    });
}

#[test]
fn a_joiner_gives_up_its_permit_and_gets_its_thiefs() {
    check_hand_over(|first, second| _ = crate::join(first, second));
}

#[test]
fn a_scopes_owner_gives_up_its_permit_and_gets_the_last_thiefs() {
    check_hand_over(|first, second| {
        crate::scope(|scope| (scope.spawn(|_| second()), first()).1);
    });
}

#[test]
fn a_joiner_that_gives_up_its_permit_as_the_work_ends_still_has_one() {
    check(2, || {
        with_pool(builder(2).max_spares(1), 2, |pool| {
            let [(wait_for_theft, stolen), (wait_for_tasks, spawned)] =
                [(); 2].map(|()| rendezvous());
            // Between them, these tasks take every permit that comes free.
            let (holds, releases): (Vec<_>, Vec<_>) = (0..2).map(|_| rendezvous()).unzip();
            explore(false);
            pool.install(|| {
                let first = || {
                    wait_for_theft();
                    holds.into_iter().for_each(|hold| drop(crate::spawn(hold)));
                    explore(true);
                    spawned();
                };
                crate::join(first, || (stolen(), wait_for_tasks()));
                explore(false);
                assert!(current_thread_index().is_some());
                releases.into_iter().for_each(|release| release());
            });
        });
    });
}
