//! `invoke_all`, `invoke_any` and the completion service.

use crate::fixtures::*;

type Job<T> = Box<dyn FnOnce() -> T + Send>;
type Attempt = Job<Result<u32, &'static str>>;

fn never_succeeds(started: &Latch) -> Attempt {
    let body = until_cancelled(started);
    Box::new(|| (body(), Err("cancelled")).1)
}

#[test]
fn rule_39_invoke_all_gives_every_result_in_order() {
    watchdog(|| {
        let pool = pool(3, 3, 8);
        let results = pool
            .invoke_all([4, 0, 2].map(|divisor| move || 8 / divisor))
            .unwrap();
        assert!(matches!(
            results[..],
            [Ok(2), Err(TaskError::Panicked(_)), Ok(4)]
        ));
        assert!(pool.invoke_all(Vec::<fn()>::new()).unwrap().is_empty());
    });
}

#[test]
fn rule_40_a_timed_invoke_all_cancels_what_is_unfinished() {
    watchdog(|| {
        let (pool, ran) = (pool(1, 1, 1), Counter::new());
        let [first, queued, unsent] = [(); 3].map(|()| -> Job<()> { Box::new(ran.job()) });
        let tasks = [
            first,
            Box::new(until_cancelled(&Latch::new(1))),
            queued,
            unsent,
        ];
        let results = pool.invoke_all_timeout(tasks, ms(300)).unwrap();
        assert_eq!((results.len(), results[0].is_ok()), (4, true));
        assert!(
            results[1..]
                .iter()
                .all(|result| matches!(result, Err(TaskError::Cancelled)))
        );
        at_rest(&pool);
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn rule_41_a_refusal_cancels_the_batch_and_hands_back_the_rest() {
    watchdog(|| {
        for wants_all in [true, false] {
            let (pool, started) = (pool(1, 1, 0), Latch::new(1));
            let tasks = [
                never_succeeds(&started),
                Box::new(|| Ok(1)),
                Box::new(|| Ok(2)),
            ];
            let refused = thread::scope(|scope| {
                scope.spawn(|| (started.wait(), pool.shutdown()));
                if wants_all {
                    return pool.invoke_all(tasks).unwrap_err();
                }
                let Err(InvokeAnyError::Rejected(refused)) = pool.invoke_any(tasks) else {
                    panic!()
                };
                refused
            });
            assert_eq!(refused.reason(), RejectReason::ShutDown);
            assert!(
                refused
                    .into_inner()
                    .into_iter()
                    .map(|task| task())
                    .eq([Ok(1), Ok(2)])
            );
            assert!(pool.await_termination(PATIENCE / 2));
        }
    });
}

#[test]
fn rule_42_invoke_any_takes_the_first_success_and_cancels_the_rest() {
    watchdog(|| {
        let (pool, started) = (pool(3, 3, 8), Latch::new(1));
        let winner = with!(started => move || (started.wait(), Ok(42)).1);
        let tasks: [Attempt; 3] = [
            Box::new(|| Err("no")),
            never_succeeds(&started),
            Box::new(winner),
        ];
        assert_eq!(pool.invoke_any(tasks).unwrap(), 42);
        assert_eq!(at_rest(&pool).panicked, 0);
    });
}

#[test]
fn rule_42_a_success_ends_the_wait_for_room() {
    watchdog(|| {
        let pool = pool(2, 2, 1);
        let gate = hold(&pool, 1);
        let slow_winner: Attempt = Box::new(|| (thread::sleep(ms(10)), Ok(1)).1);
        let others = (0..100).map(|_| never_succeeds(&Latch::new(1)));
        assert_eq!(
            pool.invoke_any([slow_winner].into_iter().chain(others))
                .unwrap(),
            1
        );
        assert!(release(&pool, &gate).completed < 10);
    });
}

#[test]
fn rule_43_invoke_any_fails_when_empty_or_late() {
    watchdog(|| {
        let pool = pool(1, 1, 1);
        assert!(matches!(
            pool.invoke_any(Vec::<Attempt>::new()),
            Err(InvokeAnyError::Empty)
        ));
        let tasks = [(); 4].map(|()| never_succeeds(&Latch::new(1)));
        assert!(matches!(
            pool.invoke_any_timeout(tasks, ms(10)),
            Err(InvokeAnyError::Timeout(_))
        ));
        assert_eq!(at_rest(&pool).panicked, 0);
    });
}

#[test]
fn difference_22_invoke_any_keeps_every_failure() {
    watchdog(|| {
        let tasks: [Attempt; 3] = [
            Box::new(|| Err("a")),
            Box::new(|| panic!("b")),
            Box::new(|| Err("c")),
        ];
        let Err(InvokeAnyError::AllFailed(failures)) = pool(2, 2, 0).invoke_any(tasks) else {
            panic!()
        };
        assert!(
            failures
                .iter()
                .map(Failure::to_string)
                .eq(["a", "the task panicked: b", "c"])
        );
    });
}

#[test]
fn difference_14_a_batch_may_be_larger_than_the_pool_admits() {
    watchdog(|| {
        use RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
        for policy in [Abort, CallerRuns, Discard, DiscardOldest] {
            let pool = sized(2, 2, 2).rejection(policy).build().unwrap();
            let results = pool.invoke_all((0..500).map(|n| move || n)).unwrap();
            assert!(results.into_iter().map(Result::unwrap).eq(0..500));
            assert_eq!(at_rest(&pool).completed, 500);
        }
    });
}

#[test]
fn batches_work_from_the_pools_only_worker() {
    watchdog(|| {
        let pool = Arc::new(pool(1, 1, 2));
        let task = pool.submit(with!(pool => move || {
            let all = pool.invoke_all((0..10).map(|n| move || n)).unwrap();
            let any = pool.invoke_any((0..10).map(|n| move || (n == 1).then_some(n).ok_or(())));
            (all.into_iter().map(Result::unwrap).sum::<i32>(), any.unwrap())
        }));
        assert_eq!(task.unwrap().wait().unwrap(), (45, 1));
    });
}

#[test]
fn rule_44_results_come_once_each_in_finishing_order() {
    watchdog(|| {
        let (pool, gates) = (pool(3, 3, 0), [(); 3].map(|()| Gate::new()));
        let mut service = CompletionService::new(&pool);
        for (divisor, gate) in gates.iter().cloned().enumerate() {
            assert_eq!(
                service
                    .submit(move || (gate.wait(), 6 / divisor).1)
                    .unwrap(),
                divisor
            );
        }
        for (finished, index) in (1..).zip([2, 0, 1]) {
            gates[index].open();
            wait_until("the task ends", || pool.stats().completed == finished);
        }
        let results =
            std::iter::from_fn(|| service.take()).map(|(index, result)| (index, result.ok()));
        assert_eq!(
            Vec::from_iter(results),
            [(2, Some(3)), (0, None), (1, Some(6))]
        );
    });
}

#[test]
fn rule_45_and_difference_17_take_waits_only_for_something_outstanding() {
    watchdog(|| {
        let (pool, gate) = (pool(1, 1, 0), Gate::new());
        let mut service = CompletionService::new(&pool);
        assert!(service.take().is_none());
        service.submit(gate.job()).unwrap();
        assert!(service.poll().is_none() && service.poll_timeout(ms(2)).is_none());
        assert_eq!(service.outstanding(), 1);
        gate.open();
        assert!(service.take().is_some() && service.take().is_none());
    });
}

#[test]
fn rule_46_cancelled_and_discarded_tasks_are_yielded_at_once() {
    watchdog(|| {
        let (pool, gate) = held(1, RejectionPolicy::Discard);
        let mut service = CompletionService::new(&pool);
        let [queued, _] = [(); 2].map(|()| service.submit(|| ()).unwrap());
        assert!(service.cancel(queued));
        assert!(matches!(
            service.poll(),
            Some((1, Err(TaskError::Discarded)))
        ));
        assert!(matches!(
            service.poll(),
            Some((0, Err(TaskError::Cancelled)))
        ));
        gate.open();
    });
}

#[test]
fn a_task_taken_by_a_policy_that_panics_is_not_mistaken_for_the_next() {
    watchdog(|| {
        let policy = RejectionPolicy::custom(|task, _| {
            drop(task.into_runnable());
            panic!("overflow");
        });
        let ((pool, first), second) = (held(0, policy), Gate::new());
        let mut service = CompletionService::new(&pool);
        assert_eq!(panic_message(|| service.submit(|| ())), "overflow");
        release(&pool, &first);
        let index = service.submit(second.job()).unwrap();
        assert!(service.poll().is_none() && service.poll_timeout(ms(1)).is_none());
        second.open();
        assert_eq!(service.take().unwrap().0, index);
        assert!(service.take().is_none());
    });
}

#[test]
fn polling_does_not_wait_for_the_panic_handler_of_a_discarded_task() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bomb");
        }
    }
    watchdog(|| {
        let handler = Gate::new();
        let builder = sized(1, 1, 1).panic_handler(with!(handler => move |_| handler.wait()));
        let pool = builder.build().unwrap();
        let worker = hold(&pool, 1);
        let (mut service, bomb) = (CompletionService::new(&pool), Bomb);
        service.submit(move || drop(bomb)).unwrap();
        let unstarted = pool.shutdown_now();
        thread::scope(|scope| {
            scope.spawn(|| drop(unstarted));
            handler.await_arrivals(1);
            assert!(service.poll().is_none() && service.poll_timeout(ms(1)).is_none());
            handler.open();
        });
        assert!(matches!(
            service.poll(),
            Some((0, Err(TaskError::Discarded)))
        ));
        worker.open();
    });
}
