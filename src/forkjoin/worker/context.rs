//! One thread's state in one pool, and how running code finds it.
//!
//! A job may call into another pool, so a thread can have several contexts. They nest like the calls
//! that made them. One is *current*, and the free functions use its pool.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::local::LocalQueue;
use super::permit::HeldPermit;
use crate::activity::Activity;
use crate::forkjoin::base::Event;
use crate::forkjoin::registry::{KeepAlive, OwnedQueue, Registry};
use crate::panic::PanicHandler;
use crate::sync::const_thread_local;
use crate::task::{self, BlockingHook, CapturedContext};
use crate::{frames, stack};

// Neither has a destructor, so the library works inside other thread-locals' destructors.
const_thread_local! {
    /// Null, or the context that the innermost `make_current` on this thread borrows.
    static CURRENT: Cell<*const WorkerContext<'static>> = Cell::new(ptr::null());
    /// Null, or the newest of this thread's contexts, from which `older` leads to the rest.
    static NEWEST: Cell<*const WorkerContext<'static>> = Cell::new(ptr::null());
}

/// What a thread is to its pool. The number is a worker's index, which is also its permit's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A guest or a spare, which borrows a work queue and runs on any permit.
    GuestOrSpare,
    Worker(usize),
    /// A worker of a [dedicated](super::dedicated) pool.
    Dedicated(usize),
    /// Likewise, on a thread that has other things to do.
    Adopted(usize),
}

impl Role {
    #[inline]
    pub(crate) fn worker_index(self) -> Option<usize> {
        match self {
            Self::Worker(index) => Some(index),
            other => other.dedicated_index(),
        }
    }

    #[inline]
    pub(crate) fn dedicated_index(self) -> Option<usize> {
        match self {
            Self::Dedicated(index) | Self::Adopted(index) => Some(index),
            Self::GuestOrSpare | Self::Worker(_) => None,
        }
    }
}

pub(crate) struct WorkerContext<'a> {
    registry: &'a Registry,
    role: Role,
    local: LocalQueue<'a>,
    permit: HeldPermit<'a>,
    /// Whether forks must capture the user's thread-local context.
    propagates: Cell<bool>,
    /// That of the [task](crate::forkjoin::job::QueuedTask::Spawned) which the thread started last.
    generation: Cell<u8>,
    older: *const WorkerContext<'static>,
}

impl<'a> WorkerContext<'a> {
    #[inline]
    fn new(registry: &'a Registry, owned: &'a OwnedQueue<'_>, role: Role) -> Self {
        let queue = owned.queue();
        // SAFETY: no other thread can own the queue while `owned` exists, and it outlives the context.
        let frames = unsafe { queue.frames().owner() };
        Self {
            registry,
            role,
            local: LocalQueue::new(registry, queue, owned.ends(), frames),
            permit: HeldPermit::new(registry, queue.progress(), role.worker_index()),
            propagates: Cell::new(false),
            generation: Cell::new(0),
            older: NEWEST.with(Cell::get),
        }
    }

