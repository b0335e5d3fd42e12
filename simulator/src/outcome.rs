//! The figures of one run, and how a child process hands them to its parent.

use std::fmt;
use std::process::Stdio;

use machine::{Activity, Profile};

use crate::Result;
use crate::options::Options;
use crate::workloads::{Bounds, Workload};

#[derive(Clone, Copy)]
pub struct Outcome {
    pub seconds: f64,
    pub speed_up: f64,
    /// The ideal time, which is the larger of the span and each core's share of the work, over the time.
    pub efficiency: f64,
    /// Of all cores' time.
    pub barrier_share: f64,
    pub wake_chain: f64,
}

impl Outcome {
    pub fn new(bounds: Bounds, profile: &Profile, cores: usize) -> Self {
        let seconds = profile.elapsed.as_secs_f64();
        let (work, span) = (bounds.work as f64 / 1e9, bounds.span as f64 / 1e9);
        Self {
            seconds,
            speed_up: work / seconds,
            efficiency: span.max(work / cores as f64) / seconds,
            barrier_share: profile.time_in(Activity::Barriers).as_secs_f64()
                / seconds
                / cores as f64,
            wake_chain: profile.wake_chain() as f64,
        }
    }

    /// Runs `workload` in a child process, with further `arguments` to `run`.
    pub fn of(
        workload: &Workload,
        cores: usize,
        options: &Options,
        arguments: &[&str],
    ) -> Result<Self> {
        let mut child = options.child()?;
        child.args([
            "run",
            workload.name,
            "--numbers",
            &format!("--cores={cores}"),
        ]);
        let output = child.args(arguments).stderr(Stdio::inherit()).output()?;
        let text = String::from_utf8(output.stdout)?;
        let numbers: Vec<f64> = text.split_whitespace().flat_map(str::parse).collect();
        let [seconds, speed_up, efficiency, barrier_share, wake_chain] = numbers[..] else {
            return Err(format!("{} failed on {cores} cores", workload.name).into());
        };
        Ok(Self {
            seconds,
            speed_up,
            efficiency,
            barrier_share,
            wake_chain,
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = [
            self.seconds,
            self.speed_up,
            self.efficiency,
            self.barrier_share,
            self.wake_chain,
        ];
        numbers.iter().try_for_each(|number| write!(f, "{number} "))
    }
}
