//! A cell in memory, and the operations that must know its types.
#![expect(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::outcome::{Outcome, Ran};
use super::reference::{ClaimAction, Header, Owner, TaskRef, VTable};
use crate::panic::catch;
use crate::stack;
use crate::sync::UnsafeCell;
use crate::task::flag::CancelFlag;
use crate::task::pooled_box::PooledBox;

/// The cancellation that a task inherits from the code that made it.
///
/// It is a trait because a cancellation scope can in turn refer to a task.
pub(crate) trait ParentScope: Send + 'static {
    /// Runs a task's `body` under this scope, and under the task's `own` handle and stop flag.
    fn run<R>(&self, own: Option<(&TaskRef, &CancelFlag)>, body: impl FnOnce() -> R) -> R;

    /// Whether the running code is subject to exactly this scope.
    fn is_current(&self) -> bool;
}

#[repr(C)]
struct TaskCell<F, T, O, P> {
    header: Header,
    stage: UnsafeCell<Stage<F, T, P>>,
    owner: O,
}

union Stage<F, T, P> {
    queued: ManuallyDrop<(F, P)>,
    outcome: ManuallyDrop<Outcome<T>>,
}

#[inline]
pub(super) fn allocate<F, T, O, P>(closure: F, owner: O, parent: P) -> NonNull<Header>
where
    F: FnOnce() -> T,
    O: Owner + 'static,
    P: ParentScope,
{
    let cell = PooledBox::new_with(|| TaskCell::<F, T, O, P> {
        header: Header::new(&TaskCell::<F, T, O, P>::VTABLE),
        stage: UnsafeCell::new(Stage {
            queued: ManuallyDrop::new((closure, parent)),
        }),
        owner,
    });
    cell.into_raw().cast()
}

