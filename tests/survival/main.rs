//! Extreme sizes, hostile user code and an unhelpful operating system, on every kind of pool.
//!
//! `.ci/survival` runs the same tests at full size, and with `panic = "abort"`.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod pools;

mod depth;
mod forgetting;
mod hostile;
mod panic_abort;
mod scenarios;
mod thread_exit;

#[cfg(target_os = "linux")]
mod linux {
    mod affinity;
    mod fork;
    mod process;
    mod refusals;
    mod width;
}

/// `full` under `.ci/survival`, and otherwise a twentieth of it.
fn scaled(full: usize) -> usize {
    match std::env::var_os("FORKWEAVE_SURVIVAL_FULL") {
        Some(_) => full,
        None => full / 20,
    }
}
