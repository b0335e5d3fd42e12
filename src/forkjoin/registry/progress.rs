//! Watching from outside whether the thread that holds a permit is computing.
//!
//! Only the system can tell a job that is blocked on a user's lock from one that is busy. A thread
//! counts as blocked for as long as it uses next to no CPU time, starts no new job, and is not waiting
//! for a CPU.

use std::time::Duration;

use super::permits::Permit;
use crate::forkjoin::base::timing::FURTHER_STALL;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sync::{Instant, Mutex};
use crate::sys::OsThread;
use crate::task::LONGEST_STALL_CHECK;

const NOBODY: u64 = u64::MAX;

/// A thread that runs for less than this part of the time is only polling a lock, or handling signals.
const IDLE_SHARE: u32 = 16;

/// Which thread owns a work queue and which permit it holds, with what others have seen of it.
pub(crate) struct Progress {
    /// The permit's index in the upper half, and the thread in the lower. Only that thread writes it.
    holder: AtomicU64,
    /// Rises whenever that thread takes a permit, or starts a task or stolen work.
    starts: AtomicU64,
    last_sample: Mutex<Option<CpuSample>>,
}

#[derive(Clone, Copy)]
struct CpuSample {
    /// The thread, and its count of starts.
    job: (OsThread, u64),
    cpu_time: Duration,
    taken: Instant,
    blocked_for: Duration,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self {
            holder: AtomicU64::new(NOBODY),
            starts: AtomicU64::new(0),
            last_sample: Mutex::new(None),
        }
    }

    /// Records the permit that the calling thread holds from now on.
    #[inline]
    pub(crate) fn set_permit(&self, permit: Option<Permit>) {
        self.note_start();
        let holder =
            |permit: Permit| (permit.index() as u64) << 32 | u64::from(OsThread::current().0);
        // A stale value at worst delays a verdict: it takes many samples to reach one.
        (self.holder).store(permit.map_or(NOBODY, holder), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn note_start(&self) {
        (self.starts).store(self.starts.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    /// If the thread holds a permit and is blocked: its index, and for how long that has been seen.
    pub(super) fn observe(&self, now: Instant) -> Option<(usize, Duration)> {
        let holder = Some(self.holder.load(Ordering::Relaxed)).filter(|&it| it != NOBODY)?;
        let (index, thread) = ((holder >> 32) as usize, OsThread(holder as u32));
        let mut last = self.last_sample.lock();
        let age = |sample: &CpuSample| now.saturating_duration_since(sample.taken);
        // Many waiters cost no more system calls than one, until there is a verdict to confirm.
        if last.is_some_and(|last| {
            last.blocked_for < FURTHER_STALL && age(&last) < LONGEST_STALL_CHECK / 2
        }) {
            return None;
        }
        let job = (thread, self.starts.load(Ordering::Relaxed));
        let cpu_time = thread.cpu_time().unwrap_or_default();
        // A long gap between two samples counts for less, as the whole process may have been stopped.
        let span = |last: &CpuSample| age(last).min(LONGEST_STALL_CHECK);
        let is_idle =
            |last: &CpuSample| cpu_time.saturating_sub(last.cpu_time) <= span(last) / IDLE_SHARE;
        let idle_since = last.filter(|last| last.job == job && is_idle(last));
        // A thread that is runnable may be starved of CPU time, or may just be polling at this moment.
        let is_asleep = idle_since.is_some() && !thread.is_runnable();
        let blocked_for = idle_since.map_or(Duration::ZERO, |last| {
            last.blocked_for + span(&last) * u32::from(is_asleep)
        });
        *last = Some(CpuSample {
            job,
            cpu_time,
            taken: now,
            blocked_for,
        });
        is_asleep.then_some((index, blocked_for))
    }
}
