//! Running one workload in this process.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use crate::options::{Options, core_count, parse_workload};
use crate::outcome::Outcome;
use crate::workloads::{REST, Size, Workload};
use crate::{Result, report};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = parse_workload)]
    workload: &'static Workload,
    #[arg(long, default_value_t = 128, value_parser = core_count())]
    cores: usize,
    /// Sizes the problem for another number of cores
    #[arg(long, value_parser = core_count())]
    sized_for: Option<usize>,
    /// A leaf's length in nanoseconds, in place of the workload's own
    #[arg(long)]
    leaf: Option<NonZeroU32>,
    /// Runs so many rounds on one pool, which sleeps between them, and shows the median
    #[arg(long, default_value = "1")]
    rounds: NonZeroUsize,
    /// How many hot spots to list
    #[arg(long, default_value_t = 8)]
    top: usize,
    /// Prints only the figures, for another program to read
    #[arg(long)]
    numbers: bool,
}

pub fn main(arguments: &Arguments, options: &Options) -> Result {
    let &Arguments {
        workload,
        cores,
        rounds,
        ..
    } = arguments;
    let size = Size {
        threads: cores,
        cores: arguments.sized_for.unwrap_or(cores) as u32,
        leaf: (arguments.leaf).map_or(workload.leaf, |nanos| {
            Duration::from_nanos(nanos.get().into())
        }),
    };
    let rounds = machine::run(options.config(cores), move || {
        let round = (workload.prepare)(size);
        let rest_and_run = |_| {
            machine::thread::sleep(REST);
            machine::measure(&round)
        };
        (0..rounds.get()).map(rest_and_run).collect::<Vec<_>>()
    });
    let mut rounds = rounds.map_err(|failure| format!("{failure:?}"))?;
    rounds.sort_by_key(|(_, profile)| profile.elapsed);
    let (bounds, profile) = &rounds[rounds.len() / 2];
    if arguments.numbers {
        println!("{}", Outcome::new(*bounds, profile, cores));
    } else {
        println!("## {} on {cores} simulated cores\n", workload.name);
        report::print(*bounds, profile, cores, arguments.top);
    }
    Ok(())
}
