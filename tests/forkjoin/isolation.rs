//! A waiting thread runs only what it waits for, and work forked by that.

use std::cell::RefCell;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use forkweave::{RecursiveTask, Task, join, scope, spawn};

use crate::common::{Call, Log, check_parallel_sum, for_each, in_any_pool, in_pools, pool};
use crate::support::{Gate, Latch, watchdog};

/// Time for a waiter to misbehave. A correct one passes however long or short this is.
const TEMPTATION: Duration = Duration::from_millis(20);

/// Holds a per-thread borrow during `body`, so it panics if it is nested in another such call.
fn exclusively<T>(body: impl FnOnce() -> T) -> T {
    thread_local!(static STATE: RefCell<()> = const { RefCell::new(()) });
    STATE.with_borrow_mut(|()| body())
}

fn unrelated_job() {
    exclusively(|| ());
}

fn wait_for_all(tasks: impl IntoIterator<Item = Task<()>>) {
    tasks.into_iter().for_each(|task| task.wait().unwrap());
}

#[test]
fn a_lock_may_be_held_around_parallel_work() {
    watchdog(|| {
        let (pool, lock) = (pool(4), Mutex::new(()));
        let item = |_| {
            exclusively(|| {
                let _held = lock.lock().unwrap();
                check_parallel_sum(100);
            });
        };
        for _ in 0..100 {
            pool.install(|| for_each(0..200, &item));
        }
    });
}

#[test]
fn a_borrow_may_be_held_around_parallel_work() {
    in_any_pool(|| {
        for_each(0..200, &|_| exclusively(|| check_parallel_sum(300)));
        scope(|outer| {
            for _ in 0..100 {
                outer.spawn(|_| {
                    exclusively(|| {
                        scope(|inner| (0..5).for_each(|_| inner.spawn(|_| check_parallel_sum(50))))
                    });
                });
            }
        });
    });
}

type Job = Box<dyn FnOnce() + Send>;

/// Job A calls `wait_for` on a job that another worker takes and holds. Job B, submitted meanwhile,
/// blocks until A has returned, so A's thread must not start it.
fn check_finished_job_returns(wait_for: fn(&(dyn Fn() + Sync), Job)) {
    watchdog(move || {
        let pool = pool(2);
        let (held, a_returned) = (Gate::new(), Latch::new(1));
        let a = pool.spawn({
            let (held, a_returned) = (held.clone(), a_returned.clone());
            move || {
                exclusively(|| wait_for(&|| held.await_arrivals(1), Box::new(held.job())));
                a_returned.count_down();
            }
        });
        held.await_arrivals(1);
        let b = pool.spawn(move || exclusively(|| a_returned.wait()));
        thread::sleep(TEMPTATION);
        held.open();
        wait_for_all([a, b]);
    });
}

#[test]
fn a_join_waiter_leaves_a_new_job_alone() {
    check_finished_job_returns(|until_stolen, job| join(until_stolen, job).0);
}

#[test]
fn a_scope_waiter_leaves_a_new_job_alone() {
    check_finished_job_returns(|until_stolen, job| {
        scope(|scope| {
            scope.spawn(|_| job());
            until_stolen();
        });
    });
}

#[test]
fn a_fork_waiter_leaves_a_new_job_alone() {
    check_finished_job_returns(|until_stolen, job| {
        let forked = Call(job).fork();
        until_stolen();
        forked.join();
    });
}

#[test]
fn a_task_waiter_leaves_a_new_job_alone() {
    check_finished_job_returns(|until_stolen, job| {
        let task = spawn(job);
        until_stolen();
        task.wait().unwrap();
    });
}

#[test]
fn a_waiter_on_another_pool_leaves_its_own_pools_jobs_alone() {
    in_pools(&[1, 2], || {
        let other = pool(2);
        let unrelated = [(); 10].map(|()| spawn(unrelated_job));
        exclusively(|| {
            other.install(|| thread::sleep(TEMPTATION));
            other.spawn(|| thread::sleep(TEMPTATION)).wait().unwrap();
        });
        wait_for_all(unrelated);
    });
}

