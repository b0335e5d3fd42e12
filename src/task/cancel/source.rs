//! The things that can cancel work.

use std::sync::Weak;

use crate::task::cell::TaskRef;
use crate::task::dependents::Dependent;
use crate::task::flag::CancelFlag;

/// What one node adds to a chain.
#[derive(Clone)]
pub(super) enum CancelSource {
    Flag(CancelFlag),
    /// A task, and the flag that stops its pool.
    Task(TaskRef, CancelFlag),
    /// Hides the cancellation of every node outside it.
    Shield,
    /// Never cancelled. Its node gives a thread that took over some work a reference count of its
    /// own, so that what it spawns writes no shared cache line.
    Nothing,
}

impl CancelSource {
    #[inline]
    pub(super) fn is_requested(&self) -> bool {
        match self {
            Self::Flag(flag) => flag.is_requested(),
            Self::Task(task, stop) => task.is_told_to_stop(stop),
            Self::Shield | Self::Nothing => false,
        }
    }

    /// Whether [`is_requested`](Self::is_requested) can still change.
    pub(super) fn is_active(&self) -> bool {
        match self {
            Self::Flag(flag) => flag.has_other_holders(),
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
            Self::Flag(flag) => flag.address(),
            Self::Task(task, _) => task.id().address(),
            Self::Shield | Self::Nothing => 0,
        }
    }

    /// Has `node` invalidated before this source is cancelled. False if it is too late for that.
    pub(super) fn subscribe(&self, node: &Weak<dyn Dependent>) -> bool {
        match self {
            Self::Flag(flag) => flag.dependents().add(node),
            Self::Task(..) if self.is_spent() => true,
            Self::Task(task, stop) => task.dependents().add(node) && stop.dependents().add(node),
            Self::Shield | Self::Nothing => true,
        }
    }

    pub(super) fn unsubscribe(&self, address: usize) {
        match self {
            Self::Flag(flag) => flag.dependents().remove(address),
            Self::Task(task, stop) => {
                task.dependents().remove(address);
                stop.dependents().remove(address);
            }
            Self::Shield | Self::Nothing => {}
        }
    }
}
