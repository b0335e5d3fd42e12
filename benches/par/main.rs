//! The parallel algorithms, beside the standard library and rayon.

#[path = "../harness/mod.rs"]
mod harness;

mod caller;
mod functions;
mod loops;
mod sorts;
mod urgent;

use caller::Caller;
use sorts::{Stable, Unstable};

const RAYON: &str = "rayon";

fn main() {
    harness::run(|suite| {
        suite.group("sort, unstable", sorts::main_patterns::<Unstable>);
        suite.group("sort, stable", sorts::main_patterns::<Stable>);
        suite.group("patterns, unstable", sorts::other_patterns::<Unstable>);
        suite.group("patterns, stable", sorts::other_patterns::<Stable>);
        suite.group("loops", |group| loops::by_length(group, Caller::Outside));
        suite.group("in a pool", |group| loops::by_length(group, Caller::Worker));
        suite.group("other shapes", loops::other_shapes);
        suite.group("functions", functions::workloads);
        suite.group("urgent requests", urgent::workloads);
    });
}

/// A length as the tables show it.
fn label(len: usize) -> String {
    match len {
        ..1_000 => len.to_string(),
        1_000..1_000_000 => format!("{} K", len / 1_000),
        1_000_000.. => format!("{} M", len / 1_000_000),
    }
}

/// Scrambles `seed` in a chain of `rounds` dependent steps, each a nanosecond or so.
#[inline]
fn churn(seed: u64, rounds: usize) -> u64 {
    (0..rounds).fold(seed, |x, _| {
        (x ^ (x >> 31) ^ 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
