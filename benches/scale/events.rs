//! How the scheduler's own work grows with the number of workers.
//!
//! It counts events and not time, so it says something even with more workers than cores. The
//! workload "sleeping leaves" keeps every worker in a job at once, as a large machine would.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use forkweave::{ForkJoinPool, WorkerStats, join};

const ROUNDS: u32 = 10;

/// Forks down to `leaves` calls of `leaf`, and counts them.
fn tree(leaves: u32, leaf: fn()) -> u32 {
    if leaves == 1 {
        leaf();
        return 1;
    }
    let (left, right) = join(
        || tree(leaves / 2, leaf),
        || tree(leaves - leaves / 2, leaf),
    );
    left + right
}

fn report(name: &str, leaves: u32, leaf: fn()) {
    println!("### {name}: events per 1,000 leaves, of {leaves}\n");
    println!(
        "| workers | steals | probes | wake-ups | barriers |\n| --: | --: | --: | --: | --: |"
    );
    for workers in [2, 8, 32, 128] {
        let pool = ForkJoinPool::new(workers).expect("the pool starts");
        for _ in 0..ROUNDS {
            assert_eq!(pool.install(|| tree(leaves, leaf)), leaves);
        }
        let stats = pool.stats();
        let rate = |count: fn(&WorkerStats) -> u64| {
            stats.workers.iter().map(count).sum::<u64>() as f64 * 1000.0
                / f64::from(ROUNDS * leaves)
        };
        println!(
            "| {workers} | {:.3} | {:.3} | {:.3} | {:.3} |",
            rate(|worker| worker.steals),
            rate(|worker| worker.probes),
            // Each worker's first sleep follows no wake-up.
            rate(|worker| worker.parks.saturating_sub(1)),
            rate(|worker| worker.rescues),
        );
    }
    println!();
}

pub fn main() {
    report("empty leaves", 1 << 23, || black_box(()));
    report("sleeping leaves", 1 << 10, || {
        thread::sleep(Duration::from_micros(500))
    });
}
