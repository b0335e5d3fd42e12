//! The system refuses threads, memory, barriers or pinning. Work finishes, or is clearly refused.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use forkweave::executor::{Executor, RejectionPolicy, ScheduledExecutor};
use forkweave::{BuildError, ForkJoinPool, RejectReason, TaskError, blocking, join, spawn};
use libc::{SYS_clone, SYS_clone3, SYS_getcpu, SYS_membarrier};
use libc::{SYS_sched_getaffinity, SYS_sched_setaffinity, c_long};

use super::process::{AddressLimit, refuse, status_field, threads};
use crate::pools::{Kind, Pool, check_forks, check_halves_meet};
use crate::support::{Counter, Gate, Latch, in_own_process, payload_text, wait_until};

/// So large that the address limit decides exactly how many threads start.
const STACK: usize = 1 << 30;

fn allow_threads(count: usize) -> AddressLimit {
    AddressLimit::allowing(count * STACK + STACK * 3 / 4)
}

fn a_build_that_lacks_a_thread_leaves_none(kind: Kind) {
    let build = || match kind {
        Kind::Executor => Executor::builder()
            .core_threads(4)
            .stack_size(STACK)
            .prestart(true)
            .build()
            .map(Pool::Executor),
        Kind::Scheduled => ScheduledExecutor::builder()
            .threads(4)
            .stack_size(STACK)
            .prestart(true)
            .build()
            .map(Pool::Scheduled),
        _ => Pool::fork_join(kind, ForkJoinPool::builder().threads(4).stack_size(STACK)),
    };
    let (before, limit) = (threads().len(), allow_threads(2));
    assert!(matches!(build(), Err(BuildError::Spawn(_))));
    wait_until("the threads are gone", || threads().len() == before);
    drop(limit);
    build().unwrap().hold(4).open();
}

test_kinds!(in_own_process, [fork_join = ForkJoin, executor = Executor, scheduled = Scheduled]:
    a_build_that_lacks_a_thread_leaves_none,
);

fn a_pool_that_cannot_grow_strands_nothing_and_grows_later(kind: Kind) {
    let pool = build_pool!(kind, 4, |builder| builder.stack_size(STACK)).unwrap();
    let limit = allow_threads(0);
    assert_eq!(pool.try_submit(|| ()).unwrap_err(), RejectReason::NoThread);
    drop(limit);

    let (limit, gate) = (allow_threads(2), Gate::new());
    let admissions: Vec<_> = (0..50).map(|_| pool.try_submit(gate.job())).collect();
    gate.await_arrivals(2);
    gate.open();
    for admission in admissions {
        match admission {
            Ok(task) => task.wait().unwrap(),
            Err(reason) => assert_eq!(reason, RejectReason::NoThread),
        }
    }
    drop(limit);
    pool.hold(4).open();
}

test_kinds!(in_own_process, [executor = Executor, scheduled = Scheduled]:
    a_pool_that_cannot_grow_strands_nothing_and_grows_later,
);

#[test]
fn no_policy_waits_for_a_thread_that_cannot_start() {
    use RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    in_own_process(|| {
        let _limit = allow_threads(0);
        for policy in [Abort, Block, CallerRuns, Discard, DiscardOldest] {
            let builder = Executor::builder()
                .core_threads(0)
                .max_threads(2)
                .queue_capacity(1);
            let pool = builder.stack_size(STACK).rejection(policy).build().unwrap();
            for _ in 0..3 {
                match pool.submit(|| ()) {
                    Ok(task) => assert!(task.is_finished()),
                    Err(refused) => assert_eq!(refused.reason(), RejectReason::NoThread),
                }
            }
        }
    });
}

#[test]
fn work_waits_for_a_worker_when_no_spare_can_start() {
    in_own_process(|| {
        let pool = ForkJoinPool::builder()
            .threads(1)
            .stack_size(STACK)
            .build()
            .unwrap();
        let block = |gate: &Gate| {
            let job = gate.job();
            pool.spawn(|| blocking(job));
            gate.await_arrivals(1);
        };
        let (limit, gate) = (allow_threads(0), Gate::new());
        block(&gate);
        let (queued, urgent) = (pool.spawn(check_forks), pool.spawn_urgent(check_forks));
        gate.open();
        queued.wait().unwrap();
        urgent.wait().unwrap();

        drop(limit);
        let gate = Gate::new();
        block(&gate);
        pool.spawn(check_forks).wait().unwrap();
        gate.open();
    });
}

#[test]
fn free_functions_work_or_say_why_when_the_global_pool_gets_no_thread() {
    in_own_process(|| {
        refuse(&[SYS_clone, SYS_clone3], libc::EAGAIN);
        for call in [check_forks, || spawn(|| ()).wait().unwrap(), check_forks] {
            if let Err(payload) = catch_unwind(call) {
                assert!(payload_text(&*payload).contains("could not start a thread"));
            }
        }
    });
}

#[test]
fn recursion_that_gets_no_more_stack_panics_and_harms_no_worker() {
    fn runaway(depth: u64) -> u64 {
        if depth == u64::MAX {
            0
        } else {
            join(|| runaway(depth + 1), || ()).0 + 1
        }
    }
    in_own_process(|| {
        let pool = Pool::new(Kind::ForkJoin, 1);
        pool.run(check_forks);
        let limit = AddressLimit::allowing(16 << 20);
        assert!(matches!(
            pool.submit(|| runaway(0)).wait(),
            Err(TaskError::Panicked(_))
        ));
        drop(limit);
        pool.run(check_forks);
    });
}

