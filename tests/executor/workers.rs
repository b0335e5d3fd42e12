//! Keep-alive, resizing, hooks and counters.

use crate::fixtures::*;

#[test]
fn rule_17_idle_workers_beyond_core_exit() {
    watchdog(|| {
        let (pool, gate) = grown(Executor::builder().core_threads(1).keep_alive(ms(5)), 4);
        gate.open();
        await_size(&pool, 1);
        thread::sleep(ms(20));
        assert_eq!(shape(&pool), (1, 0));
    });
}

#[test]
fn rule_17_the_last_worker_never_leaves_a_task_behind() {
    watchdog(|| {
        let pool = sized(0, 1, 4).keep_alive(Duration::ZERO).build().unwrap();
        for round in 0..500 {
            assert_eq!(pool.submit(move || round).unwrap().wait().unwrap(), round);
        }
    });
}

#[test]
fn rule_18_core_timeout_empties_the_pool_and_needs_a_keep_alive() {
    watchdog(|| {
        let builder = sized(2, 2, 1).core_timeout(true);
        assert!(build_error(builder.clone().keep_alive(Duration::ZERO)).contains("core_timeout"));
        let pool = builder.keep_alive(ms(5)).prestart(true).build().unwrap();
        await_size(&pool, 0);
        assert_eq!(pool.submit(|| 1).unwrap().wait().unwrap(), 1);
    });
}

#[test]
fn rule_18_core_timeout_can_be_switched_on_later() {
    watchdog(|| {
        let pool = sized(2, 2, 1).prestart(true).build().unwrap();
        pool.set_core_timeout(true).unwrap();
        assert!(pool.set_keep_alive(Duration::ZERO).is_err());
        pool.set_keep_alive(ms(1)).unwrap();
        await_size(&pool, 0);
    });
}

#[test]
fn rule_19_a_bad_resize_changes_nothing() {
    watchdog(|| {
        let pool = pool(2, 3, 1);
        let before = pool.stats();
        for result in [
            pool.set_core_threads(4),
            pool.set_max_threads(1),
            pool.set_threads(0, 0),
        ] {
            assert!(result.is_err());
        }
        assert_eq!(pool.stats(), before);
    });
}

#[test]
fn rule_20_raising_core_starts_workers_only_for_queued_tasks() {
    watchdog(|| {
        let pool = pool(1, 9, 8);
        let gate = hold(&pool, 1);
        (0..3).for_each(|_| pool.execute(gate.job()).unwrap());
        for (core, size) in [(2, 2), (9, 4)] {
            pool.set_core_threads(core).unwrap();
            gate.await_arrivals(size);
            assert_eq!(shape(&pool), (size, 4 - size));
        }
        gate.open();
    });
}

#[test]
fn rule_21_lowering_core_leaves_workers_to_the_keep_alive() {
    watchdog(|| {
        let [patient, brief] = [HOUR, ms(5)].map(|keep_alive| {
            let pool = sized(3, 3, 1)
                .keep_alive(keep_alive)
                .prestart(true)
                .build()
                .unwrap();
            pool.set_core_threads(1).unwrap();
            pool
        });
        await_size(&brief, 1);
        assert_eq!(shape(&patient), (3, 0));
    });
}

#[test]
fn rule_22_raising_max_starts_nothing() {
    watchdog(|| {
        let (pool, gate) = held(1, RejectionPolicy::Abort);
        pool.execute(|| ()).unwrap();
        pool.set_max_threads(4).unwrap();
        assert_eq!(shape(&pool), (1, 1));
        gate.open();
    });
}

#[test]
fn rule_23_workers_beyond_max_exit_and_take_nothing_more() {
    watchdog(|| {
        let pool = sized(4, 4, 8).prestart(true).build().unwrap();
        let (stays, goes) = (hold(&pool, 1), hold(&pool, 1));
        pool.set_threads(1, 1).unwrap();
        await_size(&pool, 2);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        goes.open();
        await_size(&pool, 1);
        assert_eq!(shape(&pool), (1, 3));
        stays.open();
    });
}

#[test]
fn rule_24_and_difference_05_a_panic_is_reported_once_and_costs_no_worker() {
    watchdog(|| {
        let panics = Log::new();
        let pool = sized(1, 1, 8)
            .panic_handler(panics.panic_handler())
            .build()
            .unwrap();
        let worker = || {
            pool.submit(|| thread::current().id())
                .unwrap()
                .wait()
                .unwrap()
        };
        let before = worker();
        pool.execute(|| panic!("detached")).unwrap();
        assert_eq!(
            panic_of(pool.submit(|| panic!("read")).unwrap().wait()),
            "read"
        );
        let unread = pool.submit(|| panic!("unread")).unwrap();
        assert_eq!(worker(), before);
        drop(unread);
        assert_eq!(panics.get(), ["detached", "unread"]);
        assert_eq!(at_rest(&pool).panicked, 3);
    });
}

