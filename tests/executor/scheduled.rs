//! Timers and periodic tasks.

use crate::fixtures::*;

fn timers(threads: usize) -> ScheduledExecutor {
    ScheduledExecutor::new(threads).unwrap()
}

fn hold_one(timers: &ScheduledExecutor) -> Gate {
    let gate = Gate::new();
    timers.execute(gate.job()).unwrap();
    gate.await_arrivals(1);
    gate
}

/// When the first runs of a fixed-rate task of `period` start, if the first one takes `stall`.
fn starts(missed: MissedTicks, period: Duration, stall: Duration) -> Vec<Duration> {
    let timers = ScheduledExecutor::builder()
        .missed_ticks(missed)
        .build()
        .unwrap();
    let (log, start, mut stall) = (Log::new(), Instant::now(), stall);
    let body = with!(log => move || {
        log.push(start.elapsed());
        thread::sleep(std::mem::take(&mut stall));
    });
    timers
        .schedule_at_fixed_rate(Duration::ZERO, period, body)
        .unwrap();
    log.first(4)
}

#[test]
fn rule_47_timers_are_unbounded_and_the_pool_is_not() {
    watchdog(|| {
        for (threads, size) in [(0, 1), (2, 2)] {
            let timers = timers(threads);
            (0..20_000).for_each(|_| _ = timers.schedule(HOUR, || ()).unwrap());
            assert_eq!(
                (timers.stats().pool_size, timers.stats().queue_depth),
                (size, 20_000)
            );
        }
        assert!(ScheduledExecutor::new(usize::MAX).is_err());
    });
}

#[test]
fn rule_48_a_task_never_starts_early() {
    watchdog(|| {
        let timers = timers(2);
        let tasks = [0, 9, 1, 5, 3].map(|delay| {
            let due = Instant::now() + ms(delay);
            timers
                .schedule(ms(delay), move || Instant::now() >= due)
                .unwrap()
        });
        assert!(tasks.into_iter().all(|task| task.wait().unwrap()));
        assert_eq!(timers.submit(|| 1).unwrap().wait().unwrap(), 1);
    });
}

#[test]
fn rule_49_tasks_leave_by_due_time_and_then_in_order() {
    watchdog(|| {
        let (timers, log) = (timers(1), Log::new());
        let gate = hold_one(&timers);
        for (delay, id) in [
            (3 * HOUR, 103),
            (HOUR, 101),
            (Duration::MAX, 104),
            (Duration::MAX, 105),
            (2 * HOUR, 102),
        ] {
            timers.schedule(delay, log.job(id)).unwrap();
        }
        (0..=100).for_each(|id| timers.execute(log.job(id)).unwrap());
        gate.open();
        log.first(101);
        timers.shutdown_now().into_iter().for_each(Runnable::run);
        assert_eq!(log.get(), Vec::from_iter(0..=105));
    });
}

#[test]
fn rule_50_a_period_is_above_zero() {
    watchdog(|| {
        let timers = timers(1);
        let rate = timers
            .schedule_at_fixed_rate(HOUR, ms(0), || ())
            .unwrap_err();
        let delay = timers
            .schedule_with_fixed_delay(HOUR, ms(0), || ())
            .unwrap_err();
        assert_eq!(
            [rate.reason(), delay.reason()],
            [RejectReason::ZeroPeriod; 2]
        );
    });
}

#[test]
fn rule_50_catching_up_runs_the_missed_ticks_first() {
    watchdog(|| {
        let builder = ScheduledExecutor::builder().missed_ticks(MissedTicks::CatchUp);
        let (timers, log, start) = (builder.build().unwrap(), Log::new(), Instant::now());
        let gate = hold_one(&timers);
        timers
            .schedule_at_fixed_rate(ms(0), ms(5), log.job("tick"))
            .unwrap();
        thread::sleep(ms(21));
        timers.execute(log.job("later")).unwrap();
        gate.open();
        assert_eq!(log.first(5), ["tick"; 5]);
        assert!(start.elapsed() >= ms(20));
        let on_time = starts(MissedTicks::CatchUp, ms(5), ms(0));
        assert!((0..).zip(on_time).all(|(run, start)| start >= ms(5) * run));
    });
}

