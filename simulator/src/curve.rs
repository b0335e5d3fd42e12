//! The chart of speed-up against cores.

use std::path::PathBuf;

use crate::Result;
use crate::options::{Options, core_count, parse_workload};
use crate::outcome::Outcome;
use crate::speed_up_chart::{Curve, draw};
use crate::workloads::Workload;

#[derive(clap::Args)]
pub struct Arguments {
    /// The SVG file to write
    output: PathBuf,
    #[arg(value_parser = parse_workload, default_values = ["fib", "uts-t1", "sort", "uts-t3", "loops"])]
    workloads: Vec<&'static Workload>,
    #[arg(long, value_delimiter = ',', default_value = "1,16,32,64,96,128", value_parser = core_count())]
    cores: Vec<usize>,
}

/// Each workload's problem is the same on any number of cores: that meant for the largest.
pub fn main(arguments: &Arguments, options: &Options) -> Result {
    let most = arguments.cores.iter().max().ok_or("no cores are listed")?;
    let sized_for = format!("--sized-for={most}");
    let mut curves = Vec::new();
    for workload in &arguments.workloads {
        let point = |&cores: &usize| {
            let speed_up = Outcome::of(workload, cores, options, &[&sized_for])?.speed_up;
            println!(
                "{} on {cores} simulated cores: {speed_up:.1}",
                workload.name
            );
            Ok((cores, speed_up))
        };
        curves.push(Curve {
            name: workload.name,
            points: arguments.cores.iter().map(point).collect::<Result<_>>()?,
        });
    }
    let panels = [("Simulated speed-up (a model, not a measurement)", curves)];
    Ok(std::fs::write(
        &arguments.output,
        draw("simulated cores", &panels)?,
    )?)
}
