//! Taking locks whose critical sections last a few nanoseconds.

use crossbeam_utils::Backoff;

use crate::sync::{Mutex, MutexGuard};

/// Locks `mutex`, and stays away for longer each time that it is found taken.
///
/// Two threads that take turns at a lock move its cache line on every turn, which costs more than
/// the work inside. A loser that backs off lets the winner make many turns from its own cache.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if cfg!(forkweave_loom) {
        return mutex.lock();
    }
    mutex.try_lock().unwrap_or_else(|| lock_contended(mutex))
}

#[cold]
fn lock_contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let backoff = Backoff::new();
    while !backoff.is_completed() {
        backoff.snooze();
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
    }
    mutex.lock()
}
