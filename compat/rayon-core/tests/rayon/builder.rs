//! Starting and stopping threads.

use std::error::Error;
use std::sync::mpsc;
use std::{io, thread};

use rayon::prelude::*;
use rayon::{ThreadPoolBuilder, current_thread_index};

use crate::support::{Counter, Latch, in_own_process, watchdog};
use crate::thread_id;

#[test]
fn the_public_types_cross_threads_as_rayons_do() {
    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<rayon::ThreadPool>();
    shared::<rayon::ThreadPoolBuildError>();
    shared::<rayon::Scope<'_>>();
    shared::<rayon::ScopeFifo<'_>>();
    sent::<rayon::ThreadBuilder>();
}

#[test]
fn debug_output_names_the_scheduler() {
    assert!(format!("{:?}", ThreadPoolBuilder::new()).contains("forkweave"));
}

#[test]
fn handlers_run_as_members_of_the_pool() {
    watchdog(|| {
        let (log, events) = mpsc::channel();
        let handler = move |index| {
            let sum: usize = (0..100_usize).into_par_iter().sum();
            let seen = (current_thread_index(), rayon::current_num_threads(), sum);
            log.send((index, seen)).unwrap();
        };
        let builder = ThreadPoolBuilder::new().num_threads(3);
        drop(
            builder
                .start_handler(handler.clone())
                .exit_handler(handler)
                .build(),
        );
        let mut events = Vec::from_iter(events);
        events.sort();
        let expected = [0, 0, 1, 1, 2, 2].map(|index| (index, (Some(index), 3, 4950)));
        assert_eq!(events, expected);
    });
}

#[test]
fn a_spawn_handler_gets_each_workers_settings_and_may_start_it_late() {
    watchdog(|| {
        let mut workers = Vec::new();
        let pool = ThreadPoolBuilder::new()
            .num_threads(3)
            .thread_name(|index| format!("w{index}"))
            .stack_size(1 << 20)
            .spawn_handler(|worker| {
                workers.push(worker);
                Ok(())
            })
            .build()
            .unwrap();
        for (index, worker) in workers.iter().enumerate() {
            assert_eq!(worker.index(), index);
            assert_eq!(worker.name(), Some(&*format!("w{index}")));
            assert_eq!(worker.stack_size(), Some(1 << 20));
        }
        thread::scope(|s| {
            let middle = workers.remove(1);
            s.spawn(|| middle.run());
            assert_eq!(pool.install(current_thread_index), Some(1));
            for worker in workers {
                s.spawn(|| worker.run());
            }
            assert_eq!(pool.broadcast(|context| context.index()), [0, 1, 2]);
            drop(pool);
        });
    });
}

#[test]
fn a_failed_spawn_is_reported_and_stops_the_other_threads() {
    watchdog(|| {
        let mut threads = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(4).use_current_thread();
        let built = builder
            .spawn_handler(|worker| {
                if worker.index() == 3 {
                    return Err(io::Error::other("no room"));
                }
                threads.push(thread::spawn(|| worker.run()));
                Ok(())
            })
            .build();
        assert_eq!(built.unwrap_err().source().unwrap().to_string(), "no room");
        assert_eq!(current_thread_index(), None);
        assert_eq!(
            threads.into_iter().flat_map(|thread| thread.join()).count(),
            2
        );
    });
}

#[test]
fn a_scoped_pool_has_finished_when_it_returns() {
    watchdog(|| {
        let (runs, exits) = (Counter::new(), Counter::new());
        let wrapper = |worker: rayon::ThreadBuilder| {
            worker.run();
            assert_eq!(current_thread_index(), None);
            exits.increment();
        };
        let builder = ThreadPoolBuilder::new().num_threads(3);
        let built = builder.build_scoped(wrapper, |pool| pool.spawn(runs.job()));
        assert!(built.is_ok());
        assert_eq!((runs.get(), exits.get()), (1, 3));
    });
}

#[test]
fn too_many_threads_are_reduced_to_the_maximum() {
    let builder = ThreadPoolBuilder::new().num_threads(usize::MAX);
    let pool = builder.spawn_handler(|_| Ok(())).build().unwrap();
    assert_eq!(pool.current_num_threads(), rayon::max_num_threads());
}

#[test]
fn the_current_thread_becomes_worker_zero_and_runs_no_handler() {
    watchdog(|| {
        let (log, started) = mpsc::channel();
        let builder = || ThreadPoolBuilder::new().num_threads(2).use_current_thread();
        let pool = builder().start_handler(move |index| log.send(index).unwrap());
        let pool = pool.build().unwrap();
        assert_eq!(pool.current_thread_index(), Some(0));
        assert_eq!(pool.install(thread_id), thread_id());
        assert!(builder().build().is_err());

        // The other worker serves this thread while it blocks, and serves outsiders too.
        assert_eq!(crate::stolen(current_thread_index), Some(1));
        let ran = Latch::new(1);
        let signal = ran.clone();
        rayon::spawn(move || signal.count_down());
        ran.wait();
        let outsider = thread::scope(|s| s.spawn(|| pool.install(current_thread_index)).join());
        assert_eq!(outsider.unwrap(), Some(1));

        assert_eq!(rayon::broadcast(|_| thread_id())[0], thread_id());
        assert_eq!(Vec::from_iter(started.try_iter()), [1]);
    });
}

#[test]
fn the_global_pool_is_built_once_and_a_failure_does_not_count() {
    in_own_process(|| {
        let refusing = ThreadPoolBuilder::new().spawn_handler(|_| Err(io::Error::other("no")));
        assert!(refusing.build_global().is_err());
        ThreadPoolBuilder::new()
            .num_threads(5)
            .build_global()
            .unwrap();
        assert!(ThreadPoolBuilder::new().build_global().is_err());
        assert!(forkweave::ForkJoinPool::builder().build_global().is_err());
        assert_eq!(rayon::current_num_threads(), 5);
        assert_eq!(forkweave::current_num_threads(), 5);
    });
}
