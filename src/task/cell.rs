//! The task cell: one allocation that holds a closure, and later its outcome.
//!
//! Three kinds of counted reference point at it. A [`Ticket`] waits in a queue, a [`RawHandle`]
//! reads the outcome, and a [`TaskRef`] can only look, cancel or claim. Because any of them can
//! claim the closure where it lies, a waiter can run a task from the middle of a queue; the ticket
//! left behind is then stale, and running or dropping it does nothing.
//!
//! # Who may touch what
//!
//! - `stage` holds the closure until a thread sets `CLAIMED`. That thread alone owns the stage and
//!   `parent` until it sets `FINISHED`, with release, having stored the outcome.
//! - Setting `FINISHED` hands the outcome to the handle if `HANDLE` is set and `CANCELLED` is not.
//!   Otherwise the finisher disposes of it. The handle clears `HANDLE` with acquire, and disposes of
//!   the outcome if it finds it handed over. Both are read-modify-writes of one word, so exactly one
//!   side does.
//! - `CANCELLED` is only ever set before `FINISHED`.
//! - A waiter stores its waker under the mutex and then sets `WAITING`. Whoever settles the task
//!   either sees `WAITING` and takes the waker, or was first, and the waiter sees the task settled.
//! - The last reference frees the allocation. By then the closure and the outcome are gone, as a
//!   ticket claims before it lets go, so borrowed data is never touched late.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::task::Waker;

use super::ambient::{self, Ambient};
use super::{CancelToken, Inherited, Owner, RejectReason};
use crate::panic::{Payload, catch};
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::{Mutex, UnsafeCell};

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
/// The remaining bits count references.
const REFERENCE: usize = 1 << 6;

const FRESH: usize = HANDLE | (2 * REFERENCE);

/// Tells live tasks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TaskId(usize);

impl TaskId {
    pub(crate) fn address(self) -> usize {
        self.0
    }
}

/// How a task ended.
pub(crate) enum Outcome<T> {
    Returned(T),
    Panicked(Payload),
    Cancelled,
    Discarded,
}

/// What running a ticket came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ran {
    Returned,
    Panicked,
    /// The task was cancelled while it ran, or skipped because its parent had been.
    Cancelled,
    /// Somebody else had claimed the task.
    Stale,
}

/// What the thread that claimed a task does with it.
#[derive(Clone, Copy)]
enum Action<'a> {
    /// Runs a task that can be cancelled, also by the token that stops its pool.
    Run(&'a CancelToken),
    /// Runs a part of a larger computation, which is never skipped.
    RunPart,
    Cancel,
    Discard,
}

struct Header {
    state: AtomicUsize,
    vtable: &'static VTable,
    waker: Mutex<Option<Waker>>,
}

