//! How forkweave and rayon scale on this machine.
//!
//! ```text
//! cargo bench --bench scale              # times 1 to N cores, and draws the curves
//! cargo bench --bench scale -- --quick   # the same, with fewer samples
//! cargo bench --bench scale -- --events  # counts steals and wake-ups, on any machine
//! ```
//!
//! N is the number of CPUs that the process may use.

#[expect(dead_code, reason = "only a part of the harness is needed")]
#[path = "../harness/contender.rs"]
mod contender;
mod events;
#[expect(dead_code, reason = "only a part of the harness is needed")]
#[path = "../harness/interleave.rs"]
mod interleave;
mod speed_up_chart;
mod workloads;

use std::error::Error;
use std::path::Path;
use std::{env, fs, thread};

use contender::Contender;
use interleave::{Effort, medians};
use speed_up_chart::{Curve, draw};
use workloads::{Pools, WORKLOADS};

fn main() -> Result<(), Box<dyn Error>> {
    let has = |option| env::args().any(|argument| argument == option);
    // `cargo bench FILTER` passes the filter to every benchmark.
    let is_selected = |argument: String| argument.starts_with('-') || "scale".contains(&argument);
    if !env::args().skip(1).all(is_selected) {
        Ok(())
    } else if has("--events") {
        events::main();
        Ok(())
    } else {
        draw_curves(if has("--quick") {
            Effort::QUICK
        } else {
            Effort::FULL
        })
    }
}

fn draw_curves(effort: Effort) -> Result<(), Box<dyn Error>> {
    let most = thread::available_parallelism()?.get();
    let mut counts: Vec<_> = (0..=most.ilog2()).map(|power| 1 << power).collect();
    counts.extend([(most * 3).div_ceil(4), most]);
    counts.sort_unstable();
    counts.dedup();

    let mut panels = Vec::new();
    for workload in WORKLOADS {
        // The problem is the same on any number of cores: that meant for all of them.
        let sequential = medians([(workload.sequential)(most)], effort)[0].1;
        println!(
            "### {}: {:.2} ms with no scheduler\n",
            workload.name,
            1000.0 * sequential
        );
        println!(
            "| Cores | forkweave's speed-up | rayon's | Speed over rayon |\n|--:|--:|--:|--:|"
        );
        let mut curves = ["forkweave", "rayon"].map(|name| Curve {
            name,
            points: Vec::new(),
        });
        for &cores in &counts {
            let pools = Pools::new(cores)?;
            let times = medians((workload.parallel)(&pools, most), effort);
            let [ours, rayons] = [0, 1].map(|index| sequential / times[index].1);
            println!(
                "| {cores} | {ours:.2} | {rayons:.2} | {:.2}x |",
                ours / rayons
            );
            curves[0].points.push((cores, ours));
            curves[1].points.push((cores, rayons));
        }
        println!();
        panels.push((workload.name, curves.into()));
    }
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scale.svg");
    fs::write(&path, draw("cores", &panels)?)?;
    println!("The curves are in {}", path.display());
    Ok(())
}
