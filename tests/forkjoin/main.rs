//! The fork-join scheduler, tested through its public interface.

#[path = "../support/mod.rs"]
mod support;

mod common;

mod admission;
mod allocation;
mod awaiting;
mod batches;
mod blocking;
mod builder;
mod cancellation;
mod context;
mod depth;
mod embedding;
mod exhaustion;
mod fairness;
mod global;
#[cfg(target_os = "linux")]
mod idle;
mod isolation;
mod join;
mod liveness;
mod nested_pools;
mod panics;
mod permits;
#[cfg(target_os = "linux")]
mod pinning;
#[cfg(target_os = "linux")]
mod process;
mod progress;
mod recursive_task;
mod scope;
mod settings;
mod shutdown;
mod sleeping_waiters;
mod stalls;
mod stats;
mod task;
