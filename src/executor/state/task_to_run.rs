//! A task on its way from the queue or the timers to the thread that will run it.

use crate::executor::base::Runnable;
use crate::executor::queue::{Dequeued, Fired, Key, TimerId};

pub(crate) struct TaskToRun {
    pub task: Runnable,
    pub cleanup: Cleanup,
}

/// What the thread must tell the pool once the task has run.
pub(crate) enum Cleanup {
    Nothing,
    /// The next task of this key may start.
    ReleaseKey(Key),
    /// This periodic timer must be set again, or removed.
    Rearm(TimerId),
}

impl From<Dequeued> for TaskToRun {
    fn from(Dequeued { task, key }: Dequeued) -> Self {
        let cleanup = key.map_or(Cleanup::Nothing, Cleanup::ReleaseKey);
        Self { task, cleanup }
    }
}

impl From<Fired> for TaskToRun {
    fn from(Fired { task, series }: Fired) -> Self {
        let cleanup = series.map_or(Cleanup::Nothing, Cleanup::Rearm);
        Self { task, cleanup }
    }
}
