//! Taking locks whose critical sections last a few nanoseconds.
//!
//! Two threads that take turns at such a lock move its cache line on every turn, which costs more
//! than the work inside. A loser that backs off lets the winner make many turns from its own cache.

use std::time::Duration;

use super::tuning::{FIRST_LOCK_PAUSE, LOCK_RETRIES, LONGEST_LOCK_PAUSE};
use crate::sync::{Mutex, MutexGuard, Spinner};

/// Locks `mutex`, with exponential back-off.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    try_first(mutex).unwrap_or_else(|| retry(mutex, FIRST_LOCK_PAUSE))
}

/// Locks `mutex`, with the longest pause from the start. That trades this thread's latency for
/// everyone's throughput.
#[inline]
pub(crate) fn lock_politely<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    try_first(mutex).unwrap_or_else(|| retry(mutex, LONGEST_LOCK_PAUSE))
}

#[inline]
fn try_first<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    if cfg!(forkweave_loom) {
        Some(mutex.lock())
    } else {
        mutex.try_lock()
    }
}

#[cold]
fn retry<T>(mutex: &Mutex<T>, mut pause: Duration) -> MutexGuard<'_, T> {
    let mut spinner = Spinner::start();
    let retried = (0..LOCK_RETRIES).find_map(|_| {
        spinner.pause_for(pause);
        pause = LONGEST_LOCK_PAUSE.min(pause * 2);
        mutex.try_lock()
    });
    retried.unwrap_or_else(|| mutex.lock())
}
