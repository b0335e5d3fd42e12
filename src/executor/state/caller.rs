//! Which of a pool's tasks a piece of code is part of, and whether its worker depends on it.
//!
//! A task may fork work onto other threads, and that work may block on the pool. It *holds up* the
//! task's worker only while the task is *waiting*: inside a fork-join call, or one of this crate's
//! waits. That is always so for the halves of a `join`, and not for a `spawn` that the task has
//! left behind.

use crate::executor::queue::WorkerId;
use crate::sync::unmodelled::{AtomicBool, AtomicU64, Ordering};

/// Names a running task: a serial number, with its worker in the low bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TaskLabel(u64);

impl TaskLabel {
    pub const NONE: Self = Self(0);
    const WORKER_BITS: u32 = 20;

    /// `serial` is above zero.
    pub fn new(serial: u64, worker: WorkerId) -> Self {
        Self((serial << Self::WORKER_BITS) | worker as u64)
    }

    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub fn to_bits(self) -> u64 {
        self.0
    }

    pub fn worker(self) -> WorkerId {
        (self.0 % (1 << Self::WORKER_BITS)) as WorkerId
    }
}

/// Code that calls into a pool, and is part of one of that pool's tasks.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    /// The worker that runs the task.
    pub worker: WorkerId,
    /// The task that forked the code, unless the code runs on the worker itself.
    pub forked_by: Option<TaskLabel>,
    /// The code descends from a `spawn`, so the task may end without waiting for it.
    pub may_be_detached: bool,
}

impl Caller {
    pub fn on_worker(worker: WorkerId) -> Self {
        Self {
            worker,
            forked_by: None,
            may_be_detached: false,
        }
    }
}

/// Which task, if any, is waiting on one worker.
///
/// The worker writes `task` and then reads `is_watched`, and forked work does the reverse. All four
/// accesses are sequentially consistent, so either the work sees the task wait, or the worker sees
/// that it must wake the work.
#[derive(Default)]
pub(crate) struct WaitingTask {
    task: AtomicU64,
    /// Written only under the pool's lock.
    is_watched: AtomicBool,
}

impl WaitingTask {
    /// Whether `task` is waiting. Also asks the worker to take the pool's lock, which the caller
    /// holds, when its next wait begins.
    pub fn is(&self, task: TaskLabel) -> bool {
        self.set_watched(true);
        self.task.load(Ordering::SeqCst) == task.0
    }

    /// For the worker only, which can rely on its own writes.
    pub fn is_some(&self) -> bool {
        self.task.load(Ordering::Relaxed) != TaskLabel::NONE.0
    }

    /// For the worker only.
    pub fn replace(&self, task: TaskLabel) -> TaskLabel {
        TaskLabel(self.task.swap(task.0, Ordering::SeqCst))
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::SeqCst)
    }

    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Ordering::SeqCst);
    }
}
