//! Submitting a closure, and applying the rejection policy if it does not fit.

use std::fmt;
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use super::pool::{GiveUpWhen, Pool, Refusal, RoomWait, TaskLocation};
use super::queue::Route;
use super::submission::{Detached, Submission, TaskFactory, WithHandle};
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
    pub(super) fn feed<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
        deadline: Deadline,
        give_up_when: GiveUpWhen,
        gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, NotSubmitted<F>> {
        (self.send_on_credit(f, factory))
            .or_else(|f| self.feed_in_full(f, factory, deadline, give_up_when, gives_up))
    }

    #[inline(never)]
    fn feed_in_full<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
        deadline: Deadline,
        give_up_when: GiveUpWhen,
        mut gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, NotSubmitted<F>> {
        let submission = Submission::new(self.pool, f, factory);
        let mut gave_up = false;
        let sent = self.send_blocking(submission, deadline, give_up_when, |waker| {
            gave_up = gives_up(waker);
            gave_up
        });
        sent.map_err(|(submission, refusal)| match deadline {
            _ if !refusal.is_overflow => NotSubmitted::Refused(submission.refuse(refusal)),
            _ if gave_up || deadline.has_passed() => NotSubmitted::GaveUp(submission.closure),
            Deadline::Never => NotSubmitted::MustMakeRoom(submission.closure),
            Deadline::At(_) => NotSubmitted::Refused(submission.refuse(refusal)),
        })
    }

    /// Submits one task of a batch that [must make room](NotSubmitted::MustMakeRoom), and has none queued
    /// to make it with.
    pub(super) fn feed_beyond_capacity<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
    ) -> Result<P::Handle, NotSubmitted<F>> {
        let submission = Submission::new(self.pool, f, factory);
        match self.pool.reserve_beyond_capacity(self.route) {
            Ok(slot) => Ok(submission.fill(slot)),
            Err(refusal) => Err(NotSubmitted::Refused(submission.refuse(refusal))),
        }
    }

    #[inline]
    pub(super) fn send<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
    ) -> Result<P::Handle, Rejected<F>> {
        (self.send_on_credit(f, factory)).or_else(|f| self.send_in_full(f, factory))
    }

    /// The common submission. It gives `f` back if anything has to be decided.
    #[inline(always)]
    fn send_on_credit<F, P: TaskFactory<F>>(self, f: F, factory: P) -> Result<P::Handle, F> {
        let pool = self.pool;
        if !(self.route.priority == 0 && pool.needs_no_meta()) {
            return Err(f);
        }
        pool.push_on_credit(
            self.route,
            f,
            #[inline(always)]
            |f, address| factory.pack(f, pool, TaskLocation::Queue(address)),
        )
    }

    #[inline(never)]
    fn send_in_full<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
    ) -> Result<P::Handle, Rejected<F>> {
        let submission = Submission::new(self.pool, f, factory);
        let refusal = match self.pool.reserve(self.route) {
            Ok(slot) => return Ok(submission.fill(slot)),
            Err(refusal) => refusal,
        };
        self.apply_policy(submission, refusal)
    }

    #[cold]
    fn apply_policy<F, P: TaskFactory<F>>(
        self,
        submission: Submission<'a, F, P>,
        refusal: Refusal,
    ) -> Result<P::Handle, Rejected<F>> {
        let block = |submission, deadline| {
            let sent = self.send_blocking(submission, deadline, GiveUpWhen::Deadlocked, |_| false);
            sent.map_err(|(submission, refusal)| submission.refuse(refusal))
        };
        match &self.pool.config.rejection {
            _ if !refusal.is_overflow => Err(submission.refuse(refusal)),
            RejectionPolicy::Abort => Err(submission.refuse(refusal)),
            RejectionPolicy::CallerRuns if self.route.key().is_none() => {
                Ok(with_room(|| submission.run_here()))
            }
            RejectionPolicy::CallerRuns | RejectionPolicy::Block => {
                block(submission, Deadline::Never)
            }
            RejectionPolicy::BlockFor(timeout) => block(submission, Deadline::after(*timeout)),
            RejectionPolicy::Discard => Ok(submission.discard()),
            RejectionPolicy::DiscardOldest => match self.pool.reserve_evicting(self.route) {
                Ok((slot, evicted)) => {
                    let handle = submission.fill(slot);
                    self.pool.handler().discard(evicted);
                    Ok(handle)
                }
                Err(refusal) if refusal.is_overflow => Ok(submission.discard()),
                Err(refusal) => Err(submission.refuse(refusal)),
            },
            RejectionPolicy::Custom(policy) => {
                self.pool.count(|counts| &mut counts.rejected);
                let (mut submission, mut handle) = (Some(submission), None);
                let mut take = || {
                    let (task, taken) = submission
                        .take()
                        .expect("taken once")
                        .pack(TaskLocation::Outside);
                    handle = Some(taken);
                    task
                };
                with_room(|| (policy.0)(Overflow(&mut take), &self.pool.stats()));
                match submission {
                    Some(left) => Err(refusal.hand_back(left.closure)),
                    None => Ok(handle.expect("taking the task made its handle")),
                }
            }
        }
    }

    fn send_blocking<F, P: TaskFactory<F>>(
        self,
        submission: Submission<'a, F, P>,
        deadline: Deadline,
        give_up_when: GiveUpWhen,
        gives_up: impl FnMut(&Waker) -> bool,
    ) -> Result<P::Handle, (Submission<'a, F, P>, Refusal)> {
        match self
            .pool
            .reserve_blocking(self.route, deadline, give_up_when, gives_up)
        {
            Ok(slot) => Ok(submission.fill(slot)),
            Err(refusal) => Err((submission, refusal)),
        }
    }

    async fn send_async<F, P: TaskFactory<F>>(
        self,
        f: F,
        factory: P,
    ) -> Result<P::Handle, Rejected<F>> {
        let submission = match self.send_on_credit(f, factory) {
            Ok(handle) => return Ok(handle),
            Err(f) => Submission::new(self.pool, f, factory),
        };
        let mut wait = RoomWait::new(self.pool, self.route);
        match poll_fn(|context| wait.poll(context.waker())).await {
            Ok(slot) => Ok(submission.fill(slot)),
            Err(refusal) => Err(submission.refuse(refusal)),
        }
    }
}

impl fmt::Debug for Submitter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submitter").field(&self.route).finish()
    }
}

/// Why [`Submitter::feed`] did not submit its closure.
pub(super) enum NotSubmitted<F> {
    GaveUp(F),
    /// The caller is one of the pool's own tasks, and should wait for a task that it has fed.
    MustMakeRoom(F),
    Refused(Rejected<F>),
}
