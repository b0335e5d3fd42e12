//! Finds which of a pool's tasks, if any, the running code is part of.
//!
//! On a worker the thread tells. Work that a task forks runs on other threads, but inherits the
//! task's cancellation. So each task runs under a stop token that bears a [`TaskLabel`], and forked
//! work finds that token among those that it is subject to. A worker reuses one label until a task
//! leaves forked work behind that still holds the token.
//!
//! Forked work must also know whether its task is waiting. Every wait in this crate goes through
//! the thread's [`BlockingHook`](crate::task::BlockingHook), and a worker's publishes that in its
//! [`WaitingTask`].

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::identity;
use super::shared::Pool;
use crate::executor::queue::WorkerId;
use crate::executor::state::{Caller, TaskLabel, WaitingTask, WorkerShared};
use crate::sync::const_thread_local;
use crate::task::{CancelScope, CancelToken, replace_blocking_hook};

const_thread_local! {
    /// The label of the innermost task on this thread.
    static LABEL: Cell<TaskLabel> = Cell::new(TaskLabel::NONE);
    /// Set for as long as this thread serves a pool.
    static WORKER: RefCell<Option<(Arc<Pool>, Arc<WorkerShared>)>> = RefCell::new(None);
}

/// A quick test that needs no pool: if it is false, [`caller`] gives `None` for every pool.
#[inline]
pub(super) fn may_be_in_task() -> bool {
    identity::is_executor_thread() || CancelScope::with_current(|scope| scope.is_some())
}

/// The running code, if it is part of one of this pool's tasks.
pub(super) fn caller(pool: &Pool) -> Option<Caller> {
    if let Some(worker) = pool.id().current_worker() {
        return Some(Caller::on_worker(worker));
    }
    let (stop, is_spawned) = pool.stop_token().find_in_scope()?;
    let task = TaskLabel::from_bits(stop.label());
    (task != TaskLabel::NONE).then(|| Caller {
        worker: task.worker(),
        forked_by: Some(task),
        may_be_detached: is_spawned,
    })
}

/// The stop token for a task that its submitter runs. It keeps the submitter's label, so that the
/// task's waits count as the submitter's.
pub(crate) fn stop_token_for_caller(pool: &Pool) -> CancelToken {
    match pool.stop_token().find_in_scope() {
        Some((stop, false)) => stop,
        _ => pool.stop_token().clone(),
    }
}

/// Runs `serve`, the life of a worker, so that its waits are published. `serve` must not unwind.
pub(super) fn publish_waits(pool: &Arc<Pool>, shared: &Arc<WorkerShared>, serve: impl FnOnce()) {
    WORKER.with(|worker| worker.replace(Some((Arc::clone(pool), Arc::clone(shared)))));
    replace_blocking_hook(Some(wait_in_task));
    serve();
    replace_blocking_hook(None);
    WORKER.with(RefCell::take);
}

fn wait_in_task(wait: &mut dyn FnMut()) {
    let outer = set_waiting(LABEL.with(Cell::get));
    scopeguard::defer! { with_worker(|_, waiting| waiting.replace(outer)); }
    wait();
}

/// Publishes that `task` is waiting, and wakes the blocked work that it forked, which may now use
/// its permit. Gives the task that was waiting before.
fn set_waiting(task: TaskLabel) -> TaskLabel {
    with_worker(|pool, waiting| {
        let previous = waiting.replace(task);
        if waiting.is_watched()
            && task != TaskLabel::NONE
            && let Some(state) = pool.lock_unless_forked()
        {
            waiting.set_watched(state.wake_forked_by(task));
            // Forked work that awaits termination must give up, now that the task waits for it.
            pool.notify_termination_waiters();
        }
        previous
    })
}

fn with_worker<R>(f: impl FnOnce(&Pool, &WaitingTask) -> R) -> R {
    WORKER.with(|worker| {
        let worker = worker.borrow();
        let (pool, shared) = worker.as_ref().expect("the thread is a worker");
        f(pool, shared.waiting())
    })
}

/// Gives the calling worker a new label, from its creation to the end of [`run`](Self::run).
pub(super) struct LabelScope {
    stop: CancelToken,
    outer: TaskLabel,
    /// The outer task is inside a fork-join call. That has replaced this thread's hook, so the
    /// inner task's waits would go unpublished. It counts as waiting throughout instead.
    is_inside_wait: bool,
}

impl LabelScope {
    /// Takes no lock. From here on, work forked by an outer task no longer holds up the worker.
    pub fn new(pool: &Pool, worker: WorkerId) -> Self {
        let label = pool.new_label(worker);
        let is_inside_wait = with_worker(|_, waiting| {
            let is_waiting = waiting.is_some();
            if is_waiting {
                waiting.replace(label);
            }
            is_waiting
        });
        Self {
            stop: pool.stop_token().labelled_clone(label.to_bits()),
            outer: LABEL.with(|current| current.replace(label)),
            is_inside_wait,
        }
    }

    /// Runs `tasks`, which must not unwind, under the token that it is given and no other.
    #[inline]
    pub fn run<R>(self, tasks: impl FnOnce(&CancelToken) -> R) -> R {
        let result = CancelScope::enter(None, || self.stop.run(|| tasks(&self.stop)));
        LABEL.with(|current| current.set(self.outer));
        if self.is_inside_wait {
            set_waiting(self.outer);
        }
        result
    }
}
