//! The command line's description of the machine.

use std::process::Command;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use machine::{Config, Cost, Costs, Topology};

use crate::Result;
use crate::workloads::{WORKLOADS, Workload};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The machine")]
pub struct Options {
    /// Sets a cost, as `NAME=NANOSECONDS` or as `NAME=2x`; `costs` lists them
    #[arg(long = "cost", global = true, value_parser = parse_change)]
    pub changes: Vec<Change>,
    #[arg(long, global = true, default_value_t = 8, value_parser = core_count())]
    cores_per_cache: usize,
    #[arg(long, global = true, default_value_t = 64, value_parser = core_count())]
    cores_per_socket: usize,
    #[arg(long, global = true, default_value_t = 0)]
    pub seed: u64,
    /// How many nanoseconds a core may run ahead; 0 is exact and slow
    #[arg(long, global = true, default_value_t = 100)]
    tolerance: u32,
}

#[derive(Clone)]
pub struct Change {
    pub name: &'static str,
    pub nanos: f64,
}

impl Options {
    pub fn nanos(&self, cost: &Cost) -> f64 {
        let change = self.changes.iter().rfind(|change| change.name == cost.name);
        change.map_or(cost.default_nanos, |change| change.nanos)
    }

    pub fn config(&self, cores: usize) -> Config {
        Config {
            topology: Topology {
                cores,
                cores_per_cache: self.cores_per_cache,
                cores_per_socket: self.cores_per_socket,
            },
            costs: Costs::from_fn(|cost| self.nanos(cost)),
            seed: self.seed,
            tolerance: Duration::from_nanos(self.tolerance.into()),
            ..Config::new(cores)
        }
    }

    /// This program with these options. Each run needs a process, or the library's statics would carry
    /// over from the last.
    pub fn child(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            format!("--cores-per-cache={}", self.cores_per_cache),
            format!("--cores-per-socket={}", self.cores_per_socket),
            format!("--seed={}", self.seed),
            format!("--tolerance={}", self.tolerance),
        ]);
        command.args(
            (self.changes.iter()).map(|Change { name, nanos }| format!("--cost={name}={nanos}")),
        );
        Ok(command)
    }
}

pub fn core_count() -> RangedU64ValueParser<usize> {
    (1..=Topology::MAX_CORES as u64).into()
}

pub fn parse_workload(name: &str) -> std::result::Result<&'static Workload, String> {
    find(WORKLOADS, |workload| workload.name, name)
}

pub fn parse_cost(name: &str) -> std::result::Result<&'static Cost, String> {
    find(Costs::ALL, |cost| cost.name, name)
}

fn find<T>(
    all: &'static [T],
    name_of: fn(&T) -> &str,
    name: &str,
) -> std::result::Result<&'static T, String> {
    let names = || all.iter().map(name_of).collect::<Vec<_>>().join(", ");
    (all.iter().find(|item| name_of(item) == name))
        .ok_or_else(|| format!("expected one of {}", names()))
}

fn parse_change(text: &str) -> std::result::Result<Change, String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    let cost = parse_cost(name)?;
    let (number, unit) =
        (value.strip_suffix('x')).map_or((value, 1.0), |factor| (factor, cost.default_nanos));
    let nanos = number.parse().ok().map(|number: f64| number * unit);
    // If a step took no time, a thread that repeats it would stop the clock.
    let nanos = nanos.filter(|nanos| (0.01..=1e9).contains(nanos));
    Ok(Change {
        name: cost.name,
        nanos: nanos.ok_or("expected from 0.01 ns to a second")?,
    })
}
