//! Taking locks whose critical sections last a few nanoseconds.
//!
//! Two threads that take turns at such a lock move its cache line on every turn, which costs more
//! than the work inside. A loser that backs off lets the winner make many turns from its own cache.

use std::time::Duration;

use crate::sync::{Mutex, MutexGuard, Spinner};

/// How long a worker leaves a lock to another thread. They collide in proportion to how short
/// the tasks are, so this costs little where a second worker pays.
const LONGEST_PAUSE: Duration = Duration::from_micros(3);

/// About one critical section, if it stays in its cache.
const FIRST_PAUSE: Duration = Duration::from_nanos(25);

/// After so many retries the holder is probably not running, and it is better to sleep.
const RETRIES: usize = 10;

/// Locks `mutex`, and stays away for a little longer each time that it is found taken.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    try_first(mutex).unwrap_or_else(|| retry(mutex, FIRST_PAUSE))
}

/// Locks `mutex`, and stays away for many of the winner's turns each time that it is found taken.
#[inline]
pub(super) fn lock_politely<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    try_first(mutex).unwrap_or_else(|| retry(mutex, LONGEST_PAUSE))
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
    let retried = (0..RETRIES).find_map(|_| {
        spinner.pause_for(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
        mutex.try_lock()
    });
    retried.unwrap_or_else(|| mutex.lock())
}
