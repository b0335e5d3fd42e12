//! What a pool costs when it has little or nothing to do.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use crate::harness::{Contender, Group, Unit, process_cpu_time, threads};
use crate::pools::{CAPACITY, Pool, for_each_pool};
use crate::throughput::Countdown;

pub fn describe(group: &mut Group<'_>) {
    group.workload("CPU in 50 ms of idleness", |workload| {
        workload.compare_figures(Unit::Seconds, for_each_pool!(idle()));
    });
    group.workload("CPU for one tiny job a millisecond", |workload| {
        workload.compare_figures(Unit::Seconds, for_each_pool!(trickle()));
    });
    group.workload("build, use every thread, drop", |workload| {
        workload.compare(for_each_pool!(lifetime()));
    });
}

/// A pool whose threads have all started, for some start them on demand.
fn warm<P: Pool>() -> P {
    let pool = P::new(CAPACITY);
    let all = Arc::new(Barrier::new(threads() + 1));
    for all in std::iter::repeat_n(Arc::clone(&all), threads()) {
        pool.execute(move || _ = all.wait());
    }
    all.wait();
    pool
}

/// The whole process's CPU time during `work`, which includes the caller's own sleeps.
fn cpu_seconds(work: impl FnOnce()) -> f64 {
    let before = process_cpu_time();
    work();
    (process_cpu_time() - before).as_secs_f64()
}

fn idle<P: Pool>() -> Contender<'static> {
    Contender::figure(P::NAME, || {
        let _pool = warm::<P>();
        thread::sleep(Duration::from_millis(2));
        cpu_seconds(|| thread::sleep(Duration::from_millis(50)))
    })
}

fn trickle<P: Pool>() -> Contender<'static> {
    const JOBS: u64 = 50;
    let (pool, countdown) = (warm::<P>(), Countdown::leaked());
    Contender::figure(P::NAME, move || {
        let send = |_| {
            pool.execute(|| countdown.tick());
            thread::sleep(Duration::from_millis(1));
        };
        cpu_seconds(|| countdown.expect(JOBS, || (0..JOBS).for_each(send))) / JOBS as f64
    })
}

fn lifetime<P: Pool>() -> Contender<'static> {
    Contender::new(P::NAME, (), || drop(warm::<P>()))
}
