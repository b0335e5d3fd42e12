//! Linux: affinity masks and `membarrier`.

use rustix::process::getpid;
use rustix::thread::{
    CpuSet, MembarrierCommand, membarrier, sched_getaffinity, sched_getcpu, sched_setaffinity,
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

pub(super) fn register_barrier() -> bool {
    membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
}

pub(super) fn process_barrier() -> bool {
    membarrier(MembarrierCommand::PrivateExpedited).is_ok()
}

/// Visits every CPU in turn. Whichever thread was running there must be switched out first, and
/// a context switch is a full barrier.
pub(super) fn slow_process_barrier() -> bool {
    let Ok(own) = sched_getaffinity(None) else {
        return false;
    };
    let _restore = RestoreMask(own);
    // The kernel cuts a full mask down to the CPUs that any thread of ours could be on.
    let mut everywhere = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|cpu| everywhere.set(cpu));
    let Ok(reachable) = sched_setaffinity(None, &everywhere).and_then(|()| sched_getaffinity(None))
    else {
        return false;
    };
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| reachable.is_set(cpu))
        .all(|cpu| {
            let mut only = CpuSet::new();
            only.set(cpu);
            sched_setaffinity(None, &only).is_ok()
        })
}
