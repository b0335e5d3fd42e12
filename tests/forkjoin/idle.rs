//! An idle pool makes no wake-ups, and a trickle of jobs makes few. The kernel does the counting.

use std::time::{Duration, Instant};
use std::{fs, thread};

use forkweave::{ForkJoinPool, blocking, join};
use rustix::time::{ClockId, clock_gettime};

use crate::common::{check_parallel_sum, hold_permits};
use crate::support::{Counter, Gate, Latch, in_own_process, wait_until};

/// How often the threads of this process have gone to sleep, leaving out the calling one.
fn sleeps_of_other_threads() -> u64 {
    let sleeps = |status: String| -> u64 {
        let mut lines = status.lines();
        let count = lines.find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    let own = rustix::thread::gettid().to_string();
    let threads = fs::read_dir("/proc/self/task").unwrap().map(Result::unwrap);
    threads
        .filter(|thread| thread.file_name() != *own)
        // A thread may exit between the listing and the read.
        .filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok())
        .map(sleeps)
        .sum()
}

fn cpu_time_of_other_threads() -> Duration {
    let [own, all] = [ClockId::ThreadCPUTime, ClockId::ProcessCPUTime]
        .map(|clock| Duration::try_from(clock_gettime(clock)).unwrap());
    all.saturating_sub(own)
}

/// Whether every other thread sleeps through the whole of `period`.
fn is_quiet_for(period: Duration) -> bool {
    let (sleeps, cpu_time) = (sleeps_of_other_threads(), cpu_time_of_other_threads());
    thread::sleep(period);
    sleeps_of_other_threads() == sleeps && cpu_time_of_other_threads() < cpu_time + period / 100
}

fn await_quiet() {
    wait_until("the pool is quiet", || {
        is_quiet_for(Duration::from_millis(100))
    });
}

fn pool_after_a_burst() -> ForkJoinPool {
    let pool = ForkJoinPool::new(4).unwrap();
    hold_permits(&pool, 4).open();
    pool.install(|| check_parallel_sum(100_000));
    await_quiet();
    pool
}

#[test]
fn an_idle_pool_never_wakes() {
    in_own_process(|| {
        let _pool = pool_after_a_burst();
        assert!(is_quiet_for(Duration::from_secs(2)));
    });
}

#[test]
fn spare_and_urgent_threads_go_quiet_too() {
    in_own_process(|| {
        let (pool, all) = (ForkJoinPool::new(1).unwrap(), Latch::new(2));
        pool.join(|| blocking(|| all.meet()), || all.meet());
        let gate = hold_permits(&pool, 1);
        pool.spawn_urgent(move || gate.open()).wait().unwrap();
        await_quiet();
    });
}

#[test]
fn waiters_and_thieves_sleep_through_a_long_leaf() {
    in_own_process(|| {
        let (pool, gate) = (ForkJoinPool::new(4).unwrap(), Gate::new());
        let leaf = gate.clone();
        let task = pool.spawn(move || join(|| leaf.await_arrivals(1), leaf.job()));
        gate.await_arrivals(1);
        await_quiet();
        gate.open();
        task.wait().unwrap();
    });
}

#[test]
fn a_trickle_of_jobs_wakes_few_workers() {
    const JOBS: usize = 200;
    in_own_process(|| {
        let (pool, runs) = (pool_after_a_burst(), Counter::new());
        let (sleeps, cpu_time, start) = (
            sleeps_of_other_threads(),
            cpu_time_of_other_threads(),
            Instant::now(),
        );
        for _ in 0..JOBS {
            pool.spawn(runs.job());
            thread::sleep(Duration::from_millis(10));
        }
        wait_until("every job has run", || runs.get() == JOBS);
        let wakes = sleeps_of_other_threads() - sleeps;
        assert!(wakes <= 2 * JOBS as u64, "{wakes} wake-ups");
        assert!(cpu_time_of_other_threads() - cpu_time < start.elapsed() / 10);
    });
}
