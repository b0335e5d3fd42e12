//! A scope has three parts: a [`ScopeState`] that all its threads share, a [`ScopeShare`] for each thread,
//! and the [`RawScope`] through which user code spawns. [`Job`] is here because it and they refer to each
//! other.
#![expect(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::Arc;

use smallbox::{SmallBox, smallbox, space::S4};

use super::ancestry::{Addresses, Origin};
use super::inbox::Inbox;
use super::steal_id::StealId;
use super::tokens::{Counted, JobToken, TokenCache};
use crate::exhaustion::StackExhausted;
use crate::forkjoin::queue::Item;
use crate::frames::CancelPtr;
use crate::panic::{PanicHandler, Payload, catch};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, Parker};
use crate::task::{CancelScope, PendingTask, TaskRef, Unbox, inline_or_pooled};
use crate::{stack, sys};

/// The part of a scope that all its threads share. It lives on the owner's stack.
pub(crate) type ScopeState = Counted<State>;
pub(crate) type ScopeToken = JobToken<State>;

pub(crate) struct State {
    /// The cancellation that the scope was opened under. The owner is inside it throughout.
    cancellation: CancelPtr,
    /// The owner's.
    origin: Origin,
    /// Most scopes use neither of these, and are spared their destructors.
    inbox: ManuallyDrop<Inbox<Job>>,
    first_panic: ManuallyDrop<Mutex<Option<Payload>>>,
    has_panicked: AtomicBool,
    /// A job has run out of stack, so the others would too. It is only a hint, so it is relaxed.
    is_exhausted: AtomicBool,
}

impl State {
    pub(crate) fn origin(&self) -> Origin {
        self.origin
    }

    pub(crate) fn inbox(&self) -> &Inbox<Job> {
        &self.inbox
    }

    /// Whether the running code is under the same cancellation as the scope.
    pub(crate) fn has_same_cancellation(&self) -> bool {
        CancelScope::current_ptr() == self.cancellation
    }

    #[inline]
    pub(crate) fn is_exhausted(&self) -> bool {
        self.is_exhausted.load(Ordering::Relaxed)
    }

    /// Keeps the first panic for the owner, and sends later ones to `handler`.
    #[cold]
    pub(crate) fn record_panic(&self, payload: Payload, handler: &PanicHandler) {
        if payload.is::<StackExhausted>() {
            self.is_exhausted.store(true, Ordering::Relaxed);
        }
        if self.has_panicked.swap(true, Ordering::Relaxed) {
            handler.report(payload);
        } else {
            *self.first_panic.lock() = Some(payload);
        }
    }

    /// The first panic, once every job has ended.
    #[inline]
    pub(crate) fn take_panic(&self) -> Option<Payload> {
        (self.has_panicked.load(Ordering::Relaxed)).then(|| self.first_panic.lock().take())?
    }
}

impl Drop for State {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn drop_fields(state: &mut State) {
            // SAFETY: neither is used again.
            unsafe {
                ManuallyDrop::drop(&mut state.inbox);
                ManuallyDrop::drop(&mut state.first_panic);
            }
        }
        if self.inbox.was_used() || self.has_panicked.load(Ordering::Relaxed) {
            drop_fields(self);
        }
    }
}

/// One thread's share in a scope: its cached tokens, and the jobs that it has queued.
pub(crate) struct ScopeShare<'a> {
    tokens: &'a TokenCache<State>,
    /// At least as many as the scope's jobs in this thread's current deque.
    queued: Cell<usize>,
    /// Copies of the state's fields, so that a job does not read the owner's cache lines. `is_exhausted`
    /// is refreshed after each panic and each fork.
    cancellation: CancelPtr,
    is_exhausted: Cell<bool>,
}

