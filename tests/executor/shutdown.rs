//! Shutting down, terminating and dropping.

use crate::fixtures::*;

#[test]
fn rule_27_shutdown_returns_at_once_and_lets_everything_finish() {
    watchdog(|| {
        let (pool, gate) = held(4, RejectionPolicy::Abort);
        let queued = pool.submit(checkpoint).unwrap();
        pool.shutdown();
        assert!(pool.is_shutdown() && !pool.is_terminated());
        gate.open();
        assert_eq!(queued.wait().unwrap(), Ok(()));
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn rule_28_and_difference_07_shutdown_now_asks_tasks_to_stop_and_returns_the_queue() {
    watchdog(|| {
        let (pool, started, log) = (pool(3, 3, 300), Latch::new(2), Log::new());
        pool.execute(until_cancelled(&started)).unwrap();
        let obedient = pool.submit(until_cancelled(&started)).unwrap();
        let stubborn = hold(&pool, 1);
        started.wait();
        (0..300).for_each(|id| pool.execute(log.job(id)).unwrap());
        let returned = pool.shutdown_now();
        obedient.wait().unwrap();
        await_size(&pool, 1);
        assert!(log.get().is_empty() && !pool.is_terminated());
        returned.into_iter().for_each(Runnable::run);
        assert_eq!(log.get(), Vec::from_iter(0..300));
        stubborn.open();
    });
}

#[test]
fn rule_29_the_state_never_moves_back() {
    watchdog(|| {
        let (pool, gate) = held(4, RejectionPolicy::Abort);
        pool.execute(|| ()).unwrap();
        pool.shutdown();
        assert_eq!([(); 2].map(|()| pool.shutdown_now().len()), [1, 0]);
        gate.open();
        assert!(pool.await_termination(PATIENCE));
        pool.shutdown();
        assert!(pool.shutdown_now().is_empty() && pool.is_terminated());
    });
}

#[test]
fn rule_30_the_termination_hook_runs_once_before_waiters_wake() {
    watchdog(|| {
        for prestart in [false, true] {
            let (hook, log) = (Gate::new(), Log::new());
            let builder = sized(2, 2, 1).on_thread_exit(with!(log => move |_| log.push("exit")));
            let builder = builder.on_terminated(with!(hook, log => move || {
                hook.wait();
                log.push("terminated");
            }));
            let pool = builder.prestart(prestart).build().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| pool.shutdown());
                hook.await_arrivals(1);
                assert!(!pool.await_termination(ms(1)));
                hook.open();
                assert!(pool.await_termination(PATIENCE));
            });
            drop(pool);
            let expected = ["exit", "exit", "terminated"];
            assert_eq!(log.get(), expected[if prestart { 0 } else { 2 }..]);
        }
    });
}

#[test]
fn rule_31_awaiting_termination_does_not_begin_it() {
    watchdog(|| {
        let pool = pool(1, 1, 1);
        assert!(!pool.await_termination(ms(5)) && !pool.is_shutdown());
        pool.shutdown();
        assert!(pool.await_termination(Duration::ZERO));
    });
}

#[test]
fn difference_19_awaiting_ones_own_termination_fails_at_once() {
    watchdog(|| {
        let pool = Arc::new(pool(1, 1, 1));
        let task = pool.submit(with!(pool => move || {
            pool.shutdown();
            pool.await_termination(Duration::MAX)
        }));
        assert!(!task.unwrap().wait().unwrap());
    });
}

#[test]
fn dropping_the_pool_finishes_its_work_and_its_threads() {
    watchdog(|| {
        thread_local!(static LOCAL: std::cell::OnceCell<CountOnDrop> = const { std::cell::OnceCell::new() });
        let (ran, ended) = (Counter::new(), Counter::new());
        let start =
            with!(ended => move |_| LOCAL.with(|local| local.set(ended.on_drop()).unwrap()));
        let pool = sized(4, 4, 1000).on_thread_start(start).build().unwrap();
        (0..1000).for_each(|_| pool.execute(ran.job()).unwrap());
        drop(pool);
        assert_eq!((ran.get(), ended.get()), (1000, 4));
    });
}

#[test]
fn dropped_by_its_own_task_a_pool_drains_by_itself() {
    watchdog(|| {
        let (log, gate) = (Log::new(), Gate::new());
        let pool = Arc::new(
            sized(1, 1, 4)
                .on_terminated(log.job("terminated"))
                .build()
                .unwrap(),
        );
        pool.execute(with!(pool, gate, log => move || {
            gate.wait();
            drop(Arc::into_inner(pool).unwrap());
            log.push("dropped");
        }))
        .unwrap();
        pool.execute(log.job("queued")).unwrap();
        drop(pool);
        gate.open();
        assert_eq!(log.first(3), ["dropped", "queued", "terminated"]);
    });
}
