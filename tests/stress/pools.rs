//! Pools of every kind, with random settings, and ways to disturb them.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkweave::executor::{Executor, PendingTimers};
use forkweave::executor::{RejectionPolicy, ScheduledExecutor};
use forkweave::{ForkJoinPool, ForkJoinPoolBuilder, embed};

use crate::ledger::{Ledger, report_panic};
use crate::lineage::without_isolation;
use crate::setup::Setup;

thread_local! {
    static IS_DEDICATED: Cell<bool> = const { Cell::new(false) };
}

pub fn on_dedicated_worker() -> bool {
    IS_DEDICATED.get()
}

/// Runs a wait for another pool, during which a dedicated worker takes any job.
pub fn waiting_elsewhere<T>(wait: impl FnOnce() -> T) -> T {
    match on_dedicated_worker() {
        true => without_isolation(wait),
        false => wait(),
    }
}

pub enum Pool {
    ForkJoin(ForkJoinPool, Setup),
    Dedicated(ForkJoinPool),
    Executor { pool: Executor, discards: bool },
    Scheduled(ScheduledExecutor),
}

/// Gives a builder hooks that hold the ledger, so that a program cannot end if they leak.
macro_rules! with_hooks {
    ($builder:expr, $ledger:expr, $random:expr) => {{
        let [handler, hook, context] = [(); 3].map(|()| Arc::clone($ledger));
        let builder = $builder
            .panic_handler(move |panic| {
                let _held = &handler;
                report_panic(panic);
            })
            .on_thread_exit(move |_| drop(Arc::clone(&hook)));
        match $random.u8(..6) {
            0 => builder.propagate(move || Arc::clone(&context), |held| move || drop(held)),
            _ => builder,
        }
    }};
}

fn fork_join(ledger: &Arc<Ledger>, random: &mut Rng) -> ForkJoinPoolBuilder {
    let builder = ForkJoinPool::builder().threads(random.choice([1, 2, 2, 3, 4, 7]).unwrap());
    with_hooks!(builder, ledger, random)
}

impl Pool {
    /// A pool with spares enough that no pattern of waits can starve it.
    pub fn lending(ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        Self::with_spares(4096, ledger, random)
    }

    fn with_spares(spares: usize, ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        let setup = Setup::random(random);
        let builder = setup.apply(fork_join(ledger, random).max_spares(spares));
        Self::ForkJoin(builder.build().unwrap(), setup)
    }

    /// A pool whose threads can all be taken up by waits.
    pub fn finite(ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        match random.u8(..6) {
            0 => Self::with_spares(random.usize(..3), ledger, random),
            1 | 2 => Self::dedicated(ledger, random),
            3 | 4 => Self::executor(ledger, random),
            _ => Self::scheduled(ledger, random),
        }
    }

    fn dedicated(ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        let capacity = random.choice([1, 4, usize::MAX]).unwrap();
        let builder = fork_join(ledger, random).queue_capacity(capacity);
        let (pool, workers) = embed::dedicated(builder).unwrap();
        for worker in workers {
            thread::spawn(|| {
                IS_DEDICATED.set(true);
                worker.run();
            });
        }
        Self::Dedicated(pool)
    }

    fn executor(ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        use RejectionPolicy::{Abort, Block, BlockFor, CallerRuns, Discard, DiscardOldest};
        let policies = [
            (Abort, false),
            (Block, false),
            (BlockFor(Duration::from_micros(200)), false),
            (CallerRuns, false),
            (Discard, true),
            (DiscardOldest, true),
            (RejectionPolicy::custom(|_, _| ()), false),
            (
                RejectionPolicy::custom(|task, _| drop(task.into_runnable())),
                true,
            ),
        ];
        let (policy, discards) = random.choice(policies).unwrap();
        let least = usize::from(matches!(policy, DiscardOldest));
        let capacity = random.choice([least, 1, 5, 300]).unwrap();
        let core = random.usize(..3);
        let builder = Executor::builder()
            .core_threads(core)
            .max_threads(core + random.usize(1..3))
            .queue_capacity(capacity)
            .keep_alive(Duration::from_micros(
                random.choice([0, 300, 1 << 40]).unwrap(),
            ))
            .max_queued_per_key(random.choice([1, 3, usize::MAX]).unwrap())
            .track_latency(random.bool())
            .rejection(policy);
        let builder = match capacity > 0 && random.bool() {
            true => builder.on_backlog(|_| ()),
            false => builder,
        };
        let pool = with_hooks!(builder, ledger, random).build().unwrap();
        Self::Executor { pool, discards }
    }

    fn scheduled(ledger: &Arc<Ledger>, random: &mut Rng) -> Self {
        let builder = ScheduledExecutor::builder()
            .threads(random.usize(..4))
            .periodic_after_shutdown(random.bool());
        Self::Scheduled(with_hooks!(builder, ledger, random).build().unwrap())
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::ForkJoin(..) => "a fork-join pool",
            Self::Dedicated(_) => "a dedicated pool",
            Self::Executor { .. } => "an executor",
            Self::Scheduled(_) => "a scheduled executor",
        }
    }

    pub fn setup(&self) -> Setup {
        match self {
            Self::ForkJoin(_, setup) => *setup,
            _ => Setup::default(),
        }
    }

    /// Whether a job's forks go to another pool, while its thread stays taken.
    pub fn is_executor(&self) -> bool {
        matches!(self, Self::Executor { .. } | Self::Scheduled(_))
    }

    pub fn is_dedicated(&self) -> bool {
        matches!(self, Self::Dedicated(_))
    }

    pub fn is_current_dedicated(&self) -> bool {
        matches!(self, Self::Dedicated(pool) if embed::PoolRef::from(pool).is_current())
    }

    /// Reads the statistics, and changes what can be changed. A refusal is as good as a change.
    pub fn adjust(&self, random: &mut Rng) {
        match self {
            Self::ForkJoin(pool, _) | Self::Dedicated(pool) => {
                assert_eq!(pool.stats().workers.len(), pool.num_threads());
            }
            Self::Executor { pool, .. } => {
                match random.u8(..6) {
                    0 => _ = pool.set_core_threads(random.usize(..4)),
                    1 => _ = pool.set_max_threads(random.usize(1..5)),
                    2 => _ = pool.set_threads(random.usize(..3), random.usize(1..5)),
                    3 => _ = pool.set_keep_alive(Duration::from_micros(random.u64(..500))),
                    4 => _ = pool.set_core_timeout(random.bool()),
                    _ => _ = pool.prestart_core_threads(),
                }
                let stats = pool.stats();
                assert!(stats.pool_size <= stats.largest_pool_size, "{stats:?}");
            }
            Self::Scheduled(pool) => _ = pool.prestart_core_threads(),
        }
    }

    pub fn stop(&self, random: &mut Rng) {
        match (self, random.u8(..3)) {
            (Self::ForkJoin(pool, _) | Self::Dedicated(pool), 0) => pool.shutdown_now(),
            (Self::ForkJoin(pool, _) | Self::Dedicated(pool), _) => pool.shutdown(),
            (Self::Executor { pool, .. }, 0) => drop(pool.shutdown_now()),
            (Self::Executor { pool, .. }, _) => pool.shutdown(),
            (Self::Scheduled(pool), 0) => drop(pool.shutdown_now()),
            (Self::Scheduled(pool), 1) => pool.shutdown_with(PendingTimers::Cancel),
            (Self::Scheduled(pool), _) => pool.shutdown(),
        }
    }
}
