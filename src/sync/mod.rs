//! Every atomic, cell, lock, thread and clock in the crate comes from here: std's normally, loom's
//! under `--cfg forkweave_loom`, and the simulated machine's in simulator/. So the models and the
//! simulator run the code that ships.

mod deadline;
mod local_arc;
#[cfg(all(test, forkweave_loom))]
pub(crate) mod model;
mod parker;
mod spin;

use std::sync::{PoisonError, TryLockError};

// `host` is std or what replaces the whole of it. loom replaces only `imp` and `thread`.
#[cfg(forkweave_loom)]
use loom::sync as imp;
#[cfg(forkweave_sim)]
use machine as host;
#[cfg(not(forkweave_sim))]
use std as host;

#[cfg(not(forkweave_loom))]
use host::sync as imp;
pub(crate) use host::sync::OnceLock;
/// For statics and for words that order nothing. loom's atomics cannot be made in a constant.
pub(crate) use host::sync::atomic as unmodelled;
#[cfg(not(forkweave_loom))]
pub(crate) use host::thread;
pub(crate) use host::time::Instant;

pub(crate) use deadline::Deadline;
pub(crate) use imp::{MutexGuard, atomic};
pub(crate) use local_arc::LocalArc;
#[cfg(forkweave_loom)]
pub(crate) use loom::{cell::UnsafeCell, thread};
#[cfg(forkweave_sim)]
pub(crate) use machine::cell::UnsafeCell;
pub(crate) use parker::Parker;
pub(crate) use spin::{POLL_LIMIT, SpinBudget, Spinner, try_yield};

/// Declares thread-locals with constant initialisers, which cost no check on access.
macro_rules! const_thread_local {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;)+) => {
        #[cfg(not(forkweave_loom))]
        thread_local! { $($(#[$doc])* static $name: $type = const { $value };)+ }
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
    #[cfg_attr(forkweave_sim, track_caller)]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg_attr(forkweave_sim, track_caller)]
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
pub(crate) struct StaticMutex<T>(host::sync::Mutex<T>);

impl<T> StaticMutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(host::sync::Mutex::new(value))
    }

    #[cfg_attr(forkweave_sim, track_caller)]
    pub(crate) fn lock(&self) -> host::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<host::sync::MutexGuard<'_, T>> {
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
#[cfg(not(any(forkweave_loom, forkweave_sim)))]
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(any(forkweave_loom, forkweave_sim)))]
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
