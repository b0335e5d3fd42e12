//! Recursion far deeper than a thread's stack.

use std::thread;

use forkweave::{ForkJoinPool, RecursiveTask, join, scope};

use crate::common::{Call, assert_mentions, check_parallel_sum, fail, in_pools};
use crate::support::{panic_message, watchdog};

fn left_chain(depth: usize) -> usize {
    if depth == 0 {
        return 0;
    }
    let (below, one) = join(|| left_chain(depth - 1), || 1);
    below + one
}

#[test]
fn a_million_joins_nest() {
    watchdog(|| assert_eq!(left_chain(1_000_000), 1_000_000));
}

#[test]
fn joins_nest_in_either_half() {
    fn right_chain(depth: usize) -> usize {
        if depth == 0 {
            return 0;
        }
        let (one, below) = join(|| 1, || right_chain(depth - 1));
        one + below
    }
    in_pools(&[1, 2], || {
        assert_eq!(left_chain(50_000), 50_000);
        assert_eq!(right_chain(50_000), 50_000);
    });
}

#[test]
fn joins_nest_on_a_callers_small_stack() {
    watchdog(|| {
        let caller = thread::Builder::new()
            .stack_size(128 << 10)
            .spawn(|| left_chain(50_000));
        assert_eq!(caller.unwrap().join().unwrap(), 50_000);
    });
}

#[test]
fn scopes_nest() {
    fn chain(depth: usize) -> usize {
        let mut length = 0;
        if depth > 0 {
            scope(|scope| scope.spawn(|_| length = chain(depth - 1) + 1));
        }
        length
    }
    in_pools(&[1, 2], || assert_eq!(chain(20_000), 20_000));
}

#[test]
fn forks_nest() {
    fn chain(depth: usize) -> usize {
        match depth {
            0 => 0,
            _ => Call(move || chain(depth - 1)).fork().join() + 1,
        }
    }
    in_pools(&[1, 2], || assert_eq!(chain(20_000), 20_000));
}

#[test]
fn a_panic_climbs_out_of_a_deep_recursion() {
    fn descend(depth: usize) {
        match depth {
            0 => fail("bottom"),
            _ => join(|| descend(depth - 1), || ()).0,
        }
    }
    in_pools(&[2], || {
        assert_eq!(panic_message(|| descend(20_000)), "bottom");
        check_parallel_sum(1000);
    });
}

/// Endless recursion must end in a panic that names the limit, and leave nothing running.
fn check_runaway(runaway: fn()) {
    watchdog(move || {
        for threads in [1, 2] {
            let builder = ForkJoinPool::builder().threads(threads);
            let pool = builder.max_stack_growth(2 << 20).build().unwrap();
            let message = panic_message(|| pool.install(runaway));
            assert_mentions(&message, &["max_stack_growth"]);
            pool.install(|| check_parallel_sum(1000));
        }
    });
}

#[test]
fn runaway_joins_reach_the_limit() {
    fn joins() {
        join(joins, joins);
    }
    check_runaway(joins);
}

#[test]
fn a_runaway_chain_of_scopes_reaches_the_limit() {
    fn scopes() {
        scope(|scope| scope.spawn(|_| scopes()));
    }
    check_runaway(scopes);
}

#[test]
fn a_runaway_tree_of_scopes_reaches_the_limit() {
    fn scopes() {
        scope(|scope| (0..2).for_each(|_| scope.spawn(|_| scopes())));
    }
    check_runaway(scopes);
}

#[test]
fn runaway_forks_reach_the_limit() {
    fn forks() {
        Call(forks).fork().join();
    }
    check_runaway(forks);
}
