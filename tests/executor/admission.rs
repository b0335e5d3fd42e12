//! Where a task goes: a core thread, the queue, an extra thread, or back.

use crate::fixtures::*;

#[test]
fn rule_01_impossible_sizes_name_the_settings() {
    watchdog(|| {
        assert!(build_error(sized(0, 0, 1)).contains("max_threads = 0"));
        let conflict = build_error(sized(3, 2, 1));
        assert!(conflict.contains("max_threads = 2") && conflict.contains("core_threads = 3"));
        assert!(build_error(sized(1, usize::MAX, 1)).contains("at most"));
        assert!(build_error(sized(1, 1, 1).name("a\0b")).contains("name"));
        assert!(build_error(sized(1, 1, 1).max_queued_per_key(0)).contains("max_queued_per_key"));
        assert!(Executor::fixed(0).is_err());
        assert!(sized(0, 1, 0).keep_alive(Duration::ZERO).build().is_ok());
    });
}

#[test]
fn rule_02_workers_start_on_demand_or_by_prestart() {
    watchdog(|| {
        let (live, stopped) = (pool(3, 5, 1), pool(3, 5, 1));
        assert_eq!(shape(&live), (0, 0));
        assert_eq!([(); 2].map(|()| live.prestart_core_threads()), [3, 0]);
        assert_eq!(shape(&live), (3, 0));
        stopped.shutdown();
        assert_eq!(stopped.prestart_core_threads(), 0);
    });
}

#[test]
fn rule_03_below_core_a_task_starts_a_worker_though_others_are_idle() {
    watchdog(|| {
        let pool = sized(3, 3, 8).name("w").build().unwrap();
        for index in 0..3 {
            let name = pool.submit(|| thread::current().name().unwrap().to_owned());
            assert_eq!(name.unwrap().wait().unwrap(), format!("w-{index}"));
            assert_eq!(at_rest(&pool).pool_size, index + 1);
        }
    });
}

#[test]
fn rule_04_at_core_tasks_queue_and_running_ones_take_no_room() {
    watchdog(|| {
        let pool = pool(2, 4, 3);
        let gate = hold(&pool, 2);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(shape(&pool), (2, 3));
        gate.open();
    });
}

#[test]
fn rule_05_with_no_core_one_worker_serves_the_queue() {
    watchdog(|| {
        let pool = pool(0, 4, 3);
        let gate = hold(&pool, 1);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(shape(&pool), (1, 3));
        assert_eq!(release(&pool, &gate).largest_pool_size, 1);
    });
}

#[test]
fn rule_06_an_extra_worker_runs_the_new_task_first() {
    watchdog(|| {
        let (pool, log) = (pool(1, 2, 2), Log::new());
        let gate = hold(&pool, 1);
        (1..=3).for_each(|id| pool.execute(log.job(id)).unwrap());
        assert_eq!(log.first(3), [3, 1, 2]);
        gate.open();
    });
}

#[test]
fn rule_07_at_the_maximum_the_policy_applies_on_the_submitter() {
    watchdog(|| {
        let callers = Log::new();
        let policy = with!(callers => move |_: Overflow<'_>, _: &Stats| {
            callers.push(thread::current().id());
        });
        let (pool, gate) = held(0, RejectionPolicy::custom(policy));
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(callers.get(), [thread::current().id()]);
        gate.open();
    });
}

#[test]
fn rule_08_a_hand_off_has_room_only_while_a_worker_is_idle() {
    watchdog(|| {
        let pool = pool(1, 1, 0);
        pool.prestart_core_threads();
        for _ in 0..100 {
            let gate = Gate::new();
            pool.execute(gate.job()).unwrap();
            assert!(pool.execute(|| ()).is_err());
            assert_eq!((pool.stats().active, pool.stats().queue_depth), (1, 0));
            release(&pool, &gate);
        }
    });
}

#[test]
fn rule_09_a_free_worker_takes_the_oldest_task() {
    watchdog(|| {
        let ((pool, gate), log) = (held(1000, RejectionPolicy::Abort), Log::new());
        (0..1000).for_each(|id| pool.execute(log.job(id)).unwrap());
        release(&pool, &gate);
        assert_eq!(log.get(), Vec::from_iter(0..1000));
    });
}

