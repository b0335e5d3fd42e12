//! What surrounds each task that a pool's thread runs: hooks, measurements and clean-up.

use std::sync::Arc;

use super::lifecycle;
use super::shared::{Pool, StateGuard};
use crate::executor::base::{RunOutcome, Runnable};
use crate::executor::state::{Cleanup, TaskToRun};
use crate::panic::Panic;
use crate::sync::{Deadline, Instant};
use crate::task::CancelToken;

/// Runs a task as [`run_task`] does, and then cleans up after it.
///
/// If that took the lock, through `lock`, it is returned still held. A worker can then take the
/// next task of the same key or timer itself, where a release would wake another worker for it.
#[inline(always)]
pub(super) fn run_and_clean_up<'a>(
    pool: &'a Arc<Pool>,
    TaskToRun { mut task, cleanup }: TaskToRun,
    stop: &CancelToken,
    count_completed: impl Fn(),
    lock: fn(&Pool) -> StateGuard<'_>,
) -> Option<StateGuard<'a>> {
    let next_run = run_task(pool, &mut task, stop, count_completed);
    match cleanup {
        Cleanup::Nothing => None,
        Cleanup::ReleaseKey(key) => {
            drop(task);
            let mut state = lock(pool);
            state.release_key(key);
            Some(state)
        }
        Cleanup::Rearm(timer) => {
            let mut state = lock(pool);
            let Some(ended) = state.rearm(timer, task, next_run) else {
                return Some(state);
            };
            drop(state);
            ended.cancel(pool.handler());
            None
        }
    }
}

/// Runs one task under `stop` and between the hooks, and gives its next due time if it has one.
#[inline]
pub(super) fn run_task(
    pool: &Arc<Pool>,
    task: &mut Runnable,
    stop: &CancelToken,
    count_completed: impl Fn(),
) -> Option<Deadline> {
    if let Some(hook) = &pool.config().before_task {
        pool.handler().contain(&**hook);
    }
    let outcome = if pool.measures() {
        run_measured(pool, task, stop)
    } else {
        task.run_under(stop)
    };
    let (has_run, next_run) = match outcome {
        RunOutcome::Returned => (true, None),
        RunOutcome::Again(due) => (true, Some(due)),
        RunOutcome::Skipped => (false, None),
        RunOutcome::Panicked(payload) => {
            after_panic(pool, payload.map(Panic::new));
            count_completed();
            return None;
        }
    };
    after_task(pool, None);
    if has_run {
        count_completed();
    }
    next_run
}

#[inline]
fn after_task(pool: &Pool, panic: Option<&Panic>) {
    if let Some(hook) = &pool.config().after_task {
        pool.handler().contain(|| hook(panic));
    }
}

/// `panic` is `None` if it went to the task's handle.
#[cold]
fn after_panic(pool: &Pool, panic: Option<Panic>) {
    pool.count(|counts| &mut counts.panicked);
    after_task(pool, panic.as_ref());
    if let Some(panic) = panic {
        pool.handler().report(panic.into_payload());
    }
}

#[inline(never)]
fn run_measured(pool: &Arc<Pool>, task: &mut Runnable, stop: &CancelToken) -> RunOutcome {
    let start = Instant::now();
    let ready = task.ready_since().unwrap_or(start);
    let outcome = task.run_under(stop);
    if !matches!(outcome, RunOutcome::Skipped)
        && let Some(size) = pool.record_run(ready, start, Instant::now())
    {
        // The controller keeps to limits that the builder has checked.
        _ = lifecycle::set_limits(pool, |limits| (limits.core, limits.max) = (size, size));
    }
    outcome
}
