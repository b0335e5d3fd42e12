//! Resizing a pool, and shutting it down.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::current_task;
use super::shared::Pool;
use crate::error::BuildError;
use crate::executor::base::Runnable;
use crate::executor::config::Limits;
use crate::executor::queue::TimerShutdown;
use crate::executor::state::{Phase, PoolState, ThreadKind};
use crate::sync::Deadline;
use crate::task::{RejectReason, while_blocked};

/// Starts the missing core threads, and says how many it started before any failure.
pub(crate) fn prestart(pool: &Arc<Pool>) -> (usize, io::Result<()>) {
    let mut started = 0;
    while let Some(mut state) = pool.lock_unless_forked()
        && state.phase() == Phase::Running
        && state.size() < state.limits().core
    {
        if let Err(error) = pool.start_thread(&mut state, ThreadKind::Worker) {
            return (started, Err(error));
        }
        started += 1;
    }
    (started, Ok(()))
}

/// Changes the limits, unless that would make them invalid.
pub(crate) fn set_limits(
    pool: &Arc<Pool>,
    change: impl FnOnce(&mut Limits),
) -> Result<(), BuildError> {
    let forked = || BuildError::Spawn(io::Error::other(RejectReason::Forked.to_string()));
    let mut state = pool.lock_unless_forked().ok_or_else(forked)?;
    let mut limits = state.limits();
    change(&mut limits);
    limits.validate()?;
    let producers = state.set_limits(limits);
    while state.needs_core_worker() && pool.start_thread(&mut state, ThreadKind::Worker).is_ok() {}
    drop(state);
    pool.wake_producers(producers);
    Ok(())
}

pub(crate) fn shutdown(pool: &Pool, timers: TimerShutdown) {
    let Some(mut state) = pool.lock_unless_forked() else {
        return;
    };
    let (cancelled, producers) = state.shut_down(timers);
    drop(state);
    pool.wake_producers(producers);
    (cancelled.into_iter()).for_each(|task| task.cancel(pool.handler()));
    try_terminate(pool);
}

pub(crate) fn shutdown_now(pool: &Pool) -> Vec<Runnable> {
    let Some(mut state) = pool.lock_unless_forked() else {
        return Vec::new();
    };
    let (tasks, producers) = state.stop();
    drop(state);
    // Only now that the queue is empty, or a task that stopped would free its worker to start
    // another.
    pool.stop_token().cancel();
    pool.wake_producers(producers);
    try_terminate(pool);
    tasks
}

/// Terminates the pool if it is shut down and its last thread has left.
pub(super) fn try_terminate(pool: &Pool) {
    if !pool.lock().begin_termination() {
        return;
    }
    if let Some(hook) = &pool.config().on_terminated {
        (pool.id()).borrow_thread(|| _ = pool.handler().contain(&**hook));
    }
    pool.lock().finish_termination();
    pool.notify_termination_waiters();
}

/// In a child of `fork()` a pool has no threads, so it counts as terminated.
fn phase(pool: &Pool) -> Phase {
    (pool.lock_unless_forked()).map_or(Phase::Terminated, |state| state.phase())
}

pub(crate) fn is_shutdown(pool: &Pool) -> bool {
    phase(pool) != Phase::Running
}

pub(crate) fn is_terminated(pool: &Pool) -> bool {
    phase(pool) == Phase::Terminated
}

/// Does not wait on one of the pool's threads, or in forked work that one is waiting for, because
/// termination would be waiting for the caller.
pub(crate) fn await_termination(pool: &Pool, timeout: Duration) -> bool {
    let is_terminated = is_terminated(pool);
    if is_terminated || pool.id().owns_thread() {
        return is_terminated;
    }
    let (deadline, caller) = (Deadline::after(timeout), current_task::caller(pool));
    let holds_up_worker =
        |state: &PoolState| caller.is_some_and(|caller| state.is_held_up_by(caller));
    while_blocked(|| pool.wait_for_termination(deadline, holds_up_worker))
}
