//! Submitting a closure, and applying the rejection policy if it does not fit.

use std::fmt;
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::pool::{Pool, Queued, Refusal, RoomWait, Slot};
use super::queue::{Address, Route};
use super::runnable::{Ended, Luggage};
use super::{Overflow, RejectionPolicy, Runnable};
use crate::sync::{Deadline, Parker};
use crate::task::{self, Inherited, Rejected, Task};

/// Submits tasks to an [`Executor`](super::Executor) with a priority, a key, or both.
///
/// ```
/// let pool = forkweave::executor::Executor::fixed(4)?;
/// let task = pool.with_key("account 7").with_priority(10).submit(|| 42)?;
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Submitter<'a> {
    pool: &'a Arc<Pool>,
    route: Route,
}

impl<'a> Submitter<'a> {
    #[inline]
    pub(super) fn new(pool: &'a Arc<Pool>) -> Self {
        let route = Route::default();
        Self { pool, route }
    }

    /// See [`Executor::with_priority`](super::Executor::with_priority).
    pub fn with_priority(mut self, priority: i32) -> Self {
        self.route.priority = priority;
        self
    }

    /// See [`Executor::with_key`](super::Executor::with_key).
    pub fn with_key(mut self, key: impl Hash) -> Self {
        // Seeded at random, so that nobody can choose keys that collide.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.route.key = Some(HASHER.hash_one(key));
        self
    }

    /// See [`Executor::execute`](super::Executor::execute).
    #[inline]
    pub fn execute<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send(Parcel::new(self.pool, f, detached))
    }

    /// See [`Executor::submit`](super::Executor::submit).
    #[inline]
    pub fn submit<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.send(Parcel::new(self.pool, f, with_handle))
    }

    /// See [`Executor::execute_async`](super::Executor::execute_async).
    pub async fn execute_async<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send_async(Parcel::new(self.pool, f, detached)).await
    }

    /// See [`Executor::submit_async`](super::Executor::submit_async).
    pub async fn submit_async<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.send_async(Parcel::new(self.pool, f, with_handle))
            .await
    }

    /// Submits one task of a batch, which waits for room whatever the policy, until `deadline` or
    /// `gives_up`. Where an untimed wait could never end, the task runs here.
    pub(super) fn feed<F, T>(
        self,
        f: F,
        deadline: Deadline,
        mut gives_up: impl FnMut(&Arc<Parker>) -> bool,
    ) -> Result<Task<T>, Unfed<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let mut gave_up = false;
        let parcel = Parcel::new(self.pool, f, with_handle);
        let sent = self.send_blocking(parcel, deadline, |parker| {
            gave_up = gives_up(parker);
            gave_up
        });
        sent.or_else(|(parcel, refusal)| match deadline {
            _ if !refusal.is_overflow => Err(Unfed::Refused(parcel.refuse(refusal))),
            _ if gave_up || deadline.has_passed() => Err(Unfed::GaveUp(parcel.closure)),
            Deadline::Never => Ok(parcel.run_here()),
            Deadline::At(_) => Err(Unfed::Refused(parcel.refuse(refusal))),
        })
    }

    #[inline]
    fn send<F, R>(self, parcel: Parcel<'a, F, impl Pack<F, R>>) -> Result<R, Rejected<F>> {
        let refusal = match self.pool.reserve(self.route) {
            Ok(slot) => return Ok(parcel.fill(slot)),
            Err(refusal) => refusal,
        };
        self.apply_policy(parcel, refusal)
    }

    #[cold]
    fn apply_policy<F, R>(
        self,
        parcel: Parcel<'a, F, impl Pack<F, R>>,
        refusal: Refusal,
    ) -> Result<R, Rejected<F>> {
        let block = |parcel, deadline| {
            let sent = self.send_blocking(parcel, deadline, |_| false);
            sent.map_err(|(parcel, refusal)| parcel.refuse(refusal))
        };
        match &self.pool.settings.rejection {
            _ if !refusal.is_overflow => Err(parcel.refuse(refusal)),
            RejectionPolicy::Abort => Err(parcel.refuse(refusal)),
            RejectionPolicy::CallerRuns if self.route.key.is_none() => Ok(parcel.run_here()),
            RejectionPolicy::CallerRuns | RejectionPolicy::Block => block(parcel, Deadline::Never),
            RejectionPolicy::BlockFor(timeout) => block(parcel, Deadline::after(*timeout)),
            RejectionPolicy::Discard => Ok(parcel.discard()),
            RejectionPolicy::DiscardOldest => match self.pool.reserve_evicting(self.route) {
                Ok((slot, evicted)) => {
                    let handle = parcel.fill(slot);
                    self.pool.handler().discard(evicted);
                    Ok(handle)
                }
                Err(refusal) if refusal.is_overflow => Ok(parcel.discard()),
                Err(refusal) => Err(parcel.refuse(refusal)),
            },
            RejectionPolicy::Custom(policy) => {
                self.pool.count(|counts| &mut counts.rejected);
                let (mut parcel, mut handle) = (Some(parcel), None);
                let mut take = || {
                    let (task, taken) = parcel.take().expect("taken once").pack(None);
                    handle = Some(taken);
                    task
                };
                (policy.0)(Overflow(&mut take), &self.pool.stats());
                match parcel {
                    Some(left) => Err(refusal.hand_back(left.closure)),
                    None => Ok(handle.expect("taking the task made its handle")),
                }
            }
        }
    }

    fn send_blocking<F, R, P: Pack<F, R>>(
        self,
        parcel: Parcel<'a, F, P>,
        deadline: Deadline,
        gives_up: impl FnMut(&Arc<Parker>) -> bool,
    ) -> Result<R, (Parcel<'a, F, P>, Refusal)> {
        match self.pool.reserve_blocking(self.route, deadline, gives_up) {
            Ok(slot) => Ok(parcel.fill(slot)),
            Err(refusal) => Err((parcel, refusal)),
        }
    }

    async fn send_async<F, R>(
        self,
        parcel: Parcel<'a, F, impl Pack<F, R>>,
    ) -> Result<R, Rejected<F>> {
        let mut wait = RoomWait::new(self.pool, self.route);
        match poll_fn(|context| wait.poll(context.waker())).await {
            Ok(slot) => Ok(parcel.fill(slot)),
            Err(refusal) => Err(parcel.refuse(refusal)),
        }
    }
}

