//! Ending a recursion that has run out of stack, on all the threads that it has spread to.
//!
//! Each fork of an endless recursion is endless too. If a thread that had finished unwinding could steal
//! from one that has not, the recursion would pass between them for ever. So when a thread that is
//! unwinding waits for a stolen part, that part is a *runaway*. Its threads get no more stack, and until
//! it has ended nobody steals from the computation that it is in. Other computations go on as usual.

use crate::forkjoin::job::{Awaited, Origin};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Runaways {
    list: Mutex<Vec<Awaited>>,
    /// Whether there are any. Written under the lock.
    any: AtomicBool,
}

impl Runaways {
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// Whether there is one in the computation that `origin` is in.
    #[inline]
    pub(super) fn any_in_computation_of(&self, origin: Origin) -> bool {
        self.any() && (self.list.lock().iter()).any(|it| it.origin.is_in_computation_of(origin))
    }

    /// A copy, so that the caller may take a work queue's lock, which comes before this one.
    pub(crate) fn to_vec(&self) -> Vec<Awaited> {
        self.list.lock().clone()
    }

    pub(super) fn add(&self, runaway: Awaited) {
        self.update(|list| list.push(runaway));
    }

    pub(super) fn remove(&self, runaway: Awaited) {
        self.update(|list| list.retain(|other| other.address != runaway.address));
    }

    fn update(&self, change: impl FnOnce(&mut Vec<Awaited>)) {
        let mut list = self.list.lock();
        change(&mut list);
        self.any.store(!list.is_empty(), Ordering::Relaxed);
    }
}