#[test]
fn difference_10_missed_ticks_are_skipped_by_default() {
    watchdog(|| {
        let starts = starts(MissedTicks::default(), ms(10), ms(35));
        assert!(
            starts[1] >= ms(40) && starts[2] >= ms(50) && starts[3] >= ms(60),
            "{starts:?}"
        );
    });
}

#[test]
fn rule_51_a_fixed_delay_counts_from_the_end_of_a_run() {
    watchdog(|| {
        let (timers, log) = (timers(2), Log::new());
        let body = with!(log => move || {
            let start = Instant::now();
            thread::sleep(ms(4));
            log.push((start, Instant::now()));
        });
        timers
            .schedule_with_fixed_delay(ms(0), ms(5), body)
            .unwrap();
        assert!(
            log.first(4)
                .windows(2)
                .all(|runs| runs[1].0 >= runs[0].1 + ms(5))
        );
    });
}

#[test]
fn rule_52_runs_never_overlap_and_keep_their_state() {
    watchdog(|| {
        let builder = ScheduledExecutor::builder().threads(4).prestart(true);
        let timers = builder.missed_ticks(MissedTicks::CatchUp).build().unwrap();
        let (log, mut step) = (Log::new(), 0);
        let body = with!(log => move || for _ in 0..2 {
            log.push(step);
            step += 1;
            thread::yield_now();
        });
        timers
            .schedule_at_fixed_rate(ms(0), Duration::from_nanos(1), body)
            .unwrap();
        assert_eq!(log.first(200), Vec::from_iter(0..200));
    });
}

#[test]
fn rule_53_cancelling_ends_a_series_and_reaches_its_run() {
    watchdog(|| {
        let (timers, started, dropped) = (timers(1), Latch::new(1), Counter::new());
        let (log, guard) = (Log::new(), dropped.on_drop());
        let body = with!(log, started => move || {
            let _owned = &guard;
            until_cancelled(&started)();
            thread::sleep(ms(5));
            log.push("ended");
        });
        let series = timers
            .schedule_with_fixed_delay(ms(0), ms(1), body)
            .unwrap();
        started.wait();
        assert!(matches!(
            series.cancel_and_wait(),
            Err(TaskError::Cancelled)
        ));
        assert_eq!(log.get(), ["ended"]);
        wait_until("the closure is dropped", || dropped.get() == 1);
        assert_eq!((log.get().len(), timers.stats().queue_depth), (1, 0));
    });
}

#[test]
fn difference_09_a_periodic_panic_is_reported_once_and_ends_the_series() {
    watchdog(|| {
        let panics = Log::new();
        let timers = ScheduledExecutor::builder()
            .panic_handler(panics.panic_handler())
            .build()
            .unwrap();
        let fails_third = |name: &'static str| {
            let runs = Counter::new();
            let body = move || assert!(runs.increment() < 2, "{name}");
            timers.schedule_at_fixed_rate(ms(0), ms(1), body).unwrap()
        };
        assert_eq!(panic_of(fails_third("read").wait()), "read");
        let unread = fails_third("unread");
        panics.first(2);
        drop((unread, timers));
        assert_eq!(panics.get(), ["read", "unread"]);
    });
}

#[test]
fn rule_54_far_timers_are_freed_as_they_are_cancelled() {
    watchdog(|| {
        let (timers, dropped, ran) = (timers(2), Counter::new(), Counter::new());
        let schedule = |_| {
            let (guard, run) = (dropped.on_drop(), ran.job());
            timers.schedule(HOUR, move || (run(), guard)).unwrap()
        };
        assert!(
            Vec::from_iter((0..100_000).map(schedule))
                .iter()
                .all(Task::cancel)
        );
        assert_eq!(dropped.get(), 100_000);
        timers.schedule(ms(10), || ()).unwrap().wait().unwrap();
        let stats = timers.stats();
        assert_eq!(
            (ran.get(), stats.queue_depth, stats.cancelled),
            (0, 0, 100_000)
        );
        timers.shutdown();
        assert!(timers.await_termination(PATIENCE));
    });
}

