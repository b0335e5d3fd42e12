//! A panic reaches whoever waits, after borrowed work has stopped, and never harms a worker.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{mem, thread};

use forkweave::{ForkJoinPool, TaskError, join, scope};

use crate::common::{
    Bomb, Call, check_parallel_sum, check_workers_meet, fail, for_each, in_any_pool, in_pools,
    pool, pool_with_handler,
};
use crate::support::{
    Counter, Latch, in_own_process, panic_message, payload_text, wait_until, watchdog,
};

/// Runs `body`, which must panic, and gets rid of the payload without dropping it.
fn assert_panics<T>(body: impl FnOnce() -> T) {
    let payload = panic::catch_unwind(AssertUnwindSafe(body)).err();
    mem::forget(payload.expect("the panic was lost"));
}

fn throw_bomb() {
    panic::resume_unwind(Box::new(Bomb));
}

/// Runs `check` with a latch for two halves to meet at: one that lets them run in turn, and one
/// that forces a steal.
fn stolen_or_not(check: fn(&Latch)) {
    watchdog(move || {
        for threads in [1, 2] {
            let pool = pool(threads);
            pool.install(|| {
                check(&Latch::new(threads));
                check_parallel_sum(100);
            });
            check_workers_meet(&pool, threads);
        }
    });
}

#[test]
fn the_panic_of_the_first_half_reaches_the_caller() {
    stolen_or_not(|both| {
        let drops = Counter::new();
        let halves = || {
            join(
                || (both.meet(), fail("first")),
                || (both.meet(), drops.on_drop()),
            )
        };
        assert_eq!(panic_message(halves), "first");
        assert_eq!(drops.get(), 1, "the second half still runs");
    });
}

