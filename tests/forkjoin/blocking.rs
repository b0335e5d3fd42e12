//! `blocking` lends a permit to a spare thread.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use forkweave::{
    CancelToken, Cancelled, ForkJoinPool, blocking, checkpoint, current_thread_index, join, scope,
    spawn,
};

use crate::common::{Crowd, check_parallel_sum, fail, for_each, in_any_pool, in_pools, pool};
use crate::support::{Counter, Gate, Latch, panic_message, wait_until, watchdog};

#[test]
fn outside_a_pool_it_just_runs() {
    assert_eq!(blocking(|| thread::current().id()), thread::current().id());
}

#[test]
fn a_spawned_job_runs_meanwhile() {
    in_pools(&[1], || {
        let gate = Gate::new();
        let held = gate.job();
        spawn(move || gate.open());
        blocking(held);
    });
}

#[test]
fn the_lenders_own_forks_run_meanwhile() {
    in_pools(&[1], || {
        let both = Latch::new(2);
        join(|| blocking(|| both.meet()), || both.meet());
        let both = Latch::new(2);
        scope(|scope| {
            scope.spawn(|_| both.meet());
            blocking(|| both.meet());
        });
    });
}

#[test]
fn many_jobs_block_at_once() {
    in_pools(&[1, 2], || {
        let all = Latch::new(20);
        for_each(0..20, &|_| blocking(|| all.meet()));
    });
}

#[test]
fn an_outside_caller_gets_the_lent_permit() {
    watchdog(|| {
        let (pool, gate) = (pool(1), Gate::new());
        let held = gate.job();
        let task = pool.spawn(|| blocking(held));
        gate.await_arrivals(1);
        pool.install(|| gate.open());
        task.wait().unwrap();
    });
}

#[test]
fn the_lender_resumes_without_waiting_for_a_permit() {
    in_pools(&[1], || {
        let gate = Gate::new();
        let borrower = spawn(gate.job());
        blocking(|| gate.await_arrivals(1));
        check_parallel_sum(100);
        gate.open();
        borrower.wait().unwrap();
    });
}

#[test]
fn it_may_nest_fork_and_panic() {
    in_any_pool(|| {
        assert_eq!(blocking(|| blocking(|| 7)), 7);
        blocking(|| check_parallel_sum(1000));
        assert_eq!(blocking(|| spawn(|| 7).wait().unwrap()), 7);
        assert_eq!(panic_message(|| blocking(|| fail("blocked"))), "blocked");
        check_parallel_sum(1000);
    });
}

#[test]
fn it_sees_the_callers_token() {
    in_any_pool(|| {
        let token = CancelToken::new();
        token.cancel();
        assert_eq!(token.run(|| blocking(checkpoint)), Err(Cancelled));
    });
}

#[test]
fn spares_are_limited_and_past_the_limit_it_just_blocks() {
    watchdog(|| {
        for spares in [0, 3] {
            let pool = ForkJoinPool::builder()
                .threads(2)
                .max_spares(spares)
                .build()
                .unwrap();
            let (enough, crowd) = (Latch::new(2 + spares), Arc::new(Crowd::default()));
            for _ in 0..30 {
                let (enough, crowd) = (enough.clone(), crowd.clone());
                pool.spawn(move || {
                    blocking(|| {
                        crowd.during(|| {
                            enough.meet();
                            thread::sleep(Duration::from_millis(1));
                        });
                    });
                });
            }
            drop(pool);
            assert_eq!(crowd.peak(), 2 + spares);
        }
    });
}

#[test]
fn the_pool_returns_to_its_size_afterwards() {
    watchdog(|| {
        let (pool, all, resumed) = (pool(2), Latch::new(8), Counter::new());
        for _ in 0..8 {
            let (all, resumed) = (all.clone(), resumed.job());
            pool.spawn(move || (blocking(|| all.meet()), resumed()));
        }
        wait_until("every lender has resumed", || resumed.get() == 8);
        let crowd = Crowd::default();
        pool.install(|| {
            for_each(0..40, &|_| {
                assert!(current_thread_index().is_some_and(|index| index < 2));
                crowd.during(|| thread::sleep(Duration::from_micros(200)));
            });
        });
        assert!(crowd.peak() <= 2);
    });
}
