//! The machine charges what its model says, repeats itself, and reports hangs.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use crate::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use crate::sync::{Mutex, Parker};
use crate::time::Instant;
use crate::{Activity, Config, Costs, Profile, measure, os, run, thread, work};

const MILLISECOND: Duration = Duration::from_millis(1);

/// A machine on which only the `named` costs matter.
fn config(cores: usize, named: &[(&str, f64)]) -> Config {
    let nanos = |name| {
        named
            .iter()
            .find(|cost| cost.0 == name)
            .map_or(0.001, |cost| cost.1)
    };
    Config {
        costs: Costs::from_fn(|cost| nanos(cost.name)),
        ..Config::new(cores)
    }
}

/// Runs `body` on a thread pinned to each of `cores`.
fn on_cores(config: Config, cores: &[usize], body: impl Fn() + Send + Sync + 'static) -> Profile {
    let (cores, body) = (cores.to_vec(), Arc::new(body));
    let start = move |core| {
        let body = Arc::clone(&body);
        thread::spawn(move || {
            os::set_affinity(Some(core));
            body();
        })
    };
    let main = move || {
        let threads: Vec<_> = cores.into_iter().map(start).collect();
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    };
    run(config, || measure(main).1).unwrap()
}

#[test]
fn threads_overlap_only_on_different_cores() {
    let elapsed = |cores| on_cores(config(4, &[]), cores, || work(10 * MILLISECOND)).elapsed;
    assert_eq!(elapsed(&[1, 2, 3]).as_millis(), 10);
    assert_eq!(elapsed(&[1, 1, 1]).as_millis(), 30);
}

#[test]
fn writers_queue_on_a_line_and_pay_by_distance() {
    let costs = [
        ("transfer_cache", 1e3),
        ("transfer_socket", 1e4),
        ("transfer_remote", 1e5),
    ];
    let micros = |cores| {
        let word = AtomicUsize::new(0);
        let add = move || {
            work(MILLISECOND);
            word.fetch_add(1, SeqCst);
        };
        (on_cores(config(128, &costs), cores, add).elapsed - MILLISECOND).as_micros()
    };
    assert_eq!(micros(&[1, 2]), 1);
    assert_eq!(micros(&[1, 2, 3, 4, 5]), 4);
    assert_eq!(micros(&[1, 8]), 10);
    assert_eq!(micros(&[1, 64]), 100);
}

#[test]
fn a_lock_admits_one_thread_at_a_time() {
    let lock = Mutex::new(());
    let hold = move || {
        let _guard = lock.lock();
        work(MILLISECOND);
    };
    let profile = on_cores(config(4, &[]), &[1, 2, 3], hold);
    assert_eq!(profile.elapsed.as_millis(), 3);
    assert_eq!(profile.lock_waits()[0].count, 2);
}

#[test]
fn barriers_take_turns_and_interrupt_running_cores() {
    let costs = [("barrier", 1e5), ("interrupt", 1e4)];
    let body = || match os::current_core() {
        1 => work(2 * MILLISECOND),
        _ => {
            work(MILLISECOND);
            os::process_barrier();
        }
    };
    let profile = on_cores(config(8, &costs), &[1, 2, 3], body);
    assert_eq!(profile.elapsed.as_micros(), 2020);
    assert_eq!(
        profile.time_in(Activity::Barriers).as_micros(),
        100 + 200 + 20
    );
}

#[test]
fn a_wake_up_costs_both_sides() {
    let main = || {
        let parker = Parker::new();
        let waker = parker.unparker().clone();
        let sleeper = thread::spawn(move || (parker.park(), Instant::now()).1);
        work(10 * MILLISECOND);
        let began = Instant::now();
        waker.unpark();
        (began.elapsed(), sleeper.join().unwrap() - began)
    };
    let costs = [("wake_call", 1e4), ("wake_latency", 1e5)];
    let (call, latency) = run(config(2, &costs), main).unwrap();
    assert_eq!(call.as_micros(), 10);
    assert!((75..=125).contains(&latency.as_micros()));
}

#[test]
fn the_seed_decides_a_run() {
    let elapsed = |seed| {
        let lock = Mutex::new(());
        let contend = move || (0..1000).for_each(|_| drop(lock.lock()));
        on_cores(
            Config {
                seed,
                ..Config::new(8)
            },
            &[1, 2, 3, 4],
            contend,
        )
        .elapsed
    };
    assert_eq!(elapsed(1), elapsed(1));
    assert_ne!(elapsed(1), elapsed(2));
}

#[test]
fn each_thread_has_its_own_thread_locals() {
    crate::thread_local! { static COUNT: Cell<u32> = Cell::new(0); }
    on_cores(config(4, &[]), &[1, 2, 3], || {
        assert_eq!(COUNT.replace(1), 0);
        work(MILLISECOND);
        assert_eq!(COUNT.get(), 1);
    });
}

#[test]
fn hangs_are_reported() {
    let config = Config {
        time_limit: MILLISECOND,
        ..Config::new(2)
    };
    assert!(
        run(config, || Parker::new().park())
            .unwrap_err()
            .is_deadlock
    );
    let spin = || {
        loop {
            crate::hint::spin_loop();
        }
    };
    assert!(!run(config, spin).unwrap_err().is_deadlock);
}
