//! Which thread runs what.

use std::sync::mpsc;
use std::thread;

use rayon::prelude::*;

use crate::support::{Counter, Gate, Latch, watchdog};
use crate::{pool, stolen, thread_id};

#[test]
fn work_runs_only_on_workers_whose_indices_never_change() {
    watchdog(|| {
        let pool = pool(3);
        let workers = pool.broadcast(|_| thread_id());
        let check = || assert_eq!(workers[pool.current_thread_index().unwrap()], thread_id());
        let call_in = || {
            for _ in 0..200 {
                pool.join(check, || forkweave::blocking(check));
                pool.install(|| (0..64).into_par_iter().for_each(|_| check()));
                pool.in_place_scope(|s| s.spawn(|_| check()));
                pool.in_place_scope_fifo(|s| s.spawn_fifo(|_| check()));
            }
        };
        thread::scope(|s| (0..4).for_each(|_| _ = s.spawn(call_in)));
    });
}

#[test]
fn a_pool_answers_only_about_its_own_threads() {
    let (ours, other) = (pool(1), pool(1));
    let ask = || {
        let pending = ours.current_thread_has_pending_tasks();
        let yields = (ours.yield_now(), ours.yield_local());
        (ours.current_thread_index(), pending, yields)
    };
    let idle = Some(rayon::Yield::Idle);
    assert_eq!(ask(), (None, None, (None, None)));
    assert_eq!(other.install(ask), (None, None, (None, None)));
    assert_eq!(ours.install(ask), (Some(0), Some(false), (idle, idle)));
}

#[test]
fn only_an_in_place_scope_runs_its_body_on_the_caller() {
    let outside = (thread_id(), None);
    let place = || (thread_id(), rayon::current_thread_index());
    assert_eq!(rayon::in_place_scope(|_| place()), outside);
    assert_eq!(rayon::in_place_scope_fifo(|_| place()), outside);
    assert!(rayon::scope(|_| place()).1.is_some());
    assert!(rayon::scope_fifo(|_| place()).1.is_some());
}

#[test]
fn migrated_tells_the_truth() {
    watchdog(|| {
        let moved = || rayon::join_context(|a| a.migrated(), |b| b.migrated());
        assert_eq!(moved(), (true, true));
        assert_eq!(pool(1).install(moved), (false, false));
        let both = Latch::new(2);
        let meet = |context: rayon::FnContext| {
            both.meet();
            context.migrated()
        };
        let moved = pool(2).install(|| rayon::join_context(meet, meet));
        assert_eq!(moved, (false, true));
    });
}

#[test]
fn a_worker_runs_its_pools_jobs_while_it_waits_on_another_pool() {
    watchdog(|| {
        let (first, second) = (pool(1), pool(1));
        let (spawned, forked) = (Latch::new(1), Latch::new(1));
        first.install(|| {
            let signal = spawned.clone();
            rayon::spawn(move || signal.count_down());
            second.install(|| spawned.wait());
            rayon::join(|| second.install(|| forked.wait()), || forked.count_down());
            second.in_place_scope(|s| s.spawn(|_| first.install(|| ())));
            assert_eq!(second.install(|| first.install(thread_id)), thread_id());
        });
    });
}

#[test]
fn stolen_work_may_call_back_through_another_pool() {
    watchdog(|| {
        let (first, second) = (pool(2), pool(1));
        let round_trip = || second.install(|| first.install(rayon::current_num_threads));
        assert_eq!(first.install(|| stolen(round_trip)), 2);
    });
}

#[test]
fn drop_does_not_wait_and_loses_nothing() {
    watchdog(|| {
        let (exit, exits) = mpsc::channel();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(2)
            .exit_handler(move |index| exit.send(index).unwrap())
            .build()
            .unwrap();
        let (held, runs) = (Gate::new(), Counter::new());
        for _ in 0..100 {
            let (wait, run) = (held.job(), runs.job());
            pool.spawn(move || {
                wait();
                rayon::spawn_fifo(run);
            });
        }
        drop(pool);
        held.open();
        // The channel closes only once the handler has been freed.
        assert_eq!(exits.iter().count(), 2);
        assert_eq!(runs.get(), 100);
    });
}

#[test]
fn deep_recursion_grows_the_stack() {
    fn depth(levels: u32) -> u32 {
        match levels {
            0 => 0,
            _ => rayon::join(|| depth(levels - 1), || ()).0 + 1,
        }
    }
    assert_eq!(pool(2).install(|| depth(100_000)), 100_000);
}
