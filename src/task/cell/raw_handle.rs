//! The reference that reads the outcome.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::{Outcome, PendingTask, TaskRef};

/// The right to a task's outcome. Dropping it detaches the task, unless told to cancel it.
pub(crate) struct RawHandle<T> {
    task: ManuallyDrop<TaskRef>,
    output: PhantomData<T>,
}

// SAFETY: `&RawHandle` gives no access to the `T`.
unsafe impl<T: Send> Sync for RawHandle<T> {}

impl<T> Unpin for RawHandle<T> {}

impl<T> RawHandle<T> {
    /// # Safety
    ///
    /// The task is new, has no other handle, and returns a `T`.
    #[inline]
    pub(super) unsafe fn new(task: TaskRef) -> Self {
        Self {
            task: ManuallyDrop::new(task),
            output: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.task
    }

    pub(crate) fn cancel_on_drop(&self) {
        self.task.header().state.set_cancel_on_drop();
    }

    /// The outcome of a task that is settled.
    #[inline]
    pub(crate) fn into_outcome(self) -> Outcome<T> {
        let state = self.task.state();
        assert!(state.is_settled(), "the task has no outcome yet");
        if state.is_cancelled() {
            return Outcome::Cancelled;
        }
        // SAFETY: the handle is never used or dropped again, so the reference moves out once.
        let task = unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).task) };
        task.consume_waker(state, drop);
        let mut outcome = MaybeUninit::<Outcome<T>>::uninit();
        // SAFETY: `FINISHED` without `CANCELLED` handed us the outcome, and we were its only reader.
        // The call initialises `outcome`.
        unsafe {
            (task.header().vtable.take_outcome)(&task, outcome.as_mut_ptr().cast());
            outcome.assume_init()
        }
    }

    /// Runs the task as a plain call, with no atomic write, if `pending` is its only other reference
    /// and nothing has happened to it yet. A panic unwinds to the caller.
    #[inline]
    pub(crate) fn run_if_sole(self, pending: PendingTask) -> Result<T, (Self, PendingTask)> {
        let is_sole = pending.task().id() == self.task.id() && self.task.state().is_fresh();
        let (true, Some(run)) = (is_sole, self.task.header().vtable.unwrap_and_run) else {
            return Err((self, pending));
        };
        let header = self.task.as_raw();
        mem::forget((self, pending));
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: a fresh task is unclaimed with two references, and we have given up both. The call
        // initialises `value` unless it unwinds.
        Ok(unsafe {
            run(header, value.as_mut_ptr().cast());
            value.assume_init()
        })
    }
}

impl<T> Drop for RawHandle<T> {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.task.has_ended() {
            self.task.owner().detaching(&self.task);
        }
        if self.task.header().state.try_detach_and_release() {
            return;
        }
        if self.task.state().cancels_on_drop() {
            self.task.cancel();
        }
        // SAFETY: the reference is still ours, and the field is not used again.
        let task = unsafe { ManuallyDrop::take(&mut self.task) };
        let before = task.header().state.detach();
        task.consume_waker(before, drop);
        if before.is_finished() && !before.is_cancelled() {
            // SAFETY: the task finished while `HANDLE` was set, so the outcome is ours.
            unsafe { (task.header().vtable.dispose_of_outcome)(&task) };
        }
    }
}
