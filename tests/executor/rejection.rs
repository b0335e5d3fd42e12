//! The rejection policies.

use RejectionPolicy::{Abort, Block, BlockFor, CallerRuns, Discard, DiscardOldest};

use crate::fixtures::*;

/// Submits jobs 1 to 5 behind a held worker and a queue of 2, and gives those that ran.
fn survivors(policy: RejectionPolicy) -> Vec<i32> {
    let (pool, gate) = held(2, policy);
    let tasks = (1..=5).map(|id| pool.submit(move || id).unwrap());
    let (dropped, kept): (Vec<_>, Vec<_>) = Vec::from_iter(tasks)
        .into_iter()
        .partition(Task::is_finished);
    dropped.into_iter().for_each(assert_discarded);
    assert_eq!(release(&pool, &gate).discarded, 3);
    kept.into_iter().map(|task| task.wait().unwrap()).collect()
}

#[test]
fn rule_11_abort_is_the_default_and_changes_nothing() {
    watchdog(|| {
        let pool = pool(1, 1, 1);
        let gate = hold(&pool, 1);
        pool.execute(|| ()).unwrap();
        let refused = pool.submit(|| 42).unwrap_err();
        assert_eq!(
            refused.to_string(),
            "task rejected: the queue is full (queue depth 1)"
        );
        assert_eq!((refused.into_inner()(), shape(&pool)), (42, (1, 1)));
        assert_eq!(release(&pool, &gate).completed, 2);
    });
}

#[test]
fn rule_12_caller_runs_before_returning_and_moves_no_pool_counter() {
    watchdog(|| {
        let (pool, gate) = held(0, CallerRuns);
        let task = pool.submit(|| thread::current().id()).unwrap();
        assert!(task.is_finished());
        assert_eq!(task.wait().unwrap(), thread::current().id());
        let stats = pool.stats();
        assert_eq!(
            (stats.completed, stats.rejected, stats.caller_ran),
            (0, 0, 1)
        );
        gate.open();
    });
}

#[test]
fn rule_13_discard_drops_the_new_task() {
    watchdog(|| {
        assert_eq!(survivors(Discard), [1, 2]);
    });
}

#[test]
fn rule_14_discard_oldest_drops_the_head() {
    watchdog(|| {
        assert_eq!(survivors(DiscardOldest), [4, 5]);
    });
}

#[test]
fn rule_15_and_difference_04_after_shutdown_every_policy_hands_the_closure_back() {
    watchdog(|| {
        let custom = RejectionPolicy::custom(|task, _| task.into_runnable().run());
        for policy in [
            Abort,
            CallerRuns,
            Discard,
            DiscardOldest,
            Block,
            BlockFor(HOUR),
            custom,
        ] {
            let ((pool, gate), log) = (held(1, policy), Log::new());
            pool.execute(log.job("queued")).unwrap();
            pool.shutdown();
            let refused = pool.execute(log.job("late")).unwrap_err();
            assert_eq!(refused.reason(), RejectReason::ShutDown);
            release(&pool, &gate);
            refused.into_inner()();
            assert_eq!(log.get(), ["queued", "late"]);
        }
    });
}

#[test]
fn rule_16_a_custom_policy_sees_the_task_and_the_pool_and_may_panic() {
    watchdog(|| {
        let policy = RejectionPolicy::custom(|task, stats| match stats.rejected {
            1 => task.into_runnable().run(),
            2 => drop(task.into_runnable()),
            3 => {}
            _ => panic!("{} active", stats.active),
        });
        let (pool, gate) = held(0, policy);
        assert_eq!(pool.submit(|| 1).unwrap().wait().unwrap(), 1);
        assert_discarded(pool.submit(|| 2).unwrap());
        assert_eq!(pool.submit(|| 3).unwrap_err().into_inner()(), 3);
        assert_eq!(panic_message(|| pool.submit(|| 4)), "1 active");
        assert_eq!(release(&pool, &gate).completed, 1);
    });
}

