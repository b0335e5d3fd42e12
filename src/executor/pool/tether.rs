//! The executors' side of a task's handle.

use super::{Awaited, Berth, Pool, PoolRef, Runner};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::task::{Owner, TaskRef, Until};

/// What ties a task that has a handle to its pool.
pub(in crate::executor) struct Tether {
    pub pool: PoolRef,
    berth: Berth,
    /// The handle may outlive the pool.
    handler: PanicHandler,
}

impl Tether {
    #[inline]
    pub fn new(pool: &Pool, berth: Berth) -> Self {
        let (pool, handler) = (pool.this.clone(), pool.handler().clone());
        Self {
            pool,
            berth,
            handler,
        }
    }
}

impl Owner for Tether {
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
        let removed = pool.try_enter().and_then(|mut state| {
            state.counts.cancelled += 1;
            match self.berth {
                Berth::Queue(address) => state.queue.remove(address),
                Berth::Timer(timer) => state.timers.remove(timer),
                Berth::Outside => None,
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
            match insider.wait_for(self.berth, Runner::Waiter, is_over) {
                Awaited::Progress => {}
                Awaited::Gone => break,
                // Whoever holds the task now may be waiting for the pool to terminate.
                Awaited::Stopped => _ = task.discard(),
            }
        }
        while !task.has_reached(until) {
            insider.sleep(Deadline::Never, is_over);
        }
    }
}