impl fmt::Debug for Submitter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submitter").field(&self.route).finish()
    }
}

/// Why [`Submitter::feed`] did not submit its closure.
pub(super) enum Unfed<F> {
    GaveUp(F),
    Refused(Rejected<F>),
}

/// Turns a closure into a queue's entry and what the submitter keeps, without running user code.
trait Pack<F, R>: FnOnce(F, &Arc<Pool>, Option<Address>) -> (Runnable, R) {}

impl<F, R, P: FnOnce(F, &Arc<Pool>, Option<Address>) -> (Runnable, R)> Pack<F, R> for P {}

#[inline]
fn detached<F>(f: F, _: &Arc<Pool>, _: Option<Address>) -> (Runnable, ())
where
    F: FnOnce() + Send + 'static,
{
    (Runnable::from_closure(f), ())
}

#[inline]
fn with_handle<F, T>(f: F, pool: &Arc<Pool>, address: Option<Address>) -> (Runnable, Task<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let pool = Arc::clone(pool);
    // As in Java, a submitted task does not share the fate of the code that submitted it.
    let (ticket, handle) = task::new(f, Queued { pool, address }, Inherited::default());
    (Runnable::from_ticket(ticket), handle)
}

/// A closure on its way into a pool, which can still be handed back as it came.
struct Parcel<'a, F, P> {
    pool: &'a Arc<Pool>,
    closure: F,
    luggage: Luggage,
    pack: P,
}

impl<'a, F, P> Parcel<'a, F, P> {
    #[inline]
    fn new(pool: &'a Arc<Pool>, closure: F, pack: P) -> Self {
        let luggage = pool.luggage(|| Some(Instant::now()));
        Self {
            pool,
            closure,
            luggage,
            pack,
        }
    }

    #[inline]
    fn pack<R>(self, address: Option<Address>) -> (Runnable, R)
    where
        P: Pack<F, R>,
    {
        let (task, handle) = (self.pack)(self.closure, self.pool, address);
        (self.luggage.attach(task), handle)
    }

    #[inline]
    fn fill<R>(self, slot: Slot<'_>) -> R
    where
        P: Pack<F, R>,
    {
        let (task, handle) = self.pack(Some(slot.address()));
        slot.fill(task);
        handle
    }

    fn run_here<R>(self) -> R
    where
        P: Pack<F, R>,
    {
        let pool = self.pool;
        pool.count(|counts| &mut counts.caller_ran);
        let (mut task, handle) = self.pack(None);
        if let Ended::Panicked(Some(payload)) = task.job().run(&pool.stop) {
            pool.handler().report(payload);
        }
        handle
    }

    fn discard<R>(self) -> R
    where
        P: Pack<F, R>,
    {
        let pool = self.pool;
        pool.count(|counts| &mut counts.discarded);
        let (task, handle) = self.pack(None);
        pool.handler().discard(task);
        handle
    }

    fn refuse(self, refusal: Refusal) -> Rejected<F> {
        self.pool.count(|counts| &mut counts.rejected);
        refusal.hand_back(self.closure)
    }
}
