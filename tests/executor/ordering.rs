//! Priorities and keys.

use crate::fixtures::*;

#[test]
fn difference_12_priorities_are_bounded_and_fifo_among_equals() {
    watchdog(|| {
        let ((pool, gate), log) = (held(500, RejectionPolicy::Abort), Log::new());
        let mut random = fastrand::Rng::with_seed(3);
        let mut expected = Vec::from_iter((0..500).map(|id| (random.i32(-2..=2), id)));
        for &(priority, id) in &expected {
            pool.with_priority(priority)
                .submit(log.job((priority, id)))
                .unwrap();
        }
        assert!(pool.with_priority(i32::MAX).execute(|| ()).is_err());
        release(&pool, &gate);
        expected.sort_by_key(|&(priority, _)| -priority);
        assert_eq!(log.get(), expected);
    });
}

#[test]
fn an_urgent_task_overtakes_a_queue_that_is_being_served() {
    watchdog(|| {
        let ((pool, first), second, log) =
            (held(9, RejectionPolicy::Abort), Gate::new(), Log::new());
        pool.execute(second.job()).unwrap();
        pool.execute(log.job("plain")).unwrap();
        first.open();
        second.await_arrivals(1);
        pool.with_priority(1).execute(log.job("urgent")).unwrap();
        second.open();
        assert_eq!(log.first(2), ["urgent", "plain"]);
    });
}

#[test]
fn difference_13_discard_oldest_evicts_the_least_urgent() {
    watchdog(|| {
        let ((pool, gate), log) = (held(3, RejectionPolicy::DiscardOldest), Log::new());
        let send = |priority, id| pool.with_priority(priority).submit(log.job(id)).unwrap();
        let [_, older, newer] = [send(5, 'a'), send(-1, 'b'), send(-1, 'c')];
        assert_discarded(send(-2, 'd'));
        let plain = send(0, 'e');
        assert!(older.is_finished() && !newer.is_finished());
        send(2, 'f');
        send(9, 'g');
        [newer, plain].into_iter().for_each(assert_discarded);
        release(&pool, &gate);
        assert_eq!(log.get(), ['g', 'a', 'f']);
    });
}

#[test]
fn tasks_of_one_key_run_in_order_and_never_together() {
    watchdog(|| {
        for policy in [RejectionPolicy::Block, RejectionPolicy::CallerRuns] {
            let pool = sized(4, 4, 16).rejection(policy).build().unwrap();
            let logs = [(); 7].map(|()| Log::new());
            for step in 0..300 {
                for (key, log) in logs.iter().enumerate() {
                    let (begin, end) = (log.job(2 * step), log.job(2 * step + 1));
                    let job = move || {
                        begin();
                        thread::yield_now();
                        end()
                    };
                    pool.with_key(key)
                        .with_priority(step % 3)
                        .execute(job)
                        .unwrap();
                }
            }
            drop(pool);
            assert!(logs.iter().all(|log| log.get().into_iter().eq(0..600)));
        }
    });
}

#[test]
fn a_hot_key_that_fills_the_queue_leaves_the_other_workers_free() {
    watchdog(|| {
        let (pool, gate) = (sized(3, 3, 8).prestart(true).build().unwrap(), Gate::new());
        let accepted = (0..20).filter(|_| pool.with_key("hot").execute(gate.job()).is_ok());
        assert_eq!(accepted.count(), 9);
        let together = Latch::new(2);
        let others = ["a", "b"].map(|key| {
            pool.with_key(key)
                .submit(with!(together => move || together.meet()))
        });
        assert!(others.into_iter().all(|task| task.unwrap().wait().is_ok()));
        gate.open();
    });
}

#[test]
fn keys_take_turns() {
    watchdog(|| {
        let ((pool, gate), log) = (held(9, RejectionPolicy::Abort), Log::new());
        "aaaabbc"
            .chars()
            .for_each(|key| pool.with_key(key).execute(log.job(key)).unwrap());
        release(&pool, &gate);
        assert_eq!(String::from_iter(log.get()), "abcabaa");
    });
}

#[test]
fn a_limit_for_each_key_applies_the_policy_to_that_key_alone() {
    watchdog(|| {
        let builder = sized(1, 1, 9)
            .max_queued_per_key(2)
            .rejection(RejectionPolicy::DiscardOldest);
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let gate = hold(&pool, 1);
        for id in ["b1", "a1", "a2", "a3", "a4", "b2"] {
            pool.with_key(&id[..1]).execute(log.job(id)).unwrap();
        }
        release(&pool, &gate);
        assert_eq!(log.get(), ["b1", "a3", "b2", "a4"]);
    });
}

#[test]
fn a_panic_or_a_cancellation_does_not_stop_a_key() {
    watchdog(|| {
        let ((pool, gate), log) = (held(9, RejectionPolicy::Abort), Log::new());
        let keyed = pool.with_key(1);
        let [first, _] = [1, 2].map(|id| keyed.submit(log.job(id)).unwrap());
        keyed.execute(|| panic!()).unwrap();
        let [middle, _] = [3, 4].map(|id| keyed.submit(log.job(id)).unwrap());
        let lone = pool.with_key(2).submit(log.job(5)).unwrap();
        assert!(first.cancel() && middle.cancel() && lone.cancel());
        assert_eq!(shape(&pool), (1, 3));
        release(&pool, &gate);
        assert_eq!(log.get(), [2, 4]);
    });
}

#[test]
fn shutdown_now_returns_tasks_held_behind_their_key() {
    watchdog(|| {
        let (pool, gate, log) = (pool(1, 1, 9), Gate::new(), Log::new());
        pool.with_key('a').execute(gate.job()).unwrap();
        for id in ["b1", "a1", "b2", "a2"] {
            pool.with_key(id.chars().next().unwrap())
                .execute(log.job(id))
                .unwrap();
        }
        pool.shutdown_now().into_iter().for_each(Runnable::run);
        assert_eq!(log.get(), ["b1", "b2", "a1", "a2"]);
        gate.open();
    });
}

#[test]
fn a_worker_that_waits_for_a_keyed_task_runs_those_before_it() {
    watchdog(|| {
        let (pool, log) = (Arc::new(Executor::single().unwrap()), Log::new());
        pool.execute(with!(pool, log => move || {
            let [_, second, _] = [1, 2, 4].map(|id| pool.with_key(0).submit(log.job(id)).unwrap());
            second.wait().unwrap();
            log.push(3);
        }))
        .unwrap();
        assert_eq!(log.first(4), [1, 2, 3, 4]);
    });
}

#[test]
fn waiting_for_a_later_task_of_ones_own_key_panics_in_place_of_hanging() {
    watchdog(|| {
        let pool = Arc::new(Executor::fixed(2).unwrap());
        let body = with!(pool => move || pool.with_key(0).submit(|| ()).unwrap().wait());
        assert!(panic_of(pool.with_key(0).submit(body).unwrap().wait()).contains("its own key"));
    });
}
