//! Java's `RecursiveTask`: fork now, and join later in any order.
#![expect(unsafe_code)]

use std::ptr::NonNull;

use crate::forkjoin::api::current;
use crate::forkjoin::api::forked::{Forked, Home};
use crate::forkjoin::api::scope::{Scope, Shared};
use crate::forkjoin::enter::call as entry;
use crate::forkjoin::enter::global;
use crate::forkjoin::queue::the_deque::{NOWHERE, Position};
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::{Awaitable, Job, QueuedTask};
use crate::forkjoin::worker::tasks::{Kind, TaskOwner};
use crate::panic::{PanicHandler, Payload};
use crate::task::{self, Carried, Inherited, Owner, RawHandle, TaskRef, Ticket};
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
///         Fib(self.0 - 2).compute() + left.join()
///     }
/// }
///
/// assert_eq!(Fib(20).invoke(), 6765);
/// ```
///
/// A task that borrows is forked with [`Scope::fork`], or run with [`invoke_all`](crate::invoke_all).
pub trait RecursiveTask: Send + Sized {
    /// The result. `()` makes this a `RecursiveAction`.
    type Output: Send;

    /// Does the work on the calling thread, forking parts of it as it sees fit.
    fn compute(self) -> Self::Output;

    /// Makes the task available to the current pool, or else the global one, and returns at once.
    #[inline]
    fn fork(self) -> Forked<'static, Self::Output>
    where
        Self: 'static,
    {
        WorkerContext::with_current(
            #[inline(always)]
            |cx| {
                let scheduler = current::scheduler_of(cx);
                let carried = cx.map_or_else(|| scheduler.capture(), WorkerContext::capture);
                let owner = TaskOwner::new(scheduler, Kind::Fork);
                // SAFETY: nothing is borrowed.
                let (ticket, handle) = unsafe { new_fork(self, carried, owner) };
                let position = match cx {
                    Some(cx) => cx.push_job(Job::Forked {
                        ticket,
                        credit: None,
                    }),
                    None => fork_from_outside(ticket),
                };
                Forked::new(handle, position, Home::Pool(scheduler.id))
            },
        )
    }

    /// Computes the task on the calling thread, in the current pool or else the global one.
    fn invoke(self) -> Self::Output {
        entry::in_current_pool(|_| stack::with_room(|| self.compute()))
    }
}

/// # Safety
///
/// As for [`task::new_borrowed`].
#[inline(always)]
unsafe fn new_fork<T: RecursiveTask>(
    task: T,
    carried: Carried,
    owner: impl Owner + 'static,
) -> (Ticket, RawHandle<T::Output>) {
    exhaustion::note_progress();
    // SAFETY: as the caller promises.
    unsafe {
        task::new_borrowed(
            move || carried.run(|| task.compute()),
            owner,
            Inherited::capture(),
        )
    }
}

#[cold]
fn fork_from_outside(ticket: Ticket) -> Position {
    let scheduler = global::scheduler();
    match scheduler
        .process
        .is_current()
        .then(|| scheduler.injector.admit_continuation())
        .flatten()
    {
        Some(slot) => scheduler.inject(slot, QueuedTask::Part(ticket), Queue::Normal),
        None => entry::at_once(scheduler, |cx| cx.run_entry(QueuedTask::Part(ticket))),
    }
    NOWHERE
}

/// Sends the panic of a fork that is never joined out of its scope.
struct Scoped(NonNull<Shared>);

// SAFETY: as for `ScopeToken`.
unsafe impl Send for Scoped {}
// SAFETY: likewise.
unsafe impl Sync for Scoped {}

impl Scoped {
    fn shared(&self) -> &Shared {
        // SAFETY: a cell uses its owner only for the handle, which borrows the scope, or for the
        // thread that runs it, which has either the handle or the job's credit.
        unsafe { self.0.as_ref() }
    }
}

impl Owner for Scoped {
    fn panic_handler(&self) -> &PanicHandler {
        &self.shared().scheduler().config.thread.panic_handler
    }

    fn unread_panic(&self, payload: Payload) {
        self.shared().record_panic(payload);
    }

    fn detaching(&self, task: &TaskRef) {
        if exhaustion::is_unwinding() {
            task.cancel();
        }
    }

    fn may_stall(&self) -> bool {
        true
    }

    fn start_if_stalled(&self, task: &TaskRef) -> bool {
        (self.shared().scheduler()).start_if_stalled(Awaitable::Part(task.clone()))
    }
}

impl<'scope> Scope<'scope> {
    /// Forks a task that borrows. If it is not joined, it still ends before the scope does.
    ///
    /// ```
    /// use forkweave::{RecursiveTask, scope};
    ///
    /// struct Sum<'a>(&'a [u64]);
    ///
    /// impl RecursiveTask for Sum<'_> {
    ///     type Output = u64;
    ///
    ///     fn compute(self) -> u64 {
    ///         if self.0.len() <= 2 {
    ///             return self.0.iter().sum();
    ///         }
    ///         let (left, right) = self.0.split_at(self.0.len() / 2);
    ///         scope(|s| {
    ///             let left = s.fork(Sum(left));
    ///             Sum(right).compute() + left.join()
    ///         })
    ///     }
    /// }
    ///
    /// assert_eq!(Sum(&[1, 2, 3, 4, 5]).invoke(), 15);
    /// ```
    #[inline]
    pub fn fork<T>(&self, task: T) -> Forked<'_, T::Output>
    where
        T: RecursiveTask + 'scope,
    {
        let shared = self.shared();
        // SAFETY: the job's credit keeps the scope open until the ticket has been run, and the
        // handle borrows the scope.
        let (ticket, handle) =
            unsafe { new_fork(task, shared.scheduler().capture(), Scoped(shared.into())) };
        let position = WorkerContext::with_current(|cx| {
            self.submit(cx, |credit| Job::Forked {
                ticket,
                credit: Some(credit),
            })
        });
        // SAFETY: a `Forked` spawns nothing.
        let home = Home::Scope(unsafe { self.for_any_lifetime() });
        Forked::new(handle, position, home)
    }
}
