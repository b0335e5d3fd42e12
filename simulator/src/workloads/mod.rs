//! The programs that are timed. `native` compiles the same files against the real library.
//!
//! Their forks, loops and queues are the library's own. Their leaves only take time.

mod bounds;
mod executor;
mod flat;
mod trees;
mod uts;

use std::time::Duration;

use forkweave::ForkJoinPool;

pub use bounds::Bounds;

/// How much work a core gets, unless the workload says otherwise.
const WORK_PER_CORE: Duration = Duration::from_millis(10);
/// Long enough for every worker to fall asleep before a round.
pub const REST: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Size {
    pub threads: usize,
    /// The number of cores that the problem is meant for.
    pub cores: u32,
    /// About how long a leaf takes.
    pub leaf: Duration,
}

/// Runs a workload once, on threads that have been started already.
pub type Round = Box<dyn Fn() -> Bounds>;

pub struct Workload {
    pub name: &'static str,
    pub leaf: Duration,
    /// The least efficiency wanted on 64 and 128 cores.
    pub target: Option<f64>,
    pub prepare: fn(Size) -> Round,
}

const fn workload(
    name: &'static str,
    leaf_nanos: u64,
    target: Option<f64>,
    prepare: fn(Size) -> Round,
) -> Workload {
    Workload {
        name,
        leaf: Duration::from_nanos(leaf_nanos),
        target,
        prepare,
    }
}

pub const WORKLOADS: &[Workload] = &[
    workload("fib", 200, Some(0.9), trees::fib),
    workload("tree-sum", 200, Some(0.9), trees::tree_sum),
    workload("uts-t1", 100, Some(0.9), uts::t1),
    workload("sort", 30_000, Some(0.9), trees::sort),
    workload("uts-t3", 100, Some(0.8), uts::t3),
    workload("left-chain", 1_000_000, Some(0.8), trees::left_chain),
    workload("right-chain", 1_000_000, Some(0.8), trees::right_chain),
    workload("loops", 1000, Some(0.8), flat::loops),
    workload("burst-join", 125_000, None, trees::burst),
    workload("burst-loop", 125_000, None, flat::loop_burst),
    workload("burst-scope", 125_000, None, flat::scope_burst),
    workload("executor", 10_000, None, executor::producers),
];

impl Size {
    fn work(self) -> Duration {
        WORK_PER_CORE * self.cores
    }

    /// How many leaves give each core this much work.
    fn leaves(self, per_core: Duration) -> u32 {
        ((per_core * self.cores).div_duration_f64(self.leaf) as u32).max(1)
    }

    /// A burst is a millisecond for each core.
    fn leaves_in_burst(self) -> u32 {
        self.leaves(Duration::from_millis(1))
    }

    fn in_pool(self, round: impl Fn() -> Bounds + Sync + 'static) -> Round {
        let pool = ForkJoinPool::new(self.threads).expect("the pool starts");
        Box::new(move || pool.install(&round))
    }
}
