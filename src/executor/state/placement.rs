//! The admission rule: whether a new task gets a new thread, joins the queue or overflows.

use super::workers::WorkerSet;
use crate::executor::config::Limits;
use crate::executor::queue::{Route, TaskQueue};

/// What a producer asks of the pool.
#[derive(Clone, Copy)]
pub(crate) struct RoomRequest {
    pub route: Route,
    /// Cleared once the system has refused a thread for this task.
    pub may_start_thread: bool,
}

impl RoomRequest {
    #[inline]
    pub fn new(route: Route) -> Self {
        Self {
            route,
            may_start_thread: true,
        }
    }
}

/// What would let a task in, from the easiest to come by to the hardest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Room in the queue, an idle worker, or leave to start a thread.
    RoomOrThread,
    RoomOrIdleWorker,
    /// The task must wait behind another of its key, so a free thread is of no use to it.
    Room,
}

impl Need {
    pub const ALL: [Self; 3] = [Self::RoomOrThread, Self::RoomOrIdleWorker, Self::Room];

    /// `None` if the task's key has as many tasks queued as it may.
    #[inline]
    pub fn of(request: RoomRequest, queue: &TaskQueue, limits: &Limits) -> Option<Self> {
        match queue.key_queue_len(request.route) {
            Some(len) => (len < limits.per_key).then_some(Self::Room),
            None if request.may_start_thread => Some(Self::RoomOrThread),
            None => Some(Self::RoomOrIdleWorker),
        }
    }
}

/// Where a new task goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    NewWorker,
    Queue,
    Nowhere,
}

impl Placement {
    /// Java's order: a core thread, the queue, an extra thread. The queue must have been recounted.
    #[inline]
    pub(super) fn of(need: Need, queue: &TaskQueue, workers: &WorkerSet, limits: &Limits) -> Self {
        let (may_start, size) = (need == Need::RoomOrThread, workers.size());
        let has_room =
            (limits.capacity).is_none_or(|limit| backlog_at_most(queue, workers) < limit);
        let has_idle_worker = queue.ready_at_most() < workers.idle();
        let fits = has_room || (need != Need::Room && has_idle_worker);
        if may_start && size < limits.core {
            Self::NewWorker
        } else if fits && size > 0 {
            Self::Queue
        } else if may_start && size < limits.max {
            Self::NewWorker
        } else {
            Self::Nowhere
        }
    }
}

/// The tasks that take up room. One that an idle worker is about to take does not, so what is
/// accepted never depends on how fast a thread wakes. Exact after [`TaskQueue::recount`].
#[inline]
pub(super) fn backlog_at_most(queue: &TaskQueue, workers: &WorkerSet) -> usize {
    queue.held() + queue.ready_at_most().saturating_sub(workers.idle())
}
