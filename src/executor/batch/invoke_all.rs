//! Running a batch of tasks for all of their results.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::submit::{NotSubmitted, submit_beyond_capacity, submit_when_room, with_rest};
use crate::executor::pool::Pool;
use crate::executor::state::GiveUpWhen;
use crate::executor::submit::WithHandle;
use crate::sync::Deadline;
use crate::task::{Rejected, Task, TaskError, WaitError};

/// The result of each task in a batch, or else the closures that the pool did not accept.
pub(crate) type AllResults<T, F> = Result<Vec<Result<T, TaskError>>, Rejected<Vec<F>>>;

pub(crate) fn invoke_all<F, T>(
    pool: &Arc<Pool>,
    tasks: impl IntoIterator<Item = F>,
    timeout: Duration,
) -> AllResults<T, F>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    pool.check_stack();
    let deadline = Deadline::after(timeout);
    let mut closures = Vec::from_iter(tasks).into_iter();
    let count = closures.len();
    let (mut handles, mut results) = (VecDeque::with_capacity(count), Vec::new());
    while !deadline.has_passed()
        && let Some(f) = closures.next()
    {
        match submit_one(pool, f, deadline) {
            Ok(task) => handles.push_back(task),
            Err(not_submitted) => {
                if let Err(rejected) = retry(pool, not_submitted, &mut handles, &mut results) {
                    cancel_all(handles.make_contiguous());
                    return Err(with_rest(rejected, closures));
                }
            }
        }
    }
    closures.for_each(|f| pool.handler().discard(f));

    results.reserve_exact(count - results.len());
    let mut handles = Vec::from(handles).into_iter();
    while let Some(task) = handles.next() {
        if task.is_finished() {
            results.push(task.wait());
            continue;
        }
        let left = deadline.remaining().unwrap_or(Duration::MAX);
        results.push(task.wait_timeout(left).or_else(|error| match error {
            WaitError::Failed(error) => Err(error),
            WaitError::Timeout(task) => {
                cancel_all(handles.as_slice());
                task.cancel();
                task.wait()
            }
        }));
    }
    results.resize_with(count, || Err(TaskError::Cancelled));
    Ok(results)
}

#[inline(always)]
fn submit_one<F, T>(pool: &Arc<Pool>, f: F, deadline: Deadline) -> Result<Task<T>, NotSubmitted<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    submit_when_room(
        pool,
        f,
        WithHandle,
        deadline,
        GiveUpWhen::Deadlocked,
        |_| false,
    )
}

/// Retries a task that did not fit. To make room, it waits for the oldest of `handles`, which
/// runs that one if it is queued.
#[cold]
#[inline(never)]
fn retry<F, T>(
    pool: &Arc<Pool>,
    mut not_submitted: NotSubmitted<F>,
    handles: &mut VecDeque<Task<T>>,
    results: &mut Vec<Result<T, TaskError>>,
) -> Result<(), Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    loop {
        let f = match not_submitted {
            NotSubmitted::MustMakeRoom(f) => f,
            NotSubmitted::Rejected(rejected) => return Err(rejected),
            NotSubmitted::GaveUp(f) => {
                pool.handler().discard(f);
                return Ok(());
            }
        };
        let submitted = match handles.pop_front() {
            Some(oldest) => {
                results.push(oldest.wait());
                submit_one(pool, f, Deadline::Never)
            }
            None => submit_beyond_capacity(pool, f, WithHandle),
        };
        match submitted {
            Ok(task) => {
                handles.push_back(task);
                return Ok(());
            }
            Err(again) => not_submitted = again,
        }
    }
}

/// The newest first. Otherwise a task that stopped would free its worker to start the next one.
fn cancel_all<T>(tasks: &[Task<T>]) {
    tasks.iter().rev().for_each(|task| _ = task.cancel());
}
