//! A closure between its submitter and its fate.

use std::sync::Arc;
use std::time::Instant;

use super::Runnable;
use super::pool::{Pool, Queued, Refusal, Slot};
use super::queue::Address;
use super::runnable::{Ended, Luggage};
use crate::task::{self, Inherited, Rejected, Task};

/// A way to turn a closure into a queue's entry and what the submitter keeps.
pub(super) trait Pack<F> {
    type Handle;

    /// Runs no user code, so it may be called under the pool's lock.
    fn pack(f: F, pool: &Arc<Pool>, address: Option<Address>) -> (Runnable, Self::Handle);
}

pub(super) struct Detached;

impl<F: FnOnce() + Send + 'static> Pack<F> for Detached {
    type Handle = ();

    #[inline(always)]
    fn pack(f: F, _: &Arc<Pool>, _: Option<Address>) -> (Runnable, ()) {
        (Runnable::from_closure(f), ())
    }
}

pub(super) struct WithHandle;

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Pack<F> for WithHandle {
    type Handle = Task<T>;

    #[inline(always)]
    fn pack(f: F, pool: &Arc<Pool>, address: Option<Address>) -> (Runnable, Task<T>) {
        let pool = Arc::clone(pool);
        // As in Java, a submitted task does not share the fate of the code that submitted it.
        let (ticket, handle) = task::new(f, Queued { pool, address }, Inherited::default());
        (Runnable::from_ticket(ticket), handle)
    }
}

/// A closure on its way into a pool, which can still be handed back as it came.
pub(super) struct Parcel<'a, F, P> {
    pool: &'a Arc<Pool>,
    pub closure: F,
    luggage: Luggage,
    _pack: P,
}

impl<'a, F, P: Pack<F>> Parcel<'a, F, P> {
    #[inline]
    pub fn new(pool: &'a Arc<Pool>, closure: F, pack: P) -> Self {
        let luggage = pool.luggage(|| Some(Instant::now()));
        Self {
            pool,
            closure,
            luggage,
            _pack: pack,
        }
    }

    #[inline]
    pub fn pack(self, address: Option<Address>) -> (Runnable, P::Handle) {
        let (task, handle) = P::pack(self.closure, self.pool, address);
        (self.luggage.attach(task), handle)
    }

    #[inline]
    pub fn fill(self, slot: Slot<'_>) -> P::Handle {
        let (task, handle) = self.pack(Some(slot.address()));
        slot.fill(task);
        handle
    }

    pub fn run_here(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.caller_ran);
        let (mut task, handle) = self.pack(None);
        if let Ended::Panicked(Some(payload)) = task.job().run(&pool.stop) {
            pool.handler().report(payload);
        }
        handle
    }

    pub fn discard(self) -> P::Handle {
        let pool = self.pool;
        pool.count(|counts| &mut counts.discarded);
        let (task, handle) = self.pack(None);
        pool.handler().discard(task);
        handle
    }

    pub fn refuse(self, refusal: Refusal) -> Rejected<F> {
        self.pool.count(|counts| &mut counts.rejected);
        refusal.hand_back(self.closure)
    }
}
