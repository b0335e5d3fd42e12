//! A futex condition variable.

use std::sync::LockResult;
use std::time::Duration;

use super::atomic::{AtomicU32, Ordering::Relaxed};
use super::mutex::MutexGuard;
use crate::os;
use crate::time::Instant;

#[derive(Debug, Default)]
pub struct Condvar {
    notifications: AtomicU32,
}

impl Condvar {
    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        self.wait_until(guard, None)
    }

    /// Unlike std's, it does not say whether the time ran out.
    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, ())> {
        let guard = self.wait_until(guard, Instant::now().checked_add(timeout));
        Ok((guard.unwrap_or_else(|poisoned| poisoned.into_inner()), ()))
    }

    #[track_caller]
    fn wait_until<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        deadline: Option<Instant>,
    ) -> LockResult<MutexGuard<'a, T>> {
        let (mutex, seen) = (guard.mutex, self.notifications.load(Relaxed));
        drop(guard);
        self.notifications.wait(seen, deadline);
        mutex.lock()
    }

    #[track_caller]
    pub fn notify_one(&self) {
        self.notifications.fetch_add(1, Relaxed);
        os::wake(self.notifications.address());
    }

    #[track_caller]
    pub fn notify_all(&self) {
        self.notifications.fetch_add(1, Relaxed);
        os::wake_all(self.notifications.address());
    }
}
