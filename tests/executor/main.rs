//! The executors, as a user sees them.
//!
//! A test named `rule_N` checks a behaviour that Java's executors share, and one named
//! `difference_N` a deliberate departure. docs/coming-from-java.md lists the departures by number.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod asynchronous;
mod batches;
mod context;
mod fixtures;
mod fork_join;
mod handles;
mod hostile;
mod memory;
mod monitoring;
mod ordering;
mod rejection;
mod scheduled;
mod shutdown;
#[cfg(target_os = "linux")]
mod system;
mod traces;
mod waits;
mod workers;
