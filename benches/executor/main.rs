//! The executors, tasks with handles, and what a pool costs.

#[path = "../harness/mod.rs"]
mod harness;

mod adaptive;
mod batches;
#[cfg(unix)]
mod cost;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod memory;
mod ordering;
mod pools;
mod round_trip;
mod spawning;
mod throughput;
mod timers;

fn main() {
    harness::run(|suite| {
        suite.group("executor throughput", |group| {
            throughput::describe(group);
            timers::describe(group);
        });
        suite.group("executor sizes", throughput::describe_sizes);
        suite.group("executor batches", batches::describe);
        suite.group("executor ordering", ordering::describe);
        suite.group("spawned tasks", spawning::describe);
        suite.group("executor, longer tasks", throughput::describe_longer);
        suite.group("executor round trip", round_trip::describe);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        suite.group("executor memory", memory::describe);
        #[cfg(unix)]
        suite.group("cost", cost::describe);
        suite.group("adaptive", adaptive::describe);
    });
}