impl<'a> ScopeShare<'a> {
    /// Opens a scope, and calls `f` with the owner's share. The process is aborted if `f` unwinds, or
    /// returns before the scope [is done](Self::is_done).
    #[inline]
    pub(crate) fn open<R>(
        origin: Origin,
        owner: &Arc<Parker>,
        f: impl FnOnce(&ScopeShare<'_>) -> R,
    ) -> R {
        let state = State {
            cancellation: CancelScope::current_ptr(),
            origin,
            inbox: ManuallyDrop::new(Inbox::new()),
            has_panicked: AtomicBool::new(false),
            is_exhausted: AtomicBool::new(false),
            first_panic: ManuallyDrop::new(Mutex::new(None)),
        };
        Counted::with(state, owner, |tokens| f(&ScopeShare::new(tokens)))
    }

    /// Calls `f` with a share for a thread other than the owner.
    pub(crate) fn for_helper(token: &ScopeToken, f: impl FnOnce(&ScopeShare<'_>)) {
        token.with_cache(|tokens| f(&ScopeShare::new(tokens)));
    }

    #[inline]
    fn new(tokens: &'a TokenCache<State>) -> Self {
        Self {
            tokens,
            queued: Cell::new(0),
            cancellation: tokens.scope().cancellation,
            is_exhausted: Cell::new(tokens.scope().is_exhausted()),
        }
    }

    #[inline]
    pub(crate) fn scope(&self) -> &ScopeState {
        self.tokens.scope()
    }

    /// Calls `f` with a handle for spawning. Code that runs under `steal_id` spawns through this share.
    #[inline]
    pub(crate) fn with_handle<R>(
        &self,
        pool: &(dyn Any + Send + Sync),
        steal_id: Option<StealId>,
        f: impl FnOnce(&RawScope) -> R,
    ) -> R {
        f(&RawScope {
            pool: pool.into(),
            scope: self.scope().into(),
            share: NonNull::from(self).cast(),
            steal_id: steal_id.map_or(0, StealId::number),
        })
    }

    /// Runs `f` under the cancellation that the scope was opened under.
    pub(crate) fn under_scope_cancellation(&self, f: impl FnOnce()) {
        // SAFETY: the owner is inside that cancellation for as long as the scope is open.
        unsafe { CancelScope::enter_ptr(self.cancellation, f) }
    }

    #[inline]
    pub(crate) fn has_same_cancellation(&self) -> bool {
        CancelScope::current_ptr() == self.cancellation
    }

    /// A token for a job that is about to be pushed on this thread's current deque.
    #[inline(always)]
    pub(crate) fn token_for_push(&self) -> ScopeToken {
        self.note_pushed(1);
        self.tokens.take()
    }

    #[inline(always)]
    pub(crate) fn note_pushed(&self, jobs: usize) {
        self.queued.set(self.queued.get() + jobs);
    }

    #[inline(always)]
    pub(crate) fn note_popped(&self) {
        self.queued.set(self.queued.get().saturating_sub(1));
    }

    #[inline(always)]
    pub(crate) fn may_have_queued(&self) -> bool {
        self.queued.get() > 0
    }

    #[inline(always)]
    pub(crate) fn owns(&self, job: &Job) -> bool {
        job.token().is_some_and(|token| self.tokens.is_for(token))
    }

    #[inline(always)]
    fn put_back(&self, token: ScopeToken) {
        self.tokens.put_back(token);
    }

    /// Runs one of this scope's jobs, or skips it if another has run out of stack. `handle` is one that
    /// this share made.
    #[inline(always)]
    pub(crate) fn run(&self, mut job: Job, handle: &RawScope, handler: &PanicHandler) {
        match job {
            Job::Scoped(ScopeJob {
                ref token,
                ref mut body,
            }) if !self.is_exhausted.get() => {
                assert!(self.tokens.is_for(token) && handle.scope == self.scope().into());
                catch(|| body.call(handle))
                    .unwrap_or_else(|payload| self.record_panic(payload, handler));
                if let Job::Scoped(ScopeJob { token, body }) = job {
                    // It is inline and now empty, and dropping it would take a dynamic call.
                    mem::forget(body);
                    self.put_back(token);
                }
            }
            Job::Scoped(ScopeJob { token, body }) => {
                handler.discard(body);
                self.put_back(token);
            }
            Job::Fork(Fork { pending, token, .. }) => {
                if !self.is_exhausted.get() {
                    pending.task().run_part();
                    self.is_exhausted.set(self.scope().is_exhausted());
                }
                // A skipped fork's closure goes here, while the token still keeps its borrows alive.
                drop(pending);
                token.into_iter().for_each(|token| self.put_back(token));
            }
        }
    }

    #[cold]
    pub(crate) fn record_panic(&self, payload: Payload, handler: &PanicHandler) {
        self.scope().record_panic(payload, handler);
        self.is_exhausted.set(self.scope().is_exhausted());
    }

    /// For the owner: whether every job has ended.
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.tokens.is_last()
    }

    /// For the owner: asks to be unparked when every job has ended.
    pub(crate) fn prepare_to_wait(&self) {
        self.tokens.flush();
    }
}

/// A handle for spawning into a scope, without the public one's lifetime. Any thread may use it. It
/// is only ever lent out by the [`ScopeShare`] that it points at.
pub(crate) struct RawScope {
    /// The pool that the jobs run in, whose type belongs to a later layer.
    pool: NonNull<dyn Any + Send + Sync>,
    scope: NonNull<ScopeState>,
    share: NonNull<ScopeShare<'static>>,
    /// The number of the [`StealId`] under which `share` may be used, or zero.
    steal_id: u64,
}

// SAFETY: the pool and the scope's state are `Sync`. The share is not, but `share_at` gives it only to the thread
// that made this handle.
unsafe impl Sync for RawScope {}

impl RawScope {
    /// `P` is the type that the handle was made with.
    pub(crate) fn pool<P: Any>(&self) -> &P {
        // SAFETY: `with_handle` borrows the pool for as long as the handle exists.
        (unsafe { self.pool.as_ref() }.downcast_ref()).expect("all pools have one type")
    }

