//! The executors' side of a task's handle.

use super::{Pool, PoolRef, RunOn, StepOutcome, TaskLocation};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::task::{Owner, TaskRef, Until};

/// What ties a task that has a handle to its pool.
pub(in crate::executor) struct ExecutorOwner {
    pub pool: PoolRef,
    location: TaskLocation,
    /// The handle may outlive the pool.
    handler: PanicHandler,
}

impl ExecutorOwner {
    #[inline]
    pub fn new(pool: &Pool, location: TaskLocation) -> Self {
        let (pool, handler) = (pool.this.clone(), pool.handler().clone());
        Self {
            pool,
            location,
            handler,
        }
    }
}

impl Owner for ExecutorOwner {
    fn panic_handler(&self) -> &PanicHandler {
        &self.handler
    }

    fn has_threads(&self) -> bool {
        self.pool.has_threads()
    }

    fn cancelled_in_queue(&self) {
        let Some(pool) = self.pool.upgrade() else {
            return;
        };
        let removed = pool.lock_unless_forked().and_then(|mut state| {
            state.counts.cancelled += 1;
            match self.location {
                TaskLocation::Queue(address) => state.queue.remove(address),
                TaskLocation::Timer(timer) => state.timers.remove(timer),
                TaskLocation::Outside => None,
            }
        });
        self.handler.discard(removed);
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        if !self.has_threads() {
            // In a child of `fork()` no worker will ever come for it.
            task.discard();
        }
        if task.has_reached(until) {
            return;
        }
        let Some(insider) = self.pool.insider() else {
            return task.block(until, Deadline::Never);
        };
        let is_over = |waker| {
            task.set_waker(waker);
            task.has_reached(until)
        };
        while !task.is_claimed() {
            match insider.wait_for(self.location, RunOn::Waiter, is_over) {
                StepOutcome::Progress => {}
                StepOutcome::Gone => break,
                // Whoever holds the task now may be waiting for the pool to terminate.
                StepOutcome::Stopped => _ = task.discard(),
            }
        }
        while !task.has_reached(until) {
            insider.sleep(Deadline::Never, is_over);
        }
    }
}