impl<F: FnOnce() -> T, T, O: Owner + 'static, P: ParentScope> TaskCell<F, T, O, P> {
    const IS_LARGE: bool = stack::is_large::<(F, T)>();

    const VTABLE: VTable = VTable {
        resolve: match Self::IS_LARGE {
            true => Self::resolve_with_room,
            false => Self::resolve,
        },
        take_outcome: Self::take_outcome,
        dispose_of_outcome: Self::dispose_of_outcome,
        owner: Self::owner,
        unwrap_and_run: match Self::IS_LARGE {
            true => None,
            false => Some(Self::unwrap_and_run),
        },
        free: Self::free,
    };

    /// # Safety
    ///
    /// `task` points at a cell of this type.
    #[inline]
    unsafe fn of(task: &TaskRef) -> &Self {
        // SAFETY: as the caller promises, and `task` keeps the cell alive.
        unsafe { task.as_raw().cast().as_ref() }
    }

    /// # Safety
    ///
    /// The caller owns the stage, which holds the closure.
    #[inline]
    unsafe fn take_closure(&self) -> (F, P) {
        // SAFETY: as the caller promises.
        (self.stage).with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).queued) })
    }

    /// # Safety
    ///
    /// The caller owns the stage, which holds the outcome.
    #[inline]
    unsafe fn outcome(&self) -> Outcome<T> {
        // SAFETY: as the caller promises.
        (self.stage).with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).outcome) })
    }

    /// Replaces the closure with an outcome. Never unwinds.
    ///
    /// # Safety
    ///
    /// The caller has just claimed the task.
    unsafe fn resolve(task: &TaskRef, action: ClaimAction<'_>) -> Ran {
        // SAFETY: the table belongs to this type.
        let cell = unsafe { Self::of(task) };
        // SAFETY: the claim gives us the stage, which still holds the closure.
        let (closure, parent) = unsafe { cell.take_closure() };
        let store = |outcome| {
            let outcome = ManuallyDrop::new(outcome);
            // SAFETY: the stage is ours until `FINISHED` is set.
            (cell.stage).with_mut(|stage| unsafe { (*stage).outcome = outcome });
        };
        let own = match action {
            ClaimAction::Run(stop) => Some((task, stop)),
            ClaimAction::RunPart => None,
            ClaimAction::Cancel | ClaimAction::Discard => {
                cell.owner.panic_handler().discard(closure);
                store(match action {
                    ClaimAction::Discard => Outcome::Discarded,
                    _ => Outcome::Cancelled,
                });
                return Ran::Cancelled;
            }
        };
        // Stored from inside, so that a large value is not copied through each layer.
        let run = || store(Outcome::Returned(closure()));
        match catch(|| parent.run(own, run)) {
            Ok(()) => Ran::Returned,
            Err(payload) => {
                store(Outcome::Panicked(payload));
                Ran::Panicked
            }
        }
    }

    /// Like [`resolve`](Self::resolve), whose frame holds several copies of the closure and its
    /// value.
    ///
    /// # Safety
    ///
    /// As for `resolve`.
    unsafe fn resolve_with_room(task: &TaskRef, action: ClaimAction<'_>) -> Ran {
        // SAFETY: as the caller promises.
        let resolve = || unsafe { Self::resolve(task, action) };
        catch(|| stack::with_room_for::<(F, T), _>(resolve)).unwrap_or_else(|exhausted| {
            // SAFETY: `resolve` never unwinds, so it has not run. The stage is still ours, and
            // holds the closure until the outcome replaces it.
            unsafe {
                let cell = Self::of(task);
                cell.stage.with_mut(|stage| {
                    (cell.owner.panic_handler())
                        .contain(|| ManuallyDrop::drop(&mut (*stage).queued));
                    (*stage).outcome = ManuallyDrop::new(Outcome::Panicked(exhausted));
                });
            }
            Ran::Panicked
        })
    }

    /// # Safety
    ///
    /// The caller owns the outcome, and `out` is valid for writing an `Outcome<T>`.
    unsafe fn take_outcome(task: &TaskRef, out: *mut ()) {
        // SAFETY: as the caller promises.
        unsafe { out.cast::<Outcome<T>>().write(Self::of(task).outcome()) }
    }

    /// Gets rid of an outcome that nobody will read. Never unwinds.
    ///
    /// # Safety
    ///
    /// The caller owns the outcome.
    unsafe fn dispose_of_outcome(task: &TaskRef) {
        // SAFETY: the table belongs to this type.
        let cell = unsafe { Self::of(task) };
        // SAFETY: as the caller promises.
        match unsafe { cell.outcome() } {
            Outcome::Returned(value) => cell.owner.panic_handler().discard(value),
            Outcome::Panicked(payload) => cell.owner.unread_panic(payload),
            Outcome::Cancelled | Outcome::Discarded => {}
        }
    }

    /// # Safety
    ///
    /// `task` points at a cell of this type.
    unsafe fn owner(task: &TaskRef) -> &dyn Owner {
        // SAFETY: `task` keeps the cell alive, and the owner never changes.
        unsafe { &(*task.as_raw().cast::<Self>().as_ptr()).owner }
    }

    /// Frees the cell, runs the closure, and moves its value to `out`.
    ///
    /// # Safety
    ///
    /// The caller gives up the only references to an unclaimed task, and `out` is valid for writing
    /// a `T`.
    unsafe fn unwrap_and_run(header: NonNull<Header>, out: *mut ()) {
        // SAFETY: nobody else can reach the cell, and an unclaimed stage holds the closure.
        let (closure, parent) =
            unsafe { PooledBox::<Self>::from_raw(header.cast()).take_closure() };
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
    /// No reference remains.
    unsafe fn free(header: NonNull<Header>) {
        // SAFETY: the cell came from `allocate`. Dropping it leaves the stage alone, which is
        // empty.
        drop(unsafe { PooledBox::<Self>::from_raw(header.cast()) });
    }
}

#[cold]
fn run_under<T>(parent: &impl ParentScope, closure: impl FnOnce() -> T) -> T {
    parent.run(None, closure)
}