    #[inline]
    pub(crate) fn scope(&self) -> &ScopeState {
        // SAFETY: the share that lent this handle keeps the scope open.
        unsafe { self.scope.as_ref() }
    }

    /// The share behind this handle, if the handle was made for code that runs under `here`.
    #[inline(always)]
    pub(crate) fn share_at(&self, here: StealId) -> Option<&ScopeShare<'_>> {
        if here.number() != self.steal_id {
            return None;
        }
        // SAFETY: the share outlives this handle. A `StealId` cannot leave its thread, so an equal one
        // shows that we are on the share's thread.
        Some(unsafe { self.share.as_ref() })
    }
}

/// A scope job's closure, without its type. It is kept inline if it is small.
pub(crate) struct Body<'a>(SmallBox<dyn FnMut(&RawScope) + Send + 'a, S4>);

impl<'a> Body<'a> {
    #[inline(always)]
    pub(crate) fn new<F: FnOnce(&RawScope) + Send + 'a>(f: F) -> Self {
        inline_or_pooled!(f: Option<F>, S4, {
            let mut f = Some(f);
            Self(smallbox!(move |scope: &RawScope| {
                if let Some(f) = f.take() {
                    stack::with_room_if_large::<F, _>(|| Unbox::<F>::unbox(f)(scope));
                }
            }))
        })
    }

    /// Calls the closure, the first time.
    #[inline(always)]
    pub(crate) fn call(&mut self, scope: &RawScope) {
        (self.0)(scope);
    }
}

/// A closure that was spawned in a scope. It is called only with a handle of that scope.
pub(crate) struct ScopeJob {
    token: ScopeToken,
    body: Body<'static>,
}

