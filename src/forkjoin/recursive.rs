//! Java's `RecursiveTask`: fork now, and join later in any order.
#![expect(unsafe_code)]

use std::fmt;

use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use super::injector::Queue;
use super::job::{Entry, Job};

use super::runner::Runner;
use super::scheduler::PoolId;
use super::scope::{Credit, Scope, Shared};
use super::{depth, entry, global};
use crate::panic::{PanicHandler, Payload};
use crate::sys::Process;
use crate::task::{self, Carried, Inherited, Owner, RawHandle, TaskRef, Ticket};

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
        Runner::with_current(|runner| {
            let scheduler = entry::scheduler_of(runner);
            let (handler, carried) = match runner {
                Some(runner) => (&runner.desk.panic_handler, runner.capture()),
                None => (&scheduler.config.thread.panic_handler, scheduler.capture()),
            };
            // SAFETY: nothing is borrowed.
            let (ticket, handle) =
                unsafe { new_fork(self, carried, Unscoped(handler.clone(), scheduler.process)) };
            match runner {
                Some(runner) => runner.push_job(Job::Forked {
                    ticket,
                    credit: None,
                }),
                None => fork_from_outside(ticket),
            }
            Forked {
                handle,
                home: Home::Pool(scheduler.id),
            }
        })
    }

    /// Computes the task on the calling thread, in the current pool or else the global one.
    fn invoke(self) -> Self::Output {
        entry::in_current_pool(|runner| runner.with_headroom(|| self.compute()))
    }
}

/// # Safety
///
/// As for [`task::new_borrowed`].
#[inline]
unsafe fn new_fork<T: RecursiveTask>(
    task: T,
    carried: Carried,
    owner: impl Owner + 'static,
) -> (Ticket, RawHandle<T::Output>) {
    depth::calm_down();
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
fn fork_from_outside(ticket: Ticket) {
    let scheduler = global::scheduler();
    match scheduler
        .process
        .is_current()
        .then(|| scheduler.injector.admit_continuation())
        .flatten()
    {
        Some(slot) => scheduler.inject(slot, Entry::Part(ticket), Queue::Normal),
        None => entry::beside(scheduler, |runner| runner.run_entry(Entry::Part(ticket))),
    }
}

struct Unscoped(PanicHandler, Process);

impl Owner for Unscoped {
    fn panic_handler(&self) -> &PanicHandler {
        &self.0
    }

    fn has_threads(&self) -> bool {
        self.1.is_current()
    }

    fn detaching(&self, task: &TaskRef) {
        // Without the wait, we would come free in time to steal from it, and it from us, for ever.
        if depth::is_running_away() {
            task.cancel_and_wait();
        }
    }
}

/// Sends the panic of a fork that is never joined out of its scope.
struct Scoped(NonNull<Shared>);

// SAFETY: as for `Credit`.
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
        if depth::is_running_away() {
            task.cancel();
        }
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
        Runner::with_current(|runner| {
            self.submit(runner, |credit| Job::Forked {
                ticket,
                credit: Some(credit),
            })
        });
        Forked {
            handle,
            home: Home::Scope(self.for_joining()),
        }
    }
}

#[derive(Clone, Copy)]
enum Home<'a> {
    Pool(PoolId),
    Scope(&'a Scope<'static>),
}

/// A forked [`RecursiveTask`].
///
/// If it is dropped, the task still runs. A panic then leaves the task's scope if it has one, and
/// otherwise goes to the pool's panic handler.
#[must_use = "a fork is usually joined"]
pub struct Forked<'a, T> {
    handle: RawHandle<T>,
    home: Home<'a>,
}

impl<T> Forked<'_, T> {
    /// Returns the task's result, running it here if no other thread has started it.
    ///
    /// Otherwise this helps with what the task forked, and lends the thread's place if there is
    /// nothing to help with. Forks may be joined in any order, even on a pool of one thread.
    ///
    /// # Panics
    ///
    /// If the task panicked.
    #[inline]
    pub fn join(self) -> T {
        let pool = match self.home {
            Home::Pool(pool) => pool,
            Home::Scope(scope) => scope.shared().scheduler().id,
        };
        Runner::with_current(|runner| match runner {
            Some(runner) if runner.scheduler.id == pool => {
                runner.with_headroom(|| self.join_in(runner))
            }
            _ => self.join_from_outside(),
        })
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.handle.task().has_ended()
    }

    #[inline]
    fn join_in(self, runner: &Runner<'_>) -> T {
        let Self { handle, home } = self;
        let handle = match runner.activation().lane.jobs.pop() {
            Some(Job::Forked { ticket, credit }) if ticket.task().id() == handle.task().id() => {
                if let Some(Err(credit)) = credit.map(|credit| home.redeem(runner, credit)) {
                    credit.give_back();
                }
                match handle.run_if_sole(ticket) {
                    Ok(value) => return value,
                    Err((handle, ticket)) => {
                        ticket.task().run_part();
                        handle
                    }
                }
            }
            other => {
                home.finish_out_of_order(runner, other, handle.task());
                handle
            }
        };
        handle
            .into_result()
            .unwrap_or_else(|payload| depth::resume(payload))
    }

    #[cold]
    fn join_from_outside(self) -> T {
        let scheduler = match self.home {
            Home::Scope(scope) => Some(scope.shared().scheduler()),
            Home::Pool(pool) => global::started().filter(|global| global.id == pool),
        };
        if let Some(scheduler) = scheduler.filter(|scheduler| !scheduler.config.dedicated) {
            return entry::beside(scheduler, |runner| self.join_in(runner));
        }
        // A stopped pool has no thread that could run it.
        if matches!(self.home, Home::Pool(PoolId::STOPPED)) {
            self.handle.task().run_part();
        }
        entry::wait_for_part(self.handle)
    }
}

impl Home<'_> {
    #[inline]
    fn redeem(self, runner: &Runner<'_>, credit: Credit) -> Result<(), Credit> {
        match self {
            Self::Scope(scope) => scope.redeem(runner, credit),
            Self::Pool(_) => Err(credit),
        }
    }

    /// Sees `fork` to its end, having found `top` where it should have been.
    #[cold]
    fn finish_out_of_order(self, runner: &Runner<'_>, top: Option<Job>, fork: &TaskRef) {
        let jobs = &runner.activation().lane.jobs;
        top.into_iter().for_each(|top| runner.push_job(top));
        if fork.run_part() != task::Ran::Stale {
            jobs.note_stale(|job| match job {
                Job::Forked { ticket, credit } if ticket.task().is_claimed() => {
                    let kept = self.redeem(runner, credit?).err()?;
                    Some(Job::Forked {
                        ticket,
                        credit: Some(kept),
                    })
                }
                live => Some(live),
            });
            return runner.pushed();
        }
        runner.wait_for(Some(fork.id().address()), &|| fork.has_ended(), &|parker| {
            fork.set_waker(Waker::from(Arc::clone(parker)));
            // We may not run the fork's siblings, so let a spare do so.
            if !fork.has_ended() {
                task::lend_while(|| parker.park());
            }
        });
    }
}

impl<T> fmt::Debug for Forked<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forked")
            .field("finished", &self.is_finished())
            .finish()
    }
}