/// Each function takes a pointer to the header of the `Cell` that the table was made for.
struct VTable {
    resolve: unsafe fn(&TaskRef, Action<'_>) -> Ran,
    /// Moves the `Outcome<T>` to the second pointer.
    take_outcome: unsafe fn(NonNull<Header>, *mut ()),
    /// Frees the cell, runs the closure and moves its `T` to the second pointer.
    unwrap_and_run: unsafe fn(NonNull<Header>, *mut ()),
    owner: unsafe fn(&TaskRef) -> &dyn Owner,
    free: unsafe fn(NonNull<Header>),
}

#[repr(C)]
struct Cell<F, T, O> {
    header: Header,
    owner: O,
    stage: UnsafeCell<Stage<F, T>>,
}

union Stage<F, T> {
    queued: ManuallyDrop<(F, Inherited)>,
    outcome: ManuallyDrop<Outcome<T>>,
}

#[inline]
pub(super) fn new<F, T, O>(closure: F, owner: O, parent: Inherited) -> (Ticket, RawHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
    O: Owner + 'static,
{
    // SAFETY: nothing is borrowed.
    unsafe { new_borrowed(closure, owner, parent) }
}

/// Makes a task that borrows.
///
/// # Safety
///
/// All that `F` and `T` borrow must outlive both the handle's use and the call that claims the task,
/// whether that runs it or drops its ticket.
#[inline]
pub(crate) unsafe fn new_borrowed<F, T, O>(
    closure: F,
    owner: O,
    parent: Inherited,
) -> (Ticket, RawHandle<T>)
where
    F: FnOnce() -> T + Send,
    T: Send,
    O: Owner + 'static,
{
    let cell = Box::write(
        Box::new_uninit(),
        Cell::<F, T, O> {
            header: Header {
                state: AtomicUsize::new(FRESH),
                vtable: &Cell::<F, T, O>::VTABLE,
                waker: Mutex::new(None),
            },
            owner,
            stage: UnsafeCell::new(Stage {
                queued: ManuallyDrop::new((closure, parent)),
            }),
        },
    );
    let header = NonNull::from(Box::leak(cell)).cast();
    (
        Ticket(TaskRef(header)),
        RawHandle {
            task: TaskRef(header),
            output: PhantomData,
        },
    )
}

impl<F: FnOnce() -> T, T, O: Owner + 'static> Cell<F, T, O> {
    const VTABLE: VTable = VTable {
        resolve: Self::resolve,
        take_outcome: Self::take_outcome,
        unwrap_and_run: Self::unwrap_and_run,
        owner: Self::owner,
        free: Self::free,
    };

    /// # Safety
    ///
    /// The caller has just claimed the task.
    unsafe fn resolve(task: &TaskRef, action: Action<'_>) -> Ran {
        // SAFETY: the table belongs to this type, and `task` keeps the cell alive.
        let cell = unsafe { task.0.cast::<Self>().as_ref() };
        let handler = cell.owner.panic_handler();
        // SAFETY: the claim gives us the stage, which still holds the closure.
        let (closure, parent) = cell
            .stage
            .with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).queued) });
        let run = |closure, own| match catch(|| Ambient::with_root(&parent, own, closure)) {
            Ok(value) => (Outcome::Returned(value), Ran::Returned),
            Err(payload) => (Outcome::Panicked(payload), Ran::Panicked),
        };
        let (outcome, ran) = match action {
            Action::Run(stop) if !parent.is_cancelled() => run(closure, Some((task, stop))),
            Action::RunPart => run(closure, None),
            Action::Run(_) | Action::Cancel | Action::Discard => {
                handler.discard(closure);
                let discarded = matches!(action, Action::Discard);
                (
                    if discarded {
                        Outcome::Discarded
                    } else {
                        Outcome::Cancelled
                    },
                    Ran::Cancelled,
                )
            }
        };
        // SAFETY: the stage is ours until `FINISHED` is set.
        cell.stage
            .with_mut(|stage| unsafe { (*stage).outcome = ManuallyDrop::new(outcome) });

        let stopped = matches!(action, Action::Run(stop) if stop.is_requested());
        let ended = if stopped {
            FINISHED | STOPPED
        } else {
            FINISHED
        };
        let state = cell.header.state.fetch_add(ended, Ordering::AcqRel);
        if state & (HANDLE | CANCELLED) != HANDLE {
            // SAFETY: the handle is gone or will report the cancellation, so the outcome is ours.
            dispose(unsafe { task.take_outcome::<T>() }, &cell.owner);
        }
        task.wake_if_waiting(state);
        if state & CANCELLED != 0 {
            Ran::Cancelled
        } else {
            ran
        }
    }

    /// # Safety
    ///
    /// The caller owns the outcome, and `out` is valid for writing an `Outcome<T>`.
    unsafe fn take_outcome(header: NonNull<Header>, out: *mut ()) {
        // SAFETY: as the caller promises.
        unsafe {
            let stage = &header.cast::<Self>().as_ref().stage;
            stage.with_mut(|stage| {
                out.cast::<Outcome<T>>()
                    .write(ManuallyDrop::take(&mut (*stage).outcome))
            });
        }
    }

    /// # Safety
    ///
    /// The caller gives up the only references to an unclaimed task, and `out` is valid for writing
    /// a `T`.
    unsafe fn unwrap_and_run(header: NonNull<Header>, out: *mut ()) {
        // SAFETY: nobody else can reach the cell, and an unclaimed stage holds the closure.
        let (closure, parent) = unsafe {
            let cell = Box::from_raw(header.cast::<Self>().as_ptr());
            cell.stage
                .with_mut(|stage| ManuallyDrop::take(&mut (*stage).queued))
        };
        let value = if parent.is_current() {
            closure()
        } else {
            run_under(&parent, closure)
        };
        // SAFETY: as the caller promises.
        unsafe { out.cast::<T>().write(value) };
    }

    /// # Safety
    ///
    /// `task` points at a cell of this type.
    unsafe fn owner(task: &TaskRef) -> &dyn Owner {
        // SAFETY: `task` keeps the cell alive, and the owner never changes.
        unsafe { &(*task.0.cast::<Self>().as_ptr()).owner }
    }

    /// # Safety
    ///
    /// No reference remains.
    unsafe fn free(header: NonNull<Header>) {
        // SAFETY: the cell came from a box. Dropping it leaves the stage alone, which is empty.
        drop(unsafe { Box::from_raw(header.cast::<Self>().as_ptr()) });
    }
}

