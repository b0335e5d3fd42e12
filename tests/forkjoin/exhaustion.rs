//! Endless recursion ends in one kind of panic, promptly, and takes nothing else with it.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use forkweave::{ForkJoinPool, RecursiveTask, StackExhausted, TaskError, WaitError};
use forkweave::{invoke_all, join, par, scope, spawn, try_join};

use crate::common::{Call, assert_mentions, check_parallel_sum, fail, on_worker};
use crate::support::{Counter, Latch, PATIENCE, in_own_process, panic_message, watchdog};

fn limited(threads: usize, bytes: usize) -> ForkJoinPool {
    let builder = ForkJoinPool::builder().threads(threads);
    builder.max_stack_growth(bytes).build().unwrap()
}

/// Runs `f` in a frame of some size, so that the tests have fewer frames to unwind.
#[inline(never)]
fn padded<R>(f: impl FnOnce() -> R) -> R {
    let mut frame = [0_u8; 4096];
    black_box(&mut frame);
    (f(), black_box(&mut frame)).0
}

fn joins() {
    padded(|| join(joins, joins));
}

/// It must end in a panic that names the limit, and leave nothing running.
fn check_runaway(runaway: fn()) {
    watchdog(move || {
        for threads in [1, 2, 16] {
            let pool = limited(threads, 2 << 20);
            let payload = catch_unwind(|| pool.install(runaway)).unwrap_err();
            let exhausted = payload.downcast_ref::<StackExhausted>().unwrap();
            assert_mentions(&exhausted.to_string(), &["max_stack_growth"]);
            pool.install(|| check_parallel_sum(1000));
        }
    });
}

#[test]
fn runaway_joins_end() {
    check_runaway(joins);
}

#[test]
fn runaway_try_joins_end() {
    fn tries() -> Result<(), ()> {
        padded(|| try_join(tries, tries).map(drop))
    }
    check_runaway(|| _ = tries());
}

#[test]
fn a_runaway_chain_of_scopes_ends() {
    fn scopes() {
        padded(|| scope(|scope| scope.spawn(|_| scopes())));
    }
    check_runaway(scopes);
}

#[test]
fn a_runaway_tree_of_scopes_ends() {
    fn scopes() {
        padded(|| scope(|scope| (0..2).for_each(|_| scope.spawn(|_| scopes()))));
    }
    check_runaway(scopes);
}

#[test]
fn a_runaway_tree_of_forks_ends() {
    fn forks() {
        let (a, b) = (Call(forks).fork(), Call(forks).fork());
        padded(|| (a.join(), b.join()));
    }
    check_runaway(forks);
}

#[test]
fn a_runaway_tree_of_scoped_forks_ends() {
    fn forks() {
        scope(|scope| {
            let (a, b) = (scope.fork(Call(forks)), scope.fork(Call(forks)));
            padded(|| (a.join(), b.join()));
        });
    }
    check_runaway(forks);
}

#[test]
fn runaway_lists_and_loops_end() {
    fn lists() {
        padded(|| invoke_all([Call(lists), Call(lists)]));
    }
    fn loops() {
        padded(|| par::for_each(0..3, |_| loops()));
    }
    check_runaway(lists);
    check_runaway(loops);
}

#[test]
fn a_runaway_chain_of_waits_ends() {
    fn waits() {
        if let Err(TaskError::Panicked(panic)) = padded(|| spawn(waits).wait()) {
            panic.resume();
        }
    }
    watchdog(|| {
        let pool = limited(1, 2 << 20);
        assert_mentions(
            &panic_message(|| pool.install(waits)),
            &["max_stack_growth"],
        );
    });
}

#[test]
fn a_pools_threads_share_one_limit_for_recursion() {
    /// Calls `bottom` about 10 MiB down.
    fn descend(levels: usize, bottom: &(dyn Fn() + Sync)) {
        let mut frame = [0_u8; 32 << 10];
        black_box(&mut frame);
        match levels {
            0 => bottom(),
            _ => scope(|_| descend(levels - 1, bottom)),
        }
        black_box(&mut frame);
    }
    watchdog(|| {
        let pool = limited(2, 16 << 20);
        let attempt = || catch_unwind(|| descend(320, &|| ())).is_ok();
        assert!(on_worker(&pool, attempt));
        pool.install(|| descend(320, &|| assert!(!on_worker(&pool, attempt))));
        assert!(on_worker(&pool, attempt));
    });
}

