//! Limiting how often a pool runs the process-wide barrier.
//!
//! A barrier interrupts every running core, and Linux runs one at a time. If each thief ran its own, a
//! large pool would do little else. So one thief runs it for all the others, and the next must wait for a
//! multiple of the time that it took. That time grows with the number of cores that were interrupted.

use std::time::Duration;

use super::timing::{BARRIER_GAP, LONGEST_BARRIER_GAP};
use crate::sync::Instant;
use crate::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct BarrierPacer {
    epoch: Instant,
    /// In nanoseconds since `epoch`. It orders nothing.
    not_before: AtomicU64,
}

impl BarrierPacer {
    pub(crate) fn new() -> Self {
        Self {
            epoch: Instant::now(),
            not_before: AtomicU64::new(0),
        }
    }

    /// Fails, with the time until it is worth trying again, if a barrier would come too soon.
    pub(crate) fn check(&self) -> Result<(), Duration> {
        let not_before = Duration::from_nanos(self.not_before.load(Ordering::Relaxed));
        not_before
            .checked_sub(self.epoch.elapsed())
            .map_or(Ok(()), Err)
    }

    /// Calls `barrier`, unless [`check`](Self::check) fails or another thread gets there first.
    pub(crate) fn try_run(&self, barrier: impl FnOnce()) -> Result<(), Duration> {
        // A model must not depend on the clock.
        if cfg!(forkweave_loom) {
            barrier();
            return Ok(());
        }
        let nanos = |time: Duration| time.as_nanos() as u64;
        let began = self.epoch.elapsed();
        let take_turn = |due| (due <= nanos(began)).then(|| nanos(began + LONGEST_BARRIER_GAP));
        (self
            .not_before
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_turn))
        .map_err(|due| Duration::from_nanos(due) - began)?;
        barrier();
        let ended = self.epoch.elapsed();
        let gap = ((ended - began) * BARRIER_GAP).min(LONGEST_BARRIER_GAP);
        self.not_before.store(nanos(ended + gap), Ordering::Relaxed);
        Ok(())
    }
}
