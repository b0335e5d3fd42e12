//! All platform code: CPU sets, pinning, stacks, threads' CPU time, the process-wide barrier and `fork` detection.
//!
//! `--cfg forkweave_portable` selects the portable path on Linux, so that it can be tested there.

pub(crate) mod barrier;
mod fork;
mod memory;
#[cfg(not(forkweave_sim))]
mod progress;
pub(crate) mod stack;

#[cfg(all(
    target_os = "linux",
    not(any(forkweave_loom, forkweave_portable, forkweave_sim, miri))
))]
mod linux;
#[cfg(forkweave_loom)]
pub(crate) mod model;
#[cfg(all(
    not(any(forkweave_loom, forkweave_sim)),
    any(not(target_os = "linux"), forkweave_portable, miri)
))]
mod portable;
#[cfg(forkweave_sim)]
mod simulated;

cfg_select! {
    forkweave_loom => { use model as os; }
    forkweave_sim => { use simulated as os; }
    all(target_os = "linux", not(any(forkweave_portable, miri))) => { use linux as os; }
    _ => { use portable as os; }
}

pub(crate) use fork::Process;
pub(crate) use memory::expect_to_fill;
pub(crate) use os::{allowed_cpus, current_cpu, pin_for_now, unpinned};
#[cfg(not(forkweave_sim))]
pub(crate) use progress::OsThread;
#[cfg(forkweave_sim)]
pub(crate) use simulated::{OsThread, available_cpus, pin};

/// How many CPUs the process may use, by its affinity mask and its cgroup quota.
#[cfg(not(forkweave_sim))]
pub(crate) fn available_cpus() -> usize {
    // std counts the calling thread's mask, which on a pinned worker is one CPU.
    unpinned(std::thread::available_parallelism).map_or(1, usize::from)
}

/// Pins the calling thread to one of [`allowed_cpus`], and says whether the system agreed.
#[cfg(not(forkweave_sim))]
pub(crate) fn pin(cpu: usize) -> bool {
    // Elsewhere a pin would pass to the threads that a worker starts, and we could not undo it.
    cfg!(any(target_os = "linux", target_os = "macos", windows))
        && core_affinity::set_for_current(core_affinity::CoreId { id: cpu })
}
