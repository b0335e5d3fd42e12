//! The state that only a rayon-style pool has.
//!
//! A *dedicated* pool has this in place of [`Threads`](super::threads::Threads): its user gives each
//! worker a thread. [`Rules`](super::rules::Rules) says what it cannot do for that reason. In return a task can
//! be *targeted* at one worker, and a worker can be *adopted* by a thread that has other things to do.

use super::injector::ActiveCount;
use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::queue::Fifo;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

pub(crate) struct DedicatedState {
    workers: Box<[DedicatedWorker]>,
    /// The adopted workers that are counted as active. They never finish, so shutdown uncounts them.
    adopted: Mutex<Vec<(usize, ActiveCount)>>,
}

struct DedicatedWorker {
    targeted: Fifo<QueuedTask>,
    /// Whether the worker was dropped without having been given a thread.
    is_abandoned: AtomicBool,
}

impl DedicatedState {
    pub(super) fn new(workers: usize) -> Self {
        let worker = |_| DedicatedWorker {
            targeted: Fifo::new(),
            is_abandoned: AtomicBool::new(false),
        };
        Self {
            workers: (0..workers).map(worker).collect(),
            adopted: Mutex::default(),
        }
    }

    /// The tasks that are targeted at worker `index`. The injector's gate counts them.
    pub(super) fn targeted(&self, index: usize) -> &Fifo<QueuedTask> {
        &self.workers[index].targeted
    }

    pub(super) fn abandon(&self, index: usize) {
        (self.workers[index].is_abandoned).store(true, Ordering::Relaxed);
    }

    pub(super) fn is_abandoned(&self, index: usize) -> bool {
        self.workers[index].is_abandoned.load(Ordering::Relaxed)
    }

    pub(super) fn adopt(&self, index: usize, active: ActiveCount) {
        self.adopted.lock().push((index, active));
    }

    pub(super) fn take_adopted(&self) -> Vec<(usize, ActiveCount)> {
        std::mem::take(&mut *self.adopted.lock())
    }
}
