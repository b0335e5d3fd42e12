//! What a pool does when a task's handle is cancelled or waited on.

use std::sync::Arc;

use super::worker::Work;
use super::{Pool, nesting};
use crate::executor::Runnable;
use crate::executor::queue::{Address, BehindWaiter};
use crate::executor::timers::TimerId;
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::task::{Ambient, Owner, RejectReason, TaskId, TaskRef};

impl Pool {
    pub fn is_on_worker(&self) -> bool {
        self.id.current_worker().is_some()
    }

    /// Runs `wait`, which blocks until one of this pool's tasks ends. A worker counts as blocked
    /// meanwhile.
    pub fn await_tasks(&self, wait: impl FnOnce()) {
        assert!(self.process.is_current(), "{}", RejectReason::Forked);
        if !self.is_on_worker() {
            return wait();
        }
        self.lock().awaiting += 1;
        wait();
        self.lock().awaiting -= 1;
    }

    /// After `fork()` this is no wait at all if the task was still queued, and otherwise `block`
    /// panics.
    fn await_ending(&self, block: &mut dyn FnMut()) {
        if self.process.is_current() {
            self.await_tasks(block)
        } else {
            block()
        }
    }

    fn await_task(&self, task: &TaskRef, deadline: Deadline, block: &mut dyn FnMut(Deadline)) {
        // In a child of `fork()` no worker will ever come for it.
        if self.process.is_current() || !task.ticket().discard() {
            self.await_tasks(|| block(deadline));
        }
    }

    /// Runs `work` inside the task that waits for it, but not under that task's cancellation.
    fn perform_inline(self: &Arc<Self>, work: Work) {
        let completed = || self.count(|counts| &mut counts.completed);
        Ambient::enter(None, || {
            self.stop.run(|| drop(self.perform(work, completed)))
        });
    }

    /// Counts a cancellation, and frees the place that `remove` finds the task in.
    #[inline]
    fn withdraw(&self, remove: impl FnOnce(&mut super::State) -> Option<Runnable>) {
        let removed = self.try_enter().and_then(|mut state| {
            state.counts.cancelled += 1;
            remove(&mut state)
        });
        self.handler().discard(removed);
    }
}

/// The owner of a submitted task.
pub(in crate::executor) struct Queued {
    pub pool: Arc<Pool>,
    /// `None` if the task overflowed.
    pub address: Option<Address>,
}

impl Owner for Queued {
    fn panic_handler(&self) -> &PanicHandler {
        self.pool.handler()
    }

    fn has_threads(&self) -> bool {
        self.pool.process.is_current()
    }

    fn supervise_ending(&self, block: &mut dyn FnMut()) {
        self.pool.await_ending(block);
    }

    fn cancelled_in_queue(&self, _task: TaskId) {
        (self.pool).withdraw(|state| state.queue.remove(self.address?));
    }

    fn help(&self, _task: &TaskRef) {
        let (Some(worker), Some(address)) = (self.pool.id.current_worker(), self.address) else {
            return;
        };
        nesting::descend(|| {
            let state = self.pool.try_enter();
            match state.map(|mut state| state.queue.take_for(address, worker)) {
                Some(Ok(Some(taken))) => self.pool.perform_inline(taken.into()),
                Some(Err(BehindWaiter)) => {
                    panic!("a task cannot wait for a later one of its own key")
                }
                _ => {}
            }
        });
    }

    fn supervise_wait(&self, task: &TaskRef, block: &mut dyn FnMut(Deadline)) {
        self.pool.await_task(task, Deadline::Never, block);
    }
}

/// The owner of a timer's task.
pub(in crate::executor) struct Scheduled {
    pub pool: Arc<Pool>,
    pub timer: TimerId,
}

impl Scheduled {
    /// Runs the task on this worker if it is due. Gives the time to try again.
    fn run_if_due(&self) -> Option<Deadline> {
        loop {
            let mut state = self.pool.try_enter()?;
            let due = state.timers.due(self.timer)?;
            if !due.has_passed() {
                return Some(due);
            }
            let fired = state.timers.fire(self.timer)?;
            drop(state);
            self.pool.perform_inline(fired.into());
        }
    }
}

impl Owner for Scheduled {
    fn panic_handler(&self) -> &PanicHandler {
        self.pool.handler()
    }

    fn has_threads(&self) -> bool {
        self.pool.process.is_current()
    }

    fn supervise_ending(&self, block: &mut dyn FnMut()) {
        self.pool.await_ending(block);
    }

    fn cancelled_in_queue(&self, _task: TaskId) {
        self.pool.withdraw(|state| state.timers.remove(self.timer));
    }

    fn supervise_wait(&self, task: &TaskRef, block: &mut dyn FnMut(Deadline)) {
        while !task.is_settled() {
            let help = || nesting::descend(|| self.run_if_due());
            let retry_at = self
                .pool
                .is_on_worker()
                .then(help)
                .flatten()
                .unwrap_or(Deadline::Never);
            self.pool.await_task(task, retry_at, block);
        }
    }
}
