//! Results, cancellation, and tasks that wait for tasks.

use crate::fixtures::*;

fn fib(pool: &Arc<Executor>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let halves = [n - 1, n - 2].map(|n| pool.submit(with!(pool => move || fib(&pool, n))).unwrap());
    halves.map(|half| half.wait().unwrap()).iter().sum()
}

#[test]
fn rule_32_a_task_runs_at_most_once_and_settles_once() {
    watchdog(|| {
        let pool = Executor::fixed(2).unwrap();
        let runs = Vec::from_iter((0..2000).map(|_| Counter::new()));
        for ran in &runs {
            let task = pool.submit(ran.job()).unwrap();
            let was_cancelled = task.cancel();
            assert!(task.is_finished());
            assert_eq!(task.wait().is_err(), was_cancelled);
        }
        let stats = at_rest(&pool);
        assert!(runs.iter().all(|ran| ran.get() <= 1));
        assert_eq!(
            runs.iter().map(Counter::get).sum::<usize>() as u64,
            stats.completed
        );
        assert_eq!(stats.completed + stats.cancelled, 2000);
    });
}

#[test]
fn rule_33_waiting_gives_the_value_or_the_cause() {
    watchdog(|| {
        let pool = pool(1, 1, 1);
        assert_eq!(pool.submit(|| vec![1, 2]).unwrap().wait().unwrap(), [1, 2]);
        let failed = pool.submit(|| std::panic::panic_any(7u8)).unwrap().wait();
        let Err(TaskError::Panicked(panic)) = failed else {
            panic!("{failed:?}")
        };
        assert_eq!(panic.into_payload().downcast_ref(), Some(&7u8));
    });
}

#[test]
fn rule_34_a_timeout_leaves_the_task_alone() {
    watchdog(|| {
        let (pool, gate) = held(1, RejectionPolicy::Abort);
        let waited = pool.submit(checkpoint).unwrap().wait_timeout(ms(2));
        let Err(WaitError::Timeout(task)) = waited else {
            panic!("{waited:?}")
        };
        gate.open();
        assert_eq!(task.wait().unwrap(), Ok(()));
    });
}