#[test]
fn rule_25_hooks_surround_each_task_on_its_worker() {
    watchdog(|| {
        let log = Log::new();
        let note = with!(log => move |event: &str| {
            log.push(format!("{} {event}", thread::current().name().unwrap()));
        });
        let builder = sized(1, 1, 8)
            .name("w")
            .on_thread_start(with!(note => move |index| note(&format!("start {index}"))))
            .on_thread_exit(with!(note => move |index| note(&format!("exit {index}"))))
            .before_task(with!(note => move || note("before")))
            .after_task(move |panic| note(panic.map_or("after", |panic| panic.message())));
        let pool = builder.build().unwrap();
        pool.execute(|| panic!("seen")).unwrap();
        pool.submit(|| panic!("unseen")).unwrap();
        drop(pool);
        let events = ["start 0", "before", "seen", "before", "after", "exit 0"];
        assert_eq!(log.get(), events.map(|event| format!("w-0 {event}")));
    });
}

#[test]
fn rule_26_counters_count_tasks_however_they_end() {
    watchdog(|| {
        let (pool, gate) = grown(Executor::builder().core_threads(1).keep_alive(ms(1)), 3);
        assert_eq!(pool.stats().active, 3);
        release(&pool, &gate);
        await_size(&pool, 1);
        pool.execute(|| panic!()).unwrap();
        at_rest(&pool);
        let started = Latch::new(1);
        let cancelled = pool.submit(until_cancelled(&started)).unwrap();
        started.wait();
        cancelled.cancel();
        let stats = at_rest(&pool);
        assert_eq!((stats.completed, stats.largest_pool_size), (5, 3));
    });
}

#[test]
fn difference_21_both_sizes_change_at_once_and_within_the_rules() {
    watchdog(|| {
        let pool = Executor::builder()
            .core_threads(2)
            .unbounded_queue()
            .build()
            .unwrap();
        for size in [8, 1] {
            pool.set_threads(size, size).unwrap();
            assert_eq!(
                (pool.stats().core_threads, pool.stats().max_threads),
                (size, size)
            );
        }
        assert!(
            pool.set_max_threads(2)
                .unwrap_err()
                .to_string()
                .contains("unbounded_queue")
        );
    });
}

#[test]
fn a_worker_has_the_stack_that_was_asked_for() {
    watchdog(|| {
        let pool = sized(1, 1, 1).stack_size(64 << 20).build().unwrap();
        let task =
            pool.submit(|| std::hint::black_box(&[std::hint::black_box(1u8); 8 << 20]).len());
        assert_eq!(task.unwrap().wait().unwrap(), 8 << 20);
    });
}

#[test]
fn an_adaptive_pool_grows_for_waiting_work_and_shrinks_after() {
    watchdog(|| {
        let sizing = AdaptiveSizing::new(1..=16).interval(ms(1));
        let builder = Executor::builder().adaptive(sizing).queue_capacity(64);
        let pool = builder.rejection(RejectionPolicy::Block).build().unwrap();
        while pool.stats().pool_size < 8 {
            pool.execute(|| thread::sleep(ms(2))).unwrap();
        }
        while pool.stats().pool_size > 2 {
            pool.submit(|| ()).unwrap().wait().unwrap();
            thread::sleep(ms(1));
        }
        assert!(pool.stats().largest_pool_size <= 16);
        assert!(
            pool.set_threads(4, 4)
                .unwrap_err()
                .to_string()
                .contains("adaptive")
        );
    });
}

#[test]
fn an_idle_adaptive_pool_returns_to_its_lower_limit() {
    watchdog(|| {
        let sizing = AdaptiveSizing::new(1..=16).interval(ms(1));
        let builder = Executor::builder().adaptive(sizing).keep_alive(ms(50));
        let pool = builder.build().unwrap();
        while pool.stats().pool_size < 4 {
            pool.invoke_all([|| thread::sleep(ms(1)); 64]).unwrap();
        }
        await_size(&pool, 1);
    });
}

#[test]
fn adaptive_sizing_refuses_bad_limits() {
    watchdog(|| {
        let adaptive =
            |least, most| Executor::builder().adaptive(AdaptiveSizing::new(least..=most));
        for (least, most) in [(0, 4), (4, 3), (1, usize::MAX)] {
            assert!(build_error(adaptive(least, most)).contains("adaptive"));
        }
        assert!(build_error(adaptive(1, 4).core_threads(2)).contains("core_threads"));
    });
}

#[test]
fn sizing_formulas_name_a_bad_argument() {
    watchdog(|| {
        let errors = [
            ("cores", sizing::threads(0, 1.0, ms(1), ms(1), None).err()),
            (
                "utilisation",
                sizing::threads(1, f64::NAN, ms(1), ms(1), None).err(),
            ),
            (
                "utilisation",
                sizing::threads(1, 80.0, ms(1), ms(1), None).err(),
            ),
            ("compute", sizing::threads(1, 1.0, ms(1), ms(0), None).err()),
            (
                "downstream_limit",
                sizing::threads(1, 1.0, ms(1), ms(1), Some(0)).err(),
            ),
            (
                "tasks_per_second",
                sizing::queue_capacity(-1.0, ms(1)).err(),
            ),
            ("serial_fraction", sizing::max_speedup(1.5, 2).err()),
            ("threads", sizing::max_speedup(0.5, 0).err()),
        ];
        for (argument, error) in errors {
            assert!(error.unwrap().to_string().starts_with(argument));
        }
    });
}
