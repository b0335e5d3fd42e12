//! Linux: affinity masks and `membarrier`.

use std::path::Path;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::process::getpid;
use rustix::thread::{
    CpuSet, MembarrierCommand, gettid, membarrier, sched_getaffinity, sched_getcpu,
    sched_setaffinity,
};

/// The main thread's mask, which is the one that `taskset`, Slurm and MPI launchers set.
fn process_mask() -> Option<CpuSet> {
    sched_getaffinity(Some(getpid())).ok()
}

/// The CPUs that the process may run on, in ascending order. Empty if the system will not say.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    let mask = process_mask().unwrap_or_default();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| mask.is_set(cpu))
        .collect()
}

#[inline]
pub(crate) fn current_cpu() -> Option<usize> {
    Some(sched_getcpu())
}

fn mask_of(cpus: impl IntoIterator<Item = usize>) -> CpuSet {
    let mut mask = CpuSet::new();
    cpus.into_iter().for_each(|cpu| mask.set(cpu));
    mask
}

/// Pins the calling thread to `cpu` until the result is dropped, if that is one of its own CPUs and
/// the system agrees.
pub(crate) fn pin_for_now(cpu: usize) -> Option<impl Sized> {
    let own = sched_getaffinity(None).ok().filter(|own| own.is_set(cpu))?;
    let unpin = move |own| {
        // If `taskset` has moved this thread or the whole process meanwhile, it has the last word.
        let pinned = Some(mask_of([cpu]));
        if sched_getaffinity(None).ok() == pinned && process_mask() != pinned {
            drop(RestoreMask(own));
        }
    };
    super::pin(cpu).then(|| scopeguard::guard(own, unpin))
}

/// Runs `f` with the process's mask, and then restores the thread's own. If the system refuses,
/// the thread stays where it is, which is slower but still correct.
pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    let _restore = match (sched_getaffinity(None), process_mask()) {
        (Ok(own), Some(whole)) if own != whole => sched_setaffinity(None, &whole)
            .ok()
            .map(|()| RestoreMask(own)),
        _ => None,
    };
    f()
}

struct RestoreMask(CpuSet);

impl Drop for RestoreMask {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.0);
    }
}

#[inline(always)]
pub(super) fn light_barrier() {
    compiler_fence(Ordering::SeqCst);
}

pub(super) fn register_barrier() -> bool {
    membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
}

pub(super) fn process_barrier() -> bool {
    membarrier(MembarrierCommand::PrivateExpedited).is_ok()
}

/// For when `membarrier` is refused late. Both ways rest on a context switch being a full barrier.
pub(super) fn slow_process_barrier() -> bool {
    visit_every_cpu() || await_every_switch().is_some()
}

/// Waits until each other thread has been switched out, or is seen off its CPU. One that computes
/// undisturbed makes this fail, but one that is blocked, and so may need the rescue, does not.
fn await_every_switch() -> Option<()> {
    let deadline = Instant::now() + Duration::from_millis(20);
    let own = gettid().as_raw_pid().to_string();
    for thread in fs::read_dir("/proc/self/task").ok()? {
        let thread = thread.ok()?;
        let status = thread.path().join("status");
        let first = switches_if_running(&status)
            .ok()?
            .filter(|_| thread.file_name() != *own);
        while first.is_some() && switches_if_running(&status).ok()? == first {
            (Instant::now() < deadline).then(|| std::thread::sleep(Duration::from_micros(100)))?;
        }
    }
    Some(())
}

/// The lines of a thread's status that count its context switches, unless it is asleep or gone.
fn switches_if_running(status: &Path) -> io::Result<Option<String>> {
    let status = match fs::read_to_string(status) {
        Err(gone) if gone.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    let switches = || {
        status
            .lines()
            .filter(|line| line.contains("ctxt_switches:"))
            .collect()
    };
    Ok(status.contains("\nState:\tR").then(switches))
}

/// Runs on every CPU in turn, so that whichever thread was there must be switched out first.
fn visit_every_cpu() -> bool {
    let Ok(own) = sched_getaffinity(None) else {
        return false;
    };
    let _restore = RestoreMask(own);
    // The kernel cuts a full mask down to the CPUs that any thread of ours could be on.
    let everywhere = mask_of(0..CpuSet::MAX_CPU);
    let Ok(reachable) = sched_setaffinity(None, &everywhere).and_then(|()| sched_getaffinity(None))
    else {
        return false;
    };
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| reachable.is_set(cpu))
        .all(|cpu| sched_setaffinity(None, &mask_of([cpu])).is_ok())
}