#[test]
fn the_panic_of_the_second_half_reaches_the_caller() {
    stolen_or_not(|both| {
        let drops = Counter::new();
        let halves = || {
            join(
                || (both.meet(), drops.on_drop()),
                || (both.meet(), fail("second")),
            )
        };
        assert_eq!(panic_message(halves), "second");
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn of_two_panics_the_first_halfs_wins() {
    stolen_or_not(|both| {
        let halves = || {
            join(
                || (both.meet(), fail("first")),
                || (both.meet(), fail("second")),
            )
        };
        assert_eq!(panic_message(halves), "first");
    });
}

#[test]
fn a_losing_payload_may_panic_when_dropped() {
    stolen_or_not(|both| {
        let explode = || {
            both.meet();
            throw_bomb();
        };
        assert_panics(|| join(explode, explode));
        assert_panics(|| scope(|scope| (0..3).for_each(|_| scope.spawn(|_| explode()))));
    });
}

#[test]
fn the_first_halfs_unused_result_may_panic_when_dropped() {
    stolen_or_not(|both| {
        assert_panics(|| join(|| (both.meet(), Bomb), || (both.meet(), fail("second"))))
    });
}

#[test]
fn the_second_halfs_unused_result_may_panic_when_dropped() {
    stolen_or_not(|both| {
        assert_panics(|| join(|| (both.meet(), fail("first")), || (both.meet(), Bomb)))
    });
}

#[test]
fn a_scopes_unused_result_may_panic_when_dropped() {
    stolen_or_not(|both| {
        assert_panics(|| {
            scope(|scope| {
                scope.spawn(|_| (both.meet(), fail("job")).1);
                both.meet();
                Bomb
            })
        });
    });
}

#[test]
fn an_unjoined_forks_result_may_panic_when_dropped() {
    in_any_pool(|| {
        let runs = Counter::new();
        // The panic may surface or go to the handler. Either way the scope's work gets done.
        _ = panic::catch_unwind(AssertUnwindSafe(|| {
            scope(|scope| {
                scope.spawn(|_| runs.job()());
                drop(scope.fork(Call(|| Bomb)));
            });
        }));
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_panic_waits_for_borrowed_work_to_stop() {
    in_pools(&[2], || {
        let linger = |both: &Latch, finished: &mut bool| {
            both.meet();
            thread::sleep(Duration::from_millis(10));
            *finished = true;
        };
        let (both, mut finished) = (Latch::new(2), false);
        assert_panics(|| {
            join(
                || (both.meet(), fail("half")),
                || linger(&both, &mut finished),
            )
        });
        assert!(finished);

        let (both, mut finished) = (Latch::new(2), false);
        assert_panics(|| {
            scope(|scope| {
                scope.spawn(|_| linger(&both, &mut finished));
                both.meet();
                fail("body");
            });
        });
        assert!(finished);
    });
}

#[test]
fn panics_skip_no_other_work() {
    in_any_pool(|| {
        let runs = Counter::new();
        let item = |index| {
            runs.increment();
            if index % 100 == 7 {
                fail("item");
            }
        };
        assert_eq!(panic_message(|| for_each(0..1000, &item)), "item");
        assert_eq!(runs.get(), 1000);
        let spawn_all =
            || scope(|scope| (0..1000).for_each(|index| scope.spawn(move |_| item(index))));
        assert_eq!(panic_message(spawn_all), "item");
        assert_eq!(runs.get(), 2000);
    });
}

#[test]
fn a_destructor_may_fork_while_its_thread_unwinds() {
    struct ForkOnDrop;
    impl Drop for ForkOnDrop {
        fn drop(&mut self) {
            check_parallel_sum(1000);
            scope(|scope| scope.spawn(|_| check_parallel_sum(10)));
        }
    }
    in_any_pool(|| {
        let half = || {
            let _fork = ForkOnDrop;
            fail("unwinding");
        };
        assert_eq!(panic_message(|| join(half, half)), "unwinding");
    });
}

#[test]
fn a_caller_that_panics_gives_its_permit_back() {
    watchdog(|| {
        let pool = pool(1);
        assert_eq!(
            panic_message(|| pool.install(|| fail("install"))),
            "install"
        );
        assert_eq!(panic_message(|| pool.scope(|_| fail("scope"))), "scope");
        assert_eq!(panic_message(|| pool.join(|| (), || fail("join"))), "join");
        assert_eq!(forkweave::current_thread_index(), None);
        check_workers_meet(&pool, 1);
    });
}

#[test]
fn by_default_each_panic_of_a_spawned_job_is_printed_once() {
    let stderr = in_own_process(|| {
        let (pool, finished) = (pool(2), Counter::new());
        let mut handles = Vec::new();
        for index in 0..100 {
            match index % 20 {
                0 => handles.push((index, pool.spawn(move || panic!("job {index} failed")))),
                10 => drop(pool.spawn(move || panic!("job {index} failed"))),
                _ => drop(pool.spawn(finished.job())),
            }
        }
        for (index, task) in handles {
            let Err(TaskError::Panicked(panic)) = task.wait() else {
                panic!("the handle carries no panic");
            };
            assert_eq!(
                payload_text(&*panic.into_payload()),
                format!("job {index} failed")
            );
        }
        check_workers_meet(&pool, 2);
        drop(pool);
        assert_eq!(finished.get(), 90);
    });
    for index in (0..100).step_by(10) {
        assert_eq!(
            stderr.matches(&format!("job {index} failed")).count(),
            1,
            "{stderr}"
        );
    }
}

#[test]
fn the_handler_gets_just_the_panics_that_nobody_takes() {
    watchdog(|| {
        let (pool, reports) = pool_with_handler(2);
        pool.spawn(|| fail("taken")).wait().unwrap_err();
        assert_panics(|| pool.join(|| (), || fail("joined")));
        drop(pool.spawn(|| fail("detached")));
        drop(pool.spawn(|| Bomb));
        let unread = pool.spawn(|| fail("unread"));
        wait_until("the task has failed", || unread.is_finished());
        drop(unread);
        drop(pool);
        assert_eq!(reports.sorted(), ["bomb", "detached", "unread"]);
    });
}

#[test]
fn a_handler_that_panics_harms_no_worker() {
    watchdog(|| {
        let pool = ForkJoinPool::builder()
            .threads(1)
            .panic_handler(|panic| panic.resume());
        let pool = pool.build().unwrap();
        pool.spawn(|| fail("job"));
        pool.spawn(throw_bomb);
        check_workers_meet(&pool, 1);
    });
}

#[test]
fn a_hook_that_panics_is_reported_and_harms_no_worker() {
    watchdog(|| {
        let reports = Counter::new();
        let counted = reports.clone();
        let pool = ForkJoinPool::builder()
            .threads(2)
            .on_thread_start(|_| fail("start"))
            .on_thread_exit(|_| fail("exit"))
            .panic_handler(move |_| _ = counted.increment())
            .build()
            .unwrap();
        check_workers_meet(&pool, 2);
        drop(pool);
        assert_eq!(reports.get(), 4);
    });
}

#[test]
fn the_handler_gets_the_panics_that_lose_to_another() {
    watchdog(|| {
        let (pool, reports) = pool_with_handler(2);
        assert_panics(|| pool.join(|| fail("first"), || fail("second")));
        assert_panics(|| pool.scope(|scope| (0..3).for_each(|_| scope.spawn(|_| fail("job")))));
        assert_eq!(reports.events(), ["second", "job", "job"]);
    });
}
