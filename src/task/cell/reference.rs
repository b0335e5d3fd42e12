//! A task of any type, and what any holder may do: look at it, claim it, cancel it, or ask to be
//! woken.
//!
//! [`TaskRef`] and [`Owner`] share this file because each calls the other.
#![expect(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use super::outcome::Ran;
use super::state::{Snapshot, TaskState};
use crate::panic::{PanicHandler, Payload};
use crate::sync::Mutex;
use crate::task::dependents::Dependents;
use crate::task::error::RejectReason;
use crate::task::flag::CancelFlag;

/// The pool that a task belongs to. Only [`wait`](Self::wait) may unwind.
pub(crate) trait Owner: Send + Sync {
    fn panic_handler(&self) -> &PanicHandler;

    /// False in a child of `fork()`.
    fn has_threads(&self) -> bool {
        true
    }

    /// A panic is about to drop the handle, and the task has not ended.
    fn detaching(&self, _task: &TaskRef) {}

    /// The task panicked, and no handle will read that.
    fn unread_panic(&self, payload: Payload) {
        self.panic_handler().report(payload);
    }

    /// `cancel` claimed the task before it started, so its `PendingTask` is stale. Runs before the
    /// closure is dropped.
    fn cancelled_in_queue(&self) {}

    /// Whether [`start_if_stalled`](Self::start_if_stalled) can do anything.
    fn may_stall(&self) -> bool {
        false
    }

    /// A thread has waited a while for `task`, which has not started. If the pool would not get to
    /// it, this has it started some other way, and returns true.
    fn start_if_stalled(&self, _task: &TaskRef) -> bool {
        false
    }

    /// Waits with no timeout. One of the pool's own threads should run the task if it has not
    /// started.
    fn wait(&self, task: &TaskRef, until: Until);
}

/// What a wait is for. The two differ for a task that was cancelled while it ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    /// The handle has its answer.
    Settled,
    /// The closure has returned or been dropped.
    Ended,
}

/// What the thread that claimed a task does with it.
#[derive(Clone, Copy)]
pub(super) enum ClaimAction<'a> {
    /// Runs a task that can be cancelled, also by the token that stops its pool.
    Run(&'a CancelFlag),
    /// Runs a part of a larger computation, which has no cancellation of its own.
    RunPart,
    Cancel,
    Discard,
}

/// The part of a cell that is the same for every task.
#[repr(C)]
pub(super) struct Header {
    /// First, so that all that a worker touches lies together: the rest of this, and the stage.
    listeners: Mutex<Listeners>,
    state: TaskState,
    vtable: &'static VTable,
}

impl Header {
    #[inline]
    pub fn new(vtable: &'static VTable) -> Self {
        Self {
            listeners: Mutex::default(),
            state: TaskState::fresh(),
            vtable,
        }
    }

    #[inline]
    pub fn state(&self) -> &TaskState {
        &self.state
    }

    #[inline]
    pub fn vtable(&self) -> &'static VTable {
        self.vtable
    }
}

/// Who is told when something happens to a task.
#[derive(Default)]
struct Listeners {
    waker: Option<Waker>,
    /// Made on first use, which most tasks never come to.
    dependents: Option<Arc<Dependents>>,
}

/// The methods of `TaskCell` with these names. Each must be given a cell of the type that the table
/// was made for.
pub(super) struct VTable {
    pub resolve: unsafe fn(&TaskRef, ClaimAction<'_>) -> Ran,
    pub take_outcome: unsafe fn(&TaskRef, *mut ()),
    pub dispose_of_outcome: unsafe fn(&TaskRef),
    pub owner: unsafe fn(&TaskRef) -> &dyn Owner,
    /// `None` if the task is too large to run without a check for room.
    pub unwrap_and_run: Option<unsafe fn(NonNull<Header>, *mut ())>,
    pub free: unsafe fn(NonNull<Header>),
}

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

// SAFETY: the closure, its parent scope and its output are `Send`. Only the thread that claims the
// task touches the first two, and only the one that is handed the output touches that. The owner is
// `Send + Sync`, and the header is atomics and a mutex.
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

    pub(crate) fn has_reached(&self, until: Until) -> bool {
        match until {
            Until::Settled => self.is_settled(),
            Until::Ended => self.has_ended(),
        }
    }

    /// Whether the task was cancelled, or its pool was stopped before it ended.
    pub(in crate::task) fn is_told_to_stop(&self, stop: &CancelFlag) -> bool {
        let state = self.state();
        state.is_cancelled_or_stopped() || (!state.is_finished() && stop.is_requested())
    }

    /// The nodes that have cached that this task is not cancelled.
    pub(in crate::task) fn dependents(&self) -> Arc<Dependents> {
        let dependents = &mut self.header().listeners.lock().dependents;
        Arc::clone(dependents.get_or_insert_default())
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
        self.dependents().invalidate();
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
