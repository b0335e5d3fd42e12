//! The `Task` handle: waiting, timing out, cancelling and detaching.

use std::error::Error;
use std::time::Duration;
use std::{mem, thread};

use forkweave::{BuildError, Cancelled, Rejected, Task, TaskError, WaitError, checkpoint, spawn};

use crate::common::{
    assert_cancelled, assert_mentions, fail, hold_permits, in_any_pool, in_pools, pool,
};
use crate::support::{Counter, Gate, Latch, PATIENCE, wait_until, watchdog};

#[test]
fn wait_gives_the_value() {
    watchdog(|| {
        let pool = pool(3);
        let tasks: Vec<_> = (0..2000).map(|n| pool.spawn(move || n * 2)).collect();
        assert!(
            tasks
                .into_iter()
                .map(|task| task.wait().unwrap())
                .eq((0..4000).step_by(2))
        );
    });
}

#[test]
fn a_panic_is_an_error_that_shows_its_message() {
    watchdog(|| {
        let pool = pool(1);
        let count = 3;
        let formatted = pool.spawn(move || panic!("{count} too many"));
        assert_mentions(&formatted.wait().unwrap_err().to_string(), &["3 too many"]);
        let WaitError::Failed(error) = pool
            .spawn(|| fail("literal"))
            .wait_timeout(PATIENCE)
            .unwrap_err()
        else {
            panic!("the task timed out");
        };
        assert_mentions(&error.to_string(), &["literal"]);
    });
}

#[test]
fn a_task_is_finished_once_it_has_a_result() {
    watchdog(|| {
        let (pool, gate) = (pool(1), Gate::new());
        let task = pool.spawn(gate.job());
        gate.await_arrivals(1);
        assert!(!task.is_finished());
        gate.open();
        wait_until("the task is finished", || task.is_finished());
        task.wait_timeout(Duration::ZERO).unwrap();
    });
}

#[test]
fn a_timeout_gives_the_handle_back() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        let mut task = pool.spawn(|| 7);
        for timeout in [Duration::ZERO, Duration::from_millis(2)] {
            let Err(WaitError::Timeout(returned)) = task.wait_timeout(timeout) else {
                panic!("the task cannot have run");
            };
            task = returned;
        }
        gate.open();
        assert_eq!(task.wait_timeout(Duration::MAX).unwrap(), 7);
    });
}

#[test]
fn a_wait_leaves_the_threads_own_park_token_alone() {
    watchdog(|| {
        let pool = pool(1);
        let task = pool.spawn(|| thread::sleep(Duration::from_millis(5)));
        thread::current().unpark();
        task.wait().unwrap();
        thread::park();
    });
}

#[test]
fn workers_that_wait_for_tasks_do_not_starve_their_pool() {
    fn fibonacci(n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let tasks = [1, 2].map(|back| spawn(move || fibonacci(n - back)));
        tasks.into_iter().map(|task| task.wait().unwrap()).sum()
    }
    in_any_pool(|| assert_eq!(fibonacci(15), 610));
}

#[test]
fn a_timed_wait_does_not_starve_its_pool() {
    in_pools(&[1], || {
        assert_eq!(spawn(|| 7).wait_timeout(PATIENCE).unwrap(), 7)
    });
}

#[test]
fn a_worker_that_waits_for_a_running_task_lends_its_permit() {
    in_pools(&[2], || {
        let gate = Gate::new();
        let running = spawn(gate.job());
        gate.await_arrivals(1);
        spawn(move || gate.open());
        running.wait().unwrap();
    });
}

#[test]
fn cancelling_a_queued_task_drops_it_unrun() {
    watchdog(|| {
        let (pool, runs, drops) = (pool(1), Counter::new(), Counter::new());
        let gate = hold_permits(&pool, 1);
        let (run, captured) = (runs.job(), drops.on_drop());
        let task = pool.spawn(move || (run(), captured));
        assert!(task.cancel());
        assert_cancelled(task.wait());
        gate.open();
        drop(pool);
        assert_eq!((runs.get(), drops.get()), (0, 1));
    });
}

#[test]
fn a_running_task_sees_its_cancellation_at_a_checkpoint() {
    watchdog(|| {
        let (pool, gate, saw_it) = (pool(1), Gate::new(), Latch::new(1));
        let task = pool.spawn({
            let (gate, saw_it) = (gate.clone(), saw_it.clone());
            move || {
                assert_eq!(checkpoint(), Ok(()));
                gate.wait();
                assert_eq!(checkpoint(), Err(Cancelled));
                saw_it.count_down();
            }
        });
        gate.await_arrivals(1);
        assert!(task.cancel());
        gate.open();
        saw_it.wait();
        assert_cancelled(task.wait());
    });
}

#[test]
fn cancelling_a_finished_task_changes_nothing() {
    watchdog(|| {
        let pool = pool(1);
        let task = pool.spawn(|| 7);
        wait_until("the task is finished", || task.is_finished());
        assert!(!task.cancel());
        assert_eq!(task.wait().unwrap(), 7);
    });
}

#[test]
fn a_cancel_that_races_with_the_run_agrees_with_the_result() {
    watchdog(|| {
        let (pool, drops) = (pool(2), Counter::new());
        for _ in 0..5000 {
            let value = drops.on_drop();
            let task = pool.spawn(move || value);
            let cancelled = task.cancel();
            assert_eq!(task.wait().is_err(), cancelled);
        }
        drop(pool);
        assert_eq!(drops.get(), 5000);
    });
}

#[test]
fn a_task_runs_whatever_becomes_of_its_handle() {
    watchdog(|| {
        let (pool, runs, results) = (pool(1), Counter::new(), Counter::new());
        let gate = hold_permits(&pool, 1);
        let unread = results.clone();
        drop(pool.spawn(move || unread.on_drop()));
        mem::forget(pool.spawn(runs.job()));
        let outlives_the_pool = pool.spawn(|| 7);
        gate.open();
        drop(pool);
        assert_eq!((runs.get(), results.get()), (1, 1));
        assert_eq!(outlives_the_pool.wait().unwrap(), 7);
    });
}

/// Error libraries need these bounds. The check is that this compiles.
const _: () = {
    const fn is_portable_error<E: Error + Send + Sync + 'static>() {}
    const fn is_send_and_unpin<T: Send + Unpin>() {}
    is_portable_error::<BuildError>();
    is_portable_error::<Cancelled>();
    is_portable_error::<Rejected<Box<dyn FnOnce() + Send>>>();
    is_portable_error::<TaskError>();
    is_portable_error::<WaitError<u32>>();
    is_send_and_unpin::<Task<u32>>();
};

#[test]
fn a_large_closure_is_run_or_dropped_once() {
    watchdog(|| {
        let (pool, dropped) = (pool(1), Counter::default());
        let gate = hold_permits(&pool, 1);
        let [kept, cancelled] = [7, 8].map(|byte| {
            let held = ([byte; 3000], dropped.on_drop());
            pool.spawn(move || { held }.0.iter().sum::<usize>())
        });
        assert!(cancelled.cancel());
        assert_eq!(dropped.get(), 1);
        gate.open();
        assert_eq!((kept.wait().unwrap(), dropped.get()), (21_000, 2));
    });
}
