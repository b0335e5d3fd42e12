//! How a task, or an attempt to run one, ended.

use crate::exhaustion::{self, Cause, StackExhausted};
use crate::panic::Payload;

/// How a task ended.
pub(crate) enum Outcome<T> {
    Returned(T),
    Panicked(Payload),
    Cancelled,
    Discarded,
}

impl<T> Outcome<T> {
    /// The value of a fork or a queued call, or the continuation of its panic.
    pub(crate) fn unwrap_required(self) -> T {
        match self {
            Self::Returned(value) => value,
            Self::Panicked(payload) => exhaustion::resume(payload),
            // Such a task is skipped only when its recursion has run out of stack.
            Self::Cancelled | Self::Discarded => StackExhausted::new(Cause::Sibling).raise(),
        }
    }
}

/// What came of an attempt to claim a task and run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ran {
    Returned,
    Panicked,
    /// The task was cancelled by its own handle.
    Cancelled,
    /// Somebody else had claimed the task.
    Stale,
}
