//! One thread's part in a scope: the credits that it holds, and the jobs that it has queued.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::body::Body;
use super::shared::{BLOCK, ScopeToken, Shared};
use crate::forkjoin::job::ancestry::{Ancestry, Label};
use crate::forkjoin::queue::the_deque::{NOWHERE, Position};
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::discard::discard_and_resume;
use crate::forkjoin::worker::execute::Job;
use crate::frames::Context;
use crate::panic::{Payload, abort_on_unwind, catch};
use crate::sync::Parker;
use crate::task::{Ambient, Inherited};

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope`](crate::scope()).
pub struct Scope<'scope> {
    shared: NonNull<Shared>,
    /// The activation that this handle was made for, or zero. Only code running in it, and the
    /// handle's maker, touch the cells.
    activation: usize,
    /// A copy of the shared one, whose cache line the owner keeps writing beside.
    context: Context,
    /// Likewise, and brought up to date after each panic and each fork.
    is_exhausted: Cell<bool>,
    credits: Cell<usize>,
    /// At least as many as the jobs that this handle has in the activation's lane.
    queued: Cell<usize>,
    /// Invariant, or a job could borrow something that dies before the scope ends.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: the cells are used only after checking for the activation, which is on one thread. For
// the rest see `ScopeToken`.
unsafe impl Sync for Scope<'_> {}

/// Runs jobs that were taken from elsewhere, first to last, and all that they spawn here, except for
/// what is stolen in turn or left when the thread has had `enough`. `credit` is a spare one, which
/// keeps the scope open until we have left.
pub(in crate::forkjoin) fn take_part(
    cx: &WorkerContext<'_>,
    credit: ScopeToken,
    ancestry: Ancestry,
    first: Job,
    more: Vec<Job>,
    enough: &dyn Fn() -> bool,
) {
    let held = cx.run_as(Label::new([0, credit.scope_address()], ancestry), || {
        let scope = Scope::new(credit.shared(), cx.activation().id, 0);
        scope.queued.set(more.len());
        for later in more.into_iter().rev() {
            cx.push_job(later);
        }
        // SAFETY: the owner is inside the context for as long as our credit is out.
        unsafe {
            Ambient::enter_context(scope.context, || {
                scope.run(first);
                scope.run_own_jobs(cx, enough);
            });
        }
        scope.credits.get()
    });
    credit.give_back_with(held);
}

impl<'scope> Scope<'scope> {
    #[inline]
    fn new(shared: &Shared, activation: usize, credits: usize) -> Self {
        Self {
            shared: shared.into(),
            context: shared.context,
            is_exhausted: Cell::new(shared.is_exhausted()),
            activation,
            credits: Cell::new(credits),
            queued: Cell::new(0),
            lifetime: PhantomData,
        }
    }

    /// The owner's part, from start to end. `cx` is the caller's, if it is to run jobs.
    #[inline]
    pub(super) fn open<R>(
        scheduler: &Registry,
        cx: Option<&WorkerContext<'_>>,
        parker: &Arc<Parker>,
        f: impl FnOnce(&Self) -> R,
    ) -> R {
        let (activation, depth) =
            cx.map_or((0, 0), |cx| (cx.activation().id, cx.activation().depth));
        // SAFETY: the references outlive this call, and nothing unwinds before the end of the wait.
        // For the same reason no job outlives what it borrows.
        let shared = unsafe { Shared::new(scheduler, parker, depth) };
        let scope = Self::new(&shared, activation, BLOCK);
        let result = catch(|| f(&scope)).map_err(|payload| scope.record_panic(payload));
        abort_on_unwind(|| {
            if let Some(cx) = cx {
                scope.run_own_jobs(cx, || false);
            }
            if !shared.is_done(scope.credits.get()) {
                shared.wait(cx, scope.credits.get());
            }
        });
        match shared.take_panic() {
            None => result.expect("a panic is recorded"),
            Some(payload) => discard_and_resume(result, payload),
        }
    }

    #[inline]
    pub(in crate::forkjoin) fn shared(&self) -> &Shared {
        // SAFETY: a handle is on the stack of the owner, or of a thread that holds a credit.
        unsafe { self.shared.as_ref() }
    }

    /// # Safety
    ///
    /// Whatever is spawned through the result outlives the scope.
    #[inline]
    pub(in crate::forkjoin) unsafe fn for_any_lifetime<'other>(&self) -> &Scope<'other> {
        // SAFETY: only a phantom lifetime changes.
        unsafe { &*ptr::from_ref(self).cast() }
    }

    /// Spawns a job, which gets a handle of its own for spawning more.
    ///
    /// The owner runs the newest job first, and thieves take the oldest.
    #[inline]
    pub fn spawn(&self, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        WorkerContext::with_current(
            #[inline(always)]
            |cx| match cx {
                Some(cx)
                    if self.is_home(cx)
                        && !cx.carries()
                        && Ambient::current_context() == self.context =>
                {
                    // Erasing comes last, so that the closure is written straight into its slot.
                    self.push(cx, |credit| Job::Spawned {
                        credit,
                        body: self.erase(f),
                    });
                }
                _ => self.spawn_from_elsewhere(cx, self.erase(f)),
            },
        );
    }

    #[cold]
    fn spawn_from_elsewhere(&self, cx: Option<&WorkerContext<'_>>, body: Body) {
        let body = self.with_spawners_context(body);
        self.submit(cx, |credit| Job::Spawned { credit, body });
    }

    pub(in crate::forkjoin) fn spawn_on(
        &self,
        index: usize,
        f: impl FnOnce(&Scope<'scope>) + Send + 'scope,
    ) {
        let shared = self.shared();
        let queue = shared.scheduler().queue_of(index);
        let body = self.with_spawners_context(self.erase(f));
        let credit = shared.new_credit();
        shared.send(Job::Spawned { credit, body }, queue);
    }

    /// The result must go in one of this scope's jobs.
    #[inline(always)]
    fn erase(&self, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) -> Body {
        // SAFETY: the job's credit makes the scope outlast it.
        unsafe { Body::new(f) }
    }

    /// Adds the spawner's cancellation and context, where they are not the scope's own.
    fn with_spawners_context(&self, body: Body) -> Body {
        let carried = self.shared().scheduler().capture();
        let inherited = if Ambient::current_context() == self.context {
            Inherited::default()
        } else {
            Inherited::capture()
        };
        if carried.is_empty() && inherited.is_empty() {
            return body;
        }
        self.erase(move |scope| {
            // SAFETY: both bodies are this scope's.
            carried.run(|| Ambient::with_inherited(&inherited, || unsafe { body.run(scope) }));
        })
    }

    #[inline]
    fn is_home(&self, cx: &WorkerContext<'_>) -> bool {
        cx.activation().id == self.activation
    }

    /// Queues the job that `make` builds around a credit. `cx` is the calling thread's.
    #[inline(always)]
    pub(in crate::forkjoin) fn submit(
        &self,
        cx: Option<&WorkerContext<'_>>,
        make: impl FnOnce(ScopeToken) -> Job,
    ) -> Position {
        match cx {
            Some(cx) if self.is_home(cx) => self.push(cx, make),
            _ => {
                self.shared().post(make(self.shared().new_credit()));
                NOWHERE
            }
        }
    }

    /// `cx` is at home.
    #[inline(always)]
    fn push(&self, cx: &WorkerContext<'_>, make: impl FnOnce(ScopeToken) -> Job) -> Position {
        if self.credits.get() == 0 {
            self.shared().take_credits(BLOCK);
            self.credits.set(BLOCK);
        }
        self.credits.set(self.credits.get() - 1);
        self.queued.set(self.queued.get() + 1);
        cx.push_job(make(ScopeToken(self.shared)))
    }

    /// Takes back the credit of one of this scope's jobs, which `cx` has taken from its lane.
    #[inline]
    pub(in crate::forkjoin) fn redeem(&self, cx: &WorkerContext<'_>, credit: ScopeToken) {
        if credit.0 != self.shared || !self.is_home(cx) {
            return credit.give_back();
        }
        self.credits.set(self.credits.get() + 1);
        self.queued.set(self.queued.get().saturating_sub(1));
    }

    /// Runs this handle's jobs, newest first.
    ///
    /// Thieves take the oldest first, so while any of ours is unaccounted for, whatever else we pop
    /// is newer and lies on top of it.
    #[inline]
    fn run_own_jobs(&self, cx: &WorkerContext<'_>, enough: impl Fn() -> bool) {
        while self.queued.get() > 0
            && !enough()
            && let Some(job) = cx.activation().lane.jobs.pop()
        {
            if job.credit().is_none_or(|credit| credit.0 != self.shared) {
                cx.set_aside(job);
                continue;
            }
            self.queued.set(self.queued.get() - 1);
            self.run(job);
        }
    }

    /// Runs one of the scope's jobs, and keeps its credit.
    #[inline(always)]
    fn run(&self, job: Job) {
        match job {
            Job::Spawned { body, .. } => catch(move || {
                if !self.is_exhausted.get() {
                    // SAFETY: the job is this scope's.
                    unsafe { body.run(self) };
                }
            })
            .unwrap_or_else(|payload| self.record_panic(payload)),
            Job::Forked { ticket, .. } => {
                // Otherwise dropping the ticket skips the fork.
                if !self.is_exhausted.get() {
                    ticket.task().run_part();
                    self.is_exhausted.set(self.shared().is_exhausted());
                }
            }
        }
        self.credits.set(self.credits.get() + 1);
    }

    #[cold]
    fn record_panic(&self, payload: Payload) {
        self.shared().record_panic(payload);
        self.is_exhausted.set(self.shared().is_exhausted());
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
