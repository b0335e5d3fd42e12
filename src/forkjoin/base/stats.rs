//! Counters, none of which an unstolen fork touches.

use crate::sync::atomic::{AtomicU64, Ordering};

/// A snapshot of a [`ForkJoinPool`](crate::ForkJoinPool). It is exact once the pool is at rest.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(2)?;
/// pool.spawn(|| ()).wait()?;
/// let stats = pool.stats();
/// assert_eq!(stats.workers.iter().map(|worker| worker.tasks).sum::<u64>(), 1);
/// assert_eq!(stats.injector_depth, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// By index, as in [`current_thread_index`](crate::current_thread_index).
    pub workers: Vec<WorkerStats>,
    /// How many jobs wait in the global queue.
    pub injector_depth: usize,
}

/// What happened in one worker's place, including while a caller or a spare thread held it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerStats {
    /// The core that the worker is pinned to, which under [`Pinning::Auto`](crate::Pinning::Auto) is
    /// only while it sleeps. `None` if it has none, or the system refused.
    pub core: Option<usize>,
    /// How often it took work from another thread.
    pub steals: u64,
    /// How often it looked at another thread for work, whether or not there was any.
    pub probes: u64,
    /// How often it had to fetch work from a thread that was too busy to offer it. Each time briefly
    /// interrupts the cores that the process is running on.
    pub rescues: u64,
    /// How often it went to sleep for lack of work.
    pub parks: u64,
    /// How many spawned tasks and stolen pieces of work it started. Forks that their own thread
    /// runs are not counted.
    pub tasks: u64,
}

#[derive(Default)]
pub(in crate::forkjoin) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(in crate::forkjoin) fn add(&self, events: usize) {
        self.0.fetch_add(events as u64, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub(in crate::forkjoin) struct Counters {
    pub(in crate::forkjoin) steals: Counter,
    pub(in crate::forkjoin) probes: Counter,
    pub(in crate::forkjoin) rescues: Counter,
    pub(in crate::forkjoin) parks: Counter,
    pub(in crate::forkjoin) tasks: Counter,
}

impl Counters {
    pub(in crate::forkjoin) fn snapshot(&self, core: Option<usize>) -> WorkerStats {
        WorkerStats {
            core,
            steals: self.steals.get(),
            probes: self.probes.get(),
            rescues: self.rescues.get(),
            parks: self.parks.get(),
            tasks: self.tasks.get(),
        }
    }
}