#[test]
fn rule_55_shutdown_cancels_periodic_tasks_and_keeps_one_shots() {
    watchdog(|| {
        let timers = timers(2);
        let series = timers.schedule_at_fixed_rate(ms(0), ms(1), || ()).unwrap();
        let never = timers.schedule(Duration::MAX, || ()).unwrap();
        let once = timers.schedule(ms(20), || 1).unwrap();
        timers.shutdown();
        assert_eq!(
            timers.submit(|| ()).unwrap_err().reason(),
            RejectReason::ShutDown
        );
        [series, never].into_iter().for_each(assert_cancelled);
        assert_eq!(once.wait().unwrap(), 1);
        assert!(timers.await_termination(PATIENCE));
    });
}

#[test]
fn rule_55_each_default_has_a_switch() {
    watchdog(|| {
        let builder = ScheduledExecutor::builder().pending_at_shutdown(PendingTimers::Cancel);
        let (timers, log) = (
            builder.periodic_after_shutdown(true).build().unwrap(),
            Log::new(),
        );
        let series = timers
            .schedule_at_fixed_rate(ms(0), ms(1), log.job(()))
            .unwrap();
        let once = timers.schedule(HOUR, || ()).unwrap();
        timers.shutdown();
        assert_cancelled(once);
        log.first(log.get().len() + 3);
        assert!(series.cancel() && timers.await_termination(PATIENCE));
    });
}

#[test]
fn rule_55_shutdown_now_returns_both_kinds_unsettled() {
    watchdog(|| {
        let timers = timers(1);
        let tasks = [
            timers.schedule(HOUR, || ()).unwrap(),
            timers.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap(),
        ];
        let returned = timers.shutdown_now();
        assert!(returned.len() == 2 && !tasks.iter().any(Task::is_finished));
        drop(returned);
        tasks.into_iter().for_each(assert_discarded);
    });
}

#[test]
fn difference_20_a_distant_timer_need_not_hold_up_termination() {
    watchdog(|| {
        let timers = timers(1);
        let distant = timers.schedule(HOUR, || ()).unwrap();
        timers.shutdown_with(PendingTimers::Run);
        assert!(!timers.await_termination(ms(5)));
        timers.shutdown_with(PendingTimers::Cancel);
        assert_cancelled(distant);
        assert!(timers.await_termination(PATIENCE));
    });
}

#[test]
fn dropping_the_pool_runs_what_is_due_and_cancels_the_rest() {
    watchdog(|| {
        let timers = timers(1);
        let gate = hold_one(&timers);
        let [due, distant] = [ms(0), HOUR].map(|delay| timers.schedule(delay, || ()).unwrap());
        let dropper = thread::spawn(|| drop(timers));
        assert_cancelled(distant);
        gate.open();
        dropper.join().unwrap();
        assert!(due.is_finished() && due.wait().is_ok());
    });
}

#[test]
fn a_slow_task_delays_no_timer_while_a_worker_is_free() {
    watchdog(|| {
        for delays in [[1, 1, 1, 1], [1, 2, 3, 4], [8, 6, 4, 2]] {
            let (timers, together) = (timers(4), Latch::new(4));
            timers.schedule(HOUR, || ()).unwrap();
            let tasks = delays.map(|delay| {
                timers.schedule(ms(delay), with!(together => move || together.meet()))
            });
            assert!(tasks.into_iter().all(|task| task.unwrap().wait().is_ok()));
        }
    });
}

#[test]
fn the_only_worker_can_wait_for_a_timer() {
    watchdog(|| {
        let timers = Arc::new(timers(1));
        let outer = timers.submit(with!(timers => move || {
            let start = Instant::now();
            timers.schedule(ms(5), move || start.elapsed()).unwrap().wait().unwrap()
        }));
        assert!(outer.unwrap().wait().unwrap() >= ms(5));
    });
}