#[cold]
fn run_under<T>(parent: &Inherited, closure: impl FnOnce() -> T) -> T {
    Ambient::with_root(parent, None, closure)
}

/// Gets rid of an outcome that nobody will read.
fn dispose<T>(outcome: Outcome<T>, owner: &(impl Owner + ?Sized)) {
    match outcome {
        Outcome::Returned(value) => owner.panic_handler().discard(value),
        Outcome::Panicked(payload) => owner.unread_panic(payload),
        Outcome::Cancelled | Outcome::Discarded => {}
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
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn state(&self) -> usize {
        self.header().state.load(Ordering::Acquire)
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
        self.state() & CLAIMED != 0
    }

    /// Whether the handle has its answer.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.state() & (FINISHED | CANCELLED) != 0
    }

    /// Whether the closure has returned or been dropped.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.state() & FINISHED != 0
    }

    /// Whether the task was cancelled, or its pool was stopped before it ended.
    pub(super) fn is_told_to_stop(&self, stop: &CancelToken) -> bool {
        let state = self.state();
        state & (CANCELLED | STOPPED) != 0 || (state & FINISHED == 0 && stop.is_requested())
    }

    pub(super) fn ended_undisturbed(&self) -> bool {
        self.state() & (FINISHED | CANCELLED | STOPPED) == FINISHED
    }

    /// A second ticket, for running the task from wherever it is queued.
    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(self.clone())
    }

    /// Claims the task and carries out `action`, unless somebody else has claimed it.
    #[inline]
    fn try_resolve(&self, action: Action<'_>) -> Ran {
        if self.is_claimed()
            || self.header().state.fetch_or(CLAIMED, Ordering::Acquire) & CLAIMED != 0
        {
            return Ran::Stale;
        }
        // SAFETY: we have just claimed the task.
        unsafe { (self.header().vtable.resolve)(self, action) }
    }

    /// Runs a fork or a scope's job where it lies, unless it has been claimed. Never unwinds.
    #[inline]
    pub(crate) fn run_part(&self) -> Ran {
        self.try_resolve(Action::RunPart)
    }

    /// Returns true if this call settled the task.
    pub(crate) fn cancel(&self) -> bool {
        let state = &self.header().state;
        let cancel_unless = |blockers: usize| {
            let cancel = |state| (state & blockers == 0).then_some(state | CLAIMED | CANCELLED);
            state.fetch_update(Ordering::AcqRel, Ordering::Acquire, cancel)
        };
        if cancel_unless(CLAIMED).is_ok() {
            self.owner().cancelled_in_queue(self.id());
            // SAFETY: we have just claimed the task.
            unsafe { (self.header().vtable.resolve)(self, Action::Cancel) };
            return true;
        }
        !self.is_settled()
            && ambient::publish_cancellation(|| cancel_unless(FINISHED | CANCELLED))
                .map(|state| self.wake_if_waiting(state))
                .is_ok()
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
        let previous = self.header().waker.lock().replace(waker);
        self.header().state.fetch_or(WAITING, Ordering::AcqRel);
        self.owner().panic_handler().discard(previous);
    }

    #[inline]
    fn wake_if_waiting(&self, state: usize) {
        if state & WAITING != 0 {
            self.with_waker(Waker::wake);
        }
    }

    fn with_waker(&self, consume: fn(Waker)) {
        let waker = self.header().waker.lock().take();
        self.owner().panic_handler().contain(|| waker.map(consume));
    }

    /// # Safety
    ///
    /// `T` is the task's output type, and the caller owns the outcome.
    unsafe fn take_outcome<T>(&self) -> Outcome<T> {
        let mut outcome = MaybeUninit::<Outcome<T>>::uninit();
        // SAFETY: as the caller promises. The call initialises `outcome`.
        unsafe {
            (self.header().vtable.take_outcome)(self.0, outcome.as_mut_ptr().cast());
            outcome.assume_init()
        }
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        // As in `Arc`: only leaked references can get this far, and a wrap would free the cell early.
        if self.header().state.fetch_add(REFERENCE, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        let header = self.header();
        let free = header.vtable.free;
        // Release and acquire, as in `Arc`, put every use of the cell before its end.
        if header.state.fetch_sub(REFERENCE, Ordering::Release) < 2 * REFERENCE {
            // A load and not a fence, which ThreadSanitizer would not see.
            header.state.load(Ordering::Acquire);
            // SAFETY: that was the last reference.
            unsafe { free(self.0) };
        }
    }
}

