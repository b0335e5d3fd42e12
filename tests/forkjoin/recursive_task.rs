//! `RecursiveTask`, `Forked` and `invoke_all`, which follow Java's `ForkJoinTask`.

use std::{mem, thread};

use forkweave::{RecursiveTask, checkpoint, invoke_all, scope};

use crate::common::{Call, Log, fail, hold_permits, in_any_pool, in_pools, on_worker, pool};
use crate::support::{Counter, Gate, Latch, panic_message, wait_until, watchdog};

struct Fibonacci(u32);

impl RecursiveTask for Fibonacci {
    type Output = u64;

    fn compute(self) -> u64 {
        let Self(n) = self;
        if n < 2 {
            return n.into();
        }
        let left = Self(n - 1).fork();
        Self(n - 2).compute() + left.join()
    }
}

struct Sum<'a>(&'a [u64]);

impl RecursiveTask for Sum<'_> {
    type Output = u64;

    fn compute(self) -> u64 {
        if let [number] = self.0 {
            return *number;
        }
        let (left, right) = self.0.split_at(self.0.len() / 2);
        scope(|scope| {
            let left = scope.fork(Sum(left));
            Sum(right).compute() + left.join()
        })
    }
}

#[test]
fn owned_tasks_recurse() {
    in_any_pool(|| assert_eq!(Fibonacci(20).invoke(), 6765));
}

#[test]
fn borrowed_tasks_recurse() {
    watchdog(|| {
        let numbers: Vec<u64> = (0..10_000).collect();
        for threads in [1, 2, 5] {
            assert_eq!(pool(threads).invoke(Sum(&numbers)), numbers.iter().sum());
        }
    });
}

#[test]
fn fork_returns_before_the_task_has_run() {
    in_any_pool(|| {
        let gate = Gate::new();
        let forked = Call(gate.job()).fork();
        gate.open();
        forked.join();
        gate.await_arrivals(1);
    });
}

#[test]
fn a_thief_takes_the_oldest_fork() {
    watchdog(|| {
        let (pool, log) = (pool(2), Log::new());
        let gate = hold_permits(&pool, 1);
        pool.install(|| {
            let forks = [0, 1, 2, 3, 4].map(|index| Call(log.job(index)).fork());
            gate.open();
            wait_until("a fork is stolen", || !log.events().is_empty());
            forks.into_iter().for_each(|forked| forked.join());
        });
        assert_eq!(log.events()[0], 0);
    });
}

#[test]
fn forks_may_be_joined_in_any_order() {
    in_any_pool(|| {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [2, 3, 10, 1000] {
            scope(|scope| {
                let fork_both = |index| {
                    (
                        index,
                        Call(move || index).fork(),
                        scope.fork(Call(move || index)),
                    )
                };
                let mut forks: Vec<_> = (0..count).map(fork_both).collect();
                random.shuffle(&mut forks);
                for (index, owned, borrowed) in forks {
                    assert_eq!((owned.join(), borrowed.join()), (index, index));
                }
            });
        }
    });
}

#[test]
fn wide_trees_run_every_leaf_once_however_they_are_joined() {
    const WIDTH: u64 = 150;
    /// Forks in both ways and spawns, and joins at random as it goes. Gives the leaves that it joined.
    fn branch(seed: u64, levels: u32, leaves: &Counter) -> u64 {
        if levels == 0 {
            leaves.increment();
            return 1;
        }
        let mut random = fastrand::Rng::with_seed(seed);
        scope(|scope| {
            let (mut forks, mut joined) = (Vec::new(), 0);
            for _ in 0..WIDTH {
                let (child, leaves) = (random.u64(..), leaves.clone());
                let task = Call(move || branch(child, levels - 1, &leaves));
                forks.push(match seed % 3 {
                    0 => task.fork(),
                    1 => scope.fork(task),
                    _ => (scope.spawn(|_| ()), task.fork()).1,
                });
                if random.u8(..4) == 0 {
                    joined += forks.remove(random.usize(..forks.len())).join();
                }
            }
            joined + forks.into_iter().map(|fork| fork.join()).sum::<u64>()
        })
    }
    in_any_pool(|| {
        for seed in 0..3 {
            let leaves = Counter::new();
            assert_eq!(branch(seed, 2, &leaves), WIDTH * WIDTH);
            assert_eq!(leaves.get() as u64, WIDTH * WIDTH);
        }
    });
}

#[test]
fn forks_that_a_blocked_thief_took_along_still_run() {
    const FORKS: usize = 500;
    watchdog(|| {
        let (pool, ran) = (pool(2), Counter::new());
        let (gate, others_done) = (hold_permits(&pool, 1), Latch::new(FORKS - 1));
        pool.scope(|scope| {
            let task = || match ran.increment() {
                0 => others_done.wait(),
                _ => others_done.count_down(),
            };
            (0..FORKS).for_each(|_| drop(scope.fork(Call(task))));
            gate.open();
            wait_until("a fork is stolen", || ran.get() > 0);
        });
        assert_eq!(ran.get(), FORKS);
    });
}

