//! Starting a task for its waiter when the pool never would.
//!
//! A waiter that is not one of the pool's jobs leaves its task in a queue. If it holds a lock that
//! the jobs in every place are blocked on, or if every place is lent and no spare is left, that task
//! would wait for ever. So such a waiter wakes now and then, and looks for a *stalled* place: one in
//! which nothing computes or is about to. It has a spare thread run that one task there.
//!
//! Only the system can tell a job that is blocked on a user's lock from one that is computing. A
//! thread counts as blocked once its CPU time has stood still for long enough.

use std::time::{Duration, Instant};

use crate::forkjoin::registry::permits::{Afterwards, Tenure};
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::registry::threads::Assignment;
use crate::forkjoin::worker::execute::Awaitable;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::sys::OsThread;
use crate::task::LONGEST_NAP;

/// How long a job must be blocked before another may start in its place. A job that resumes then
/// exceeds the pool's bound, so ordinary waits for I/O must end sooner.
const STALL: Duration = Duration::from_millis(600);

/// The same for the other threads in such a place, each of which was started by this rule.
const FURTHER_STALL: Duration = LONGEST_NAP.saturating_mul(2);

const NOBODY: u64 = u64::MAX;

/// Which thread is in a seat and which place it holds, with what waiters have seen of its progress.
pub(in crate::forkjoin) struct Holder {
    /// The place in the upper half, and the thread in the lower. Only the occupant writes it.
    identity: AtomicU64,
    sample: Mutex<Option<Sample>>,
}

#[derive(Clone, Copy)]
struct Sample {
    state: (OsThread, Option<u64>),
    taken: Instant,
    /// For how long the state has been the same.
    still: Duration,
}

impl Holder {
    pub(in crate::forkjoin) fn new() -> Self {
        Self {
            identity: AtomicU64::new(NOBODY),
            sample: Mutex::new(None),
        }
    }

    /// Records the place that the calling thread holds from now on.
    #[inline]
    pub(in crate::forkjoin) fn set(&self, place: Option<usize>) {
        let identity = |place| (place as u64) << 32 | u64::from(OsThread::current().0);
        // The change of the place's state that goes with this orders it.
        (self.identity).store(place.map_or(NOBODY, identity), Ordering::Relaxed);
    }

    /// The place that is held, and for how long its holder has been seen not to run.
    fn observe(&self, now: Instant) -> Option<(usize, Duration)> {
        let identity = Some(self.identity.load(Ordering::Relaxed)).filter(|&id| id != NOBODY)?;
        let (place, thread) = ((identity >> 32) as usize, OsThread(identity as u32));
        let mut sample = self.sample.lock();
        let age = |sample: &Sample| now.saturating_duration_since(sample.taken);
        // Many waiters cost no more system calls than one, until there is a verdict to confirm.
        if sample.is_some_and(|last| last.still < FURTHER_STALL && age(&last) < LONGEST_NAP / 2) {
            return Some((place, Duration::ZERO));
        }
        let state = (thread, thread.cpu_time());
        let still = sample
            .filter(|last| last.state == state && !thread.is_runnable())
            // A long gap between samples may mean that the whole process was suspended.
            .map_or(Duration::ZERO, |last| {
                last.still + age(&last).min(LONGEST_NAP)
            });
        *sample = Some(Sample {
            state,
            taken: now,
            still,
        });
        Some((place, still))
    }
}

impl Registry {
    /// Has a spare thread run `awaited`, if some place is stalled. Returns true if one will.
    pub(in crate::forkjoin) fn start_if_stalled(&self, awaited: Awaitable) -> bool {
        // A dedicated pool's work cannot run on any thread but its workers.
        let running = (!self.config.dedicated).then(|| self.stay_alive());
        let Some(running) = running.flatten() else {
            return false;
        };
        let Some((place, tenure)) = self.take_stalled_place() else {
            return false;
        };
        let started = (self.crew).assign(self, Assignment::Awaited(awaited, place, tenure));
        if started {
            running.until_end_of_shift();
        } else {
            self.places.release(place, Afterwards::Sleep);
            self.ensure_searcher(None);
        }
        started
    }

    fn take_stalled_place(&self) -> Option<(usize, Tenure)> {
        if let Some(place) = self.places.take_unserved() {
            return Some((place, Tenure::Sole));
        }
        let now = Instant::now();
        let mut blocked: Vec<_> = (self.seats.busy(0))
            .filter_map(|seat| seat.holder.observe(now))
            .filter(|&(_, still)| still >= FURTHER_STALL)
            .collect();
        blocked.sort_unstable();
        blocked.chunk_by(|a, b| a.0 == b.0).find_map(|holders| {
            let &(place, longest) = holders.last()?;
            (longest >= STALL && self.places.join_holders(place, holders.len()))
                .then_some((place, Tenure::Surplus))
        })
    }
}