#[test]
fn a_caller_queued_on_a_full_pool_leaves_the_queue_alone() {
    watchdog(|| {
        let pool = pool(1);
        let started = Latch::new(2);
        let busy = pool.spawn({
            let started = started.clone();
            move || {
                started.meet();
                thread::sleep(TEMPTATION);
            }
        });
        started.meet();
        let unrelated = [(); 10].map(|()| pool.spawn(unrelated_job));
        exclusively(|| pool.install(|| check_parallel_sum(10)));
        wait_for_all(unrelated.into_iter().chain([busy]));
    });
}

#[test]
fn a_join_reaches_its_half_under_unrelated_jobs() {
    in_any_pool(|| {
        let spawn_some = || [(); 10].map(|()| spawn(unrelated_job));
        let (left, right) = exclusively(|| join(spawn_some, spawn_some));
        wait_for_all(left.into_iter().chain(right));
    });
}

#[test]
fn a_scope_reaches_its_jobs_under_unrelated_ones() {
    in_any_pool(|| {
        let log = &Log::new();
        let unrelated = exclusively(|| {
            scope(|scope| {
                [0, 1, 2].map(|index| {
                    scope.spawn(move |_| log.push(index));
                    spawn(unrelated_job)
                })
            })
        });
        assert_eq!(log.sorted(), [0, 1, 2]);
        wait_for_all(unrelated);
    });
}

#[test]
fn an_inner_scope_leaves_the_outer_scopes_jobs_alone() {
    in_any_pool(|| {
        scope(|outer| {
            outer.spawn(|_| unrelated_job());
            exclusively(|| {
                scope(|inner| {
                    for _ in 0..10 {
                        inner.spawn(|_| check_parallel_sum(10));
                        outer.spawn(|_| unrelated_job());
                    }
                });
            });
        });
    });
}

#[test]
fn a_scope_reaches_jobs_from_another_thread_past_unrelated_ones() {
    watchdog(|| {
        let (pool, log) = (&pool(1), Log::new());
        let unrelated = pool.scope(|scope| {
            thread::scope(|threads| {
                let outsider = threads.spawn(|| {
                    let task = pool.spawn(log.job("unrelated"));
                    scope.spawn(|_| log.push("own"));
                    task
                });
                outsider.join().unwrap()
            })
        });
        unrelated.wait().unwrap();
        assert_eq!(log.events(), ["own", "unrelated"]);
    });
}

#[test]
fn joining_one_fork_leaves_its_siblings_alone() {
    in_any_pool(|| {
        let older = Call(unrelated_job).fork();
        let awaited = Call(|| 1).fork();
        let newer = Call(unrelated_job).fork();
        assert_eq!(exclusively(|| awaited.join()), 1);
        scope(|scope| {
            scope.spawn(|_| unrelated_job());
            let awaited = scope.fork(Call(|| 2));
            scope.spawn(|_| unrelated_job());
            assert_eq!(exclusively(|| awaited.join()), 2);
        });
        older.join();
        newer.join();
    });
}

#[test]
fn waiting_for_one_task_leaves_the_others_alone() {
    in_any_pool(|| {
        let older = spawn(unrelated_job);
        let awaited = spawn(|| 1);
        let newer = spawn(unrelated_job);
        assert_eq!(exclusively(|| awaited.wait().unwrap()), 1);
        wait_for_all([older, newer]);
    });
}

#[test]
fn a_waiter_leaves_the_half_of_an_enclosing_join_alone() {
    in_pools(&[2], || {
        let held = Gate::new();
        let forked = Call({
            let held = held.clone();
            move || {
                held.wait();
                thread::sleep(TEMPTATION);
            }
        })
        .fork();
        held.await_arrivals(1);
        let wait = || {
            held.open();
            forked.join();
        };
        join(|| exclusively(wait), unrelated_job);
    });
}

#[test]
fn a_waiter_does_not_follow_its_thief_into_unrelated_work() {
    watchdog(|| {
        let pool = pool(3);
        thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    // Each caller's thief goes on to another caller's leaves, which must not nest.
                    for _ in 0..300 {
                        pool.install(|| {
                            for_each(0..8, &|_| {
                                exclusively(|| for_each(0..4, &|_| thread::yield_now()))
                            })
                        });
                    }
                });
            }
        });
    });
}
