//! The state that only a rayon-style pool has.
//!
//! A *dedicated* pool has this in place of [`Threads`](super::threads::Threads): its user gives each
//! worker a thread. Most of its rules follow from having no threads to start:
//!
//! - Work runs only on the workers. There are no guests and no spares, so no permit is ever lent, and
//!   a worker keeps its index for life.
//! - A worker that waits for another pool runs any of its own pool's work meanwhile.
//! - A task can be *targeted* at one worker, which runs it even while it waits in a `join`.
//! - A worker can be *adopted* by a thread that has other things to do. It stays active for good.
//! - Dropping the pool does not wait for the threads.

use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::queue::Fifo;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

pub(crate) struct Dedicated {
    workers: Box<[DedicatedWorker]>,
    /// The adopted workers that are counted as active. They never finish, so shutdown uncounts them.
    adopted: Mutex<Vec<usize>>,
}

struct DedicatedWorker {
    targeted: Fifo<QueuedTask>,
    /// Whether the worker was dropped without having been given a thread.
    is_abandoned: AtomicBool,
}

impl Dedicated {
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

    pub(super) fn adopt(&self, index: usize) {
        self.adopted.lock().push(index);
    }

    pub(super) fn take_adopted(&self) -> Vec<usize> {
        std::mem::take(&mut *self.adopted.lock())
    }
}
