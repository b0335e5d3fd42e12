//! A one-shot wake-up for a thread that is blocked on a pool.

use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Deadline, Parker};
use crate::task::spin_then_block;

/// Unlike a parker's token, it can be read by others. So a thread that has been woken, but has not
/// yet run, is not counted towards a deadlock.
pub(crate) struct Signal {
    /// Stored with release and loaded with acquire, so that the sleeper sees what it was woken for.
    is_raised: AtomicBool,
    parker: Arc<Parker>,
}

impl Signal {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            is_raised: AtomicBool::new(false),
            parker: Parker::current(),
        })
    }

    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::Release);
        self.parker.unpark();
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::Acquire)
    }

    /// Polls and then sleeps, until the signal is raised or `deadline` passes.
    ///
    /// `is_over` is asked first. If it says no, it must keep the waker, which raises the signal.
    pub fn block(self: &Arc<Self>, deadline: Deadline, is_over: impl FnOnce(Waker) -> bool) {
        if !is_over(Waker::from(Arc::clone(self))) {
            let is_woken = || self.is_raised() || deadline.has_passed();
            spin_then_block(&is_woken, &|| self.sleep(deadline));
        }
    }

    pub fn sleep(&self, deadline: Deadline) {
        while !self.is_raised() && !deadline.has_passed() {
            self.parker.park_until(deadline);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}
