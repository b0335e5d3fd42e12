//! Scopes: any number of jobs that borrow, all of which end before the scope does.
//!
//! Each thread that takes part in a scope has a handle of its own. A job that is spawned through that
//! handle goes in the thread's deque, and touches nothing shared. One that is spawned through another
//! thread's handle goes in the scope's inbox.
//!
//! This file is where lifetimes are erased. That is sound because every job holds a token, and a scope
//! does not end while a token is out.
#![expect(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::forked::Forked;
use super::recursive::{RecursiveTask, fork_closure};
use crate::exhaustion;
use crate::forkjoin::enter::{OwnerMode, global, scope_from_outside};
use crate::forkjoin::job::{Body, Job, RawScope, ScopeJob, ScopeState, ScopeToken};
use crate::forkjoin::queue::{NOWHERE, Position};
use crate::forkjoin::registry::Registry;
use crate::forkjoin::worker::{self, TaskKind, TaskOwner, WorkerContext, capture_context};
use crate::panic::{PanicHandler, Payload};
use crate::sync::Deadline;
use crate::task::{self, CancelScope, OwnedCancelScope, Owner, TaskRef, Until};

/// Runs `f` with a [`Scope`] to spawn borrowing jobs in, and returns once they have all ended.
///
/// `f` runs on the calling thread, which then runs or helps with the scope's jobs and nothing else.
/// Inside a pool this uses that pool, and otherwise the global one. If that has a start hook or a
/// stack size, a caller from outside leaves all the jobs to its workers.
///
/// ```
/// let mut squares = [0; 8];
/// forkweave::scope(|s| {
///     for (n, square) in squares.iter_mut().enumerate() {
///         s.spawn(move |_| *square = n * n);
///     }
/// });
/// assert_eq!(squares[7], 49);
/// ```
///
/// # Panics
///
/// Every job runs even if some panic. The first panic continues once all have ended, and the others
/// go to the pool's panic handler.
#[inline]
pub fn scope<'scope, R>(f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let f = Scope::adapt(f);
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => worker::scope_in(cx, f),
        None => scope_from_outside(global::registry(), OwnerMode::Helps, f),
    })
}

