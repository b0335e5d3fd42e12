//! One interface to every kind of pool, so that each test is written once.

use std::thread;
use std::time::Duration;

use forkweave::executor::{Executor, ExecutorBuilder, ScheduledExecutor};
use forkweave::{BuildError, ForkJoinPool, RejectReason, Task, embed, join, par, scope};

use crate::support::{Gate, Latch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ForkJoin,
    Dedicated,
    Executor,
    Scheduled,
}

#[derive(Debug)]
pub enum Pool {
    ForkJoin(ForkJoinPool),
    Executor(Executor),
    Scheduled(ScheduledExecutor),
}

/// Makes tests of functions that take a [`Kind`]. Each runs through `$runner`, once for each kind.
macro_rules! test_kinds {
    ($runner:ident, all: $($test:ident),+ $(,)?) => {
        test_kinds!($runner, [
            fork_join = ForkJoin, dedicated = Dedicated, executor = Executor, scheduled = Scheduled
        ]: $($test),+);
    };
    ($runner:ident, $kinds:tt: $($test:ident),+ $(,)?) => {
        $(test_kinds!(@one $runner, $test, $kinds);)+
    };
    (@one $runner:ident, $test:ident, [$($name:ident = $kind:ident),+]) => {
        mod $test {
            $(
                #[test]
                fn $name() {
                    crate::support::$runner(|| super::$test(crate::pools::Kind::$kind));
                }
            )+
        }
    };
}

/// Builds a [`Pool`], applying to its builder an expression that suits every kind.
macro_rules! build_pool {
    ($kind:expr, $threads:expr, |$builder:ident| $configured:expr) => {{
        use crate::pools::{Kind, Pool};
        match $kind {
            Kind::ForkJoin | Kind::Dedicated => {
                let $builder = forkweave::ForkJoinPool::builder().threads($threads);
                Pool::fork_join($kind, $configured)
            }
            Kind::Executor => {
                let $builder = crate::pools::executor($threads);
                $configured.build().map(Pool::Executor)
            }
            Kind::Scheduled => {
                let $builder = forkweave::executor::ScheduledExecutor::builder().threads($threads);
                $configured.build().map(Pool::Scheduled)
            }
        }
    }};
}

macro_rules! on_any {
    ($pool:expr, |$inner:ident| $call:expr) => {
        match $pool {
            Pool::ForkJoin($inner) => $call,
            Pool::Executor($inner) => $call,
            Pool::Scheduled($inner) => $call,
        }
    };
}

pub fn executor(threads: usize) -> ExecutorBuilder {
    Executor::builder().core_threads(threads).unbounded_queue()
}

impl Pool {
    pub fn new(kind: Kind, threads: usize) -> Self {
        build_pool!(kind, threads, |builder| builder).unwrap()
    }

    pub fn fork_join(
        kind: Kind,
        builder: forkweave::ForkJoinPoolBuilder,
    ) -> Result<Self, BuildError> {
        if kind == Kind::ForkJoin {
            return builder.build().map(Self::ForkJoin);
        }
        let (pool, workers) = embed::dedicated(builder)?;
        for worker in workers {
            thread::spawn(|| worker.run());
        }
        Ok(Self::ForkJoin(pool))
    }

    pub fn try_submit<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Task<T>, RejectReason> {
        let admission = match self {
            Self::ForkJoin(pool) => pool.try_spawn(job),
            Self::Executor(pool) => pool.submit(job),
            Self::Scheduled(pool) => pool.submit(job),
        };
        admission.map_err(|refused| refused.reason())
    }

    #[track_caller]
    pub fn submit<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        self.try_submit(job).unwrap()
    }

    /// Runs `job` on one of the pool's threads.
    #[track_caller]
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        self.submit(job).wait().unwrap()
    }

    /// Runs `body` where its forks go to this pool, if it takes forks, and else to the global one.
    pub fn install<T: Send>(&self, body: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::ForkJoin(pool) => pool.install(body),
            Self::Executor(_) | Self::Scheduled(_) => body(),
        }
    }

    /// Occupies `threads` threads until the returned gate is opened.
    pub fn hold(&self, threads: usize) -> Gate {
        let gate = Gate::new();
        (0..threads).for_each(|_| drop(self.submit(gate.job())));
        gate.await_arrivals(threads);
        gate
    }

    pub fn shutdown(&self) {
        on_any!(self, |pool| pool.shutdown());
    }

    pub fn shutdown_now(&self) {
        match self {
            Self::ForkJoin(pool) => pool.shutdown_now(),
            Self::Executor(pool) => drop(pool.shutdown_now()),
            Self::Scheduled(pool) => drop(pool.shutdown_now()),
        }
    }

    pub fn await_termination(&self, timeout: Duration) -> bool {
        on_any!(self, |pool| pool.await_termination(timeout))
    }

    /// Calls everything that only reads.
    pub fn describe(&self) -> String {
        on_any!(self, |pool| {
            let state = (pool.is_shutdown(), pool.is_terminated());
            format!("{pool:?} {:?} {state:?}", pool.stats())
        })
    }
}

/// Forks in each of the main ways, and checks the results.
pub fn check_forks() {
    fn count(leaves: usize) -> usize {
        if leaves == 1 {
            return 1;
        }
        let (left, right) = join(|| count(leaves / 2), || count(leaves - leaves / 2));
        left + right
    }
    let mut counts = [0; 3];
    scope(|scope| {
        for slot in &mut counts {
            scope.spawn(|_| *slot = count(300));
        }
    });
    assert_eq!(counts, [300; 3]);
    assert_eq!(par::map_reduce(0..1000, || 0, |n| n, |a, b| a + b), 499_500);
}

/// Fails unless a second thread takes a half from an owner that is in a leaf.
pub fn check_halves_meet() {
    let both = Latch::new(2);
    join(|| both.meet(), || both.meet());
}

/// Panics without the panic hook's output.
pub fn fail(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}
