//! A pool's figures at one moment.

use super::latency::Percentiles;

/// A snapshot of a pool. The figures are exact when the pool is at rest.
///
/// ```
/// use forkweave::executor::Executor;
///
/// let pool = Executor::fixed(2)?;
/// pool.prestart_core_threads();
/// let stats = pool.stats();
/// assert_eq!((stats.pool_size, stats.active, stats.queue_depth), (2, 0, 0));
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Live workers.
    pub pool_size: usize,
    /// The most workers that have been live at once.
    pub largest_pool_size: usize,
    /// The present core size.
    pub core_threads: usize,
    /// The present maximum size.
    pub max_threads: usize,
    /// Workers that have a task.
    pub active: usize,
    /// Tasks in the queue, or timers that are pending.
    pub queue_depth: usize,
    /// The most tasks that the queue holds, or `None` if it is unbounded.
    pub queue_capacity: Option<usize>,
    /// Tasks, and runs of periodic tasks, that a worker started and that ended, in whatever way.
    pub completed: u64,
    /// Those of the completed tasks that panicked.
    pub panicked: u64,
    /// Submissions that were handed back, or given to a custom policy.
    pub rejected: u64,
    /// Tasks that `Discard` or `DiscardOldest` dropped.
    pub discarded: u64,
    /// Tasks cancelled before they started, and periodic tasks that were cancelled.
    pub cancelled: u64,
    /// Tasks that did not fit and ran on the submitting thread.
    pub caller_ran: u64,
    /// From submission, or from the due time, to the start. `None` without `track_latency`.
    pub queue_wait: Option<Percentiles>,
    /// From the start of a task to its end. `None` without `track_latency`.
    pub run_time: Option<Percentiles>,
}

#[cfg(feature = "metrics")]
impl Stats {
    /// Sets one series for each figure in the `metrics` crate's recorder, labelled with `pool`.
    pub(crate) fn publish(&self, pool: &str) {
        let labels = vec![metrics::Label::new("pool", pool.to_owned())];
        let name = |figure: &str| format!("forkweave_executor_{figure}");
        let gauges = [
            ("pool_size", Some(self.pool_size)),
            ("largest_pool_size", Some(self.largest_pool_size)),
            ("core_threads", Some(self.core_threads)),
            ("max_threads", Some(self.max_threads)),
            ("active", Some(self.active)),
            ("queue_depth", Some(self.queue_depth)),
            ("queue_capacity", self.queue_capacity),
        ];
        for (figure, value) in gauges {
            if let Some(value) = value {
                metrics::gauge!(name(figure), labels.clone()).set(value as f64);
            }
        }
        let counters = [
            ("completed_total", self.completed),
            ("panicked_total", self.panicked),
            ("rejected_total", self.rejected),
            ("discarded_total", self.discarded),
            ("cancelled_total", self.cancelled),
            ("caller_ran_total", self.caller_ran),
        ];
        for (figure, value) in counters {
            metrics::counter!(name(figure), labels.clone()).absolute(value);
        }
        let summaries = [
            ("queue_wait_seconds", self.queue_wait),
            ("run_time_seconds", self.run_time),
        ];
        for (figure, summary) in summaries {
            let Some(of) = summary else { continue };
            let quantiles = [
                ("0.5", of.p50),
                ("0.9", of.p90),
                ("0.99", of.p99),
                ("1", of.max),
            ];
            for (quantile, value) in quantiles {
                let mut labels = labels.clone();
                labels.push(metrics::Label::new("quantile", quantile));
                metrics::gauge!(name(figure), labels).set(value);
            }
        }
    }
}
