//! Fork-join benchmarks, beside rayon-core and chili.

#[path = "../harness/mod.rs"]
mod harness;

mod fine_grain;
#[cfg(unix)]
mod light_load;
mod matrix;
mod other_forks;
mod outside;
mod progress;
mod scheduler;
mod uts;

fn main() {
    harness::run(|suite| {
        suite.group("fine grain", fine_grain::workloads);
        suite.group("progress", progress::workloads);
        suite.group("other ways to fork", other_forks::workloads);
        suite.group("from outside", outside::workloads);
        #[cfg(unix)]
        {
            suite.group("idle", light_load::idle);
            suite.group("trickle", light_load::trickle);
        }
    });
}