/// Checks that a second half is stolen while the first is blocked, which may take a barrier.
fn check_progress(pool: &Pool) {
    if matches!(pool, Pool::ForkJoin(_)) {
        for _ in 0..30 {
            pool.run(check_halves_meet);
            pool.install(check_halves_meet);
        }
    }
}

/// Checks that work finishes, and that the threads then sleep.
fn check_pool(pool: &Pool) {
    for _ in 0..30 {
        pool.run(check_forks);
        pool.run(|| blocking(check_forks));
        pool.hold(2).open();
    }
    let own = rustix::thread::gettid();
    let switches = || -> u64 {
        let others = threads().into_iter().filter(|&thread| thread != own);
        let paths = others.map(|thread| format!("/proc/self/task/{}/status", thread.as_raw_pid()));
        let count = |path: String| {
            status_field(&path, "voluntary_ctxt_switches:")
                + status_field(&path, "nonvoluntary_ctxt_switches:")
        };
        paths.map(count).sum()
    };
    wait_until("the pool is quiet", || {
        let before = switches();
        thread::sleep(Duration::from_millis(100));
        switches() == before
    });
}

fn check_new_pool(kind: Kind) {
    let pool = Pool::new(kind, 2);
    check_progress(&pool);
    check_pool(&pool);
}

fn refused_from_the_start(kind: Kind, calls: &[c_long]) {
    refuse(calls, libc::EPERM);
    check_new_pool(kind);
}

/// The refusal comes while owners are popping frames without a fence.
fn refused_later(kind: Kind, calls: &[c_long]) {
    let (pool, rounds, stop) = (Pool::new(kind, 2), Counter::new(), AtomicBool::new(false));
    thread::scope(|threads| {
        threads.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                pool.run(check_forks);
                rounds.increment();
            }
        });
        wait_until("the pool is busy", || rounds.get() > 3);
        refuse(calls, libc::EPERM);
        let refused_at = rounds.get();
        wait_until("the pool goes on", || rounds.get() > refused_at + 10);
        stop.store(true, Ordering::Relaxed);
    });
    if !calls.contains(&SYS_membarrier) {
        check_progress(&pool);
    }
    check_pool(&pool);
    check_new_pool(kind);
}

macro_rules! refusal_tests {
    ($($test:ident: $when:ident $calls:expr;)+) => {
        $(fn $test(kind: Kind) {
            $when(kind, &$calls);
        })+
        test_kinds!(in_own_process, all: $($test),+);
    };
}

refusal_tests! {
    no_membarrier: refused_from_the_start [SYS_membarrier];
    no_more_membarrier: refused_later [SYS_membarrier];
    no_pinning: refused_from_the_start [SYS_sched_setaffinity];
    no_more_pinning: refused_later [SYS_sched_setaffinity];
    no_word_of_cpus: refused_from_the_start [SYS_membarrier, SYS_sched_setaffinity, SYS_sched_getaffinity, SYS_getcpu];
    no_more_membarrier_or_pinning: refused_later [SYS_membarrier, SYS_sched_setaffinity];
}

/// Runs a `join` whose second half is still private to its owner when the barrier is refused. The
/// first half goes on once the thief has gone to sleep many times, which it would not if it spun.
fn join_across_a_refusal(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    let pool = ForkJoinPool::new(2).unwrap();
    let (gate, (sender, thief)) = (Gate::new(), mpsc::channel());
    let held = gate.job();
    pool.spawn(move || {
        sender.send(rustix::thread::gettid()).unwrap();
        held();
    });
    gate.await_arrivals(1);
    let status = format!(
        "/proc/self/task/{}/status",
        thief.recv().unwrap().as_raw_pid()
    );
    let sleeps = || status_field(&status, "voluntary_ctxt_switches:");
    let first = || {
        refuse(&[SYS_membarrier], libc::EPERM);
        let before = sleeps();
        gate.open();
        wait_until("the thief sleeps between tries", || sleeps() > before + 20);
        first();
    };
    // The outer fork answers any request that is standing, so that the inner one stays private.
    pool.join(|| join(first, second), || ());
}

#[test]
fn a_half_that_no_barrier_can_reach_is_run_by_its_owner() {
    in_own_process(|| {
        let (mut first, mut second) = (None, None);
        let id = || Some(thread::current().id());
        join_across_a_refusal(|| first = id(), || second = id());
        assert!(first.is_some() && first == second);
    });
}

#[test]
fn a_half_that_no_barrier_can_reach_is_stolen_after_its_owners_next_fork() {
    in_own_process(|| {
        let both = Latch::new(2);
        let fork_and_block = || {
            join(|| (), || ());
            both.meet();
        };
        join_across_a_refusal(fork_and_block, || both.meet());
    });
}

#[test]
fn a_pool_built_after_a_refusal_that_nobody_has_met_needs_no_barrier() {
    in_own_process(|| {
        drop(ForkJoinPool::new(1).unwrap());
        refuse(&[SYS_membarrier], libc::EPERM);
        let pool = ForkJoinPool::new(2).unwrap();
        let (thief, both) = (Gate::new(), Latch::new(2));
        pool.spawn(thief.job());
        thief.await_arrivals(1);
        let block = || {
            thief.open();
            both.meet();
        };
        pool.join(|| join(block, || both.meet()), || ());
    });
}
