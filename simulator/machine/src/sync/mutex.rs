//! A futex lock.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::atomic::AtomicU32;
use super::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::engine::{access, locally, with};
use crate::model::{Access, Activity, Site};
use crate::os;

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and somebody may be asleep.
const CONTENDED: u32 = 2;

/// As in std.
const SPINS: u32 = 100;

/// Added to a lock's address to name a line that no real data is on.
const GUARDED_LINE: usize = 1 << (usize::BITS - 1);

#[derive(Debug, Default)]
pub struct Mutex<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self {
            state: AtomicU32::new(FREE),
            value: UnsafeCell::new(value),
        }
    }

    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        if !try_acquire(&self.state) {
            acquire_contended(&self.state);
        }
        Ok(self.guard(Location::caller()))
    }

    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        match try_acquire(&self.state) {
            true => Ok(self.guard(Location::caller())),
            false => Err(TryLockError::WouldBlock),
        }
    }

    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        Ok(self.value.get_mut())
    }

    pub fn into_inner(self) -> LockResult<T> {
        Ok(self.value.into_inner())
    }

    fn guard(&self, site: Site) -> MutexGuard<'_, T> {
        // Plain memory is not simulated, so each holder is taken to use one line besides the lock's.
        access(
            GUARDED_LINE + self.state.address(),
            Access::ReadModifyWrite,
            site,
        );
        MutexGuard {
            mutex: self,
            site,
            value: PhantomData,
        }
    }
}

#[track_caller]
fn try_acquire(state: &AtomicU32) -> bool {
    state.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[track_caller]
fn acquire_contended(state: &AtomicU32) {
    let (site, began) = (Location::caller(), with(|machine| machine.now()));
    if spin(state) != FREE || !try_acquire(state) {
        while state.swap(CONTENDED, Acquire) != FREE {
            state.wait(CONTENDED, None);
            spin(state);
        }
    }
    with(|machine| {
        let (core, waited) = (machine.thread().core, machine.now() - began);
        machine.profile.note_lock_wait(site, core, waited);
    });
}

/// Polls for a while if the lock is held and nobody sleeps, and returns its state.
#[track_caller]
fn spin(state: &AtomicU32) -> u32 {
    for _ in 0..SPINS {
        match state.load(Relaxed) {
            HELD => {
                locally(|machine| machine.charge(Activity::Polling, machine.config.costs.pause))
            }
            other => return other,
        }
    }
    HELD
}

fn release(state: &AtomicU32, site: Site) {
    access(state.address(), Access::ReadModifyWrite, site);
    if state.0.swap(FREE, Release) == CONTENDED {
        os::wake(state.address());
    }
}

pub struct MutexGuard<'a, T> {
    pub(super) mutex: &'a Mutex<T>,
    site: Site,
    /// The guard may be shared only if the value may.
    value: PhantomData<&'a mut T>,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held, and the guard is borrowed exclusively.
        unsafe { &mut *self.mutex.value.get() }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        release(&self.mutex.state, self.site);
    }
}