    /// Calls `f` with a new context, which is current meanwhile.
    pub(crate) fn enter<R>(
        registry: &Registry,
        owned: OwnedQueue<'_>,
        role: Role,
        f: impl FnOnce(&WorkerContext<'_>) -> R,
    ) -> R {
        let cx = WorkerContext::new(registry, &owned, role);
        NEWEST.with(|newest| newest.set(ptr::from_ref(&cx).cast()));
        scopeguard::defer! { NEWEST.with(|newest| newest.set(cx.older)); }
        cx.make_current(|| f(&cx))
    }

    /// Makes the calling thread worker `index` for the rest of its life.
    ///
    /// # Panics
    ///
    /// If the thread is in a pool already.
    pub(super) fn enter_for_good(
        registry: &'static Registry,
        index: usize,
    ) -> &'static WorkerContext<'static> {
        let is_outside = CURRENT.with(Cell::get).is_null();
        assert!(is_outside, "forkweave: the thread is in a pool already");
        let owned = Box::leak(Box::new(registry.queues().own_as_worker(index)));
        let cx = WorkerContext::new(registry, owned, Role::Adopted(index));
        let cx: &WorkerContext<'_> = Box::leak(Box::new(cx));
        NEWEST.with(|newest| newest.set(cx));
        CURRENT.with(|current| current.set(cx));
        // SAFETY: it is the current context's stack.
        unsafe { frames::attach_for_good(cx.local.frames()) };
        frames::set_floor(stack::floor());
        registry.stack_limit().apply_for_good();
        cx
    }

    /// Runs `f` with this as the thread's current context.
    pub(crate) fn make_current<R>(&self, f: impl FnOnce() -> R) -> R {
        let outer = CURRENT.with(|current| current.replace(ptr::from_ref(self).cast()));
        let lender: BlockingHook = lend_current;
        let outer_hook = task::replace_blocking_hook(Some(lender));
        scopeguard::defer! {
            CURRENT.with(|current| current.set(outer));
            task::replace_blocking_hook(outer_hook);
            // If `f` came back to the outer pool on another stack segment, it moved that pool's floor.
            frames::set_floor(stack::floor());
        }
        let run = || {
            frames::divert_joins(self.propagates());
            frames::set_floor(stack::floor());
            self.registry.stack_limit().apply(f)
        };
        // SAFETY: it is the current context's stack.
        unsafe { frames::attach(self.local.frames(), run) }
    }

    #[inline(always)]
    pub(crate) fn with_current<R>(f: impl FnOnce(Option<&WorkerContext<'_>>) -> R) -> R {
        // SAFETY: `CURRENT` is null or outlives this call. `f` must accept any lifetimes, so it can
        // neither keep the reference nor store a shorter-lived one in the context.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// Calls `f` with the current context, if that is in `registry`'s pool.
    #[inline(always)]
    pub(crate) fn with_current_in<R>(
        registry: &Registry,
        f: impl FnOnce(Option<&WorkerContext<'_>>) -> R,
    ) -> R {
        Self::with_current(|cx| f(cx.filter(|cx| ptr::eq(cx.registry, registry))))
    }

    /// For code that can be reached only inside a pool.
    #[inline]
    pub(crate) fn expect_current<R>(f: impl FnOnce(&WorkerContext<'_>) -> R) -> R {
        Self::with_current(|cx| f(cx.expect("the thread is in a pool")))
    }

    /// Calls `f` with this thread's newest context whose pool `is_wanted`, current or not.
    pub(crate) fn find<R>(
        is_wanted: impl Fn(&Registry) -> bool,
        f: impl FnOnce(&WorkerContext<'_>) -> R,
    ) -> Option<R> {
        let mut next = NEWEST.with(Cell::get);
        // SAFETY: each context outlives those that were made after it. Otherwise as in `with_current`.
        while let Some(cx) = unsafe { next.as_ref() } {
            if is_wanted(cx.registry) {
                return Some(f(cx));
            }
            next = cx.older;
        }
        None
    }

    /// Whether this thread is in `registry`'s pool, or has called another pool from there.
    pub(crate) fn has_entered(registry: &Registry) -> bool {
        Self::find(|entered| ptr::eq(entered, registry), |_| ()).is_some()
    }

    #[inline(always)]
    pub(crate) fn registry(&self) -> &'a Registry {
        self.registry
    }

    #[inline(always)]
    pub(crate) fn role(&self) -> Role {
        self.role
    }

    #[inline(always)]
    pub(crate) fn local(&self) -> &LocalQueue<'a> {
        &self.local
    }

    #[inline(always)]
    pub(crate) fn permit(&self) -> &HeldPermit<'a> {
        &self.permit
    }

    /// The pool's, behind a reference count that only this thread writes.
    #[inline]
    pub(crate) fn panic_handler(&self) -> &'a PanicHandler {
        self.local.ends().panic_handler()
    }

    #[inline]
    pub(crate) fn generation(&self) -> u8 {
        self.generation.get()
    }

    pub(super) fn set_generation(&self, generation: u8) {
        self.generation.set(generation);
    }

    /// For a job that is about to block. Returns false if the thread has no permit that it may lend.
    pub(crate) fn lend_permit(&self) -> bool {
        let can_lend = self.permit.can_lend();
        if can_lend {
            // With no private frames, the pool can tell whether there is work to start a spare for.
            self.local.publish_all();
            self.registry.injector().note_lent();
            self.permit.lend();
        }
        can_lend
    }

    /// Undoes [`lend_permit`](Self::lend_permit). Returns false if there was nothing to undo.
    pub(crate) fn resume_permit(&self) -> bool {
        let was_lent = self.permit.resume();
        if was_lent {
            self.registry.injector().note_resumed();
        }
        was_lent
    }

    /// If the permit is promised, hands it to the waiter now. This thread cannot stop in the middle of its
    /// job, so it then oversubscribes that permit.
    pub(super) fn keep_promise_and_go_on(&self) {
        if self.permit.is_promised() {
            self.permit.lend();
            self.permit.resume();
        }
    }

    /// Shutdown does not wait for an adopted worker, so one must keep the pool alive whenever it has
    /// tasks in hand. Any other thread that has some is counted as active already.
    #[inline]
    pub(super) fn keep_alive_if_adopted(&self) -> Option<KeepAlive<'a>> {
        matches!(self.role, Role::Adopted(_)).then(|| self.registry.keep_alive())?
    }

    #[inline]
    pub(crate) fn propagates(&self) -> bool {
        self.propagates.get()
    }

    /// Comes between jobs, since setting a `tracing` subscriber changes the answer.
    #[inline]
    pub(super) fn refresh_propagation(&self) {
        let propagates = self.registry.config().propagators.is_active();
        if self.propagates.replace(propagates) != propagates {
            frames::divert_joins(propagates);
        }
    }

    /// The user's thread-local context, for a fork.
    #[inline]
    pub(crate) fn capture(&self) -> CapturedContext {
        match self.propagates() {
            true => capture_context(self.registry),
            false => CapturedContext::default(),
        }
    }

    /// Notes that the thread is starting so many tasks or stolen jobs.
    #[inline]
    pub(super) fn note_start(&self, jobs: usize) {
        self.local.queue().progress().note_start();
        self.count(Event::Task, jobs);
    }

    /// Adds to the statistics of the thread's permit.
    #[inline]
    pub(super) fn count(&self, event: Event, times: usize) {
        let index = self.permit.index().or(self.role.worker_index());
        if let Some(index) = index.filter(|_| times > 0) {
            self.registry.permits().counters(index).add(event, times);
        }
    }
}

/// The calling thread's thread-local context, for work that will run in `registry`'s pool.
#[inline]
pub(crate) fn capture_context(registry: &Registry) -> CapturedContext {
    let propagators = &registry.config().propagators;
    if !propagators.is_active() {
        return CapturedContext::default();
    }
    WorkerContext::with_current_in(registry, |cx| match cx {
        Some(cx) => (cx.local.ends().propagators(propagators)).capture(cx.panic_handler()),
        None => propagators.capture(registry.panic_handler()),
    })
}

/// Whether the calling thread is running part of a recursion that has run out of stack elsewhere.
pub(crate) fn is_in_runaway() -> bool {
    WorkerContext::with_current(|cx| {
        cx.is_some_and(|cx| {
            let mut runaways = cx.registry.runaways().to_vec().into_iter();
            runaways.any(|runaway| cx.local.queue().is_forking_for(runaway))
        })
    })
}

/// The [`BlockingHook`] of a thread that is in a pool.
fn lend_current(wait: &mut dyn FnMut()) {
    WorkerContext::with_current(|cx| {
        let lender = cx.filter(|cx| cx.lend_permit());
        scopeguard::defer! { lender.inspect(|cx| _ = cx.resume_permit()); }
        Activity::Blocked.during(wait);
    });
}
