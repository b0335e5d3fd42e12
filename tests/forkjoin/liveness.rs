//! Corners in which a permit or a wake-up could be spent on a thread that cannot use it.

use std::sync::mpsc;

use forkweave::{ForkJoinPool, RecursiveTask, blocking, checkpoint, join, scope, spawn, try_join};

use crate::common::{Bomb, Call, assert_mentions, fail, pool};
use crate::support::{Counter, Gate, Latch, panic_message, wait_until, watchdog};

/// The waiter and its thief share the only permit, and the thief needs a third job to run.
fn wait_for_a_thief_that_lends(thief_lends_first: bool) {
    let pool = pool(1);
    let [stolen, resumed, ran] = [(); 3].map(|()| Latch::new(1));
    let third = || {
        let ran = ran.clone();
        pool.spawn(move || ran.count_down());
    };
    let owner = || {
        blocking(|| stolen.wait());
        resumed.count_down();
    };
    let meet_owner = || {
        stolen.count_down();
        resumed.wait();
        third();
    };
    pool.join(owner, || {
        if thief_lends_first {
            blocking(|| {
                meet_owner();
                ran.wait();
            });
        } else {
            meet_owner();
            blocking(|| ran.wait());
        }
    });
    assert!(ran.is_open());
}

#[test]
fn a_sleeping_waiter_does_not_hold_the_permit_that_its_thief_lent() {
    watchdog(|| {
        [false, true]
            .into_iter()
            .for_each(wait_for_a_thief_that_lends)
    });
}

#[test]
fn a_worker_in_its_start_hook_does_not_stall_the_others() {
    watchdog(|| {
        for slow in 0..2 {
            let ran = Latch::new(1);
            let hook = {
                let ran = ran.clone();
                move |index| {
                    if index == slow {
                        ran.wait()
                    }
                }
            };
            let pool = ForkJoinPool::builder()
                .threads(2)
                .on_thread_start(hook)
                .build()
                .unwrap();
            assert!(pool.spawn(move || ran.count_down()).wait().is_ok());
        }
    });
}

#[test]
fn a_fork_made_on_a_stopped_pool_can_be_joined_in_another() {
    watchdog(|| {
        let (stopped, other) = (pool(1), pool(1));
        stopped.shutdown();
        let joined = stopped.install(|| {
            let fork = Call(|| 7).fork();
            other.install(|| fork.join())
        });
        assert_eq!(joined, 7);
    });
}

#[test]
fn jobs_that_their_owner_runs_leave_nothing_in_the_injector() {
    watchdog(|| {
        let pool = pool(1);
        pool.install(|| {
            for _ in 0..1000 {
                scope(|outer| {
                    scope(|inner| {
                        inner.spawn(|_| ());
                        outer.spawn(|_| ());
                    });
                });
            }
            assert_eq!(pool.stats().injector_depth, 0);
        });
    });
}

#[test]
fn the_recursion_limit_does_not_wait_for_a_detached_task() {
    fn run_away() {
        join(run_away, || ());
    }
    watchdog(|| {
        let pool = ForkJoinPool::builder()
            .threads(2)
            .max_stack_growth(2 << 20)
            .build()
            .unwrap();
        let message = panic_message(|| {
            pool.install(|| {
                let (started, (_hang_up, line)) = (Latch::new(2), mpsc::channel::<()>());
                let listening = started.clone();
                let _listener = spawn(move || {
                    listening.meet();
                    line.recv()
                });
                started.meet();
                run_away();
            });
        });
        assert_mentions(&message, &["max_stack_growth"]);
    });
}

#[test]
fn recursion_between_two_pools_grows_the_stack() {
    fn depth(levels: u32, here: &ForkJoinPool, there: &ForkJoinPool) -> u32 {
        levels
            .checked_sub(1)
            .map_or(0, |rest| here.install(|| depth(rest, there, here)) + 1)
    }
    watchdog(|| assert_eq!(depth(3000, &pool(1), &pool(1)), 3000));
}

#[test]
fn an_unread_error_whose_destructor_panics_does_not_abort() {
    watchdog(|| {
        let panics_later = || {
            wait_until("the sibling has failed", || checkpoint().is_err());
            fail("first half");
            Ok(())
        };
        let message = panic_message(|| {
            pool(2).install(|| try_join(panics_later, || Err::<(), _>(Bomb)).is_ok())
        });
        assert_eq!(message, "first half");
    });
}

#[test]
fn a_start_hook_that_blocks_does_not_start_every_spare() {
    watchdog(|| {
        let (started, gate) = (Counter::new(), Gate::new());
        let hook = {
            let (started, gate) = (started.clone(), gate.clone());
            move |_| {
                started.increment();
                blocking(|| gate.wait());
            }
        };
        let pool = ForkJoinPool::builder()
            .threads(1)
            .on_thread_start(hook)
            .build()
            .unwrap();
        let task = pool.spawn(|| ());
        gate.await_arrivals(2);
        gate.open();
        task.wait().unwrap();
        drop(pool);
        assert_eq!(started.get(), 2, "the worker and one spare");
    });
}
