//! A task's one state word: its flags, its reference count, and every step between them.

use crate::sync::atomic::{AtomicUsize, Ordering};

/// A thread has taken the closure, to run it or to drop it.
const CLAIMED: usize = 1;
/// The closure is gone, and the outcome is stored.
const FINISHED: usize = 1 << 1;
/// `cancel` settled the task. The closure may still be running.
const CANCELLED: usize = 1 << 2;
/// The task finished while its pool was being stopped, which the work that it spawned still sees.
const STOPPED: usize = 1 << 3;
/// The handle exists.
const HANDLE: usize = 1 << 4;
/// A waker has been stored.
const WAITING: usize = 1 << 5;
/// Dropping the handle cancels the task.
const CANCEL_ON_DROP: usize = 1 << 6;
/// The remaining bits count references.
const REFERENCE: usize = 1 << 7;

const FRESH: usize = HANDLE | (2 * REFERENCE);

/// Every change is a read-modify-write, so an acquire sees all the releases before it.
pub(super) struct TaskState(AtomicUsize);

impl TaskState {
    #[inline]
    pub fn fresh() -> Self {
        Self(AtomicUsize::new(FRESH))
    }

    #[inline]
    pub fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Ordering::Acquire))
    }

    /// True if this call claimed the task.
    #[inline]
    pub fn claim(&self) -> bool {
        self.0.fetch_or(CLAIMED, Ordering::Acquire) & CLAIMED == 0
    }

    /// True if this call claimed the task, which is then cancelled too.
    pub fn cancel_unclaimed(&self) -> bool {
        self.cancel_unless(CLAIMED).is_some()
    }

    /// Gives the state before, if this call settled the task, which must have been claimed.
    pub fn cancel_running(&self) -> Option<Snapshot> {
        self.cancel_unless(FINISHED | CANCELLED)
    }

    fn cancel_unless(&self, blockers: usize) -> Option<Snapshot> {
        let cancel = |state| (state & blockers == 0).then_some(state | CLAIMED | CANCELLED);
        let before = (self.0).fetch_update(Ordering::AcqRel, Ordering::Acquire, cancel);
        before.ok().map(Snapshot)
    }

    /// Only the handle's owner sets or reads this, so it needs no ordering.
    pub fn set_cancel_on_drop(&self) {
        self.0.fetch_or(CANCEL_ON_DROP, Ordering::Relaxed);
    }

    pub fn cancels_on_drop(&self) -> bool {
        self.0.load(Ordering::Relaxed) & CANCEL_ON_DROP != 0
    }

    pub fn note_waker(&self) {
        self.0.fetch_or(WAITING, Ordering::AcqRel);
    }

    /// Gives the state before.
    #[inline]
    pub fn finish(&self, is_stopped: bool) -> Snapshot {
        let ended = FINISHED | if is_stopped { STOPPED } else { 0 };
        Snapshot(self.0.fetch_add(ended, Ordering::AcqRel))
    }

    /// Finishes, and gives up the caller's reference, if nothing but the claim has happened.
    ///
    /// It guesses the state, since a load first would fetch the line twice from a waiter that
    /// polls.
    #[inline]
    pub fn try_finish_and_release(&self) -> bool {
        const RUNNING: usize = FRESH | CLAIMED;
        const READY: usize = (RUNNING | FINISHED) - REFERENCE;
        (self
            .0
            .compare_exchange(RUNNING, READY, Ordering::Release, Ordering::Relaxed))
        .is_ok()
    }

    /// Records the end of the handle, and gives the state before.
    pub fn detach(&self) -> Snapshot {
        Snapshot(self.0.fetch_sub(HANDLE, Ordering::AcqRel))
    }

    /// Detaches, and gives up the handle's reference, unless there is an outcome or a waker to
    /// dispose of, or a task to cancel. That is never the last reference, as the task is
    /// unfinished.
    #[inline]
    pub fn try_detach_and_release(&self) -> bool {
        const DUTIES: usize = FINISHED | WAITING | CANCEL_ON_DROP;
        let leave = |state| (state & DUTIES == 0).then(|| state - HANDLE - REFERENCE);
        (self
            .0
            .fetch_update(Ordering::Release, Ordering::Relaxed, leave))
        .is_ok()
    }

    pub fn add_reference(&self) {
        // As in `Arc`: only leaked references can get this far, and a wrap would free the cell
        // early.
        if self.0.fetch_add(REFERENCE, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
    }

    /// Gives up a reference. True if it was the last, and then every use of the cell is in the
    /// past.
    #[inline]
    pub fn release(&self) -> bool {
        // A new reference comes only from an old one, so a count of one cannot rise.
        let is_last = |state| state < 2 * REFERENCE;
        is_last(self.load().0) || is_last(self.0.fetch_sub(REFERENCE, Ordering::AcqRel))
    }
}

/// The state at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot(usize);

impl Snapshot {
    /// Unclaimed, with a handle, one other reference and no waker.
    #[inline]
    pub fn is_fresh(self) -> bool {
        self.0 == FRESH
    }

    #[inline]
    pub fn is_claimed(self) -> bool {
        self.0 & CLAIMED != 0
    }

    #[inline]
    pub fn is_finished(self) -> bool {
        self.0 & FINISHED != 0
    }

    #[inline]
    pub fn is_cancelled(self) -> bool {
        self.0 & CANCELLED != 0
    }

    #[inline]
    pub fn is_settled(self) -> bool {
        self.0 & (FINISHED | CANCELLED) != 0
    }

    /// Whether the task was cancelled, or ended in a pool that was being stopped.
    #[inline]
    pub fn is_cancelled_or_stopped(self) -> bool {
        self.0 & (CANCELLED | STOPPED) != 0
    }

    /// Whether finishing now would hand the outcome to the handle.
    #[inline]
    pub fn wants_outcome(self) -> bool {
        self.0 & (HANDLE | CANCELLED) == HANDLE
    }

    #[inline]
    pub fn has_waker(self) -> bool {
        self.0 & WAITING != 0
    }
}
