//! Every constant that decides when an executor's threads poll, pause or sleep, with its reason.
//!
//! A figure is the slowdown without the constant, for a stream of tiny tasks on two cores. How long
//! a poll lasts is up to [`SpinBudget`](crate::sync::SpinBudget).

use std::time::Duration;

/// The first pause at a contended lock: about one critical section. Starting with the longest would
/// make a round trip 2.7x slower.
pub(crate) const FIRST_LOCK_PAUSE: Duration = Duration::from_nanos(25);

/// The longest pause at a contended lock, in which the winner takes it many times from its own
/// cache. With no pauses, plain tasks are up to 1.4x slower, and keyed ones 1.7x to 3.8x.
pub(crate) const LONGEST_LOCK_PAUSE: Duration = Duration::from_micros(3);

/// After so many pauses the lock's holder is probably not running, so the thread sleeps. Sleeping
/// after one is up to 1.3x slower.
pub(crate) const LOCK_RETRIES: usize = 10;

/// After so many tasks in a row that each needed the pool's lock, a worker starts with the longest
/// pause, since throughput then matters more than latency. Without that, keys are up to 1.4x
/// slower.
pub(crate) const LONG_RUN: usize = 16;

/// How long a producer at a full, deep queue leaves its core and the lock to the workers. Polling
/// instead is 1.3x to 2.2x slower.
pub(crate) const PRODUCER_SLEEP: Duration = Duration::from_micros(50);

/// A queue this deep keeps the workers busy through [`PRODUCER_SLEEP`], however short its tasks
/// are.
pub(crate) const DEEP_QUEUE: usize = 4096;

/// How many idle workers may poll at once. Each new task sends all of them to the lock, and only
/// one wins it. Two cores cannot show the effect, as no more than two threads run there.
pub(crate) const MAX_SEARCHERS: usize = 2;

/// How soon to look again for an event that nothing reports: that a woken future is not being
/// polled, that an idle worker chose another task, or that the system can start a thread again.
/// Progress depends on looking again, but not on this value.
pub(crate) const RECHECK: Duration = Duration::from_millis(1);
