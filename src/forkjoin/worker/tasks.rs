//! What a task, or a part of a computation, knows of the pool that it belongs to.

use std::sync::Arc;

use crate::forkjoin::base::directory::PoolId;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::{Awaitable, QueuedTask};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::sys::Process;
use crate::task::{Owner, TaskRef, Ticket, Until};
use crate::{exhaustion, stack};

/// What a cell holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Kind {
    /// A spawned task.
    Task,
    /// A call from outside, or some of a scope's jobs.
    Part,
    /// A fork that is in no scope.
    Fork,
}

pub(in crate::forkjoin) struct TaskOwner {
    pool: PoolId,
    panic_handler: PanicHandler,
    process: Process,
    kind: Kind,
}

impl TaskOwner {
    #[inline]
    pub(in crate::forkjoin) fn new(scheduler: &Registry, kind: Kind) -> Self {
        let panic_handler = WorkerContext::with_current(|cx| match cx {
            Some(cx) if cx.is_in(scheduler) => cx.desk.panic_handler.clone(),
            _ => scheduler.config.thread.panic_handler.clone(),
        });
        Self {
            pool: scheduler.id,
            panic_handler,
            process: scheduler.process,
            kind,
        }
    }

    fn scheduler(&self) -> Option<Arc<Registry>> {
        self.has_threads().then(|| Registry::find(self.pool))?
    }

    /// Calls `f` if the thread is in the task's pool.
    fn in_own_pool(&self, f: impl FnOnce(&WorkerContext<'_>)) -> Option<()> {
        WorkerContext::with_current(|cx| cx.filter(|it| it.scheduler.id == self.pool).map(f))
    }
}

impl Owner for TaskOwner {
    fn panic_handler(&self) -> &PanicHandler {
        &self.panic_handler
    }

    fn has_threads(&self) -> bool {
        self.process.is_current()
    }

    fn detaching(&self, task: &TaskRef) {
        if self.kind == Kind::Fork && exhaustion::is_unwinding() {
            // Left to run, the fork would start the recursion all over again.
            task.cancel();
            self.in_own_pool(|cx| {
                cx.without_theft(|| task.block(Until::Ended, Deadline::Never));
            });
        }
    }

    fn cancelled_in_queue(&self) {
        if self.in_own_pool(|cx| cx.note_stale_entry()).is_none() {
            self.scheduler().inspect(|pool| pool.note_stale_injected());
        }
    }

    fn may_stall(&self) -> bool {
        true
    }

    fn start_if_stalled(&self, task: &TaskRef) -> bool {
        let awaited = match self.kind {
            Kind::Task => Awaitable::Task(task.clone()),
            Kind::Part | Kind::Fork => Awaitable::Part(task.clone()),
        };
        (self.scheduler()).is_some_and(|scheduler| scheduler.start_if_stalled(awaited))
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        if !task.is_claimed() {
            self.in_own_pool(|cx| stack::with_room(|| run_awaited(cx, task)));
        }
        task.block(until, Deadline::Never);
    }
}

/// Runs `task` from wherever it is queued, unless another thread gets there first.
fn run_awaited(cx: &WorkerContext<'_>, task: &TaskRef) {
    let _running = cx.count_as_running();
    match take_newest(cx, task) {
        Some(ticket) => cx.run_task(ticket),
        None => {
            cx.run_task(task.ticket());
            cx.note_stale_entry();
        }
    }
}

/// The queued ticket for `task`, if that is on top of the thread's own deque.
fn take_newest(cx: &WorkerContext<'_>, task: &TaskRef) -> Option<Ticket> {
    match cx.desk.entries.pop()? {
        QueuedTask::Task { ticket, .. } if ticket.task().id() == task.id() => Some(ticket),
        other => {
            cx.push_entry(other);
            None
        }
    }
}
