//! The scheduler's timing constants, each with its reason. How long a thread polls before it sleeps is
//! decided in `sync::spin`, for both schedulers.

use std::time::Duration;

use crate::task::LONGEST_STALL_CHECK;

/// How long a steal request may go unanswered before the thief forces publication. It is about what
/// that costs the owner, whose core is interrupted. On two cores, forcing at once makes a small recursion
/// 1.27 times as slow, and never forcing before sleep makes a chain of 15 µs leaves 1.18 times as slow.
pub(crate) const FORCE_PUBLISH_AFTER: Duration = Duration::from_micros(8);

/// After a barrier, the next waits for this many times as long as it took. Most of that time was the
/// caller's alone, so the cores that are interrupted lose under 2% of theirs. Unpaced, barriers take
/// up to 40% of the time of 128 simulated cores.
pub(crate) const BARRIER_GAP: u32 = 8;
/// For when the caller was preempted in the middle of the barrier.
pub(crate) const LONGEST_BARRIER_GAP: Duration = Duration::from_micros(500);

/// How long a frame must have been public to be stolen. A younger one is likely to be popped by its
/// owner before the theft has paid for itself. Without it, a chain of 300 ns leaves is 1.26 times as slow.
pub(crate) const MIN_FRAME_AGE: Duration = Duration::from_nanos(200);

/// The bounds on a thief's estimate of what a theft costs, which one preempted theft would otherwise
/// throw far out. With a fixed cost in place of the estimate, or with no backing off, short sums and
/// scopes are up to 3 times as slow.
pub(crate) const CHEAPEST_THEFT: Duration = Duration::from_micros(1);
pub(crate) const DEAREST_THEFT: Duration = Duration::from_micros(10);

/// How long all jobs must be blocked before another may run beside them. If they then resume, the
/// pool is over its bound for a while, so ordinary waits for I/O must be shorter than this.
pub(crate) const STALL: Duration = Duration::from_millis(600);

/// How long one permit's holders must be blocked, while others compute, before a spare may share it.
/// Those others usually get to the queue, but they may never end.
pub(crate) const PARTIAL_STALL: Duration = Duration::from_secs(3);

/// Once one holder of a permit has been blocked for [`STALL`], how long each of its other holders must have
/// been blocked before yet another thread may share it.
pub(crate) const FURTHER_STALL: Duration = LONGEST_STALL_CHECK.saturating_mul(2);
