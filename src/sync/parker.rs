//! Blocking a thread without touching `std::thread::park`, whose one token user code shares.

use std::sync::Arc;
use std::task::Wake;

#[cfg(not(any(forkweave_loom, forkweave_sim)))]
use crossbeam_utils::sync as imp;
#[cfg(forkweave_sim)]
use machine::sync as imp;

use super::Deadline;

/// A wake-up token that one thread waits on and any thread grants.
///
/// `park` may return early, so callers loop on their own condition.
#[derive(Debug)]
pub(crate) struct Parker {
    #[cfg(not(forkweave_loom))]
    sleeper: super::Mutex<imp::Parker>,
    #[cfg(not(forkweave_loom))]
    waker: imp::Unparker,
    #[cfg(forkweave_loom)]
    token: super::Mutex<bool>,
    #[cfg(forkweave_loom)]
    granted: super::Condvar,
}

#[cfg(not(forkweave_loom))]
impl Parker {
    pub(crate) fn new() -> Self {
        let sleeper = imp::Parker::new();
        Self {
            waker: sleeper.unparker().clone(),
            sleeper: super::Mutex::new(sleeper),
        }
    }

    /// The calling thread's own parker, or a new one once its thread-locals are gone.
    pub(crate) fn current() -> Arc<Self> {
        thread_local! {
            static CURRENT: Arc<Parker> = Arc::new(Parker::new());
        }
        CURRENT
            .try_with(Arc::clone)
            .unwrap_or_else(|_| Arc::new(Self::new()))
    }

    pub(crate) fn park_until(&self, deadline: Deadline) {
        let sleeper = self.sleeper.lock();
        match deadline {
            Deadline::At(instant) => sleeper.park_deadline(instant),
            Deadline::Never => sleeper.park(),
        }
    }

    #[cfg_attr(forkweave_sim, track_caller)]
    pub(crate) fn unpark(&self) {
        self.waker.unpark();
    }
}

#[cfg(forkweave_loom)]
impl Parker {
    pub(crate) fn new() -> Self {
        Self {
            token: super::Mutex::new(false),
            granted: super::Condvar::default(),
        }
    }

    pub(crate) fn current() -> Arc<Self> {
        Arc::new(Self::new())
    }

    pub(crate) fn park_until(&self, deadline: Deadline) {
        *self
            .granted
            .wait_until(self.token.lock(), deadline, |token| *token) = false;
    }

    pub(crate) fn unpark(&self) {
        *self.token.lock() = true;
        self.granted.notify_one();
    }
}

impl Parker {
    pub(crate) fn park(&self) {
        self.park_until(Deadline::Never);
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}
