//! Statistics, percentiles, the backlog callback and the `metrics` feature.

use crate::fixtures::*;

#[test]
fn statistics_show_the_backlog_and_hooks_may_read_them() {
    watchdog(|| {
        let (door, before, after) = (Backdoor::default(), Log::new(), Log::new());
        let reader = |log: &Log<usize>| with!(door, log => move || log.push(door.pool().unwrap().stats().active));
        let read_after = reader(&after);
        let pool = door.build(
            sized(2, 2, 8)
                .before_task(reader(&before))
                .after_task(move |_| read_after()),
        );
        let gate = hold(&pool, 2);
        (0..11).for_each(|_| _ = pool.execute(|| ()));
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queue_depth, stats.rejected), (2, 8, 3));
        assert_eq!(release(&pool, &gate).completed, 10);
        for log in [before.get(), after.get()] {
            assert!(log.len() == 10 && !log.contains(&0));
        }
    });
}

#[test]
fn percentiles_are_measured_only_on_request() {
    watchdog(|| {
        assert_eq!(pool(1, 1, 1).stats().queue_wait, None);
        let pool = sized(1, 1, 9).track_latency(true).build().unwrap();
        let gate = hold(&pool, 1);
        (0..9).for_each(|_| _ = pool.submit(|| ()).unwrap());
        thread::sleep(ms(20));
        let stats = release(&pool, &gate);
        let (waits, runs) = (stats.queue_wait.unwrap(), stats.run_time.unwrap());
        assert_eq!((waits.count, runs.count), (10, 10));
        assert!(waits.p50 >= ms(20) && runs.max >= ms(20) && runs.p50 < waits.p50);
    });
}

#[test]
fn the_backlog_callback_has_hysteresis() {
    watchdog(|| {
        let events = Log::new();
        let pool = sized(1, 1, 10).on_backlog(with!(events => move |event| events.push(event)));
        let pool = pool.build().unwrap();
        let cycle = [Backlog::High { depth: 8 }, Backlog::Cleared { depth: 4 }];
        for round in 0..2 {
            let gate = hold(&pool, 1);
            (0..7).for_each(|_| pool.execute(|| ()).unwrap());
            assert_eq!(events.get().len(), 2 * round);
            (0..5).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
            assert_eq!(events.get()[2 * round..], cycle[..1]);
            release(&pool, &gate);
            assert_eq!(events.get()[2 * round..], cycle);
        }
    });
}

#[test]
fn backlog_thresholds_must_be_reachable() {
    watchdog(|| {
        let watched = |capacity| sized(1, 1, capacity).on_backlog(|_| ());
        let impossible = [
            watched(0),
            watched(9).unbounded_queue(),
            watched(9).backlog_thresholds(10, 5),
            watched(9).backlog_thresholds(5, 5),
            sized(1, 1, 9).backlog_thresholds(5, 1),
        ];
        assert!(
            impossible
                .map(build_error)
                .iter()
                .all(|error| error.contains("backlog_thresholds"))
        );
        assert!(
            watched(9)
                .unbounded_queue()
                .backlog_thresholds(10, 0)
                .build()
                .is_ok()
        );
    });
}

#[cfg(feature = "metrics")]
#[test]
fn statistics_reach_the_metrics_recorder() {
    use std::collections::HashMap;
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicU64, Ordering};

    use metrics::{Key, KeyName, Metadata, SharedString, Unit};

    #[derive(Default)]
    struct Series(Mutex<HashMap<String, Arc<AtomicU64>>>);

    impl Series {
        fn cell(&self, key: &Key) -> Arc<AtomicU64> {
            let labels = key.labels().map(|label| label.value());
            let name = Vec::from_iter([key.name()].into_iter().chain(labels)).join(" ");
            Arc::clone(self.0.lock().unwrap().entry(name).or_default())
        }
    }

    impl metrics::Recorder for Series {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> metrics::Counter {
            metrics::Counter::from_arc(self.cell(key))
        }
        fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> metrics::Gauge {
            metrics::Gauge::from_arc(self.cell(key))
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> metrics::Histogram {
            metrics::Histogram::noop()
        }
    }

    let pool = sized(1, 1, 7)
        .name("orders")
        .track_latency(true)
        .build()
        .unwrap();
    (0..3).for_each(|_| pool.execute(|| thread::sleep(ms(1))).unwrap());
    at_rest(&pool);
    let series = Series::default();
    metrics::with_local_recorder(&series, || (0..2).for_each(|_| pool.publish_metrics()));
    let series = series.0.into_inner().unwrap();
    let read = |name| series[&format!("forkweave_executor_{name}")].load(Ordering::Relaxed);
    assert_eq!(read("completed_total orders"), 3);
    assert_eq!(f64::from_bits(read("queue_capacity orders")), 7.0);
    assert!(f64::from_bits(read("run_time_seconds orders 0.99")) >= 0.001);
}

#[test]
fn the_counters_account_for_every_task_of_racing_producers() {
    use RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    const EACH: usize = 2000;

    for policy in [Abort, Block, CallerRuns, Discard, DiscardOldest] {
        watchdog(move || {
            let pool = sized(1, 3, 5).rejection(policy).build().unwrap();
            let (ran, dropped) = (Counter::default(), Counter::default());
            let produce = || {
                for number in 0..EACH {
                    let guard = dropped.on_drop();
                    let job = with!(ran => move || drop((guard, ran.increment())));
                    match number % 4 {
                        0 => _ = pool.submit(job).map(|task| task.cancel()),
                        1 => _ = pool.with_key(number % 3).submit(job),
                        2 => _ = pool.with_priority(number as i32 % 3 - 1).execute(job),
                        _ => _ = pool.execute(job),
                    }
                }
            };
            thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(produce)));
            pool.shutdown();
            assert!(pool.await_termination(PATIENCE));

            let (stats, made) = (pool.stats(), 3 * EACH as u64);
            assert_eq!(dropped.get() as u64, made);
            assert_eq!(ran.get() as u64, stats.completed + stats.caller_ran);
            // A task may be both evicted by the pool and cancelled by its handle, and counts as each.
            let uncancelled = ran.get() as u64 + stats.rejected + stats.discarded;
            assert!(
                (uncancelled..=uncancelled + stats.cancelled).contains(&made),
                "{stats:?}"
            );
        });
    }
}