#[test]
fn difference_08_discard_oldest_needs_a_queue() {
    watchdog(|| {
        let error = build_error(sized(1, 1, 0).rejection(DiscardOldest));
        assert!(error.contains("DiscardOldest") && error.contains("queue_capacity"));
    });
}

#[test]
fn block_resumes_as_soon_as_there_is_room_for_one() {
    watchdog(|| {
        let ((pool, first), second) = (held(300, Block), Gate::new());
        (0..300).for_each(|_| pool.execute(second.job()).unwrap());
        thread::scope(|scope| {
            let producer = scope.spawn(|| pool.execute(|| ()).map(|()| first.is_open()).unwrap());
            thread::sleep(ms(5));
            first.open();
            assert!(producer.join().unwrap());
        });
        assert_eq!(release(&pool, &second).completed, 302);
    });
}

#[test]
fn block_fails_if_the_pool_shuts_down_first() {
    watchdog(|| {
        let (pool, gate) = held(0, Block);
        thread::scope(|scope| {
            let producers =
                [(); 4].map(|()| scope.spawn(|| pool.execute(|| ()).unwrap_err().reason()));
            thread::sleep(ms(5));
            pool.shutdown();
            assert_eq!(
                producers.map(|producer| producer.join().unwrap()),
                [RejectReason::ShutDown; 4]
            );
        });
        gate.open();
    });
}

#[test]
fn block_resumes_when_the_pool_may_grow() {
    watchdog(|| {
        let (pool, gate) = held(0, Block);
        thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(|| pool.execute(gate.job()).unwrap()));
            thread::sleep(ms(5));
            pool.set_max_threads(4).unwrap();
            gate.await_arrivals(4);
        });
        gate.open();
    });
}

#[test]
fn block_for_gives_up_after_its_timeout() {
    watchdog(|| {
        let ((pool, gate), start) = (held(0, BlockFor(ms(20))), Instant::now());
        assert_eq!(
            pool.execute(|| ()).unwrap_err().reason(),
            RejectReason::Full
        );
        assert!(start.elapsed() >= ms(20));
        gate.open();
    });
}

#[test]
fn block_refuses_the_last_worker_that_could_make_room() {
    watchdog(|| {
        let pool = Arc::new(sized(3, 3, 0).rejection(Block).build().unwrap());
        let together = Latch::new(3);
        let tasks = [(); 3].map(|()| {
            pool.submit(with!(pool, together => move || {
                together.meet();
                pool.execute(|| ()).is_err()
            }))
            .unwrap()
        });
        let refusals = tasks.map(|task| task.wait().unwrap());
        assert!(refusals.contains(&true) && refusals.contains(&false));
    });
}

#[test]
fn block_refuses_a_worker_that_the_only_other_one_waits_for() {
    watchdog(|| {
        let pool = Arc::new(sized(2, 2, 0).rejection(Block).build().unwrap());
        let outer = pool.submit(with!(pool => move || {
            let inner = pool.submit(with!(pool => move || pool.execute(|| ()).is_err()));
            inner.unwrap().wait().unwrap()
        }));
        assert!(outer.unwrap().wait().unwrap());
    });
}

#[test]
fn block_refuses_a_worker_that_the_only_other_one_has_cancelled_and_waits_for() {
    watchdog(|| {
        let pool = Arc::new(sized(2, 2, 0).rejection(Block).build().unwrap());
        let (started, (report, refused)) = (Latch::new(1), std::sync::mpsc::channel());
        pool.execute(with!(pool => move || {
            let inner = pool.submit(with!(pool, started => move || {
                started.count_down();
                report.send(pool.execute(|| ()).is_err()).unwrap();
            }));
            started.wait();
            _ = inner.unwrap().cancel_and_wait();
        }))
        .unwrap();
        assert!(refused.recv().unwrap());
    });
}