#[test]
fn a_joiner_runs_a_fork_that_nobody_took() {
    in_pools(&[1], || {
        let forked = Call(|| thread::current().id()).fork();
        assert_eq!(forked.join(), thread::current().id());
    });
}

#[test]
fn a_fork_may_be_joined_by_a_sibling() {
    in_any_pool(|| {
        let first = Fibonacci(10).fork();
        assert_eq!(Call(|| first.join() + 1).fork().join(), 56);
    });
}

#[test]
fn a_fork_may_outlive_the_job_and_the_pool_that_made_it() {
    watchdog(|| {
        let pool = pool(1);
        let from_caller = pool.install(|| Fibonacci(10).fork());
        let from_worker = on_worker(&pool, || Fibonacci(11).fork());
        assert_eq!(from_caller.join(), 55);
        drop(pool);
        assert_eq!(from_worker.join(), 89);
    });
}

#[test]
fn join_and_invoke_pass_a_panic_on() {
    in_any_pool(|| {
        let failing = || Call(|| fail("task"));
        assert_eq!(panic_message(|| failing().fork().join()), "task");
        assert_eq!(panic_message(|| failing().invoke()), "task");
        assert_eq!(
            panic_message(|| scope(|scope| scope.fork(failing()).join())),
            "task"
        );
    });
}

#[test]
fn a_panic_taken_from_a_fork_is_not_raised_again_by_its_scope() {
    in_any_pool(|| {
        let message = scope(|scope| panic_message(|| scope.fork(Call(|| fail("once"))).join()));
        assert_eq!(message, "once");
    });
}

#[test]
fn the_panic_of_an_unjoined_fork_reaches_its_scope() {
    in_any_pool(|| {
        let unjoined = || scope(|scope| drop(scope.fork(Call(|| fail("unjoined")))));
        assert_eq!(panic_message(unjoined), "unjoined");
    });
}

#[test]
fn an_unjoined_fork_still_runs() {
    watchdog(|| {
        for threads in [1, 3] {
            let (pool, runs) = (pool(threads), Counter::new());
            pool.install(|| {
                drop(Call(runs.job()).fork());
                mem::forget(Call(runs.job()).fork());
            });
            drop(pool);
            assert_eq!(runs.get(), 2);
        }
    });
}

#[test]
fn a_scope_waits_for_forks_whose_handles_are_gone() {
    in_any_pool(|| {
        let (mut dropped, mut forgotten, results) = (false, false, Counter::new());
        scope(|scope| {
            drop(scope.fork(Call(|| dropped = true)));
            mem::forget(scope.fork(Call(|| forgotten = true)));
            drop(scope.fork(Call(|| results.on_drop())));
        });
        assert!(dropped && forgotten);
        assert_eq!(results.get(), 1);
    });
}

#[test]
fn invoke_runs_on_the_calling_thread() {
    in_any_pool(|| {
        assert_eq!(
            Call(|| thread::current().id()).invoke(),
            thread::current().id()
        )
    });
}

#[test]
fn invoke_all_gives_results_in_order() {
    in_any_pool(|| {
        let numbers: Vec<u64> = (0..1000).collect();
        for count in [0, 1, 2, 3, 1000] {
            assert_eq!(
                invoke_all(numbers[..count].chunks(1).map(Sum)),
                numbers[..count]
            );
        }
    });
}

#[test]
fn invoke_all_runs_the_first_task_on_the_calling_thread() {
    in_pools(&[3], || {
        let all = Latch::new(3);
        let task = || {
            all.meet();
            thread::current().id()
        };
        assert_eq!(invoke_all([task; 3].map(Call))[0], thread::current().id());
    });
}

#[test]
fn invoke_all_drops_every_task_and_result_before_it_passes_a_panic_on() {
    in_any_pool(|| {
        for failing in [0, 7, 19] {
            let drops = Counter::new();
            let tasks = (0..20).map(|index| {
                let value = drops.on_drop();
                Call(move || {
                    if index == failing {
                        fail("one of many");
                    }
                    value
                })
            });
            assert_eq!(panic_message(|| invoke_all(tasks)), "one of many");
            assert_eq!(drops.get(), 20);
        }
    });
}

#[test]
fn a_panic_in_invoke_all_cancels_the_other_tasks() {
    in_pools(&[2], || {
        let (both, started) = (Latch::new(2), Counter::new());
        let task = || {
            let is_first = started.increment() == 0;
            both.meet();
            if is_first {
                fail("first");
            }
            wait_until("the cancellation shows", || checkpoint().is_err());
        };
        assert_eq!(panic_message(|| invoke_all([task; 50].map(Call))), "first");
        assert_eq!(started.get(), 2);
    });
}
