//! The account of one run.

use std::time::Duration;

use machine::{Activity, HotSpot, Profile};

use crate::outcome::Outcome;
use crate::workloads::Bounds;

pub fn print(bounds: Bounds, profile: &Profile, cores: usize, top: usize) {
    let Outcome {
        speed_up,
        efficiency,
        ..
    } = Outcome::new(bounds, profile, cores);
    let percent = |time: Duration| 100.0 * time.div_duration_f64(profile.elapsed) / cores as f64;
    let (work, span) = (
        Duration::from_nanos(bounds.work),
        Duration::from_nanos(bounds.span),
    );
    println!(
        "time        {:.3?}, for work {work:.1?} and span {span:.1?}",
        profile.elapsed
    );
    println!(
        "speed-up    {speed_up:.1}, which is {:.1}% of the ideal",
        100.0 * efficiency
    );
    println!(
        "events      {} barriers, {} wake-ups, {} threads started",
        profile.barriers, profile.wake_ups, profile.threads_started
    );
    let ramp_up = profile.ramp_up();
    if let Some(last) = ramp_up.last() {
        println!(
            "ramp-up     {} threads worked: half by {:.2?}, all by {last:.2?}, after {} wake-ups in series",
            ramp_up.len(),
            ramp_up[ramp_up.len() / 2],
            profile.wake_chain(),
        );
    }
    let shares = Activity::ALL.map(|activity| (activity, percent(profile.time_in(activity))));
    print!("cores' time ");
    (shares.iter()).for_each(|(activity, share)| print!("{activity:?} {share:.1}%, "));
    let busy: f64 = shares.iter().map(|(_, share)| share).sum();
    println!("Idle {:.1}%", (100.0 - busy).max(0.0));

    for (title, spots) in [
        ("Cache misses, by call site", profile.misses_by_site()),
        (
            "Cache lines, by their last writer",
            profile.misses_by_line(),
        ),
        ("Waits for a held lock, by call site", profile.lock_waits()),
    ] {
        println!("\n| {title:<48} | cores' time |   count |    mean | cores |");
        println!("|{:-<50}|------------:|--------:|--------:|------:|", "");
        for spot in spots.iter().take(top) {
            println!(
                "| {:<48} | {:>10.2}% | {:>7} | {:>7.1?} | {:>5} |",
                site(spot),
                percent(spot.waited()),
                spot.count,
                spot.waited().div_f64(spot.count as f64),
                spot.cores(),
            );
        }
    }
}

/// The path is from the repository's root if it is the library's.
fn site(spot: &HotSpot) -> String {
    let file = spot.site.file();
    let path = file.rsplit_once("../").map_or(file, |(_, rest)| rest);
    format!("{path}:{}", spot.site.line())
}
