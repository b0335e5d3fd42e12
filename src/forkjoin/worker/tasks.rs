//! What a task, or a part of a computation, knows of the pool that it belongs to.

use std::sync::Arc;

use crate::forkjoin::base::directory::PoolId;
use crate::forkjoin::registry::shared::Scheduler;
use crate::forkjoin::worker::context::Runner;
use crate::forkjoin::worker::execute::{Awaitable, Entry};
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
    pub(in crate::forkjoin) fn new(scheduler: &Scheduler, kind: Kind) -> Self {
        let panic_handler = Runner::with_current(|runner| match runner {
            Some(runner) if runner.is_in(scheduler) => runner.desk.panic_handler.clone(),
            _ => scheduler.config.thread.panic_handler.clone(),
        });
        Self {
            pool: scheduler.id,
            panic_handler,
            process: scheduler.process,
            kind,
        }
    }

    fn scheduler(&self) -> Option<Arc<Scheduler>> {
        self.has_threads().then(|| Scheduler::find(self.pool))?
    }

    /// Calls `f` if the thread is in the task's pool.
    fn in_own_pool(&self, f: impl FnOnce(&Runner<'_>)) -> Option<()> {
        Runner::with_current(|runner| runner.filter(|it| it.scheduler.id == self.pool).map(f))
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
            self.in_own_pool(|runner| {
                runner.without_theft(|| task.block(Until::Ended, Deadline::Never));
            });
        }
    }

    fn cancelled_in_queue(&self) {
        if self
            .in_own_pool(|runner| runner.note_stale_entry())
            .is_none()
        {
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
            self.in_own_pool(|runner| stack::with_room(|| run_awaited(runner, task)));
        }
        task.block(until, Deadline::Never);
    }
}

/// Runs `task` from wherever it is queued, unless another thread gets there first.
fn run_awaited(runner: &Runner<'_>, task: &TaskRef) {
    let _running = runner.count_as_running();
    match take_newest(runner, task) {
        Some(ticket) => runner.run_task(ticket),
        None => {
            runner.run_task(task.ticket());
            runner.note_stale_entry();
        }
    }
}

/// The queued ticket for `task`, if that is on top of the thread's own deque.
fn take_newest(runner: &Runner<'_>, task: &TaskRef) -> Option<Ticket> {
    match runner.desk.entries.pop()? {
        Entry::Task { ticket, .. } if ticket.task().id() == task.id() => Some(ticket),
        other => {
            runner.push_entry(other);
            None
        }
    }
}
