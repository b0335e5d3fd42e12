//! A closure between its submitter and its fate.

use super::Runnable;
use super::pool::{ExecutorOwner, Pool, Refusal, Reservation, TaskLocation};
use super::runnable::{RunOutcome, TaskMeta};
use crate::sync::Instant;
use crate::task::{self, Inherited, Rejected, Task, Ticket};

/// A way to turn a closure into a queue's entry and what the submitter keeps.
pub(super) trait TaskFactory<F>: Copy {
    type Handle;

    /// Runs no user code, so it may be called under the pool's lock.
    fn pack(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Self::Handle);
}

#[derive(Clone, Copy)]
pub(super) struct Detached;

impl<F: FnOnce() + Send + 'static> TaskFactory<F> for Detached {
    type Handle = ();

    #[inline(always)]
    fn pack(self, f: F, _: &Pool, _: TaskLocation) -> (Runnable, ()) {
        (Runnable::from_closure(f), ())
    }
}

#[derive(Clone, Copy)]
pub(super) struct WithHandle;

impl WithHandle {
    #[inline(always)]
    pub fn task<F, T>(f: F, pool: &Pool, location: TaskLocation) -> (Ticket, Task<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        // As in Java, a submitted task does not share the fate of the code that submitted it.
        task::new(f, ExecutorOwner::new(pool, location), Inherited::default())
    }
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> TaskFactory<F> for WithHandle {
    type Handle = Task<T>;

    #[inline(always)]
    fn pack(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Task<T>) {
        let (ticket, handle) = Self::task(f, pool, location);
        (Runnable::from_ticket(ticket), handle)
    }
}

/// A closure on its way into a pool, which can still be handed back as it came.
pub(super) struct Submission<'a, F, P> {
    pool: &'a Pool,
    pub closure: F,
    meta: TaskMeta,
    factory: P,
}

impl<'a, F, P: TaskFactory<F>> Submission<'a, F, P> {
    #[inline]
    pub fn new(pool: &'a Pool, closure: F, factory: P) -> Self {
        let meta = pool.meta(|| Some(Instant::now()));
        Self {
            pool,
            closure,
            meta,
            factory,
        }
    }

    #[inline]
    pub fn pack(self, location: TaskLocation) -> (Runnable, P::Handle) {
        let (task, handle) = self.factory.pack(self.closure, self.pool, location);
        (self.meta.attach(task), handle)
    }

    #[inline]
    pub fn fill(self, slot: Reservation<'_>) -> P::Handle {
        let (task, handle) = self.pack(TaskLocation::Queue(slot.address()));
        slot.fill(task);
        handle
    }

    pub fn run_here(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.caller_ran);
        let (mut task, handle) = self.pack(TaskLocation::Outside);
        if let RunOutcome::Panicked(Some(payload)) = task.job().run(&pool.stop_for_caller()) {
            pool.handler().report(payload);
        }
        handle
    }

    pub fn discard(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.discarded);
        let (task, handle) = self.pack(TaskLocation::Outside);
        pool.handler().discard(task);
        handle
    }

    pub fn refuse(self, refusal: Refusal) -> Rejected<F> {
        self.pool.count(|counts| &mut counts.rejected);
        refusal.hand_back(self.closure)
    }
}