#[test]
fn rule_10_an_unbounded_queue_refuses_only_after_shutdown() {
    watchdog(|| {
        let pool = Executor::builder()
            .core_threads(2)
            .unbounded_queue()
            .build()
            .unwrap();
        let gate = hold(&pool, 2);
        (0..50_000).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(shape(&pool), (2, 50_000));
        pool.shutdown();
        assert!(pool.execute(|| ()).is_err());
        gate.open();
    });
}

#[test]
fn difference_01_every_stock_pool_is_bounded() {
    watchdog(|| {
        let pools = [
            Executor::builder().build(),
            Executor::fixed(3),
            Executor::single(),
        ];
        for pool in pools {
            assert_eq!(pool.unwrap().stats().queue_capacity, Some(10_000));
        }
        let cached = Executor::cached().unwrap().stats();
        assert_eq!((cached.queue_capacity, cached.core_threads), (Some(0), 0));
        assert_eq!(cached.max_threads, 1024);
    });
}

#[test]
fn difference_02_an_unbounded_queue_cannot_have_extra_threads() {
    watchdog(|| {
        let error = build_error(sized(1, 2, 1).unbounded_queue());
        assert!(error.contains("max_threads = 2") && error.contains("unbounded_queue"));
    });
}

#[test]
fn presets_never_refuse_a_burst() {
    watchdog(|| {
        for pool in [Executor::fixed(2), Executor::single(), Executor::cached()] {
            let (pool, ran) = (pool.unwrap(), Counter::new());
            (0..30_000).for_each(|_| pool.execute(ran.job()).unwrap());
            drop(pool);
            assert_eq!(ran.get(), 30_000);
        }
    });
}

#[test]
fn an_idle_pool_accepts_one_task_for_each_worker_beyond_its_queue() {
    watchdog(|| {
        let pool = sized(3, 3, 2).prestart(true).build().unwrap();
        for _ in 0..100 {
            let gate = Gate::new();
            let accepted = (0..10).filter(|_| pool.execute(gate.job()).is_ok());
            assert_eq!(accepted.count(), 5);
            release(&pool, &gate);
        }
    });
}

#[test]
fn the_largest_settings_mean_no_limit() {
    watchdog(|| {
        let builder = sized(0, 1, usize::MAX)
            .keep_alive(Duration::MAX)
            .on_backlog(|_| ());
        let pool = builder
            .rejection(RejectionPolicy::BlockFor(Duration::MAX))
            .build()
            .unwrap();
        assert_eq!(
            pool.submit(|| 1)
                .unwrap()
                .wait_timeout(Duration::MAX)
                .unwrap(),
            1
        );
        assert_eq!(at_rest(&pool).pool_size, 1);
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
    });
}

#[test]
fn closures_of_any_size_and_alignment_run() {
    watchdog(|| {
        #[repr(align(128))]
        struct Aligned([u8; 300]);

        let (pool, log, large) = (pool(1, 1, 1), Log::new(), Aligned([7; 300]));
        let job = with!(log => move || log.push((large.0[299], (&raw const large).is_aligned())));
        pool.execute(job).unwrap();
        assert_eq!(log.first(1), [(7, true)]);
    });
}

#[test]
fn a_producer_that_outruns_the_pool_meets_an_exact_bound() {
    watchdog(|| {
        let (pool, accepted, ran) = (pool(2, 2, 8), Counter::new(), Counter::new());
        let gate = hold(&pool, 2);
        let produce = || {
            for _ in 0..250 {
                match pool.execute(ran.job()) {
                    Ok(()) => _ = accepted.increment(),
                    Err(refused) => {
                        assert_eq!(
                            (refused.reason(), refused.queue_depth()),
                            (RejectReason::Full, 8)
                        );
                        refused.into_inner()();
                    }
                }
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(produce)));
        assert_eq!((accepted.get(), ran.get()), (8, 992));
        assert_eq!(release(&pool, &gate).rejected, 992);
        assert_eq!(ran.get(), 1000);
    });
}
