//! Fork-join benchmarks, beside rayon-core and chili.

#[path = "../harness/mod.rs"]
mod harness;

mod fine_grain;
mod interfaces;
mod leaf;
mod lifetime;
#[cfg(unix)]
mod light_load;
mod matrix;
mod other_forks;
mod outside;
mod pinning;
mod progress;
mod scheduler;
mod shapes;
mod uts;

fn main() {
    harness::run(|suite| {
        suite.group("fine grain", fine_grain::workloads);
        suite.group("shapes", shapes::workloads);
        suite.group("progress", progress::workloads);
        suite.group("other ways to fork", other_forks::workloads);
        suite.group("interfaces", interfaces::workloads);
        suite.group("from outside", outside::workloads);
        suite.group("pinning", pinning::throughput);
        suite.group("pinning, waking", pinning::waking);
        #[cfg(target_os = "linux")]
        suite.group("pinning, leaves in 1,000 off their core", pinning::straying);
        suite.group("lifetime", lifetime::workloads);
        #[cfg(unix)]
        {
            suite.group("idle", light_load::idle);
            suite.group("trickle", light_load::trickle);
        }
    });
}
