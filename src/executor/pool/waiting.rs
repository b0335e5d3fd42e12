//! What a pool does when somebody waits for one of its tasks.

use std::sync::Arc;

use super::running::Work;
use super::{Pool, PoolRef};
use crate::executor::queue::{Address, WorkerId};
use crate::executor::timers::TimerId;
use crate::stack;
use crate::sync::Deadline;
use crate::task::{Ambient, RejectReason};

impl PoolRef {
    pub fn is_on_worker(self) -> bool {
        self.id.current_worker().is_some()
    }

    /// The pool, and the calling thread's id in it, if that is one of the workers.
    #[inline]
    fn as_worker(self) -> Option<(Arc<Pool>, WorkerId)> {
        let worker = self.id.current_worker()?;
        Some((self.upgrade()?, worker))
    }

    /// Runs `wait`, which blocks until one of this pool's tasks ends. A worker counts as blocked
    /// meanwhile.
    pub fn await_tasks(self, wait: impl FnOnce()) {
        assert!(self.has_threads(), "{}", RejectReason::Forked);
        let Some((pool, _)) = self.as_worker() else {
            return wait();
        };
        pool.lock().awaiting += 1;
        wait();
        pool.lock().awaiting -= 1;
    }

    /// On one of the workers, runs the task in `berth` if it is still there and is due. Gives the
    /// time to try again. On any other thread, only hurries the workers.
    pub fn help(self, berth: Berth) -> Option<Deadline> {
        let Some((pool, worker)) = self.as_worker() else {
            self.hurry(berth);
            return None;
        };
        pool.run_awaited(berth, worker)
    }

    /// Tells the workers not to let more tasks gather behind the one in `berth`.
    pub fn hurry(self, berth: Berth) {
        if let Berth::Queue(address) = berth {
            self.note_awaited(address.id);
        }
    }
}

impl Pool {
    fn run_awaited(self: &Arc<Self>, berth: Berth, worker: WorkerId) -> Option<Deadline> {
        stack::with_room(|| match berth {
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
            self.stop
                .run(|| drop(self.perform(work, completed, Self::lock)))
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
