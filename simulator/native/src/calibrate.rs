//! Measuring the simulator's costs, on the first two cores that the process may use.

use std::error::Error;
use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::Parker;
use rustix::thread::{CpuSet, MembarrierCommand, membarrier, sched_getaffinity, sched_setaffinity};

use crate::host::{median, time, work};
use crate::workloads::REST;

const SAMPLES: usize = 201;

/// Prints them as options for `simulate`.
pub fn main() -> Result<(), Box<dyn Error>> {
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU)
        .filter(|&core| allowed.is_set(core))
        .collect();
    let [here, there, ..] = cores[..] else {
        return Err("two cores are needed".into());
    };
    membarrier(MembarrierCommand::RegisterPrivateExpedited)?;
    let print = |name, nanos: f64| println!("--cost {name}={nanos:.1}");
    work(Duration::from_millis(10));

    print("hit", hit());
    print("spawn", spawn());
    let (to_pin, to_unpin) = affinity_calls(here, &allowed);
    print("pin", to_pin);
    print("unpin", to_unpin);
    pin(here);
    let word = AtomicU64::new(0);
    print("atomic", each(|| _ = black_box(&word).fetch_add(1, SeqCst)));
    print("allocation", each(|| drop(black_box(Box::new([0_u8; 64])))));
    print("clock", each(|| _ = black_box(Instant::now())));
    print("pause", each(spin_loop));
    let system_call = each(thread::yield_now);
    print("system_call", system_call);
    print("context_switch", yield_with_switch(here) - system_call);
    print("transfer_cache", transfer(there));
    let (call, latency) = wake_up(there, REST);
    print("wake_call", call);
    print("wake_latency", latency);
    print(
        "wake_latency_brief",
        wake_up(there, Duration::from_micros(50)).1,
    );
    const NAP: Duration = Duration::from_micros(100);
    print(
        "timer_slack",
        median(SAMPLES, || time(|| thread::sleep(NAP))) - NAP.as_nanos() as f64,
    );
    let (to_caller, to_others) = barrier(there);
    print("barrier", to_caller);
    print("interrupt", to_others);
    Ok(())
}

fn each(mut f: impl FnMut()) -> f64 {
    median(SAMPLES, || time(|| (0..200).for_each(|_| f()))) / 200.0
}

fn pin(core: usize) {
    let mut mask = CpuSet::new();
    mask.set(core);
    sched_setaffinity(None, &mask).expect("the core is allowed");
}

/// Runs `measure` while a thread on `core` repeats `step`.
fn beside<R>(core: usize, mut step: impl FnMut() + Send, measure: impl FnOnce() -> R) -> R {
    let is_done = CachePadded::new(AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            pin(core);
            while !is_done.load(SeqCst) {
                step();
            }
        });
        thread::sleep(Duration::from_millis(10));
        let result = measure();
        is_done.store(true, SeqCst);
        result
    })
}

/// A sixth of an unstolen `join`, which makes six accesses.
fn hit() -> f64 {
    fn tree(depth: u32) {
        if black_box(depth) > 0 {
            forkweave::join(|| tree(depth - 1), || tree(depth - 1));
        }
    }
    let pool = forkweave::ForkJoinPool::new(1).expect("the pool starts");
    pool.install(|| median(SAMPLES, || time(|| tree(14)))) / f64::from(6 << 14)
}

fn spawn() -> f64 {
    median(SAMPLES, || {
        let mut child = None;
        let took = time(|| child = Some(thread::spawn(|| ())));
        child.map(thread::JoinHandle::join);
        took
    })
}

/// The calls that the library makes before and after a sleep.
fn affinity_calls(core: usize, allowed: &CpuSet) -> (f64, f64) {
    let ask = || _ = black_box(sched_getaffinity(None));
    let to_pin = || {
        ask();
        pin(core);
    };
    let to_unpin = || {
        ask();
        ask();
        sched_setaffinity(None, allowed).expect("it was the thread's mask");
    };
    let before = median(SAMPLES, || (time(to_pin), to_unpin()).0);
    (before, median(SAMPLES, || (to_pin(), time(to_unpin)).1))
}

/// Half of a yield to a thread that yields straight back.
fn yield_with_switch(own_core: usize) -> f64 {
    beside(own_core, thread::yield_now, || each(thread::yield_now)) / 2.0
}

/// A round trip is four transfers: each side takes the line to write it, and the other reads it back.
fn transfer(other_core: usize) -> f64 {
    let turn = CachePadded::new(AtomicU64::new(0));
    let answer = || {
        if turn.load(SeqCst) == 1 {
            turn.store(0, SeqCst);
        }
    };
    let ask = || {
        turn.store(1, SeqCst);
        while turn.load(SeqCst) == 1 {}
    };
    beside(other_core, answer, || each(ask)) / 4.0
}

/// For a thread that has been `asleep` for so long: the call's time, and the time until it runs.
fn wake_up(other_core: usize, asleep: Duration) -> (f64, f64) {
    let (parker, is_awake) = (Parker::new(), &AtomicBool::new(false));
    let waker = parker.unparker().clone();
    let sleep = move || {
        parker.park_timeout(Duration::from_millis(100));
        is_awake.store(true, SeqCst);
    };
    let wake = || {
        work(asleep);
        is_awake.store(false, SeqCst);
        let call = time(|| waker.unpark());
        (call, call + time(|| while !is_awake.load(SeqCst) {}))
    };
    beside(other_core, sleep, || {
        (median(SAMPLES, || wake().0), median(SAMPLES, || wake().1))
    })
}

/// The call's time, and how much progress a thread that computes loses to it.
fn barrier(other_core: usize) -> (f64, f64) {
    const CALLS: u32 = 200;
    let steps = CachePadded::new(AtomicU64::new(0));
    let compute = || _ = steps.fetch_add(1, SeqCst);
    let call = || membarrier(MembarrierCommand::PrivateExpedited).expect("it is registered");
    // The time that `f` takes, and the other thread's steps meanwhile.
    let observe = |f: &dyn Fn()| {
        let before = steps.load(SeqCst);
        (time(f), (steps.load(SeqCst) - before) as f64)
    };
    let loss = || {
        let (calm, calm_steps) = observe(&|| work(Duration::from_millis(1)));
        let (took, steps) = observe(&|| (0..CALLS).for_each(|_| call()));
        (took - steps * calm / calm_steps) / f64::from(CALLS)
    };
    beside(other_core, compute, || {
        (median(SAMPLES, || time(call)), median(51, loss))
    })
}
