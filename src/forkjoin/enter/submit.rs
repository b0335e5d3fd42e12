//! Making a spawned task, admitting it, and putting it in a queue.

use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::registry::{
    Admission, CapacityRule, DedicatedPool, Priority, Registry, stall, wake,
};
use crate::forkjoin::worker::{TaskKind, TaskOwner, WorkerContext, capture_context, push_task};
use crate::stack;
use crate::task::{
    self, CancelScope, CapturedContext, OwnedCancelScope, PendingTask, RejectReason, Rejected,
    StallWatch, Task,
};
use crate::task::{Unbox, inline_or_pooled};

/// A closure that does not fit in this lies outside its task's cell, which may stay queued for a while
/// after the task has been cancelled.
type InlineSpace = [u128; 8];

/// Which of the pool's queues a task is meant for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    /// The caller's own deque if it is in the pool, and otherwise the injector.
    Anywhere,
    Urgent,
    Worker(usize),
}

/// How a task was admitted.
enum Admitted {
    ToOwnDeque,
    ThroughGate(Admission),
}

/// Waits for room if the queue is full. After shutdown the task is discarded.
pub(crate) fn spawn<F, T>(registry: &Registry, destination: Destination, f: F) -> Task<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    // An endless chain of spawns and waits must fail here: once it is accepted, the next task will run.
    stack::check();
    stall::check_depth();
    let (pending, task) = new_task(
        registry,
        f,
        capture_context(registry),
        CancelScope::capture(),
    );
    submit(registry, destination, pending);
    task
}

/// Like [`spawn`], for a task that has no handle and inherits no cancellation.
pub(crate) fn spawn_detached(
    registry: &Registry,
    destination: Destination,
    f: impl FnOnce() + Send + 'static,
) {
    let (pending, _) = new_task(
        registry,
        f,
        capture_context(registry),
        OwnedCancelScope::default(),
    );
    submit(registry, destination, pending);
}

pub(crate) fn try_spawn<F, T>(registry: &Registry, f: F) -> Result<Task<T>, Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    stack::check();
    stall::check_depth();
    // Capturing runs user code, which must not happen between admission and the push.
    let captured = capture_context(registry);
    match admit(registry, Destination::Anywhere, CapacityRule::QueuedOrLent) {
        Err((reason, depth)) => Err(Rejected::new(f, reason, depth)),
        Ok(admitted) => {
            let (pending, task) = new_task(registry, f, captured, CancelScope::capture());
            enqueue(registry, admitted, Destination::Anywhere, pending);
            Ok(task)
        }
    }
}

fn new_task<F, T>(
    registry: &Registry,
    f: F,
    captured: CapturedContext,
    parent: OwnedCancelScope,
) -> (PendingTask, Task<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let owner = TaskOwner::new(registry, TaskKind::Spawned);
    inline_or_pooled!(f: F, InlineSpace, {
        task::new(move || captured.run(|| Unbox::<F>::unbox(f)()), owner, parent)
    })
}

fn submit(registry: &Registry, destination: Destination, pending: PendingTask) {
    let watch = StallWatch::new();
    let wait_for_room = |deadline| {
        (registry.injector()).wait_for_room(registry.config().queue_capacity, deadline);
    };
    loop {
        match admit(registry, destination, CapacityRule::Queued) {
            Ok(admitted) => return enqueue(registry, admitted, destination, pending),
            // The pool stalled while we waited for room, and a spare has run the task.
            Err((RejectReason::Full, _)) if pending.task().has_ended() => return,
            Err((RejectReason::Full, _)) => {
                task::while_blocked(|| watch.sleep_and_check(pending.task(), wait_for_room));
            }
            Err((reason @ RejectReason::Forked, _)) => panic!("forkweave: cannot spawn: {reason}"),
            Err(_) => return,
        }
    }
}

/// The pool's own jobs may spawn without limit, and while it drains. A refusal comes with the depth of
/// the queue.
fn admit(
    registry: &Registry,
    destination: Destination,
    rule: CapacityRule,
) -> Result<Admitted, (RejectReason, usize)> {
    let injector = registry.injector();
    if !registry.process().is_current() {
        return Err((RejectReason::Forked, 0));
    }
    let shut_down = || (RejectReason::ShutDown, injector.depth());
    if registry.stop_token().is_requested() {
        return Err(shut_down());
    }
    let is_inside = WorkerContext::with_current_in(registry, |cx| cx.is_some());
    // An exit hook, or a call in a substitute, is inside a pool that has terminated.
    if is_inside && destination == Destination::Anywhere && !injector.is_terminated() {
        return Ok(Admitted::ToOwnDeque);
    }
    let admission = match destination {
        _ if WorkerContext::has_entered(registry) => {
            injector.admit_continuation().ok_or_else(shut_down)
        }
        Destination::Anywhere => injector.admit(registry.config().queue_capacity, rule),
        Destination::Urgent | Destination::Worker(_) => injector.admit(usize::MAX, rule),
    };
    admission.map(Admitted::ThroughGate)
}

fn enqueue(
    registry: &Registry,
    admitted: Admitted,
    destination: Destination,
    pending: PendingTask,
) {
    let Admitted::ThroughGate(admission) = admitted else {
        return WorkerContext::expect_current(|cx| {
            let generation = cx.generation().saturating_add(1);
            push_task(
                cx,
                QueuedTask::Spawned {
                    pending,
                    generation,
                },
            );
        });
    };
    let task = QueuedTask::spawned(pending);
    match (destination, DedicatedPool::of(registry)) {
        (Destination::Worker(index), Some(pool)) => pool.inject(admission, task, index),
        (Destination::Urgent, _) => wake::inject(registry, admission, task, Priority::Urgent),
        _ => wake::inject(registry, admission, task, Priority::Normal),
    }
}
