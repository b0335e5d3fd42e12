//! What a pool keeps after a burst, while a little of its work is still live.

use peak_alloc::PeakAlloc;

use crate::fixtures::*;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const BURST: usize = 200_000;

/// Gives a check that memory is back near where it is now. The allowance is for recycled tasks.
fn baseline() -> impl Fn() {
    let before = ALLOCATOR.current_usage();
    move || {
        let kept = ALLOCATOR.current_usage().saturating_sub(before);
        assert!(kept < 3 << 20, "{kept} bytes kept");
    }
}

fn unbounded() -> Executor {
    let builder = Executor::builder().core_threads(1).unbounded_queue();
    builder.build().unwrap()
}

#[test]
fn a_burst_of_keys_or_of_one_key_is_forgotten() {
    in_own_process(|| {
        for keys in [BURST, 1] {
            let (pool, last) = (unbounded(), Gate::new());
            let (first, assert_small) = (hold(&pool, 1), baseline());
            (0..BURST).for_each(|n| pool.with_key(n % keys).execute(|| ()).unwrap());
            pool.with_key(0_usize).execute(last.job()).unwrap();
            first.open();
            last.await_arrivals(1);
            assert_small();
            last.open();
        }
    });
}

#[test]
fn cancelled_timers_are_forgotten_and_the_survivors_still_work() {
    in_own_process(|| {
        for is_shuffled in [false, true] {
            let (timers, log) = (ScheduledExecutor::new(1).unwrap(), Log::new());
            let assert_small = baseline();
            let mut burst =
                Vec::from_iter((0..BURST).map(|_| timers.schedule(HOUR, || ()).unwrap()));
            let [_, cancelled, _] =
                [4, 3, 2].map(|hours| timers.schedule(HOUR * hours, log.job(hours)).unwrap());
            if is_shuffled {
                fastrand::Rng::with_seed(1).shuffle(&mut burst);
            }
            assert!(burst.into_iter().all(|timer| timer.cancel()));
            assert_small();
            assert!(cancelled.cancel() && timers.stats().queue_depth == 2);
            timers.submit(log.job(0)).unwrap().wait().unwrap();
            timers.shutdown_now().into_iter().for_each(Runnable::run);
            assert_eq!(log.get(), [0, 2, 4]);
        }
    });
}

#[test]
fn a_completion_service_forgets_a_burst() {
    in_own_process(|| {
        let (pool, last) = (unbounded(), Gate::new());
        let (mut service, assert_small) = (CompletionService::new(&pool), baseline());
        (0..2 * BURST).for_each(|_| _ = service.submit(|| ()).unwrap());
        service.submit(last.job()).unwrap();
        last.await_arrivals(1);
        assert!((0..2 * BURST).all(|_| service.take().is_some()));
        assert_small();
        last.open();
    });
}
