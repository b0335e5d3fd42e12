//! A waiter's part in noticing that its task's pool has stalled.
//!
//! An idle pool has no ticking thread, so nothing in it would notice that every permit is held by
//! a blocked task. A waiter therefore sleeps with a timeout until its task starts, and then asks.

use std::cell::Cell;
use std::time::Duration;

use super::cell::TaskRef;
use crate::sync::{Deadline, Parker};

/// A waiter whose task has not started sleeps for this long at first, and then for twice as long
/// each time.
const FIRST_STALL_CHECK: Duration = Duration::from_millis(1);
pub(crate) const LONGEST_STALL_CHECK: Duration = Duration::from_millis(50);

/// Paces one wait's calls of [`Owner::start_if_stalled`](super::Owner::start_if_stalled).
pub(crate) struct StallWatch {
    interval: Cell<Duration>,
    /// The task that the pool has promised to start.
    started: Cell<Option<TaskRef>>,
}

impl StallWatch {
    pub(crate) fn new() -> Self {
        Self {
            interval: Cell::new(FIRST_STALL_CHECK),
            started: Cell::new(None),
        }
    }

    /// Parks until `deadline`, or for less while `task` may be stuck in a queue.
    pub(crate) fn park(&self, parker: &Parker, task: Option<&TaskRef>, deadline: Deadline) {
        match task.filter(|task| !task.is_claimed() && task.owner().may_stall()) {
            Some(task) => self.sleep_and_check(task, |wake| parker.park_until(wake.min(deadline))),
            None => parker.park_until(deadline),
        }
    }

    /// Calls `sleep_until`, and then has `task` started if it is stuck.
    pub(crate) fn sleep_and_check(&self, task: &TaskRef, sleep_until: impl FnOnce(Deadline)) {
        // A model must not depend on the clock, and must find a lost wake-up that a timeout would
        // hide.
        if cfg!(forkweave_loom) {
            return sleep_until(Deadline::Never);
        }
        let interval = self.interval.get();
        self.interval.set((interval * 2).min(LONGEST_STALL_CHECK));
        sleep_until(Deadline::after(interval));
        let started = (self.started.take()).filter(|started| started.id() == task.id());
        let start = || !task.is_claimed() && task.owner().start_if_stalled(task);
        (self.started).set(started.or_else(|| start().then(|| task.clone())));
    }
}
