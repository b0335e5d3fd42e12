//! Linux: affinity masks and `membarrier`.

use std::fs::{DirEntry, read_dir};
use std::time::Duration;

use rustix::process::{Pid, getpid};
use rustix::thread::{
    CpuSet, MembarrierCommand, membarrier, sched_getaffinity, sched_getcpu, sched_setaffinity,
};

use crate::sync::atomic::{Ordering, compiler_fence};
use crate::sync::thread;

/// A thief whose barrier is refused tries again until its victim next forks or joins, which can take
/// any time. Without this pause it would fill a CPU meanwhile.
const REFUSAL_PAUSE: Duration = Duration::from_millis(1);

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
        let pinned = mask_of([cpu]);
        if sched_getaffinity(None) == Ok(pinned) && !is_every_thread_on(pinned) {
            drop(RestoreMask(own));
        }
    };
    super::pin(cpu).then(|| scopeguard::guard(own, unpin))
}

fn is_every_thread_on(mask: CpuSet) -> bool {
    let has_mask = |thread: DirEntry| {
        let id = thread.file_name().to_str().and_then(|id| id.parse().ok());
        // A thread that has just exited does not count.
        sched_getaffinity(id.and_then(Pid::from_raw)).map_or(true, |own| own == mask)
    };
    process_mask() == Some(mask)
        && read_dir("/proc/self/task").is_ok_and(|threads| threads.flatten().all(has_mask))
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

/// Returns false if the system refused, after a short sleep.
pub(super) fn process_barrier() -> bool {
    let barrier = || membarrier(MembarrierCommand::PrivateExpedited).is_ok();
    // Under gVisor, `fork()` loses the registration.
    let done = barrier() || register_barrier() && barrier();
    if !done {
        thread::sleep(REFUSAL_PAUSE);
    }
    done
}
