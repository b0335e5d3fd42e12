//! Java's `RecursiveTask`: fork now, and join later in any order.

use super::forked::Forked;
use crate::forkjoin::enter::{self, global};
use crate::forkjoin::job::{Job, QueuedTask};
use crate::forkjoin::queue::{NOWHERE, Position};
use crate::forkjoin::registry::wake;
use crate::forkjoin::worker::{TaskKind, TaskOwner, WorkerContext, capture_context, run_task};
use crate::task::{self, CancelScope, CapturedContext, PendingTask};
use crate::{exhaustion, stack};

/// A computation that splits itself, like Java's `RecursiveTask` and `RecursiveAction`.
///
/// ```
/// use forkweave::RecursiveTask;
///
/// struct Fib(u32);
///
/// impl RecursiveTask for Fib {
///     type Output = u64;
///
///     fn compute(self) -> u64 {
///         if self.0 < 2 {
///             return self.0.into();
///         }
///         let left = Fib(self.0 - 1).fork();
///         Fib(self.0 - 2).invoke() + left.join()
///     }
/// }
///
/// assert_eq!(Fib(20).invoke(), 6765);
/// ```
///
/// A task that borrows is forked with [`Scope::fork`](crate::Scope::fork), or run with [`invoke_all`](crate::invoke_all).
pub trait RecursiveTask: Send + Sized {
    /// The result. `()` makes this a `RecursiveAction`.
    type Output: Send;

    /// Does the work on the calling thread, forking parts of it as it sees fit.
    fn compute(self) -> Self::Output;

    /// Makes the task available to the current pool, or else the global one, and returns at once.
    ///
    /// # Panics
    ///
    /// With [`StackExhausted`](crate::StackExhausted), if direct calls of `compute` have all but used up
    /// the stack. [`invoke`](Self::invoke) and [`Forked::join`] grow it.
    #[inline]
    fn fork(self) -> Forked<'static, Self::Output>
    where
        Self: 'static,
    {
        WorkerContext::with_current(
            #[inline(always)]
            |cx| {
                let registry = global::unless_in(cx);
                let captured = cx.map_or_else(|| capture_context(registry), WorkerContext::capture);
                let run = fork_closure(self, captured);
                let parent = CancelScope::capture();
                let owner = TaskOwner::made_in(cx, registry, TaskKind::Fork);
                let (pending, handle) = task::new_raw(run, owner, parent);
                let position = match cx {
                    Some(cx) => cx.local().push_job(Job::fork(pending, None)),
                    None => fork_from_outside(pending),
                };
                Forked::new(handle, position, registry.id(), None)
            },
        )
    }

    /// Computes the task on the calling thread, in the current pool or else the global one. Unlike a
    /// direct call of [`compute`](Self::compute), this grows the stack as needed.
    #[inline]
    fn invoke(self) -> Self::Output {
        enter::in_current_pool(|_| stack::with_room(|| self.compute()))
    }
}

/// What a fork of `task` runs.
#[inline(always)]
pub(super) fn fork_closure<T: RecursiveTask>(
    task: T,
    captured: CapturedContext,
) -> impl FnOnce() -> T::Output + Send {
    // A recursion that forks one half and calls `compute` on the other passes no other check.
    stack::check_not_overflowing();
    exhaustion::note_progress();
    move || captured.run(|| task.compute())
}

#[cold]
fn fork_from_outside(pending: PendingTask) -> Position {
    let (registry, task) = (global::registry(), QueuedTask::Required(pending));
    let queued = match registry.process().is_current() {
        true => wake::try_requeue(registry, task),
        false => Err(task),
    };
    if let Err(task) = queued {
        enter::call_here_if_allowed(registry, |cx| run_task(cx, task));
    }
    NOWHERE
}