#[test]
fn rule_35_only_the_cancel_that_settles_gives_true() {
    watchdog(|| {
        let ((pool, gate), ran) = (held(2, RejectionPolicy::Abort), Counter::new());
        let [cancelled, finished] = [(); 2].map(|()| pool.submit(ran.job()).unwrap());
        assert!(cancelled.cancel() && !cancelled.cancel());
        release(&pool, &gate);
        assert!(!finished.cancel());
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn rule_36_cancelling_a_running_task_wakes_waiters_and_spares_the_next() {
    watchdog(|| {
        let (pool, gate, log) = (pool(1, 1, 2), Gate::new(), Log::new());
        let running = pool
            .submit(with!(gate, log => move || {
                gate.wait();
                log.push(checkpoint().is_ok());
            }))
            .unwrap();
        pool.execute(with!(log => move || log.push(checkpoint().is_ok())))
            .unwrap();
        gate.await_arrivals(1);
        let canceller = running.canceller();
        let waiter = thread::spawn(|| assert_cancelled(running));
        assert!(canceller.cancel());
        waiter.join().unwrap();
        gate.open();
        assert_eq!(log.first(2), [false, true]);
    });
}

#[test]
fn rule_37_and_difference_06_a_cancelled_task_frees_its_room_at_once() {
    watchdog(|| {
        let ((pool, gate), log) = (held(1000, RejectionPolicy::Abort), Log::new());
        let mut tasks = Vec::from_iter((0..1000).map(|id| (id, pool.submit(log.job(id)).unwrap())));
        fastrand::Rng::with_seed(1).shuffle(&mut tasks);
        for (_, task) in tasks.drain(50..) {
            assert!(pool.execute(|| ()).is_err() && task.cancel());
            pool.execute(|| ()).unwrap();
        }
        let stats = release(&pool, &gate);
        assert_eq!((stats.cancelled, stats.completed), (950, 1001));
        tasks.sort_by_key(|(id, _)| *id);
        assert!(tasks.iter().map(|(id, _)| *id).eq(log.get()));
    });
}

#[test]
fn rule_38_and_difference_03_a_dropped_task_resolves_its_handle() {
    watchdog(|| {
        let (pool, gate) = held(2, RejectionPolicy::DiscardOldest);
        let [evicted, dropped, rescued] = [1, 2, 3].map(|id| pool.submit(move || id).unwrap());
        assert_discarded(evicted);
        let mut returned = pool.shutdown_now();
        assert!(!dropped.is_finished());
        returned.pop().unwrap().run();
        drop(returned);
        assert_discarded(dropped);
        assert_eq!(rescued.wait().unwrap(), 3);
        gate.open();
    });
}

#[test]
fn difference_11_tasks_that_wait_for_queued_tasks_do_not_starve() {
    watchdog(|| {
        for threads in [1, 2, 4] {
            let pool = Arc::new(Executor::fixed(threads).unwrap());
            let root = pool.submit(with!(pool => move || fib(&pool, 12))).unwrap();
            assert_eq!(root.wait().unwrap(), 144);
            assert_eq!(at_rest(&pool).completed, 2 * 233 - 1);
        }
    });
}

#[test]
fn a_waiting_worker_runs_only_what_it_waits_for() {
    watchdog(|| {
        let (pool, log) = (Arc::new(Executor::single().unwrap()), Log::new());
        pool.execute(with!(pool, log => move || {
            pool.execute(log.job("unrelated")).unwrap();
            pool.submit(log.job("awaited")).unwrap().wait().unwrap();
            log.push("resumed");
        }))
        .unwrap();
        assert_eq!(log.first(3), ["awaited", "resumed", "unrelated"]);
    });
}

#[test]
fn difference_16_one_can_wait_for_a_cancelled_body_to_end() {
    watchdog(|| {
        let (pool, started, ended) = (pool(1, 1, 1), Latch::new(1), Counter::new());
        let (body, end) = (until_cancelled(&started), ended.job());
        let task = pool
            .submit(|| [body(), thread::sleep(ms(5)), end()])
            .unwrap();
        started.wait();
        assert!(task.cancel_and_wait().is_err());
        assert_eq!(ended.get(), 1);
    });
}

#[test]
fn a_task_does_not_share_its_submitters_cancellation() {
    watchdog(|| {
        let (pool, token) = (pool(1, 1, 1), forkweave::CancelToken::new());
        token.cancel();
        assert_eq!(
            token
                .run(|| pool.submit(checkpoint))
                .unwrap()
                .wait()
                .unwrap(),
            Ok(())
        );
    });
}

#[test]
fn a_deep_chain_of_waits_grows_the_stack() {
    fn chain(pool: Arc<Executor>, length: usize) -> Result<usize, TaskError> {
        let Some(rest) = length.checked_sub(1) else {
            return Ok(0);
        };
        let inner = pool.submit(with!(pool => move || chain(pool, rest)));
        Ok(inner.unwrap().wait()?? + 1)
    }

    watchdog(|| {
        let pool = Arc::new(Executor::single().unwrap());
        assert_eq!(chain(Arc::clone(&pool), 50_000).unwrap(), 50_000);
    });
}

#[test]
fn a_runaway_chain_of_waits_ends_and_leaves_nothing_queued() {
    fn run_away(pool: Arc<Executor>) -> Result<(), TaskError> {
        let inner = pool.submit(with!(pool => move || run_away(pool)));
        inner.unwrap().wait()?
    }

    watchdog(|| {
        let pool = Arc::new(Executor::single().unwrap());
        // Inside a fork-join pool, the worker's stack has that pool's limit.
        let small = forkweave::ForkJoinPool::builder().max_stack_growth(4 << 20);
        let root = with!(pool => move || small.build().unwrap().install(|| run_away(pool)));
        let Err(TaskError::Panicked(panic)) = pool.submit(root).unwrap().wait().unwrap() else {
            panic!("expected a panic")
        };
        assert!(panic.into_payload().is::<forkweave::StackExhausted>());
        assert_eq!(at_rest(&pool).panicked, 1);
    });
}

#[test]
fn tasks_that_their_callers_run_may_nest_deeply() {
    fn chain(pool: Arc<Executor>, length: usize) -> usize {
        let Some(rest) = length.checked_sub(1) else {
            return 0;
        };
        let inner = pool.submit(with!(pool => move || chain(pool, rest)));
        inner.unwrap().wait().unwrap() + 1
    }

    watchdog(|| {
        let custom = RejectionPolicy::custom(|task, _| task.into_runnable().run());
        for policy in [RejectionPolicy::CallerRuns, custom] {
            let (pool, gate) = held(0, policy);
            let pool = Arc::new(pool);
            assert_eq!(chain(Arc::clone(&pool), 20_000), 20_000);
            gate.open();
        }
    });
}

#[test]
fn a_handle_keeps_only_the_panic_handler_of_its_pool() {
    watchdog(|| {
        let (hooks_dropped, reported) = (Counter::default(), Counter::default());
        let hook = hooks_dropped.on_drop();
        let builder = sized(1, 1, 1).before_task(move || _ = &hook);
        let builder = builder.panic_handler(with!(reported => move |_| _ = reported.increment()));
        let pool = builder.build().unwrap();
        let task = pool
            .submit(|| std::panic::resume_unwind(Box::new(())))
            .unwrap();
        drop(pool);
        assert_eq!((hooks_dropped.get(), reported.get()), (1, 0));
        drop::<Task<()>>(task);
        assert_eq!(reported.get(), 1);
    });
}

#[test]
fn cancelling_a_task_of_a_dropped_pool_leaves_later_pools_alone() {
    watchdog(|| {
        let (old, gate) = held(1, RejectionPolicy::Abort);
        let orphan = old.submit(|| ()).unwrap();
        let _unstarted = old.shutdown_now();
        gate.open();
        drop(old);

        // One of these may reuse the old pool's memory, and queues a task at the same position.
        let later = [(); 8].map(|()| held(1, RejectionPolicy::Abort));
        let tasks = later
            .each_ref()
            .map(|(pool, _)| pool.submit(|| ()).unwrap());
        assert!(orphan.cancel());
        for ((pool, gate), task) in later.iter().zip(tasks) {
            assert_eq!(release(pool, gate).cancelled, 0);
            task.wait().unwrap();
        }
    });
}
