//! Running a batch of tasks for all of their results, or for the first good one.

use std::collections::VecDeque;
use std::time::Duration;
use std::{error, fmt, iter};

use super::pool::GiveUpWhen;
use super::submission::WithHandle;
use super::submitter::NotSubmitted;
use super::{CompletionService, Executor};
use crate::sync::Deadline;
use crate::task::{Rejected, Task, TaskError, WaitError};

/// The result of each task in a batch, or else the closures that the pool did not accept.
type AllResults<T, F> = Result<Vec<Result<T, TaskError>>, Rejected<Vec<F>>>;

impl Executor {
    /// Runs every task, and gives their results in the same order. One failure stops nothing.
    ///
    /// Tasks are fed in as room appears, whatever the rejection policy, so a batch may be larger
    /// than the queue.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(4)?;
    /// let results = pool.invoke_all((1..=3).map(|n| move || n * n))?;
    /// assert_eq!(results.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool shuts down part of the way, the submitted tasks are cancelled and the rest are
    /// handed back.
    pub fn invoke_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> AllResults<T, F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_all`](Self::invoke_all), but after `timeout` it cancels whatever is unfinished,
    /// and gives [`TaskError::Cancelled`] for that.
    ///
    /// # Errors
    ///
    /// As for [`invoke_all`](Self::invoke_all).
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> AllResults<T, F>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.this.check_stack();
        let deadline = Deadline::after(timeout);
        let mut closures = Vec::from_iter(tasks).into_iter();
        let count = closures.len();
        let (mut handles, mut results) = (VecDeque::with_capacity(count), Vec::new());
        while !deadline.has_passed()
            && let Some(f) = closures.next()
        {
            match self.feed(f, deadline) {
                Ok(task) => handles.push_back(task),
                Err(not_submitted) => {
                    if let Err(refused) = self.feed_again(not_submitted, &mut handles, &mut results)
                    {
                        cancel_all(handles.make_contiguous());
                        return Err(with_rest(refused, closures));
                    }
                }
            }
        }
        closures.for_each(|f| self.pool.handler().discard(f));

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
    fn feed<F, T>(&self, f: F, deadline: Deadline) -> Result<Task<T>, NotSubmitted<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        (self.submitter()).feed(f, WithHandle, deadline, GiveUpWhen::Deadlocked, |_| false)
    }

    /// Sees to a task that did not fit. To make room, it waits for the oldest of `handles`, which
    /// runs that one if it is queued.
    #[cold]
    #[inline(never)]
    fn feed_again<F, T>(
        &self,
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
                NotSubmitted::Refused(refused) => return Err(refused),
                NotSubmitted::GaveUp(f) => {
                    self.pool.handler().discard(f);
                    return Ok(());
                }
            };
            let fed = match handles.pop_front() {
                Some(oldest) => {
                    results.push(oldest.wait());
                    self.feed(f, Deadline::Never)
                }
                None => self.submitter().feed_beyond_capacity(f, WithHandle),
            };
            match fed {
                Ok(task) => {
                    handles.push_back(task);
                    return Ok(());
                }
                Err(again) => not_submitted = again,
            }
        }
    }

    /// Gives the value of the first task to return `Ok`, and cancels the others. Some may never be
    /// submitted.
    ///
    /// ```
    /// let pool = forkweave::executor::Executor::fixed(4)?;
    /// let mirrors = ["down", "42", "busy"].map(|reply| move || reply.parse::<u32>());
    /// assert_eq!(pool.invoke_any(mirrors)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are no tasks, if all of them fail, or if the pool shuts down part of the way.
    pub fn invoke_any<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<T, InvokeAnyError<E, F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_any`](Self::invoke_any), but after `timeout` it cancels every task and fails.
    ///
    /// # Errors
    ///
    /// As for [`invoke_any`](Self::invoke_any), or if time runs out.
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeAnyError<E, F>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.pool.this.check_stack();
        let deadline = Deadline::after(timeout);
        let mut closures = Vec::from_iter(tasks).into_iter();
        let mut next = Some(closures.next().ok_or(InvokeAnyError::Empty)?);
        let mut service = CompletionService::new(self);
        let mut failures = Vec::new();
        let result = loop {
            let completion = match next {
                Some(_) => service.poll(),
                None => service.take_before(deadline),
            };
            match completion {
                Some((_, Ok(Ok(value)))) => break Ok(value),
                Some((index, Ok(Err(error)))) => failures.push((index, Failure::Returned(error))),
                Some((index, Err(error))) => failures.push((index, Failure::Task(error))),
                None if next.is_none() && service.outstanding() == 0 => {
                    break Err(InvokeAnyError::AllFailed(in_input_order(failures)));
                }
                None => match next.take_if(|_| !deadline.has_passed()) {
                    None => break Err(InvokeAnyError::Timeout(in_input_order(failures))),
                    Some(f) => match service.feed(f, deadline) {
                        Ok(_) => next = closures.next(),
                        Err(NotSubmitted::GaveUp(f) | NotSubmitted::MustMakeRoom(f)) => {
                            next = Some(f)
                        }
                        Err(NotSubmitted::Refused(refused)) => {
                            break Err(InvokeAnyError::Rejected(with_rest(refused, &mut closures)));
                        }
                    },
                },
            }
        };
        service.cancel_all();
        (next.into_iter().chain(closures)).for_each(|f| self.pool.handler().discard(f));
        result
    }
}

/// The newest first, or a worker set free would start the next in line.
fn cancel_all<T>(tasks: &[Task<T>]) {
    tasks.iter().rev().for_each(|task| _ = task.cancel());
}

fn with_rest<F>(refused: Rejected<F>, rest: impl Iterator<Item = F>) -> Rejected<Vec<F>> {
    let (reason, depth) = (refused.reason(), refused.queue_depth());
    let closures = iter::once(refused.into_inner()).chain(rest).collect();
    Rejected::new(closures, reason, depth)
}

fn in_input_order<E>(mut failures: Vec<(usize, Failure<E>)>) -> Vec<Failure<E>> {
    failures.sort_by_key(|(index, _)| *index);
    failures.into_iter().map(|(_, failure)| failure).collect()
}

/// How one task of [`Executor::invoke_any`] failed.
///
/// ```
/// use forkweave::executor::{Executor, Failure, InvokeAnyError};
///
/// let outcome = Executor::single()?.invoke_any([|| Err::<(), _>("down")]);
/// let Err(InvokeAnyError::AllFailed(failures)) = outcome else { unreachable!() };
/// assert!(matches!(failures[..], [Failure::Returned("down")]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub enum Failure<E> {
    /// It returned this error.
    Returned(E),
    /// It panicked, or did not run.
    Task(TaskError),
}

