//! Timers that are cancelled, as most timeouts are, and timers that fire.

use std::time::Duration;

use forkweave::executor::ScheduledExecutor;

use crate::harness::{Contender, FORKWEAVE, Group, threads};
use crate::throughput::{Countdown, ticks};

const TIMERS: u64 = 1_000_000;

pub fn describe(group: &mut Group<'_>) {
    group.workload("schedule and cancel a million timers", |workload| {
        workload.compare([on_forkweave(), on_tokio()]);
    });
    group.workload("timers that fire within 2 ms", |workload| {
        let delay = |number| Duration::from_micros(number * 7919 % 2000);
        let (pool, runtime) = (ScheduledExecutor::new(threads()).unwrap(), runtime());
        let ours = ticks(FORKWEAVE, move |number, countdown| {
            pool.schedule(delay(number), || countdown.tick()).unwrap();
        });
        let tokio = ticks("tokio", move |number, countdown| {
            runtime.spawn(async move {
                tokio::time::sleep(delay(number)).await;
                countdown.tick();
            });
        });
        workload.compare([ours, tokio]);
    });
}

/// Ticks when its timer is freed.
struct Payload(&'static Countdown);

impl Drop for Payload {
    fn drop(&mut self) {
        self.0.tick();
    }
}

/// Scattered over the second hour from now.
fn delays() -> impl Iterator<Item = Duration> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..TIMERS).map(move |_| Duration::from_millis(random.u64(3_600_000..7_200_000)))
}

fn contender<H>(
    name: &'static str,
    schedule: impl Fn(Duration, Payload) -> H + 'static,
    cancel: impl Fn(H) + 'static,
) -> Contender<'static> {
    let countdown = Countdown::leaked();
    Contender::new(name, (), move || {
        countdown.expect(TIMERS, || {
            let timers = delays().map(|delay| schedule(delay, Payload(countdown)));
            Vec::from_iter(timers).into_iter().for_each(&cancel);
        });
    })
}

fn on_forkweave() -> Contender<'static> {
    let pool = ScheduledExecutor::new(threads()).unwrap();
    let schedule = move |delay, payload| pool.schedule(delay, || drop(payload)).unwrap();
    contender(FORKWEAVE, schedule, |timer| assert!(timer.cancel()))
}

pub fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(threads())
        .enable_time()
        .build()
        .unwrap()
}

fn on_tokio() -> Contender<'static> {
    let runtime = runtime();
    let schedule = move |delay, payload| {
        runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            drop(payload);
        })
    };
    contender("tokio", schedule, |timer| timer.abort())
}
