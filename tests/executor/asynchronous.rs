//! Awaiting room and results.

use std::pin::Pin;
use std::task::{Context, Poll, Wake, Waker};

use crate::fixtures::*;

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

/// Polls `future` once, with a waker that calls `on_wake`.
pub fn poll<F: Future + Unpin>(
    future: &mut F,
    on_wake: impl Fn() + Send + Sync + 'static,
) -> Poll<F::Output> {
    let waker = Waker::from(Arc::new(OnWake(on_wake)));
    Pin::new(future).poll(&mut Context::from_waker(&waker))
}

#[test]
fn many_producers_await_room_on_one_thread() {
    watchdog(|| {
        let (pool, gate) = held(2, RejectionPolicy::Abort);
        let pool = Arc::new(pool);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let produce = |n: u64| {
            with!(pool => runtime.spawn(async move {
                pool.submit_async(move || n).await.unwrap().await.unwrap()
            }))
        };
        let producers = Vec::from_iter((0..1000).map(produce));
        runtime.spawn(async move { gate.open() });
        let results = producers
            .into_iter()
            .map(|producer| runtime.block_on(producer).unwrap());
        assert!(results.eq(0..1000));
        assert_eq!(pool.stats().rejected, 0);
    });
}

#[test]
fn a_dropped_future_submits_nothing_and_passes_its_turn_on() {
    watchdog(|| {
        let ((pool, gate), wakes, ran) = (held(1, RejectionPolicy::Abort), Log::new(), Log::new());
        let queued = pool.submit(|| ()).unwrap();
        let [mut first, mut second] = [1, 2].map(|id| Box::pin(pool.execute_async(ran.job(id))));
        assert!(poll(&mut first, wakes.job("stale")).is_pending());
        assert!(poll(&mut second, wakes.job("second")).is_pending());
        assert!(poll(&mut first, wakes.job("first")).is_pending());
        queued.cancel();
        assert_eq!(wakes.get(), ["first"]);
        drop(first);
        assert_eq!(wakes.get(), ["first", "second"]);
        assert!(matches!(poll(&mut second, || ()), Poll::Ready(Ok(()))));
        release(&pool, &gate);
        assert_eq!(ran.get(), [2]);
    });
}

#[test]
fn shutdown_wakes_every_awaiting_producer_with_its_closure() {
    watchdog(|| {
        let ((pool, gate), wakes) = (held(0, RejectionPolicy::Abort), Log::new());
        let mut waiting = [1, 2].map(|id| Box::pin(pool.submit_async(move || id)));
        assert!(
            waiting
                .iter_mut()
                .all(|future| poll(future, wakes.job(())).is_pending())
        );
        pool.shutdown();
        wakes.first(2);
        for (id, mut future) in (1..).zip(waiting) {
            let Poll::Ready(Err(refused)) = poll(&mut future, || ()) else {
                panic!()
            };
            assert_eq!(
                (refused.reason(), refused.into_inner()()),
                (RejectReason::ShutDown, id)
            );
        }
        gate.open();
    });
}

/// Futures that wait for room, and are not polled again.
fn stalled(to: Submitter<'_>, count: usize) -> Vec<impl Future> {
    let mut futures = Vec::from_iter((0..count).map(|_| Box::pin(to.execute_async(|| ()))));
    assert!((futures.iter_mut()).all(|future| poll(future, || ()).is_pending()));
    futures
}

#[test]
fn futures_that_nobody_polls_do_not_hold_up_a_blocked_producer() {
    watchdog(|| {
        let (pool, gate) = held(1, RejectionPolicy::Block);
        let queued = pool.submit(|| ()).unwrap();
        let _stalled = stalled(pool.with_priority(0), 100);
        thread::scope(|scope| {
            scope.spawn(|| (thread::sleep(ms(5)), queued.cancel()));
            pool.execute(|| ()).unwrap();
        });
        gate.open();
    });
}

#[test]
fn futures_that_nobody_polls_do_not_hold_up_another_future() {
    type Relief = fn(&Executor, &Gate);
    let reliefs: [Relief; 3] = [
        |_, gate| gate.open(),
        |pool, _| pool.set_max_threads(2).unwrap(),
        |pool, _| pool.shutdown(),
    ];
    for relieve in reliefs {
        watchdog(move || {
            let ((pool, gate), woken) = (held(0, RejectionPolicy::Abort), Latch::new(1));
            let _stalled = stalled(pool.with_priority(0), 1000);
            let mut live = Box::pin(pool.execute_async(|| ()));
            assert!(poll(&mut live, with!(woken => move || woken.count_down())).is_pending());
            relieve(&pool, &gate);
            woken.wait();
            assert!(poll(&mut live, || ()).is_ready());
            gate.open();
        });
    }
}

#[test]
fn room_for_one_key_wakes_the_first_future_for_that_key_alone() {
    watchdog(|| {
        let pool = sized(1, 1, 9).max_queued_per_key(1).build().unwrap();
        let (gate, wakes) = (hold(&pool, 1), Log::new());
        let queued = ['a', 'b'].map(|key| pool.with_key(key).submit(|| ()).unwrap());
        let _futures = ["a1", "a2", "b1", "b2"].map(|id| {
            let key = id.chars().next().unwrap();
            let mut future = Box::pin(pool.with_key(key).execute_async(|| ()));
            assert!(poll(&mut future, wakes.job(id)).is_pending());
            future
        });
        queued[1].cancel();
        assert_eq!(wakes.get(), ["b1"]);
        gate.open();
    });
}
