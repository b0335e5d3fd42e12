//! Why `invoke_any` has no value.

use std::{error, fmt};

use crate::task::{Rejected, TaskError};

/// How one task of [`Executor::invoke_any`](crate::executor::Executor::invoke_any) failed.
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

/// Why [`Executor::invoke_any`](crate::executor::Executor::invoke_any) has no value.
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
