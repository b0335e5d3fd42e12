//! The global pool. Each test has a process, and so a global pool, to itself.

use std::sync::mpsc;
use std::{env, thread};

use forkweave::{
    BuildError, ForkJoinPool, RecursiveTask, current_num_threads, current_thread_index, join,
    scope, spawn,
};

use crate::common::{Call, assert_mentions, check_parallel_sum};
use crate::support::{
    Counter, Gate, Latch, in_own_process, in_own_process_with_env, panic_message,
};

fn start_global(threads: usize) {
    ForkJoinPool::builder()
        .threads(threads)
        .name("global")
        .build_global()
        .unwrap();
}

#[test]
fn it_starts_on_first_use_from_many_threads_at_once() {
    in_own_process(|| {
        let start = Latch::new(8);
        thread::scope(|threads| {
            for _ in 0..8 {
                threads.spawn(|| {
                    start.meet();
                    check_parallel_sum(10_000);
                    assert_eq!(current_thread_index(), None);
                });
            }
        });
        assert_eq!(
            current_num_threads(),
            thread::available_parallelism().unwrap().get()
        );
    });
}

#[test]
fn it_can_be_configured_until_it_starts() {
    in_own_process(|| {
        assert!(ForkJoinPool::builder().threads(0).build_global().is_err());
        start_global(3);
        let again = ForkJoinPool::builder().threads(4).build_global();
        assert!(matches!(again, Err(BuildError::GlobalPoolStarted)));
        assert_eq!(current_num_threads(), 3);
    });
}

#[test]
fn first_use_ends_the_chance_to_configure_it() {
    in_own_process(|| {
        spawn(|| ()).wait().unwrap();
        let late = ForkJoinPool::builder().build_global();
        assert!(matches!(late, Err(BuildError::GlobalPoolStarted)));
    });
}

#[test]
fn a_fork_from_outside_goes_to_it() {
    in_own_process(|| {
        start_global(1);
        let (sender, names) = mpsc::channel();
        let forked = Call(move || sender.send(thread::current().name().map(str::to_owned))).fork();
        assert_eq!(names.recv().unwrap().as_deref(), Some("global-0"));
        forked.join().unwrap();
    });
}

#[test]
fn the_halves_of_a_free_join_meet() {
    in_own_process(|| {
        start_global(2);
        for _ in 0..200 {
            let both = Latch::new(2);
            join(|| both.meet(), || both.meet());
        }
    });
}

#[test]
fn a_free_join_runs_beside_a_full_pool_and_gets_help_later() {
    in_own_process(|| {
        start_global(1);
        let (gate, both) = (Gate::new(), Latch::new(2));
        spawn(gate.job());
        gate.await_arrivals(1);
        check_parallel_sum(1000);
        assert_eq!(
            join(current_thread_index, current_thread_index),
            (None, None)
        );
        join(|| (gate.open(), both.meet()), || both.meet());
    });
}

#[test]
fn a_thread_locals_destructor_may_use_it() {
    struct UseOnDrop(Counter);
    impl Drop for UseOnDrop {
        fn drop(&mut self) {
            check_parallel_sum(1000);
            scope(|scope| scope.spawn(|_| self.0.job()()));
            spawn(self.0.job()).wait().unwrap();
        }
    }
    thread_local!(static LOCAL: std::cell::OnceCell<UseOnDrop> = const { std::cell::OnceCell::new() });
    in_own_process(|| {
        let runs = Counter::new();
        // Destructors run in some order of first use, so try ours on both sides of the library's.
        for library_first in [false, true] {
            let value = UseOnDrop(runs.clone());
            let user = thread::spawn(move || {
                if library_first {
                    check_parallel_sum(100);
                }
                LOCAL.with(|local| _ = local.set(value));
                check_parallel_sum(100);
            });
            user.join().unwrap();
        }
        assert_eq!(runs.get(), 4);
    });
}

#[test]
fn the_environment_configures_it_whatever_the_case_and_spacing() {
    for (threads, pinning) in [("7", "off"), (" 7\t", " OFF "), ("7", "Auto")] {
        let variables = [
            ("FORKWEAVE_THREADS", threads),
            ("FORKWEAVE_PINNING", pinning),
        ];
        in_own_process_with_env(&variables, || assert_eq!(current_num_threads(), 7));
    }
}

#[test]
fn code_overrides_the_environment() {
    in_own_process_with_env(&[("FORKWEAVE_THREADS", "7")], || {
        start_global(3);
        assert_eq!(current_num_threads(), 3);
    });
}

#[test]
fn other_pools_ignore_the_environment() {
    in_own_process_with_env(
        &[("FORKWEAVE_THREADS", "junk"), ("FORKWEAVE_PINNING", "junk")],
        || {
            ForkJoinPool::builder()
                .build()
                .unwrap()
                .install(|| check_parallel_sum(100));
        },
    );
}

#[test]
fn junk_in_the_environment_is_named_by_the_error_and_by_the_panic() {
    for (name, value) in [
        ("FORKWEAVE_THREADS", "many"),
        ("FORKWEAVE_THREADS", "0"),
        ("FORKWEAVE_THREADS", "-2"),
        ("FORKWEAVE_THREADS", "1000000"),
        ("FORKWEAVE_THREADS", "99999999999999999999999"),
        ("FORKWEAVE_PINNING", "sideways"),
        ("FORKWEAVE_PINNING", "5000"),
    ] {
        in_own_process_with_env(&[(name, value), ("JUNK_VARIABLE", name)], || {
            let name = env::var("JUNK_VARIABLE").unwrap();
            let error = ForkJoinPool::builder()
                .build_global()
                .unwrap_err()
                .to_string();
            assert_mentions(&error, &[&name, &env::var(&name).unwrap()]);
            assert_mentions(&panic_message(|| join(|| (), || ())), &[&error]);
            assert_mentions(&panic_message(|| spawn(|| ())), &[&error]);
        });
    }
}
