//! A thief that takes many jobs at once is bound to each no longer than if it had taken only that.

use std::thread;

use forkweave::embed::{self, Reach};
use forkweave::{RecursiveTask, blocking, join};

use crate::common::{Call, await_parked, in_pools, pool};
use crate::support::{Counter, Latch, wait_until, watchdog};

/// Far more than a thief takes one by one.
const JOBS: usize = 600;

#[test]
fn a_join_returns_without_the_detached_forks_that_its_waiter_stole() {
    watchdog(|| {
        let (pool, on_waiter, returned) = (pool(2), Counter::new(), Latch::new(1));
        pool.install(|| {
            let waiter = thread::current().id();
            let (forked, thief_is_free) = (Latch::new(1), Latch::new(1));
            let fork = || {
                let (on_waiter, returned, thief_is_free) =
                    (on_waiter.clone(), returned.clone(), thief_is_free.clone());
                Call(move || {
                    if thread::current().id() == waiter {
                        on_waiter.increment();
                        thief_is_free.wait();
                    } else {
                        // It runs these only once its half has ended, and then stays in the first.
                        thief_is_free.count_down();
                        returned.wait();
                    }
                })
                .fork()
            };
            join(
                || forked.wait(),
                || {
                    (0..JOBS).for_each(|_| drop(fork()));
                    forked.count_down();
                    wait_until("the waiter steals", || on_waiter.get() > 0);
                },
            );
            let started = on_waiter.get();
            returned.count_down();
            assert_eq!(started, 1);
        });
    });
}

#[test]
fn a_stand_in_leaves_after_its_current_job() {
    watchdog(|| {
        for as_forks in [false, true] {
            let (pool, elsewhere, lender_is_back) = (pool(1), Counter::new(), Latch::new(1));
            await_parked(&pool);
            pool.scope(|scope| {
                let lender = thread::current().id();
                let (elsewhere, lender_is_back) = (&elsewhere, &lender_is_back);
                let job = move || {
                    if thread::current().id() != lender {
                        elsewhere.increment();
                        lender_is_back.wait();
                    }
                };
                for _ in 0..JOBS {
                    match as_forks {
                        true => drop(scope.fork(Call(job))),
                        false => scope.spawn(move |_| job()),
                    }
                }
                blocking(|| wait_until("a stand-in starts", || elsewhere.get() > 0));
                let parks = pool.stats().workers[0].parks;
                lender_is_back.count_down();
                wait_until("the stand-in leaves", || {
                    pool.stats().workers[0].parks > parks
                });
                assert_eq!(elsewhere.get(), 1);
            });
        }
    });
}

#[test]
fn run_one_runs_one() {
    in_pools(&[1], || {
        let runs = Counter::new();
        forkweave::scope(|scope| {
            (0..JOBS).for_each(|_| scope.spawn(|_| runs.job()()));
            assert_eq!(embed::run_one(Reach::Local), Some(true));
            assert_eq!(runs.get(), 1);
        });
    });
}