impl ScopeJob {
    /// # Safety
    ///
    /// All that `body` borrows outlives the token's scope.
    #[inline(always)]
    pub(crate) unsafe fn new(token: ScopeToken, body: Body<'_>) -> Self {
        // SAFETY: only the lifetime changes. The token keeps the scope open until the body has gone.
        let body = unsafe { mem::transmute::<Body<'_>, Body<'static>>(body) };
        Self { token, body }
    }

    pub(crate) fn scope(&self) -> &ScopeState {
        self.token.scope()
    }
}

/// A forked `RecursiveTask`. In a scope it may borrow, so its token must outlive its closure. Only the
/// joiner may release the token first, because its handle borrows the scope.
pub(crate) struct Fork {
    pending: PendingTask,
    token: Option<ScopeToken>,
    /// The stack pointer at the fork, which is the same for all those that one loop makes.
    forked_at: usize,
}

impl Fork {
    /// A clone of the result must not be run once this fork has gone.
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        self.pending.task()
    }

    /// For the fork's joiner, which runs under `here` and has the fork's scope, if any, at hand.
    #[inline(always)]
    pub(crate) fn take_back(self, scope: Option<&RawScope>, here: StealId) -> PendingTask {
        if let Some(token) = self.token {
            match scope.expect("the fork has a scope").share_at(here) {
                Some(share) => {
                    share.note_popped();
                    share.put_back(token);
                }
                None => token.release(),
            }
        }
        self.pending
    }

    /// Drops the task, and returns the token for the caller to release.
    pub(crate) fn finish(self) -> Option<ScopeToken> {
        drop(self.pending);
        self.token
    }

    /// Panics if the fork is in a scope.
    pub(crate) fn into_unscoped(self) -> PendingTask {
        assert!(self.token.is_none());
        self.pending
    }
}

/// Work in a level's deque or in a scope's inbox. Whoever consumes it must release its token.
pub(crate) enum Job {
    Scoped(ScopeJob),
    Fork(Fork),
}

impl Job {
    #[inline(always)]
    pub(crate) fn fork(pending: PendingTask, token: Option<ScopeToken>) -> Self {
        Self::Fork(Fork {
            pending,
            token,
            forked_at: sys::stack::pointer(),
        })
    }

    #[inline]
    pub(crate) fn token(&self) -> Option<&ScopeToken> {
        match self {
            Self::Scoped(job) => Some(&job.token),
            Self::Fork(fork) => fork.token.as_ref(),
        }
    }

    #[inline]
    fn scope_address(&self) -> usize {
        self.token().map_or(0, |token| token.scope().address())
    }

    pub(crate) fn addresses(&self) -> Addresses {
        [self.id(), self.scope_address()]
    }

    /// The addresses that the job shares with any that are stolen in one batch with it.
    pub(crate) fn batch_addresses(&self) -> Addresses {
        [0, self.scope_address()]
    }
}

// SAFETY: the first three methods only read the job and its task's state.
unsafe impl Item for Job {
    /// A fork's address. Scope jobs are never taken back singly, so they have none.
    #[inline]
    fn id(&self) -> usize {
        match self {
            Self::Scoped(_) => 0,
            Self::Fork(Fork { pending, .. }) => pending.task().id().address(),
        }
    }

    /// Jobs of one scope, or forks from one loop. The forks of a recursion are not taken together: the
    /// oldest is large enough, and in an endless recursion each would have to run out of stack in turn.
    #[inline]
    fn batches_with(&self, other: &Self) -> bool {
        let forked_at = |job: &Self| match job {
            Self::Scoped(_) => None,
            Self::Fork(Fork { forked_at, .. }) => Some(*forked_at),
        };
        forked_at(self) == forked_at(other) && self.scope_address() == other.scope_address()
    }

    /// A fork that was claimed while it was queued.
    #[inline]
    fn is_stale(&self) -> bool {
        matches!(self, Self::Fork(Fork { pending, .. }) if pending.task().is_claimed())
    }

    fn discard(self) {
        if let Self::Fork(fork) = self {
            fork.finish().into_iter().for_each(ScopeToken::release);
        }
    }
}
