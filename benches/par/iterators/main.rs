//! Parallel iterators, beside a plain loop, rayon, orx-parallel and forkunion.
//!
//! ```text
//! cargo run --release --manifest-path benches/par/iterators/Cargo.toml -- --table --quick
//! ```
//!
//! rayon is called inside its pool, where it is fastest, and the others from an ordinary thread.

#[path = "../../harness/mod.rs"]
mod harness;

mod contenders;
mod with_forkunion;
mod with_orx;
mod with_prelude;
mod workloads;

use std::hint::black_box;

use contenders::{compare, compare_steps};
use harness::Group;
use workloads::{self as plain, skewed, uniform};

/// Compares each library's function of this name, on the same arguments.
macro_rules! each {
    ($group:ident, $name:expr, $setup:expr, |$input:ident| $function:ident($($argument:expr),*)) => {
        $group.workload(&$name, |workload| {
            let $input = &$setup;
            compare(
                workload,
                || plain::$function($(black_box($argument)),*),
                || with_prelude::rayon::$function($(black_box($argument)),*),
                || with_orx::$function($(black_box($argument)),*),
                |pool| with_forkunion::$function(pool, $(black_box($argument)),*),
                || with_prelude::forkweave::$function($(black_box($argument)),*),
            );
        })
    };
}

fn main() {
    harness::run(|suite| suite.group("loops and iterators", loops_and_iterators));
}

fn loops_and_iterators(group: &mut Group<'_>) {
    let numbers = |len| Vec::from_iter((0..len).map(|i| uniform(i, len) >> 8));
    let floats = |len| Vec::from_iter((0..len).map(|i| f64::from(i as u8)));
    for (len, label) in [
        (100, "100"),
        (1_000, "1 K"),
        (10_000, "10 K"),
        (100_000, "100 K"),
        (10_000_000, "10 M"),
    ] {
        let name = |what| format!("{label}, {what}");
        each!(group, name("uniform"), len, |n| sum_evenly(*n, uniform));
        each!(group, name("skewed"), len, |n| sum_unevenly(*n, skewed));
        each!(group, name("sum of u64"), numbers(len), |v| sum_bits(v));
        each!(group, name("sum of f64"), floats(len), |v| sum_floats(v));
    }
    for (len, label) in [(1_000, "1 K"), (1_000_000, "1 M")] {
        let name = |what| format!("{label}, {what}");
        each!(group, name("filter, collect"), numbers(len), |v| filter(v));
        each!(group, name("flat_map"), numbers(len), |v| flat_map(v));
        each!(group, name("into a map"), numbers(len), |v| into_map(v));
        each!(group, name("find_first"), numbers(len), |v| find_first(v));
        each!(group, name("any"), numbers(len), |v| any(v));
    }
    for (cells, label) in [(4 << 10, "4 K"), (64 << 10, "64 K")] {
        group.workload(&format!("{label}, stencil"), |workload| {
            compare_steps(workload, cells);
        });
    }
}
