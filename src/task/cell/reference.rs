//! What any holder of a task may do: look at it, claim it, cancel it, or ask to be woken.

use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use super::layout::{ClaimAction, Header};
use super::state::Snapshot;
use super::{PendingTask, Ran};
use crate::task::dependents::Dependents;
use crate::task::link::{self, CancelNode};
use crate::task::{CancelToken, Owner, RejectReason};

/// Tells live tasks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TaskId(usize);

impl TaskId {
    pub(crate) fn address(self) -> usize {
        self.0
    }
}

/// A counted reference to a task of any type.
pub(crate) struct TaskRef(NonNull<Header>);

// SAFETY: the closure and its output are `Send`, and only the thread that claims the one or is
// handed the other touches it. The owner is `Send + Sync`, and the header is atomics and a mutex.
unsafe impl Send for TaskRef {}
// SAFETY: as above: every method goes through the state word.
unsafe impl Sync for TaskRef {}

impl TaskRef {
    /// # Safety
    ///
    /// The cell counts a reference that nothing else stands for.
    #[inline]
    pub(super) unsafe fn from_raw(header: NonNull<Header>) -> Self {
        Self(header)
    }

    #[inline]
    pub(super) fn as_raw(&self) -> NonNull<Header> {
        self.0
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn state(&self) -> Snapshot {
        self.header().state.load()
    }

    pub(crate) fn owner(&self) -> &dyn Owner {
        // SAFETY: the table is this cell's own.
        unsafe { (self.header().vtable.owner)(self) }
    }

    #[inline]
    pub(crate) fn id(&self) -> TaskId {
        TaskId(self.0.addr().get())
    }

    /// Whether the task has started, or has been cancelled or discarded.
    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.state().is_claimed()
    }

    /// Whether the handle has its answer.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.state().is_settled()
    }

    /// Whether the closure has returned or been dropped.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.state().is_finished()
    }

    /// Whether the task was cancelled, or its pool was stopped before it ended.
    pub(in crate::task) fn is_told_to_stop(&self, stop: &CancelToken) -> bool {
        let state = self.state();
        state.is_disturbed() || (!state.is_finished() && stop.is_requested())
    }

    /// The links that have cached that this task is not cancelled.
    pub(in crate::task) fn dependents(&self) -> Arc<Dependents<CancelNode>> {
        let dependents = &mut self.header().listeners.lock().dependents;
        Arc::clone(dependents.get_or_insert_with(|| Arc::new(Dependents::new())))
    }

    /// A second pending task, for running the task from wherever it is queued.
    pub(crate) fn to_pending(&self) -> PendingTask {
        PendingTask::new(self.clone())
    }

    /// Runs a fork or a scope's job where it lies, unless it has been claimed. Never unwinds.
    #[inline]
    pub(crate) fn run_part(&self) -> Ran {
        self.try_resolve(ClaimAction::RunPart)
    }

    /// Drops the closure where it lies, and says whether it was still there to drop.
    #[inline]
    pub(crate) fn discard(&self) -> bool {
        self.try_resolve(ClaimAction::Discard) != Ran::Stale
    }

    /// Claims the task and carries out `action`, unless somebody else has claimed it.
    #[inline]
    fn try_resolve(&self, action: ClaimAction<'_>) -> Ran {
        if self.is_claimed() || !self.header().state.claim() {
            return Ran::Stale;
        }
        // SAFETY: we have just claimed the task.
        unsafe { self.finish(self.resolve(action), false) }
    }

    /// Replaces the closure with an outcome.
    ///
    /// # Safety
    ///
    /// The caller has just claimed the task.
    #[inline]
    pub(super) unsafe fn resolve(&self, action: ClaimAction<'_>) -> Ran {
        // SAFETY: as the caller promises, and the table is this cell's own.
        unsafe { (self.header().vtable.resolve)(self, action) }
    }

    /// Hands the outcome over or disposes of it, and wakes the waiter.
    ///
    /// # Safety
    ///
    /// The caller has just resolved the task.
    pub(super) unsafe fn finish(&self, ran: Ran, is_stopped: bool) -> Ran {
        let before = self.header().state.finish(is_stopped);
        if !before.wants_outcome() {
            // SAFETY: the handle is gone or will report the cancellation, so the outcome is ours.
            unsafe { (self.header().vtable.dispose_of_outcome)(self) };
        }
        self.consume_waker(before, Waker::wake);
        if before.is_cancelled() {
            Ran::Cancelled
        } else {
            ran
        }
    }

    /// Returns true if this call settled the task.
    pub(crate) fn cancel(&self) -> bool {
        let state = &self.header().state;
        if state.cancel_unclaimed() {
            self.owner().cancelled_in_queue();
            // SAFETY: we have just claimed the task.
            unsafe { self.finish(self.resolve(ClaimAction::Cancel), false) };
            return true;
        }
        if self.is_settled() {
            return false;
        }
        link::invalidate(&self.dependents());
        (state.cancel_running())
            .map(|running| self.consume_waker(running, Waker::wake))
            .is_some()
    }

    /// Has `waker` woken when the task is next settled or ends, in place of any earlier one.
    /// The caller checks its condition again afterwards.
    ///
    /// Panics if the task dates from before a `fork()` and so can never end.
    pub(crate) fn set_waker(&self, waker: Waker) {
        assert!(
            self.owner().has_threads() || self.has_ended(),
            "forkweave: cannot wait: {}",
            RejectReason::Forked
        );
        let previous = self.header().listeners.lock().waker.replace(waker);
        self.header().state.note_waker();
        self.owner().panic_handler().discard(previous);
    }

    /// Gives the waker to `consume`, if there was one in `state`.
    #[inline]
    pub(super) fn consume_waker(&self, state: Snapshot, consume: fn(Waker)) {
        #[cold]
        fn take(task: &TaskRef, consume: fn(Waker)) {
            let waker = task.header().listeners.lock().waker.take();
            task.owner().panic_handler().contain(|| waker.map(consume));
        }
        if state.has_waker() {
            take(self, consume);
        }
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        self.header().state.add_reference();
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.release() {
            // SAFETY: that was the last reference, so the cell is still there and is ours.
            unsafe { (self.header().vtable.free)(self.0) };
        }
    }
}
