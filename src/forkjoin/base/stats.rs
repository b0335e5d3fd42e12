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
    /// How many tasks wait in the injector, which is the queue for those from outside.
    pub injector_depth: usize,
}

/// What happened on one worker's permit, including while a caller or a spare thread held it.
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

/// What the fields of [`WorkerStats`] count.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Steal,
    Probe,
    ForcedPublication,
    Park,
    Task,
}

#[derive(Default)]
pub(crate) struct Counters([AtomicU64; 5]);

impl Counters {
    #[inline]
    pub(crate) fn add(&self, event: Event, count: usize) {
        self.0[event as usize].fetch_add(count as u64, Ordering::Relaxed);
    }

    fn get(&self, event: Event) -> u64 {
        self.0[event as usize].load(Ordering::Relaxed)
    }

    pub(crate) fn snapshot(&self, core: Option<usize>) -> WorkerStats {
        WorkerStats {
            core,
            steals: self.get(Event::Steal),
            probes: self.get(Event::Probe),
            rescues: self.get(Event::ForcedPublication),
            parks: self.get(Event::Park),
            tasks: self.get(Event::Task),
        }
    }
}
