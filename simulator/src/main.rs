//! Runs forkweave's scheduler on simulated cores. docs/simulator.md is the manual.

mod curve;
mod options;
mod outcome;
mod report;
mod run;
#[path = "../../benches/scale/speed_up_chart.rs"]
mod speed_up_chart;
mod stress;
mod tables;
mod validate;
mod workloads;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use machine as host;

use options::Options;

#[global_allocator]
static HEAP: machine::Heap = machine::Heap;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs forkweave's scheduler on simulated cores. Every figure that it prints is simulated.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Runs one workload, and shows where the time went
    Run(run::Arguments),
    /// Prints each workload's efficiency beside its target
    Targets(tables::Selection),
    /// Prints each workload's efficiency with each cost halved and doubled
    Sensitivity(tables::Sensitivity),
    /// Draws speed-up against cores
    Curve(curve::Arguments),
    /// Runs random programs, and checks that the pool keeps its promises
    Stress(stress::Arguments),
    /// Compares predictions with a file of real times from `native times`
    Validate { times: PathBuf },
    /// Lists the costs
    Costs,
}

fn main() -> std::process::ExitCode {
    let Arguments { command, options } = Arguments::parse();
    let result = match command {
        Command::Run(arguments) => run::main(&arguments, &options),
        Command::Targets(selection) => tables::targets(&selection, &options),
        Command::Sensitivity(arguments) => tables::sensitivity(&arguments, &options),
        Command::Validate { times } => validate::main(&times, &options),
        Command::Curve(arguments) => curve::main(&arguments, &options),
        Command::Stress(arguments) => stress::main(&arguments, &options),
        Command::Costs => tables::costs(&options),
    };
    u8::from(
        result
            .inspect_err(|error| eprintln!("error: {error}"))
            .is_err(),
    )
    .into()
}
