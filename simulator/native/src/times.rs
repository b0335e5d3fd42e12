//! Timing each workload on all the real cores, for `simulate validate` to read.

use std::error::Error;
use std::thread;
use std::time::Duration;

use crate::host::{median, time, work};
use crate::workloads::{REST, Size, WORKLOADS};

const ROUNDS: usize = 9;

/// With their usual leaves most workloads take the ideal time on a few cores, which is easy to predict.
/// These are mostly steals, wake-ups and barriers.
const SHORT_LEAVES: &[(&str, u64)] = &[
    ("left-chain", 2000),
    ("right-chain", 50_000),
    ("right-chain", 10_000),
    ("burst-scope", 200),
    ("executor", 1000),
];

/// Prints a line for each: its name, the cores, the leaf's nanoseconds, the rounds and their median.
pub fn main() -> Result<(), Box<dyn Error>> {
    let threads = thread::available_parallelism()?.get();
    work(REST);
    for workload in WORKLOADS {
        let short = SHORT_LEAVES
            .iter()
            .filter(|(name, _)| *name == workload.name);
        let short = short.map(|&(_, nanos)| Duration::from_nanos(nanos));
        for leaf in [workload.leaf].into_iter().chain(short) {
            let cores = threads as u32;
            let round = (workload.prepare)(Size {
                threads,
                cores,
                leaf,
            });
            let rest_and_run = || {
                thread::sleep(REST);
                time(|| _ = round())
            };
            let seconds = median(ROUNDS, rest_and_run) / 1e9;
            println!(
                "{} {cores} {} {ROUNDS} {seconds}",
                workload.name,
                leaf.as_nanos()
            );
        }
    }
    Ok(())
}
