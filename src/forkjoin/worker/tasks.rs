//! Queueing and running spawned tasks, and what a task's handle asks of its pool.

use std::iter;
use std::sync::Arc;

use super::context::{Role, WorkerContext};
use crate::forkjoin::base::PoolId;
use crate::forkjoin::job::{QueuedTask, QueuedTaskRef};
use crate::forkjoin::registry::{Registry, stall, wake};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::sync::atomic::{Ordering, fence};
use crate::sys::Process;
use crate::task::{Owner, PendingTask, TaskRef, Until, block_on_task};
use crate::{exhaustion, stack};

/// Puts `task` in the thread's own deque.
#[inline]
pub(crate) fn push_task(cx: &WorkerContext<'_>, task: QueuedTask) {
    cx.local().push_task(task);
    hand_on_if_adopted(cx);
}

/// Offers idle workers a required task that its waiter may well claim first.
pub(super) fn offer_required(cx: &WorkerContext<'_>, pending: PendingTask) {
    sweep_own_deque(cx);
    push_task(cx, QueuedTask::Required(pending));
}

/// Notes that a task in the thread's own deque or in the injector was claimed in place.
pub(crate) fn note_stale_task(cx: &WorkerContext<'_>) {
    wake::note_stale_task(cx.registry());
    sweep_own_deque(cx);
}

fn sweep_own_deque(cx: &WorkerContext<'_>) {
    let _alive = cx.keep_alive_if_adopted();
    cx.local().note_stale_task();
    hand_on_if_adopted(cx);
}

/// Other threads empty their deques when they deactivate, but an adopted worker never does. So after
/// shutdown it hands its tasks on as soon as it has pushed them.
#[inline]
fn hand_on_if_adopted(cx: &WorkerContext<'_>) {
    #[cold]
    fn hand_on_if_shut_down(cx: &WorkerContext<'_>) {
        // Pairs with the fence in `Registry::shutdown`: one of us sees the other.
        fence(Ordering::SeqCst);
        if !cx.registry().injector().is_closed() {
            return;
        }
        if let Some(_alive) = cx.registry().keep_alive() {
            let tasks = iter::from_fn(|| cx.local().queue().steal_task());
            tasks.for_each(|task| wake::requeue(cx.registry(), task));
        } else if let Some(required @ QueuedTask::Required(_)) = cx.local().pop_task() {
            // No worker is left. A spawned task is discarded, but this one's waiter will claim it.
            cx.local().push_task(required);
        }
    }
    if matches!(cx.role(), Role::Adopted(_)) {
        hand_on_if_shut_down(cx);
    }
}

/// Runs a spawned task, unless it has been claimed or the pool has been stopped. Never unwinds.
pub(super) fn run_spawned(cx: &WorkerContext<'_>, pending: PendingTask) {
    let stop = cx.local().ends().stop_token(cx.registry().stop_token());
    if !pending.task().is_claimed() && !stop.is_requested() {
        cx.note_start(1);
        pending.run(stop.flag());
    }
}

/// Runs `task` from wherever it is queued, unless another thread gets there first.
fn run_awaited(cx: &WorkerContext<'_>, task: &TaskRef) {
    let _alive = cx.keep_alive_if_adopted();
    match cx.local().pop_task() {
        Some(QueuedTask::Spawned { pending, .. }) if pending.task().id() == task.id() => {
            run_spawned(cx, pending);
        }
        other => {
            other.into_iter().for_each(|other| push_task(cx, other));
            run_spawned(cx, PendingTask::duplicate(task));
            note_stale_task(cx);
        }
    }
}

/// What a task cell is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskKind {
    Spawned,
    /// A call from outside, or some of a scope's work.
    Required,
    /// A fork that is in no scope.
    Fork,
}

/// A task's link to its pool.
pub(crate) struct TaskOwner {
    pool: PoolId,
    panic_handler: PanicHandler,
    process: Process,
    kind: TaskKind,
}

impl TaskOwner {
    #[inline]
    pub(crate) fn new(registry: &Registry, kind: TaskKind) -> Self {
        WorkerContext::with_current_in(registry, |cx| Self::made_in(cx, registry, kind))
    }

    /// Like [`new`](Self::new), for a caller that has its context in the pool at hand.
    #[inline(always)]
    pub(crate) fn made_in(
        cx: Option<&WorkerContext<'_>>,
        registry: &Registry,
        kind: TaskKind,
    ) -> Self {
        let panic_handler = match cx {
            Some(cx) => cx.panic_handler().clone(),
            None => registry.panic_handler().clone(),
        };
        Self {
            pool: registry.id(),
            panic_handler,
            process: registry.process(),
            kind,
        }
    }

    fn registry(&self) -> Option<Arc<Registry>> {
        self.has_threads().then(|| Registry::find(self.pool))?
    }

    /// Calls `f` if the thread is in the task's pool.
    fn in_own_pool(&self, f: impl FnOnce(&WorkerContext<'_>)) -> Option<()> {
        WorkerContext::with_current(|cx| cx.filter(|cx| cx.registry().id() == self.pool).map(f))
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
        if self.kind == TaskKind::Fork && exhaustion::is_unwinding() {
            // Left to run, the fork would start the recursion all over again.
            task.cancel();
            self.in_own_pool(|cx| {
                let wait = || block_on_task(task, Until::Ended, Deadline::Never);
                let runaway = cx.local().awaited(task.id().address());
                wake::while_runaway(cx.registry(), runaway, wait);
            });
        }
    }

    fn cancelled_in_queue(&self) {
        if self.in_own_pool(note_stale_task).is_none() {
            self.registry().inspect(|pool| wake::note_stale_task(pool));
        }
    }

    fn may_stall(&self) -> bool {
        true
    }

    fn start_if_stalled(&self, task: &TaskRef) -> bool {
        let awaited = match self.kind {
            TaskKind::Spawned => QueuedTaskRef::Spawned(task.clone()),
            TaskKind::Required | TaskKind::Fork => QueuedTaskRef::Required(task.clone()),
        };
        (self.registry()).is_some_and(|registry| stall::start_if_stalled(&registry, awaited))
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        if !task.is_claimed() {
            self.in_own_pool(|cx| stack::with_room(|| run_awaited(cx, task)));
        }
        block_on_task(task, until, Deadline::Never);
    }
}
