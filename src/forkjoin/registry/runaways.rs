//! Ending a recursion that has run out of stack, on all the threads that it has spread to.
//!
//! Each fork of an endless recursion is endless too. If a thread that had finished unwinding could steal
//! from one that has not, the recursion would pass between them for ever. So while a thread that is
//! unwinding waits for a stolen part, the whole computation is a *runaway*: nobody steals from it, and
//! its threads get no more stack. The pool's other computations go on as usual.

use crate::forkjoin::job::Origin;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Runaways {
    /// One for each thread that waits.
    origins: Mutex<Vec<Origin>>,
    /// Whether there are any. Written under the lock.
    any: AtomicBool,
}

impl Runaways {
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// Whether the work at `origin` is part of one.
    #[inline]
    pub(crate) fn include(&self, origin: Origin) -> bool {
        self.any() && (self.origins.lock().iter()).any(|it| it.is_in_computation_of(origin))
    }

    pub(super) fn add(&self, origin: Origin) {
        self.update(|origins| origins.push(origin));
    }

    pub(super) fn remove(&self, origin: Origin) {
        self.update(|origins| {
            let position = origins.iter().position(|&it| it == origin);
            origins.swap_remove(position.expect("it was added"));
        });
    }

    fn update(&self, change: impl FnOnce(&mut Vec<Origin>)) {
        let mut origins = self.origins.lock();
        change(&mut origins);
        self.any.store(!origins.is_empty(), Ordering::Relaxed);
    }
}