#[test]
fn a_runaway_touches_no_spawned_task() {
    watchdog(|| {
        let (pool, runs) = (limited(1, 2 << 20), Counter::new());
        let drop_a_handle = || (spawn(runs.job()), joins());
        assert!(catch_unwind(|| pool.install(drop_a_handle)).is_err());
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_runaway_that_was_caught_does_not_colour_a_later_panic() {
    watchdog(|| {
        let (pool, runs) = (limited(1, 2 << 20), Counter::new());
        pool.install(|| {
            let earlier = Call(runs.job()).fork();
            assert!(catch_unwind(joins).is_err());
            assert!(catch_unwind(AssertUnwindSafe(|| (earlier, fail("unrelated")))).is_err());

            let _kept = catch_unwind(joins);
            let later = Call(runs.job()).fork();
            assert!(catch_unwind(AssertUnwindSafe(|| (later, fail("unrelated")))).is_err());
        });
        drop(pool);
        assert_eq!(runs.get(), 2);
    });
}

#[test]
fn a_panic_that_quotes_a_runaway_is_an_ordinary_one() {
    watchdog(|| {
        let (pool, runs) = (limited(1, 2 << 20), Counter::new());
        let quotation = panic_message(|| pool.install(joins));
        let quote = || resume_unwind(Box::new(quotation));
        assert!(catch_unwind(|| pool.join(quote, runs.job())).is_err());
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_runaway_that_is_caught_within_a_join_spares_its_other_half() {
    watchdog(|| {
        let (pool, meeting) = (limited(4, 2 << 20), Latch::new(2));
        let outcome = Mutex::new(None);
        let catch = || *outcome.lock().unwrap() = Some(catch_unwind(joins).is_err());
        pool.join(|| (catch(), meeting.meet()), || meeting.meet());
        assert_eq!(outcome.into_inner().unwrap(), Some(true));
    });
}

#[test]
fn a_destructor_may_use_the_pool_while_a_runaway_unwinds() {
    struct UsesPool;
    impl Drop for UsesPool {
        fn drop(&mut self) {
            assert_eq!(join(|| 1, || spawn(|| 2).wait().unwrap()), (1, 2));
        }
    }
    fn guarded() {
        let _guard = UsesPool;
        padded(|| join(guarded, || ()));
    }
    check_runaway(guarded);
}

#[test]
fn a_runaway_that_forks_and_computes_directly_panics() {
    fn computes() {
        let fork = Call(|| ()).fork();
        padded(computes);
        fork.join();
    }
    watchdog(|| {
        let message = panic_message(|| limited(2, 2 << 20).install(computes));
        assert_mentions(&message, &["compute", "invoke"]);
    });
}

#[test]
fn other_computations_are_shared_while_a_runaway_waits_for_a_stolen_half() {
    watchdog(|| {
        let (pool, stolen, released) = (limited(4, 2 << 20), Latch::new(2), Latch::new(1));
        let unwound = Latch::new(1);
        let runaway = || {
            stolen.meet();
            let payload = catch_unwind(joins).unwrap_err();
            unwound.count_down();
            resume_unwind(payload)
        };
        std::thread::scope(|threads| {
            let call = || pool.join(runaway, || (stolen.meet(), released.wait()));
            threads.spawn(move || assert!(catch_unwind(AssertUnwindSafe(call)).is_err()));
            unwound.wait();
            for _ in 0..100 {
                let meeting = Latch::new(2);
                pool.join(|| meeting.meet(), || meeting.meet());
            }
            released.count_down();
        });
    });
}

#[test]
fn finite_work_may_grow_its_stack_beside_a_runaway_that_is_caught() {
    fn descend(levels: usize) {
        if levels > 0 {
            padded(|| join(|| descend(levels - 1), || ()));
        }
    }
    watchdog(|| {
        let pool = limited(3, 64 << 20);
        let [stolen, unwound, released] = [2, 1, 1].map(Latch::new);
        let runaway = || {
            stolen.meet();
            let payload = catch_unwind(joins).unwrap_err();
            unwound.count_down();
            resume_unwind(payload)
        };
        let caught = || join(runaway, || (stolen.meet(), released.wait()));
        pool.join(
            || assert!(catch_unwind(AssertUnwindSafe(caught)).is_err()),
            || {
                unwound.wait();
                let outcome = catch_unwind(|| (0..20).for_each(|_| descend(1500)));
                released.count_down();
                assert!(outcome.is_ok());
            },
        );
    });
}

#[test]
fn a_runaway_through_a_stopped_pool_ends() {
    fn installs(pool: &ForkJoinPool) {
        padded(|| pool.install(|| installs(pool)));
    }
    watchdog(|| {
        let builder = ForkJoinPool::builder().max_stack_growth(2 << 20);
        for builder in [builder.clone(), builder.stack_size(1 << 20)] {
            let pool = builder.build().unwrap();
            pool.shutdown();
            assert_mentions(&panic_message(|| installs(&pool)), &["max_stack_growth"]);
        }
    });
}

#[test]
fn a_runaway_that_takes_a_thread_for_each_level_ends() {
    fn waits(pool: Arc<ForkJoinPool>) {
        let next = Arc::clone(&pool);
        if let Err(WaitError::Failed(TaskError::Panicked(panic))) =
            pool.spawn(|| waits(next)).wait_timeout(PATIENCE)
        {
            panic.resume();
        }
    }
    watchdog(|| {
        let builder = ForkJoinPool::builder().threads(2).max_spares(2);
        let pool = Arc::new(builder.build().unwrap());
        assert_mentions(&panic_message(|| waits(pool)), &["1024 threads"]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_refused_mapping_ends_a_runaway_as_the_limit_does() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let printed = in_own_process(|| {
        let pool = limited(2, usize::MAX);
        pool.install(|| check_parallel_sum(1000));
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = pages.split(' ').next().unwrap().parse().unwrap();
        let current = Some(pages * 4096 + (100 << 20));
        let maximum = current;
        setrlimit(Resource::As, Rlimit { current, maximum }).unwrap();
        let payload = catch_unwind(|| pool.install(joins)).unwrap_err();
        assert!(payload.is::<StackExhausted>());
    });
    assert_mentions(&printed, &["refused more stack"]);
}
