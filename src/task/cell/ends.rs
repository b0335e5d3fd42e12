//! A task's two ends, which are made together: one waits in a queue, and one reads the outcome.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::layout::{self, ParentScope};
use super::outcome::{Outcome, Ran};
use super::reference::{ClaimAction, Owner, TaskRef};
use crate::panic::abort_on_unwind;
use crate::sync::thread;
use crate::task::flag::CancelFlag;

#[inline]
pub(crate) fn new_raw<F, T, O>(
    closure: F,
    owner: O,
    parent: impl ParentScope,
) -> (PendingTask, RawHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
    O: Owner + 'static,
{
    // SAFETY: nothing is borrowed.
    unsafe { new_borrowed(closure, owner, parent) }
}

/// Makes a task that borrows, and returns its outcome once `run` has seen to it that the task has
/// ended. The process is aborted if `run` unwinds or returns sooner.
pub(crate) fn run_borrowed<F, T, O>(
    closure: F,
    owner: O,
    parent: impl ParentScope,
    run: impl FnOnce(PendingTask, &TaskRef),
) -> Outcome<T>
where
    F: FnOnce() -> T + Send,
    T: Send,
    O: Owner + 'static,
{
    // SAFETY: this call does not end until the closure is gone, and the outcome has been taken.
    let (pending, handle) = unsafe { new_borrowed(closure, owner, parent) };
    abort_on_unwind(|| {
        run(pending, handle.task());
        assert!(handle.task().has_ended() && !handle.task().state().is_cancelled());
    });
    handle.into_outcome()
}

/// Makes a task that borrows.
///
/// # Safety
///
/// All that `F` and `T` borrow must outlive both the handle's use and the call that claims the
/// task, whether that runs it or drops it.
#[inline]
pub(crate) unsafe fn new_borrowed<F, T, O>(
    closure: F,
    owner: O,
    parent: impl ParentScope,
) -> (PendingTask, RawHandle<T>)
where
    F: FnOnce() -> T + Send,
    T: Send,
    O: Owner + 'static,
{
    let header = layout::allocate(closure, owner, parent);
    // SAFETY: a new cell counts two references, one of them the handle's, and its output is a `T`.
    unsafe {
        let pending = PendingTask(TaskRef::from_raw(header));
        (pending, RawHandle::new(TaskRef::from_raw(header)))
    }
}

/// A task as a queue holds it. Dropping it resolves the handle as discarded, so no path can forget
/// to.
pub(crate) struct PendingTask(TaskRef);

impl PendingTask {
    /// A second one for `task`, to run it from another queue. Whichever claims it first wins.
    #[inline]
    pub(crate) fn duplicate(task: &TaskRef) -> Self {
        Self(task.clone())
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Runs the task, which sees `stop` through `checkpoint`. Never unwinds.
    #[inline]
    pub(crate) fn run(self, stop: &CancelFlag) -> Ran {
        let state = self.0.header().state();
        if !state.claim() {
            return Ran::Stale;
        }
        // SAFETY: we have just claimed the task.
        let ran = unsafe { self.0.resolve(ClaimAction::Run(stop)) };
        let is_stopped = stop.is_requested();
        if !is_stopped && state.try_finish_and_release() {
            // Our reference is spent, and the cell may be gone already.
            mem::forget(self);
            return ran;
        }
        // SAFETY: we have just resolved the task.
        unsafe { self.0.finish(ran, is_stopped) }
    }
}

impl Drop for PendingTask {
    #[inline]
    fn drop(&mut self) {
        self.0.discard();
    }
}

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
    unsafe fn new(task: TaskRef) -> Self {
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
        self.task.header().state().set_cancel_on_drop();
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
        // SAFETY: `FINISHED` without `CANCELLED` handed us the outcome, and we were its only
        // reader. The call initialises `outcome`.
        unsafe {
            (task.header().vtable().take_outcome)(&task, outcome.as_mut_ptr().cast());
            outcome.assume_init()
        }
    }

    /// Runs the task as a plain call, with no atomic write, if `pending` is its only other
    /// reference and nothing has happened to it yet. A panic unwinds to the caller.
    #[inline]
    pub(crate) fn run_if_sole(self, pending: PendingTask) -> Result<T, (Self, PendingTask)> {
        let is_sole = pending.task().id() == self.task.id() && self.task.state().is_fresh();
        let (true, Some(run)) = (is_sole, self.task.header().vtable().unwrap_and_run) else {
            return Err((self, pending));
        };
        let header = self.task.as_raw();
        mem::forget((self, pending));
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: a fresh task is unclaimed with two references, and we have given up both. The
        // call initialises `value` unless it unwinds.
        Ok(unsafe {
            run(header, value.as_mut_ptr().cast());
            value.assume_init()
        })
    }
}

impl<T> Drop for RawHandle<T> {
    fn drop(&mut self) {
        if thread::panicking() && !self.task.has_ended() {
            self.task.owner().detaching(&self.task);
        }
        if self.task.header().state().try_detach_and_release() {
            return;
        }
        if self.task.header().state().cancels_on_drop() {
            self.task.cancel();
        }
        // SAFETY: the reference is still ours, and the field is not used again.
        let task = unsafe { ManuallyDrop::take(&mut self.task) };
        let before = task.header().state().detach();
        task.consume_waker(before, drop);
        if before.is_finished() && !before.is_cancelled() {
            // SAFETY: the task finished while `HANDLE` was set, so the outcome is ours.
            unsafe { (task.header().vtable().dispose_of_outcome)(&task) };
        }
    }
}
