//! Random programs on more threads than loom can explore, each decided by a seed.
//!
//! A program fails if it deadlocks, panics or takes too long, or if one of the pool's promises is broken.

mod checker;
mod job;
mod program;

use std::time::Duration;

use machine::Costs;

use crate::Result;
use crate::options::Options;
use program::Program;

/// Many times what a program needs. It is less than a pool takes to notice a stall, which would
/// otherwise make up for a lost wake-up.
const TIME_LIMIT: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Arguments {
    /// How many programs to run, from `--seed` on
    #[arg(long, default_value_t = 1)]
    programs: u64,
}

pub fn main(arguments: &Arguments, options: &Options) -> Result {
    if arguments.programs == 1 {
        return run_one(options);
    }
    let mut failures = 0;
    for offset in 0..arguments.programs {
        let mut options = options.clone();
        options.seed = options.seed.wrapping_add(offset);
        if !options.child()?.arg("stress").status()?.success() {
            eprintln!("repeat it with: simulate stress --seed {}\n", options.seed);
            failures += 1;
        }
    }
    if failures > 0 {
        return Err(format!("{failures} of {} programs failed", arguments.programs).into());
    }
    println!("{} programs passed", arguments.programs);
    Ok(())
}

fn run_one(options: &Options) -> Result {
    let mut random = fastrand::Rng::with_seed(options.seed);
    let program = Program::random(&mut random);
    let cores = match random.u32(..4) {
        0 => random.usize(2..program.threads),
        1 => 2 * program.threads,
        _ => program.threads,
    };
    let mut config = options.config(cores);
    config.costs =
        Costs::from_fn(|cost| options.nanos(cost) * 4_f64.powf(2.0 * random.f64() - 1.0));
    config.delay_one_in = Some(1 << random.u32(5..12));
    config.time_limit = TIME_LIMIT;

    let description = format!("{program}, on {cores} cores");
    let report = std::panic::take_hook();
    let context = description.clone();
    // The pool would catch the panic, and hand it to a waiter that may never come.
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        eprintln!("in {context}");
        std::process::exit(1);
    }));
    machine::run(config, move || program.run())
        .map_err(|failure| format!("{description}: {failure:?}").into())
}
