//! The time from submitting one task to holding its result.

use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{Contender, Group, Unit};
use crate::pools::{CAPACITY, Pool, for_each_pool};

/// Long enough for every worker to go to sleep.
const COLD_GAP: Duration = Duration::from_micros(500);

pub fn describe(group: &mut Group<'_>) {
    for (kind, trips, gap) in [("hot", 5000, Duration::ZERO), ("cold", 100, COLD_GAP)] {
        for percent in [50, 99] {
            group.workload(&format!("{kind} p{percent}"), |workload| {
                let contenders = for_each_pool!(percentile(percent, trips, gap));
                workload.compare_figures(Unit::Seconds, contenders);
            });
        }
    }
}

fn percentile<P: Pool>(percent: usize, trips: u64, gap: Duration) -> Contender<'static> {
    let pool = P::new(CAPACITY);
    Contender::figure(P::NAME, move || {
        let echo = pool.echo();
        let trip = |number| {
            thread::sleep(gap);
            let start = Instant::now();
            assert_eq!(echo(number), number);
            start.elapsed()
        };
        let mut times: Vec<_> = (0..trips).map(trip).collect();
        times.sort_unstable();
        times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64()
    })
}
