//! Where a scope's jobs wait when they have no deque to go in.
//!
//! A job goes in a level's deque only if that level is part of the job's scope. Any other is *posted*
//! to the scope's inbox. The first to arrive comes with a *drain task*, which empties the inbox and
//! runs the jobs, and which both the scope's owner and idle workers can claim. Jobs that arrive before
//! it starts share it, so a burst costs little more than the lock.

use std::mem;

use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::task::{PendingTask, TaskRef};

pub(crate) struct Inbox<J> {
    /// Written under the lock. Whoever sets it then unparks the scope's owner.
    has_drain_task: AtomicBool,
    was_used: AtomicBool,
    posted: Mutex<Posted<J>>,
}

struct Posted<J> {
    /// Oldest first.
    jobs: Vec<J>,
    /// Keeps the drain task within the owner's reach. Idle workers are offered a second reference.
    drain_task: Option<PendingTask>,
}

impl<J> Inbox<J> {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            has_drain_task: AtomicBool::new(false),
            was_used: AtomicBool::new(false),
            posted: Mutex::new(Posted {
                jobs: Vec::new(),
                drain_task: None,
            }),
        }
    }

    /// Adds `job`. If the inbox was empty, this returns the new drain task, which the caller must
    /// offer to the owner and to idle workers.
    pub(crate) fn post(
        &self,
        job: J,
        new_drain_task: impl FnOnce() -> PendingTask,
    ) -> Option<TaskRef> {
        let mut posted = self.posted.lock();
        posted.jobs.push(job);
        (posted.jobs.len() == 1).then(|| {
            self.was_used.store(true, Ordering::Relaxed);
            self.has_drain_task.store(true, Ordering::Relaxed);
            posted.drain_task.insert(new_drain_task()).task().clone()
        })
    }

    /// If not, it owns no memory.
    #[inline]
    pub(super) fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }

    /// The drain task, unless some thread has claimed it.
    pub(crate) fn drain_task(&self) -> Option<TaskRef> {
        let posted = (self.has_drain_task.load(Ordering::Relaxed)).then(|| self.posted.lock())?;
        Some(posted.drain_task.as_ref()?.task().clone()).filter(|task| !task.is_claimed())
    }

    /// For the drain task.
    pub(crate) fn take_jobs(&self) -> Vec<J> {
        let mut posted = self.posted.lock();
        self.has_drain_task.store(false, Ordering::Relaxed);
        let (jobs, _own_reference) = (mem::take(&mut posted.jobs), posted.drain_task.take());
        drop(posted);
        jobs
    }
}
