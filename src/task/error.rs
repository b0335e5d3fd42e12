//! The ways in which a task is refused, fails or is stopped.

use std::{error, fmt};

use crate::panic::Panic;
use crate::sync::Deadline;

/// Why a [`Task`](crate::Task) has no value.
///
/// ```
/// use forkweave::{ForkJoinPool, TaskError};
///
/// let pool = ForkJoinPool::new(1)?;
/// pool.shutdown();
/// assert!(matches!(pool.spawn(|| 1).wait(), Err(TaskError::Discarded)));
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Debug)]
pub enum TaskError {
    /// The task panicked.
    Panicked(Panic),
    /// The task was cancelled through its own handle or a [`Canceller`](crate::Canceller).
    Cancelled,
    /// The pool dropped the task without running it, by shutdown or by a rejection policy.
    Discarded,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task panicked: {panic}"),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Discarded => f.write_str("the task was discarded without running"),
        }
    }
}

impl error::Error for TaskError {}

impl From<Cancelled> for TaskError {
    fn from(Cancelled: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// The error from [`checkpoint`](crate::checkpoint): this work is no longer wanted.
///
/// [`cancel_reason`](crate::cancel_reason) says why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the work was cancelled or is overdue")
    }
}

impl error::Error for Cancelled {}

/// Why work is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReason {
    /// A task or token was cancelled, a sibling failed, or the pool was stopped.
    Requested,
    /// A token's deadline passed.
    DeadlineExceeded,
}

impl CancelReason {
    /// A request takes precedence, and saves reading the clock.
    #[inline]
    pub(super) fn of(is_requested: bool, deadline: Deadline) -> Option<Self> {
        if is_requested {
            Some(Self::Requested)
        } else {
            deadline.has_passed().then_some(Self::DeadlineExceeded)
        }
    }
}

/// Why a pool refused a closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full, and no thread can be added.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The task needed a new thread, and the operating system refused to start one.
    NoThread,
    /// The pool was built before the process called `fork()`, and its threads are not in this
    /// child.
    Forked,
    /// A periodic task was given a period of zero.
    ZeroPeriod,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the queue is full",
            Self::ShutDown => "the pool is shut down",
            Self::NoThread => "no thread could be started",
            Self::Forked => "the pool's threads did not survive fork()",
            Self::ZeroPeriod => "the period must be above zero",
        })
    }
}

/// A closure that a pool refused, with the reason.
///
/// ```
/// use forkweave::{ForkJoinPool, RejectReason};
///
/// let pool = ForkJoinPool::new(1)?;
/// pool.shutdown();
/// let refused = pool.try_spawn(|| 42).unwrap_err();
/// assert_eq!(refused.reason(), RejectReason::ShutDown);
/// assert_eq!(refused.into_inner()(), 42);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
pub struct Rejected<F> {
    /// The mutex is never locked. It makes the error `Sync` for any closure that is `Send`.
    closure: std::sync::Mutex<F>,
    reason: RejectReason,
    queue_depth: usize,
}

impl<F> Rejected<F> {
    pub(crate) fn new(closure: F, reason: RejectReason, queue_depth: usize) -> Self {
        Self {
            closure: std::sync::Mutex::new(closure),
            reason,
            queue_depth,
        }
    }

    /// Why the closure was refused.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// How many tasks were queued at the time.
    pub fn queue_depth(&self) -> usize {
        self.queue_depth
    }

    /// The closure, which has not run.
    pub fn into_inner(self) -> F {
        self.closure
            .into_inner()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .field("queue_depth", &self.queue_depth)
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "task rejected: {} (queue depth {})",
            self.reason, self.queue_depth
        )
    }
}

impl<F> error::Error for Rejected<F> {}
