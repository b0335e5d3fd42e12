//! Submitting a closure, and applying the rejection policy if it does not fit.

use std::fmt;
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use super::parcel::{Detached, Pack, Parcel, WithHandle};
use super::pool::{Berth, Patience, Pool, Refusal, RoomWait};
use super::queue::Route;
use super::{Overflow, RejectionPolicy};
use crate::stack::with_room;
use crate::sync::Deadline;
use crate::task::{Rejected, Task};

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
    #[inline]
    pub fn with_key(mut self, key: impl Hash) -> Self {
        // Seeded at random, so that nobody can choose keys that collide.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.route.set_key(HASHER.hash_one(key));
        self
    }

    /// See [`Executor::execute`](super::Executor::execute).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or is full and its policy refuses.
    #[inline]
    pub fn execute<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send(f, Detached)
    }

    /// See [`Executor::submit`](super::Executor::submit).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or is full and its policy refuses.
    #[inline]
    pub fn submit<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.this.check_stack();
        self.send(f, WithHandle)
    }

    /// See [`Executor::execute_async`](super::Executor::execute_async).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn execute_async<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send_async(f, Detached).await
    }

    /// See [`Executor::submit_async`](super::Executor::submit_async).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn submit_async<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.send_async(f, WithHandle).await
    }

    /// Submits one task of a batch, which waits for room whatever the policy, until `deadline` or
    /// `gives_up`.
    #[inline(always)]
    pub(super) fn feed<F, P: Pack<F>>(
        self,
        f: F,
        packer: P,
        deadline: Deadline,
        patience: Patience,
        gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, Unfed<F>> {
        (self.send_on_credit(f, packer))
            .or_else(|f| self.feed_in_full(f, packer, deadline, patience, gives_up))
    }

    #[inline(never)]
    fn feed_in_full<F, P: Pack<F>>(
        self,
        f: F,
        packer: P,
        deadline: Deadline,
        patience: Patience,
        mut gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, Unfed<F>> {
        let parcel = Parcel::new(self.pool, f, packer);
        let mut gave_up = false;
        let sent = self.send_blocking(parcel, deadline, patience, |waker| {
            gave_up = gives_up(waker);
            gave_up
        });
        sent.map_err(|(parcel, refusal)| match deadline {
            _ if !refusal.is_overflow => Unfed::Refused(parcel.refuse(refusal)),
            _ if gave_up || deadline.has_passed() => Unfed::GaveUp(parcel.closure),
            Deadline::Never => Unfed::MustMakeRoom(parcel.closure),
            Deadline::At(_) => Unfed::Refused(parcel.refuse(refusal)),
        })
    }

    /// Submits one task of a batch that [must make room](Unfed::MustMakeRoom), and has none queued
    /// to make it with.
    pub(super) fn feed_beyond_capacity<F, P: Pack<F>>(
        self,
        f: F,
        packer: P,
    ) -> Result<P::Handle, Unfed<F>> {
        let parcel = Parcel::new(self.pool, f, packer);
        match self.pool.reserve_beyond_capacity(self.route) {
            Ok(slot) => Ok(parcel.fill(slot)),
            Err(refusal) => Err(Unfed::Refused(parcel.refuse(refusal))),
        }
    }

    #[inline]
    pub(super) fn send<F, P: Pack<F>>(self, f: F, packer: P) -> Result<P::Handle, Rejected<F>> {
        (self.send_on_credit(f, packer)).or_else(|f| self.send_in_full(f, packer))
    }

    /// The common submission. It gives `f` back if anything has to be decided.
    #[inline(always)]
    fn send_on_credit<F, P: Pack<F>>(self, f: F, packer: P) -> Result<P::Handle, F> {
        let pool = self.pool;
        if !(self.route.priority == 0 && pool.travels_light()) {
            return Err(f);
        }
        pool.push_on_credit(
            self.route,
            f,
            #[inline(always)]
            |f, address| packer.pack(f, pool, Berth::Queue(address)),
        )
    }

    #[inline(never)]
    fn send_in_full<F, P: Pack<F>>(self, f: F, packer: P) -> Result<P::Handle, Rejected<F>> {
        let parcel = Parcel::new(self.pool, f, packer);
        let refusal = match self.pool.reserve(self.route) {
            Ok(slot) => return Ok(parcel.fill(slot)),
            Err(refusal) => refusal,
        };
        self.apply_policy(parcel, refusal)
    }

    #[cold]
    fn apply_policy<F, P: Pack<F>>(
        self,
        parcel: Parcel<'a, F, P>,
        refusal: Refusal,
    ) -> Result<P::Handle, Rejected<F>> {
        let block = |parcel, deadline| {
            let sent = self.send_blocking(parcel, deadline, Patience::UntilGridlock, |_| false);
            sent.map_err(|(parcel, refusal)| parcel.refuse(refusal))
        };
        match &self.pool.settings.rejection {
            _ if !refusal.is_overflow => Err(parcel.refuse(refusal)),
            RejectionPolicy::Abort => Err(parcel.refuse(refusal)),
            RejectionPolicy::CallerRuns if self.route.key().is_none() => {
                Ok(with_room(|| parcel.run_here()))
            }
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
                    let (task, taken) = parcel.take().expect("taken once").pack(Berth::Outside);
                    handle = Some(taken);
                    task
                };
                with_room(|| (policy.0)(Overflow(&mut take), &self.pool.stats()));
                match parcel {
                    Some(left) => Err(refusal.hand_back(left.closure)),
                    None => Ok(handle.expect("taking the task made its handle")),
                }
            }
        }
    }

    fn send_blocking<F, P: Pack<F>>(
        self,
        parcel: Parcel<'a, F, P>,
        deadline: Deadline,
        patience: Patience,
        gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, (Parcel<'a, F, P>, Refusal)> {
        match self
            .pool
            .reserve_blocking(self.route, deadline, patience, gives_up)
        {
            Ok(slot) => Ok(parcel.fill(slot)),
            Err(refusal) => Err((parcel, refusal)),
        }
    }

    async fn send_async<F, P: Pack<F>>(self, f: F, packer: P) -> Result<P::Handle, Rejected<F>> {
        let parcel = match self.send_on_credit(f, packer) {
            Ok(handle) => return Ok(handle),
            Err(f) => Parcel::new(self.pool, f, packer),
        };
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
    /// The caller is one of the pool's own tasks, and should wait for a task that it has fed.
    MustMakeRoom(F),
    Refused(Rejected<F>),
}
