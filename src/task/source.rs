//! The things that can cancel work.

use std::sync::Weak;

use super::link::CancelNode;
use super::{CancelToken, TaskRef};

/// What one [`CancelNode`] adds to a chain.
#[derive(Clone)]
pub(super) enum CancelSource {
    Token(CancelToken),
    /// A task, and the token that stops its pool.
    Task(TaskRef, CancelToken),
    /// Hides the cancellation of every link outside it.
    Shield,
    /// Gives a thief a reference count of its own, so that its forks write no shared cache line.
    Nothing,
}

impl CancelSource {
    #[inline]
    pub(super) fn is_requested(&self) -> bool {
        match self {
            Self::Token(token) => token.is_requested(),
            Self::Task(task, stop) => task.is_told_to_stop(stop),
            Self::Shield | Self::Nothing => false,
        }
    }

    /// Whether [`is_requested`](Self::is_requested) can still change.
    pub(super) fn is_active(&self) -> bool {
        match self {
            Self::Token(token) => token.has_other_holders(),
            Self::Task(task, _) => !task.has_ended(),
            Self::Shield | Self::Nothing => false,
        }
    }

    /// Whether it has not been cancelled, and now never can be.
    pub(super) fn is_spent(&self) -> bool {
        !self.is_active() && !self.is_requested()
    }

    /// Equal for two active sources if a chain needs only one of them.
    pub(super) fn address(&self) -> usize {
        match self {
            Self::Token(token) => token.address(),
            Self::Task(task, _) => task.id().address(),
            Self::Shield | Self::Nothing => 0,
        }
    }

    /// Has `link` invalidated before this source is cancelled. False if it is too late for that.
    pub(super) fn subscribe(&self, link: &Weak<CancelNode>) -> bool {
        match self {
            Self::Token(token) => token.dependents().add(link),
            Self::Task(..) if self.is_spent() => true,
            Self::Task(task, stop) => task.dependents().add(link) && stop.dependents().add(link),
            Self::Shield | Self::Nothing => true,
        }
    }

    pub(super) fn unsubscribe(&self, address: usize) {
        match self {
            Self::Token(token) => token.dependents().remove(address),
            Self::Task(task, stop) => {
                task.dependents().remove(address);
                stop.dependents().remove(address);
            }
            Self::Shield | Self::Nothing => {}
        }
    }
}
