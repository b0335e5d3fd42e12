//! A `Task` as a future.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use forkweave::{Task, TaskError};

use crate::common::{
    assert_cancelled, assert_discarded, check_workers_meet, fail, hold_permits, pool,
};
use crate::support::{Counter, Gate, wait_until, watchdog};

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

fn poll<T>(
    task: &mut Task<T>,
    on_wake: impl Fn() + Send + Sync + 'static,
) -> Poll<Result<T, TaskError>> {
    let waker = Waker::from(Arc::new(OnWake(on_wake)));
    Pin::new(task).poll(&mut Context::from_waker(&waker))
}

/// Polls a task that must be pending, and returns the count of its wake-ups.
fn watch<T>(task: &mut Task<T>) -> Counter {
    let wakes = Counter::new();
    let counted = wakes.clone();
    assert!(poll(task, move || _ = counted.increment()).is_pending());
    wakes
}

#[test]
fn one_async_thread_awaits_jobs_that_it_releases_itself() {
    watchdog(|| {
        let (pool, gate, polls) = (pool(2), Gate::new(), Counter::new());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let awaits = [(); 100].map(|()| {
            let (held, polls) = (gate.job(), polls.clone());
            let mut task = pool.spawn(held);
            runtime.spawn(poll_fn(move |context| {
                polls.increment();
                Pin::new(&mut task).poll(context)
            }))
        });
        runtime.block_on(async {
            while polls.get() < awaits.len() {
                tokio::task::yield_now().await;
            }
            gate.open();
            for result in awaits {
                result.await.unwrap().unwrap();
            }
        });
        assert_eq!(
            polls.get(),
            200,
            "each is polled once to wait and once to finish"
        );
    });
}

#[test]
fn only_the_latest_waker_is_woken() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        let mut task = pool.spawn(|| 7);
        let (earlier, latest) = (watch(&mut task), watch(&mut task));
        gate.open();
        drop(pool);
        assert_eq!((earlier.get(), latest.get()), (0, 1));
        assert!(matches!(poll(&mut task, || ()), Poll::Ready(Ok(7))));
    });
}

#[test]
fn dropping_a_pending_future_detaches_its_task() {
    watchdog(|| {
        let (pool, runs) = (pool(1), Counter::new());
        let gate = hold_permits(&pool, 1);
        let mut task = pool.spawn(runs.job());
        watch(&mut task);
        drop(task);
        gate.open();
        wait_until("the task has run", || runs.get() == 1);
    });
}

#[test]
fn cancelling_and_discarding_wake_the_future() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        let (mut cancelled, mut discarded) = (pool.spawn(|| ()), pool.spawn(|| ()));
        let wakes = [watch(&mut cancelled), watch(&mut discarded)];
        cancelled.cancel();
        pool.shutdown_now();
        wait_until("both are woken", || {
            wakes.iter().all(|wakes| wakes.get() == 1)
        });
        gate.open();
        assert_cancelled(cancelled.wait());
        assert_discarded(discarded.wait());
    });
}

#[test]
fn a_waker_that_panics_harms_neither_the_worker_nor_the_result() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        let mut task = pool.spawn(|| 7);
        assert!(poll(&mut task, || fail("waker")).is_pending());
        gate.open();
        check_workers_meet(&pool, 1);
        assert_eq!(task.wait().unwrap(), 7);
    });
}
