//! Seeded programs that mix every way to fork, with and without panics.
//!
//! Each node knows its path from the root, and each thread the path that it is waiting for. That
//! checks isolation at every start of a node, and the count of leaves checks that nothing is lost.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use forkweave::{ForkJoinPool, RecursiveTask, blocking, invoke_all, join, scope, spawn};

use crate::common::{fail, pool};
use crate::support::{Counter, watchdog};

thread_local! {
    static AWAITED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body`, during which this thread may start only nodes at or below `path`.
fn awaiting<T>(path: &[u8], body: impl FnOnce() -> T) -> T {
    let outer = AWAITED.replace(path.to_vec());
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    AWAITED.set(outer);
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

#[derive(Clone, Default)]
struct Tally {
    leaves: Counter,
    intrusions: Counter,
}

#[derive(Clone)]
struct Node {
    path: Vec<u8>,
    random: fastrand::Rng,
    tally: Tally,
}

const LEVELS: usize = 7;

impl RecursiveTask for Node {
    type Output = ();

    fn compute(self) {
        if !AWAITED.with_borrow(|awaited| self.path.starts_with(awaited)) {
            self.tally.intrusions.increment();
        }
        awaiting(&self.path.clone(), || self.branch());
    }
}

impl Node {
    fn child(&mut self, side: u8) -> Self {
        Self {
            path: [&self.path[..], &[side]].concat(),
            random: self.random.fork(),
            tally: self.tally.clone(),
        }
    }

    fn leaf(mut self) {
        self.tally.leaves.increment();
        match self.random.u8(..16) {
            0 => thread::yield_now(),
            1 => blocking(thread::yield_now),
            _ => {}
        }
    }

    fn branch(mut self) {
        if self.path.len() > LEVELS {
            return self.leaf();
        }
        let (left, right) = (self.child(0), self.child(1));
        let (left_path, right_path) = (left.path.clone(), right.path.clone());
        match self.random.u8(..9) {
            0 | 1 => join(|| left.compute(), || right.compute()).0,
            2 => scope(|scope| {
                scope.spawn(|_| left.compute());
                scope.spawn(|scope| scope.spawn(|_| right.compute()));
            }),
            3 => scope(|scope| {
                let left = scope.fork(left);
                scope.spawn(|_| right.compute());
                awaiting(&left_path, || left.join());
            }),
            4 => {
                let (left, right) = (left.fork(), right.fork());
                awaiting(&left_path, || left.join());
                awaiting(&right_path, || right.join());
            }
            5 => {
                let left = spawn(|| left.compute());
                right.compute();
                awaiting(&left_path, || left.wait().unwrap());
            }
            6 => drop(invoke_all([left, right])),
            7 => {
                // The handle is joined by whichever thread gets the second half.
                let left = left.fork();
                join(|| right.compute(), || left.join());
            }
            _ => {
                let and_fail = |node: Self| {
                    node.compute();
                    fail("expected");
                };
                let halves = || join(|| left.compute(), || and_fail(right));
                assert!(panic::catch_unwind(AssertUnwindSafe(halves)).is_err());
            }
        }
    }
}

fn check_programs(pool: &ForkJoinPool, caller: u8) {
    for round in 0..40 {
        let seed = u64::from(caller) << 32 | round;
        let tally = Tally::default();
        pool.invoke(Node {
            path: vec![caller],
            random: fastrand::Rng::with_seed(seed),
            tally: tally.clone(),
        });
        assert_eq!(tally.intrusions.get(), 0, "seed {seed}");
        assert_eq!(tally.leaves.get(), 1 << LEVELS, "seed {seed}");
    }
}

fn check_pool(threads: usize) {
    watchdog(move || {
        let pool = &pool(threads);
        thread::scope(|callers| {
            for caller in 0..3 {
                callers.spawn(move || check_programs(pool, caller));
            }
        });
    });
}

#[test]
fn on_one_thread() {
    check_pool(1);
}

#[test]
fn on_two_threads() {
    check_pool(2);
}

#[test]
fn on_seven_threads() {
    check_pool(7);
}