/// A task's place in a queue. Dropping it resolves the handle as discarded, so no path can forget to.
pub(crate) struct Ticket(TaskRef);

impl Ticket {
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Runs the task, which sees `stop` through `checkpoint`. Never unwinds.
    #[inline]
    pub(crate) fn run(self, stop: &CancelToken) -> Ran {
        self.0.try_resolve(Action::Run(stop))
    }

    /// Drops the task, and says whether it was still there to drop.
    pub(crate) fn discard(self) -> bool {
        self.0.try_resolve(Action::Discard) != Ran::Stale
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        self.0.try_resolve(Action::Discard);
    }
}

/// The reference that may read the outcome. Dropping it detaches the task.
pub(crate) struct RawHandle<T> {
    task: TaskRef,
    output: PhantomData<T>,
}

// SAFETY: `&RawHandle` gives no access to the `T`.
unsafe impl<T: Send> Sync for RawHandle<T> {}

impl<T> Unpin for RawHandle<T> {}

impl<T> RawHandle<T> {
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.task
    }

    /// Takes the outcome, or gives the handle back if the task is not settled.
    pub(crate) fn try_take(self) -> Result<Outcome<T>, Self> {
        let state = self.task.state();
        if state & CANCELLED != 0 {
            return Ok(Outcome::Cancelled);
        }
        if state & FINISHED == 0 {
            return Err(self);
        }
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again, so the reference moves out once.
        let task = unsafe { std::ptr::read(&this.task) };
        if state & WAITING != 0 {
            task.with_waker(drop);
        }
        // SAFETY: `FINISHED` without `CANCELLED` handed us the outcome, and we were its only reader.
        Ok(unsafe { task.take_outcome() })
    }

    /// The result of a task that has ended and cannot have been skipped.
    pub(crate) fn into_result(self) -> Result<T, Payload> {
        match self.try_take() {
            Ok(Outcome::Returned(value)) => Ok(value),
            Ok(Outcome::Panicked(payload)) => Err(payload),
            _ => unreachable!("a part of a computation is never skipped"),
        }
    }

    /// Runs the task as a plain call, with no atomic write, if `ticket` is its only other reference
    /// and nothing has happened to it yet. A panic unwinds to the caller.
    #[inline]
    pub(crate) fn run_if_sole(self, ticket: Ticket) -> Result<T, (Self, Ticket)> {
        if ticket.0.0 != self.task.0 || self.task.state() != FRESH {
            return Err((self, ticket));
        }
        let (header, run) = (self.task.0, self.task.header().vtable.unwrap_and_run);
        mem::forget((self, ticket));
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `FRESH` means unclaimed with two references, and we have given up both. The call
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
        let state = self.task.header().state.fetch_sub(HANDLE, Ordering::AcqRel);
        if state & WAITING != 0 {
            self.task.with_waker(drop);
        }
        if state & (FINISHED | CANCELLED) == FINISHED {
            // SAFETY: the task finished while `HANDLE` was set, so the outcome is ours.
            dispose(unsafe { self.task.take_outcome::<T>() }, self.task.owner());
        }
    }
}
