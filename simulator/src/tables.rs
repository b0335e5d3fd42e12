//! Tables of many runs, in Markdown.

use machine::{Cost, Costs};

use crate::Result;
use crate::options::{Change, Options, core_count, parse_cost, parse_workload};
use crate::outcome::Outcome;
use crate::workloads::{WORKLOADS, Workload};

const MOST_IN_BARRIERS: f64 = 0.02;

#[derive(clap::Args)]
pub struct Selection {
    /// All, if none is named
    #[arg(value_parser = parse_workload)]
    workloads: Vec<&'static Workload>,
    #[arg(long, value_delimiter = ',', default_value = "64,128", value_parser = core_count())]
    cores: Vec<usize>,
}

#[derive(clap::Args)]
pub struct Sensitivity {
    /// Those that have targets, if none is named
    #[arg(value_parser = parse_workload)]
    workloads: Vec<&'static Workload>,
    #[arg(long, default_value_t = 128, value_parser = core_count())]
    cores: usize,
    /// The costs to halve and double; the assumed ones, if none is named
    #[arg(long, value_delimiter = ',', value_parser = parse_cost)]
    vary: Vec<&'static Cost>,
}

/// `named`, or if that is empty, those of `all` that are `usual`.
fn named_or<T>(named: &[&'static T], all: &'static [T], usual: fn(&&T) -> bool) -> Vec<&'static T> {
    match named {
        [] => all.iter().filter(usual).collect(),
        _ => named.to_vec(),
    }
}

/// Whether the efficiency, and the share of time in barriers, meet their targets.
fn verdicts(workload: &Workload, outcome: &Outcome) -> (Option<bool>, bool) {
    let is_efficient = workload.target.map(|target| outcome.efficiency >= target);
    (is_efficient, outcome.barrier_share < MOST_IN_BARRIERS)
}

pub fn targets(selection: &Selection, options: &Options) -> Result {
    let word = |is_met| if is_met { "met" } else { "missed" };
    println!(
        "| Simulated | Cores | Time | Speed-up | Of the ideal | Target | In barriers | Under 2% | Wake-ups in series |"
    );
    println!("|---|--:|--:|--:|--:|---|--:|---|--:|");
    for workload in named_or(&selection.workloads, WORKLOADS, |_| true) {
        for &cores in &selection.cores {
            let outcome = Outcome::of(workload, cores, options, &[])?;
            let (is_efficient, has_few_barriers) = verdicts(workload, &outcome);
            let target = (workload.target.zip(is_efficient))
                .map(|(target, is_met)| format!("{:.0}%: {}", 100.0 * target, word(is_met)));
            println!(
                "| {:<11} | {cores:>3} | {:>7.2} ms | {:>5.1} | {:>5.1}% | {:<11} | {:>4.1}% | {:<6} | {:>3} |",
                workload.name,
                1000.0 * outcome.seconds,
                outcome.speed_up,
                100.0 * outcome.efficiency,
                target.unwrap_or_default(),
                100.0 * outcome.barrier_share,
                word(has_few_barriers),
                outcome.wake_chain,
            );
        }
    }
    Ok(())
}

pub fn sensitivity(arguments: &Sensitivity, options: &Options) -> Result {
    let workloads = named_or(&arguments.workloads, WORKLOADS, |workload| {
        workload.target.is_some()
    });
    let run_all = |options: &Options| -> Result<Vec<_>> {
        let run = |workload: &&Workload| Outcome::of(workload, arguments.cores, options, &[]);
        workloads.iter().map(run).collect()
    };
    let usual = run_all(options)?;
    let print_row = |title: &str, outcomes: &[Outcome]| {
        print!("| {title} |");
        for ((workload, outcome), usual) in workloads.iter().zip(outcomes).zip(&usual) {
            let (now, before) = (verdicts(workload, outcome), verdicts(workload, usual));
            let mark = |has_moved| if has_moved { "**" } else { "" };
            let (a, b) = (mark(now.0 != before.0), mark(now.1 != before.1));
            let (efficiency, barriers) =
                (100.0 * outcome.efficiency, 100.0 * outcome.barrier_share);
            print!(" {a}{efficiency:.0}{a} ({b}{barriers:.1}{b}) |");
        }
        println!();
    };
    println!(
        "Percent of the ideal (and in barriers) on {} simulated cores.",
        arguments.cores
    );
    println!("A figure in bold has crossed its target.\n");
    let names: Vec<_> = workloads.iter().map(|workload| workload.name).collect();
    println!(
        "| Simulated | {} |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len())
    );
    print_row("no change", &usual);
    // Shows how much of a difference is only chance.
    let mut reseeded = options.clone();
    reseeded.seed = options.seed.wrapping_add(1);
    print_row("another seed", &run_all(&reseeded)?);
    for cost in named_or(&arguments.vary, Costs::ALL, |cost| !cost.is_measured) {
        for (word, factor) in [("halved", 0.5), ("doubled", 2.0)] {
            let (name, nanos) = (cost.name, options.nanos(cost) * factor);
            let mut changed = options.clone();
            changed.changes.push(Change { name, nanos });
            print_row(&format!("`{name}` {word}"), &run_all(&changed)?);
        }
    }
    Ok(())
}

pub fn costs(options: &Options) -> Result {
    println!("| Cost | ns | Source | Of |\n|---|--:|---|---|");
    for cost in Costs::ALL {
        let source = if cost.is_measured {
            "measured"
        } else {
            "assumed"
        };
        println!(
            "| `{}` | {} | {source} | {} |",
            cost.name,
            options.nanos(cost),
            cost.meaning
        );
    }
    Ok(())
}