impl<E: fmt::Display> fmt::Display for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(error) => error.fmt(f),
            Self::Task(error) => error.fmt(f),
        }
    }
}

/// Why [`Executor::invoke_any`] has no value.
///
/// ```
/// use forkweave::executor::{Executor, InvokeAnyError};
///
/// let mirrors = ["down", "busy"].map(|reply| move || reply.parse::<u32>());
/// let error = Executor::fixed(2)?.invoke_any(mirrors).unwrap_err();
/// assert!(matches!(error, InvokeAnyError::AllFailed(failures) if failures.len() == 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub enum InvokeAnyError<E, F> {
    /// There were no tasks.
    Empty,
    /// Every task failed. Here is each failure, in the order of the tasks.
    AllFailed(Vec<Failure<E>>),
    /// Time ran out, after these failures.
    Timeout(Vec<Failure<E>>),
    /// The pool refused a task. Here are the closures that were not submitted.
    Rejected(Rejected<Vec<F>>),
}

impl<E: fmt::Debug, F> fmt::Debug for InvokeAnyError<E, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("Empty"),
            Self::AllFailed(failures) => f.debug_tuple("AllFailed").field(failures).finish(),
            Self::Timeout(failures) => f.debug_tuple("Timeout").field(failures).finish(),
            Self::Rejected(rejected) => rejected.fmt(f),
        }
    }
}

impl<E: fmt::Display, F> fmt::Display for InvokeAnyError<E, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("there were no tasks to invoke"),
            Self::AllFailed(failures) => {
                write!(f, "all {} tasks failed", failures.len())?;
                (failures.first()).map_or(Ok(()), |first| write!(f, ", the first with: {first}"))
            }
            Self::Timeout(_) => f.write_str("timed out before any task succeeded"),
            Self::Rejected(rejected) => rejected.fmt(f),
        }
    }
}

impl<E: fmt::Debug + fmt::Display, F> error::Error for InvokeAnyError<E, F> {}
