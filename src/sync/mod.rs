//! Every atomic, cell, lock, thread and clock in the crate comes from here: std's normally, and
//! loom's under `--cfg forkweave_loom`, so that the models check the code that ships.

mod deadline;
#[cfg(all(test, forkweave_loom))]
pub(crate) mod model;
mod parker;
mod spin;

use std::sync::{PoisonError, TryLockError};

#[cfg(forkweave_loom)]
use loom::sync as imp;
#[cfg(not(forkweave_loom))]
use std::sync as imp;

pub(crate) use std::sync::OnceLock;
/// For statics and for words that order nothing. loom's atomics cannot be made in a constant.
pub(crate) use std::sync::atomic as unmodelled;
pub(crate) use std::time::Instant;

pub(crate) use deadline::Deadline;
pub(crate) use imp::{MutexGuard, atomic};
#[cfg(forkweave_loom)]
pub(crate) use loom::{cell::UnsafeCell, thread};
pub(crate) use parker::Parker;
pub(crate) use spin::{POLL_LIMIT, SpinBudget, Spinner, try_yield};
#[cfg(not(forkweave_loom))]
pub(crate) use std::thread;

/// Declares thread-locals with constant initialisers, which cost no check on access.
macro_rules! const_thread_local {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;)+) => {
        #[cfg(not(forkweave_loom))]
        std::thread_local! { $($(#[$doc])* static $name: $type = const { $value };)+ }
        #[cfg(forkweave_loom)]
        loom::thread_local! { $(static $name: $type = $value;)+ }
    };
}
pub(crate) use const_thread_local;

/// A mutex without poisoning: no user code runs under our locks, so nothing panics there.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

/// A [`Mutex`] for statics, which the models do not see. loom's cannot be made in a constant.
#[derive(Debug)]
pub(crate) struct StaticMutex<T>(std::sync::Mutex<T>);

impl<T> StaticMutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> std::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<std::sync::MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

/// The condition variable that goes with [`Mutex`].
#[derive(Debug, Default)]
pub(crate) struct Condvar(imp::Condvar);

impl Condvar {
    /// Waits until `ready` holds or `deadline` passes. The caller reads the guard to tell which.
    pub(crate) fn wait_until<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        deadline: Deadline,
        mut ready: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while !ready(&mut guard) {
            guard = match deadline.remaining() {
                None => self.0.wait(guard).unwrap_or_else(PoisonError::into_inner),
                Some(left) if left.is_zero() => break,
                Some(left) => {
                    let woken = self.0.wait_timeout(guard, left);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        guard
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// std's `UnsafeCell` with loom's interface, which shows the model where each access ends.
#[cfg(not(forkweave_loom))]
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(forkweave_loom))]
impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
