//! `scope`, `RecursiveTask` and `spawn`, beside the nearest thing in rayon-core.

use std::convert::Infallible;
use std::hint::black_box;
use std::sync::mpsc;

use forkweave::{Forked, RecursiveTask, invoke_all, try_scope};

use crate::fine_grain::fibonacci_by_loop;
use crate::harness::{Contender, FORKWEAVE, Group};
use crate::scheduler::{RAYON, RAYON_POOL, on_rayon_worker};

/// Defines the workloads that read the same on both libraries.
macro_rules! scope_workloads {
    ($module:ident, $scope:path) => {
        mod $module {
            use std::hint::black_box;

            /// Sums `0..count`, with each term written by a job that also carries `BALLAST` bytes.
            pub fn flat_sum<const BALLAST: usize>(count: u32) -> u64 {
                let mut terms = vec![0; count as usize];
                $scope(|scope| {
                    for (value, term) in (0..count).zip(&mut terms) {
                        let ballast = [0_u8; BALLAST];
                        scope.spawn(move |_| *term = black_box((value, ballast)).0);
                    }
                });
                terms.into_iter().map(u64::from).sum()
            }

            pub fn fibonacci(n: u32) -> u64 {
                if n < 2 {
                    return n.into();
                }
                let mut a = 0;
                let b = $scope(|scope| {
                    scope.spawn(|_| a = fibonacci(n - 1));
                    fibonacci(n - 2)
                });
                a + b
            }
        }
    };
}

scope_workloads!(rayon_scope, rayon_core::scope);
scope_workloads!(forkweave_scope, forkweave::scope);

pub fn workloads(group: &mut Group<'_>) {
    type Sum = fn(u32) -> u64;
    let (small, large): (Sum, Sum) = (rayon_scope::flat_sum::<0>, rayon_scope::flat_sum::<256>);
    let sums: [(_, _, _, Sum); _] = [
        (
            "scope, 30 spawns",
            30,
            small,
            forkweave_scope::flat_sum::<0>,
        ),
        (
            "scope, 1 M spawns",
            1_000_000,
            small,
            forkweave_scope::flat_sum::<0>,
        ),
        (
            "scope, 1 K spawns of 256 bytes",
            1000,
            large,
            forkweave_scope::flat_sum::<256>,
        ),
        ("try_scope, 1 K spawns", 1000, small, fallible_sum),
        (
            "RecursiveTask::fork, 1 K joined in order",
            1000,
            small,
            |count| Terms(count).invoke(),
        ),
        ("invoke_all, 1 K tasks", 1000, small, |count| {
            invoke_all((0..count).map(Term)).iter().sum()
        }),
    ];
    for (name, count, on_rayon, on_forkweave) in sums {
        group.workload(name, |workload| {
            let sum = (0..count).map(u64::from).sum();
            workload.compare([
                on_rayon_worker(&sum, || on_rayon(black_box(count))),
                Contender::new(FORKWEAVE, sum, || on_forkweave(black_box(count))),
            ]);
        });
    }

    type Fibonacci = fn(u32) -> u64;
    let fibonaccis: [(_, Fibonacci); _] = [
        ("scope, fib(25)", forkweave_scope::fibonacci),
        ("RecursiveTask::fork, fib(25)", |n| Owned(n).invoke()),
        ("Scope::fork, fib(25)", |n| Borrowed(&n).invoke()),
    ];
    for (name, fibonacci) in fibonaccis {
        group.workload(name, |workload| {
            let expected = fibonacci_by_loop(25);
            workload.compare([
                on_rayon_worker(&expected, || rayon_scope::fibonacci(black_box(25))),
                Contender::new(FORKWEAVE, expected, || fibonacci(black_box(25))),
            ]);
        });
    }

    for (name, count) in [("spawn and wait, 1", 1), ("spawn and wait, 10 K", 10_000)] {
        group.workload(name, |workload| {
            let sum: u64 = (1..=count).sum();
            // rayon's `spawn` has no handle. One channel, made once, is the cheapest stand-in.
            let (sender, results) = mpsc::channel();
            let mut tasks = Vec::new();
            workload.compare([
                Contender::new(RAYON, sum, || {
                    for value in 1..=count {
                        let sender = sender.clone();
                        RAYON_POOL.spawn(move || sender.send(value).unwrap());
                    }
                    results.iter().take(count as usize).sum()
                }),
                Contender::new(FORKWEAVE, sum, || {
                    tasks.extend((1..=count).map(|value| forkweave::spawn(move || value)));
                    tasks.drain(..).map(|task| task.wait().unwrap()).sum()
                }),
            ]);
        });
    }
}

fn fallible_sum(count: u32) -> u64 {
    let mut terms = vec![0; count as usize];
    let Ok(()) = try_scope::<_, Infallible>(|scope| {
        for (value, term) in (0..count).zip(&mut terms) {
            scope.spawn(move |_| {
                *term = black_box(value);
                Ok(())
            });
        }
        Ok(())
    });
    terms.into_iter().map(u64::from).sum()
}

struct Term(u32);

impl RecursiveTask for Term {
    type Output = u64;

    fn compute(self) -> u64 {
        black_box(self.0).into()
    }
}

/// Forks a task for each term, and joins them oldest first.
struct Terms(u32);

impl RecursiveTask for Terms {
    type Output = u64;

    fn compute(self) -> u64 {
        let forks: Vec<_> = (0..self.0).map(|value| Term(value).fork()).collect();
        forks.into_iter().map(Forked::join).sum()
    }
}

struct Owned(u32);

impl RecursiveTask for Owned {
    type Output = u64;

    fn compute(self) -> u64 {
        let Self(n) = self;
        if n < 2 {
            return n.into();
        }
        let left = Self(n - 1).fork();
        Self(n - 2).compute() + left.join()
    }
}

struct Borrowed<'a>(&'a u32);

impl RecursiveTask for Borrowed<'_> {
    type Output = u64;

    fn compute(self) -> u64 {
        let n = *self.0;
        if n < 2 {
            return n.into();
        }
        let (left, right) = (n - 1, n - 2);
        forkweave::scope(|scope| {
            let left = scope.fork(Borrowed(&left));
            Borrowed(&right).compute() + left.join()
        })
    }
}
