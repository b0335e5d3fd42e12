//! Comparing predictions with the real times that `native times` prints.

use std::path::Path;
use std::time::Duration;

use crate::Result;
use crate::options::{Options, parse_workload};
use crate::outcome::Outcome;

const TOLERANCE: f64 = 0.25;

pub fn main(times: &Path, options: &Options) -> Result {
    let times = std::fs::read_to_string(times)?;
    println!("| Workload | Cores | Leaf | Ideal | Real | Simulated | Error | Within 25% |");
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for line in times.lines() {
        let [name, cores, leaf, rounds, real] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(format!("`native times` does not print lines like `{line}`").into());
        };
        let arguments = ["--leaf", leaf, "--rounds", rounds];
        let outcome = Outcome::of(parse_workload(name)?, cores.parse()?, options, &arguments)?;
        let real: f64 = real.parse()?;
        let error = outcome.seconds / real - 1.0;
        println!(
            "| {name} | {cores} | {:?} | {:.2} ms | {:.2} ms | {:.2} ms | {:+.0}% | {} |",
            Duration::from_nanos(leaf.parse()?),
            1000.0 * outcome.seconds * outcome.efficiency,
            1000.0 * real,
            1000.0 * outcome.seconds,
            100.0 * error,
            if error.abs() <= TOLERANCE {
                "yes"
            } else {
                "no"
            },
        );
    }
    Ok(())
}
