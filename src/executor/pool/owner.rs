//! What cancelling or waiting on a task's handle does to its executor.

use std::sync::{Arc, Weak};
use std::task::Waker;

use super::current_task;
use super::internal_wait::{InternalWaiter, RunOn};
use super::shared::Pool;
use crate::executor::queue::TaskLocation;
use crate::executor::state::{Signal, StepOutcome};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::sys::Process;
use crate::task::{Owner, RejectReason, TaskRef, Until, block_on_task};

/// A task's link to its pool. The handle may outlive the pool, so this has its own copy of what it
/// needs then.
pub(crate) struct ExecutorOwner {
    pool: Weak<Pool>,
    process: Process,
    location: TaskLocation,
    handler: PanicHandler,
}

impl ExecutorOwner {
    #[inline]
    pub fn new(pool: &Pool, location: TaskLocation) -> Self {
        Self {
            pool: pool.downgrade(),
            process: pool.process(),
            location,
            handler: pool.handler().clone(),
        }
    }

    /// Sleeps once, inside the pool or outside it. `is_over` is as for [`Signal::block`].
    pub fn sleep(&self, is_over: impl FnOnce(Waker) -> bool) {
        match self.internal_waiter() {
            Some(waiter) => waiter.sleep(Deadline::Never, is_over),
            None => Signal::new().block(Deadline::Never, is_over),
        }
    }

    /// The pool, unless it has been dropped or has no threads.
    fn pool(&self) -> Option<Arc<Pool>> {
        self.has_threads().then(|| self.pool.upgrade())?
    }

    /// Like [`InternalWaiter::current`]. Most waiters need not touch the pool's reference count.
    #[inline]
    fn internal_waiter(&self) -> Option<InternalWaiter> {
        assert!(self.has_threads(), "{}", RejectReason::Forked);
        current_task::may_be_in_task().then(|| InternalWaiter::current(&self.pool()?))?
    }
}

impl Owner for ExecutorOwner {
    fn panic_handler(&self) -> &PanicHandler {
        &self.handler
    }

    fn has_threads(&self) -> bool {
        self.process.is_current()
    }

    fn cancelled_in_queue(&self) {
        if let Some(pool) = self.pool() {
            let removed = pool.lock().remove_cancelled(self.location);
            self.handler.discard(removed);
        }
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        if !self.has_threads() {
            // In a child of `fork()` no worker will ever come for it.
            task.discard();
        }
        if task.has_reached(until) {
            return;
        }
        let Some(waiter) = self.internal_waiter() else {
            return block_on_task(task, until, Deadline::Never);
        };
        let is_over = |waker| {
            task.set_waker(waker);
            task.has_reached(until)
        };
        while !task.is_claimed() {
            match waiter.wait_for(self.location, RunOn::Waiter, is_over) {
                StepOutcome::Progress => {}
                StepOutcome::Gone => break,
                // The caller of `shutdown_now` has the task, and may await termination before it
                // runs or drops it. Termination awaits this waiter, so the task is given up.
                StepOutcome::Stopped => _ = task.discard(),
            }
        }
        while !task.has_reached(until) {
            waiter.sleep(Deadline::Never, is_over);
        }
    }
}
