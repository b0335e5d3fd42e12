//! What a pool does when a task's handle is cancelled or waited on.

use std::sync::Arc;

use super::worker::Work;
use super::{Pool, nesting};
use crate::executor::queue::Address;
use crate::executor::timers::TimerId;
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::task::{Ambient, Owner, RejectReason, TaskRef, Until};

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

    /// On one of the workers, runs the task in `berth` if it is still there and is due. Gives the
    /// time to try again.
    pub fn help(self: &Arc<Self>, berth: Berth) -> Option<Deadline> {
        let worker = self.id.current_worker()?;
        nesting::descend(|| match berth {
            Berth::Queue(address) => {
                let taken = self.try_enter()?.queue.take_for(address, worker);
                let Ok(taken) = taken else {
                    panic!("a task cannot wait for a later one of its own key")
                };
                self.perform_inline(taken?.into());
                None
            }
            Berth::Timer(timer) => loop {
                let mut state = self.try_enter()?;
                let due = state.timers.due(timer)?;
                if !due.has_passed() {
                    return Some(due);
                }
                let fired = state.timers.fire(timer)?;
                drop(state);
                self.perform_inline(fired.into());
            },
            Berth::Outside => None,
        })
    }

    /// Runs `work` inside the task that waits for it, but not under that task's cancellation.
    fn perform_inline(self: &Arc<Self>, work: Work) {
        let completed = || self.count(|counts| &mut counts.completed);
        Ambient::enter(None, || {
            self.stop.run(|| drop(self.perform(work, completed)))
        });
    }
}

/// Where a task waits until it starts.
#[derive(Clone, Copy)]
pub(in crate::executor) enum Berth {
    Queue(Address),
    Timer(TimerId),
    /// The task overflowed, and the pool does not hold it.
    Outside,
}

/// What ties a task that has a handle to its pool.
pub(in crate::executor) struct Tether {
    pub pool: Arc<Pool>,
    pub berth: Berth,
}

impl Owner for Tether {
    fn panic_handler(&self) -> &PanicHandler {
        self.pool.handler()
    }

    fn has_threads(&self) -> bool {
        self.pool.process.is_current()
    }

    fn cancelled_in_queue(&self) {
        let removed = self.pool.try_enter().and_then(|mut state| {
            state.counts.cancelled += 1;
            match self.berth {
                Berth::Queue(address) => state.queue.remove(address),
                Berth::Timer(timer) => state.timers.remove(timer),
                Berth::Outside => None,
            }
        });
        self.pool.handler().discard(removed);
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        if !self.has_threads() {
            // In a child of `fork()` no worker will ever come for it.
            task.discard();
        }
        while !task.has_reached(until) {
            let retry_at = (!task.is_claimed())
                .then(|| self.pool.help(self.berth))
                .flatten();
            if !task.has_reached(until) {
                let block = || task.block(until, retry_at.unwrap_or(Deadline::Never));
                self.pool.await_tasks(block);
            }
        }
    }
}
