//! Percentiles of queue wait and run time.

use std::time::Duration;

use crate::sync::unmodelled::{AtomicU64, Ordering::Relaxed};

/// Each doubling of a duration is split into `2^PRECISION` buckets.
const PRECISION: u32 = 5;
const BUCKETS: usize = ((u64::BITS - PRECISION + 1) as usize) << PRECISION;

/// A summary of the durations seen since the pool was built.
///
/// Each figure is at most about 3% above the true one, and all are zero while `count` is.
///
/// ```
/// use std::time::Duration;
///
/// let pool = forkweave::executor::Executor::builder().track_latency(true).build()?;
/// pool.execute(|| std::thread::sleep(Duration::from_millis(1)))?;
/// pool.shutdown();
/// pool.await_termination(Duration::MAX);
/// let run_time = pool.stats().run_time.unwrap();
/// assert!(run_time.count == 1 && run_time.p99 >= Duration::from_millis(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles {
    /// How many durations were measured.
    pub count: u64,
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

/// The times of all the tasks that a pool has run.
#[derive(Default)]
pub(crate) struct Latency {
    queue_wait: Histogram,
    run_time: Histogram,
}

impl Latency {
    pub fn record(&self, waited: Duration, ran: Duration) {
        self.queue_wait.record(waited);
        self.run_time.record(ran);
    }

    pub fn queue_wait(&self) -> Percentiles {
        self.queue_wait.percentiles()
    }

    pub fn run_time(&self) -> Percentiles {
        self.run_time.percentiles()
    }
}

/// Counts durations in buckets of equal relative width, without a lock.
struct Histogram(Box<[AtomicU64]>);

impl Default for Histogram {
    fn default() -> Self {
        Self((0..BUCKETS).map(|_| AtomicU64::new(0)).collect())
    }
}

impl Histogram {
    pub fn record(&self, duration: Duration) {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        self.0[bucket_of(nanos)].fetch_add(1, Relaxed);
    }

    pub fn percentiles(&self) -> Percentiles {
        let mut count = 0;
        let running_total = |bucket: &AtomicU64| {
            count += bucket.load(Relaxed);
            count
        };
        let totals: Vec<u64> = self.0.iter().map(running_total).collect();
        let percentile = |percent: u64| {
            let rank = (count * percent).div_ceil(100);
            Duration::from_nanos(top_of(totals.partition_point(|&total| total < rank)))
        };
        Percentiles {
            count,
            p50: percentile(50),
            p90: percentile(90),
            p99: percentile(99),
            max: percentile(100),
        }
    }
}

fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | 1).ilog2().saturating_sub(PRECISION);
    ((shift as usize) << PRECISION) + (nanos >> shift) as usize
}

/// The greatest value that falls in `bucket`.
fn top_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    let leading = (bucket - (shift << PRECISION)) as u64;
    (leading << shift) | ((1 << shift) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_overstates_by_a_thirty_second_at_most() {
        let powers = (0..u64::BITS).map(|bit| 1u64 << bit);
        let edges = powers.flat_map(|power| [power - 1, power, power + power / 3]);
        for nanos in edges.chain([u64::MAX]) {
            let bucket = bucket_of(nanos);
            assert!(bucket < BUCKETS);
            assert!(top_of(bucket) - nanos <= nanos / 32, "{nanos}");
        }
    }

    #[test]
    fn percentiles_follow_the_ranks() {
        let histogram = Histogram::default();
        assert_eq!(histogram.percentiles(), Percentiles::default());
        (1..=1000).for_each(|micros| histogram.record(Duration::from_micros(micros)));
        let found = histogram.percentiles();
        assert_eq!(found.count, 1000);
        let figures = [found.p50, found.p90, found.p99, found.max];
        for (figure, micros) in figures.into_iter().zip([500, 900, 990, 1000]) {
            let exact = Duration::from_micros(micros);
            assert!((exact..=exact + exact / 32).contains(&figure), "{found:?}");
        }
    }
}