/// Like [`scope`], in a pool that the owner does not enter.
pub(super) fn scope_elsewhere<'scope, R>(
    registry: &Registry,
    f: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    scope_from_outside(registry, OwnerMode::Waits, Scope::adapt(f))
}

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope`](crate::scope()).
#[repr(transparent)]
pub struct Scope<'scope> {
    raw: RawScope,
    /// Invariant, or a job could borrow something that dies before the scope ends.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

impl<'scope> Scope<'scope> {
    /// Gives `f` a typed handle. The result is called only with handles of a scope that ends within
    /// `'scope`: one that is opened for it, or the one that it is spawned in.
    #[inline(always)]
    fn adapt<R>(f: impl FnOnce(&Self) -> R) -> impl FnOnce(&RawScope) -> R {
        // SAFETY: `Self` is a transparent wrapper, and the lifetime is right as described above.
        move |raw| f(unsafe { &*ptr::from_ref(raw).cast() })
    }

    /// Spawns a job, which gets a handle of its own for spawning more.
    ///
    /// The owner runs the newest job first, and thieves take the oldest.
    #[inline]
    pub fn spawn(&self, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let f = Self::adapt(f);
        WorkerContext::with_current(
            #[inline(always)]
            |cx| {
                if let Some(cx) = cx
                    && let Some(share) = self.raw.share_at(cx.local().steal_id())
                    && !cx.propagates()
                    && share.has_same_cancellation()
                {
                    // The closure is erased last, so that it is written straight into its slot.
                    let token = share.token_for_push();
                    cx.local().push_job(self.job(token, Body::new(f)));
                } else {
                    self.spawn_slowly(Body::new(f));
                }
            },
        );
    }

    #[cold]
    fn spawn_slowly(&self, body: Body<'scope>) {
        let body = self.inheriting_from_spawner(body);
        WorkerContext::with_current(|cx| self.submit(cx, |token| self.job(token, body)));
    }

    /// Like [`spawn`](Self::spawn), for one worker if the pool is dedicated.
    pub(super) fn spawn_on(&self, index: usize, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let (registry, scope) = (self.registry(), self.raw.scope());
        registry.config().check_worker_index(index);
        let body = self.inheriting_from_spawner(Body::new(Self::adapt(f)));
        worker::post_targeted(registry, scope, self.job(scope.new_token(), body), index);
    }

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
    ///             Sum(right).invoke() + left.join()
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
        WorkerContext::with_current(|cx| {
            let share_cx = cx.filter(|cx| self.raw.share_at(cx.local().steal_id()).is_some());
            let registry = match share_cx {
                Some(cx) => cx.registry(),
                None => self.registry(),
            };
            let run = fork_closure(
                task,
                share_cx.map_or_else(|| capture_context(registry), WorkerContext::capture),
            );
            let parent = CancelScope::capture();
            let owner = ScopedForkOwner {
                pool: TaskOwner::made_in(share_cx, registry, TaskKind::Required),
                scope: self.raw.scope().into(),
            };
            // SAFETY: the job's token keeps the scope open until the task has been claimed, and the
            // handle borrows the scope. Whoever runs the task has one of the two, or is a spare that the
            // handle's holder waits for without unwinding.
            let (pending, handle) = unsafe { task::new_borrowed(run, owner, parent) };
            let position = self.submit(share_cx, |token| Job::fork(pending, Some(token)));
            Forked::new(handle, position, registry.id(), Some(&self.raw))
        })
    }

    pub(super) fn registry(&self) -> &Registry {
        self.raw.pool()
    }

    /// `token` is this scope's.
    #[inline(always)]
    fn job(&self, token: ScopeToken, body: Body<'scope>) -> Job {
        // SAFETY: the scope ends within `'scope`.
        Job::Scoped(unsafe { ScopeJob::new(token, body) })
    }

    /// Queues the job that `make` builds around a token. `cx` is the calling thread's.
    #[inline(always)]
    fn submit(
        &self,
        cx: Option<&WorkerContext<'_>>,
        make: impl FnOnce(ScopeToken) -> Job,
    ) -> Position {
        if let Some(cx) = cx
            && let Some(share) = self.raw.share_at(cx.local().steal_id())
        {
            return cx.local().push_job(make(share.token_for_push()));
        }
        let scope = self.raw.scope();
        worker::post(self.registry(), scope, make(scope.new_token()));
        NOWHERE
    }

    /// Adds the spawner's cancellation and thread-local context, where they are not the scope's own.
    fn inheriting_from_spawner(&self, mut body: Body<'scope>) -> Body<'scope> {
        let captured = capture_context(self.registry());
        let inherited = match self.raw.scope().has_same_cancellation() {
            true => OwnedCancelScope::default(),
            false => CancelScope::capture(),
        };
        if captured.is_empty() && inherited.is_empty() {
            return body;
        }
        Body::new(move |scope: &RawScope| {
            captured.run(|| CancelScope::with_owned(&inherited, || body.call(scope)));
        })
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// A reference to something that outlives all of a scope's jobs, though perhaps not `'scope`.
struct ScopeBorrow<T>(NonNull<T>);

// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync> Send for ScopeBorrow<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for ScopeBorrow<T> {}

impl<T> From<&T> for ScopeBorrow<T> {
    #[inline]
    fn from(target: &T) -> Self {
        Self(target.into())
    }
}

/// Sends the panic of a fork that is never joined out of its scope.
struct ScopedForkOwner {
    pool: TaskOwner,
    scope: ScopeBorrow<ScopeState>,
}

impl Owner for ScopedForkOwner {
    fn panic_handler(&self) -> &PanicHandler {
        self.pool.panic_handler()
    }

    fn unread_panic(&self, payload: Payload) {
        // SAFETY: the caller is the handle, which borrows the scope, or has run the task after the
        // handle was dropped. Only the holder of the job's token can do that.
        unsafe { self.scope.0.as_ref() }.record_panic(payload, self.panic_handler());
    }

    fn detaching(&self, task: &TaskRef) {
        if exhaustion::is_unwinding() {
            task.cancel();
        }
    }

    fn may_stall(&self) -> bool {
        self.pool.may_stall()
    }

    fn start_if_stalled(&self, task: &TaskRef) -> bool {
        self.pool.start_if_stalled(task)
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        task::block_on_task(task, until, Deadline::Never);
    }
}

/// A scope that gives all its jobs one value, which need not outlive `'scope`. Sharing the value by
/// `Arc` would have every job write one cache line.
pub(super) struct ScopeWith<'a, 'scope, T> {
    scope: &'a Scope<'scope>,
    value: &'a T,
}

impl<'a, 'scope, T> ScopeWith<'a, 'scope, T> {
    /// Like [`scope`].
    #[inline]
    pub(super) fn open<R>(value: &T, f: impl FnOnce(ScopeWith<'_, 'scope, T>) -> R) -> R {
        scope(|scope| f(ScopeWith { scope, value }))
    }

    #[inline]
    pub(super) fn value(&self) -> &'a T {
        self.value
    }

    #[inline]
    pub(super) fn spawn(&self, f: impl FnOnce(ScopeWith<'_, 'scope, T>) + Send + 'scope)
    where
        T: Sync + 'scope,
    {
        let value = ScopeBorrow::from(self.value);
        self.scope.spawn(move |scope| {
            // SAFETY: `open` borrows the value until all of the scope's jobs have ended.
            let value = unsafe { { value }.0.as_ref() };
            f(ScopeWith { scope, value });
        });
    }
}
