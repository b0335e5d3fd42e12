//! Scopes: any number of jobs that borrow, all of which end before the scope does.
//!
//! A job goes in the lane of the activation that its [`Scope`] handle was made for. From anywhere
//! else it is *posted* to the scope's inbox, and a task that empties the inbox is offered to both
//! the owner and the pool's idle workers.
#![expect(unsafe_code)]

mod shared;

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::{fmt, mem};

use shared::BLOCK;
pub(super) use shared::{Credit, Shared};
use smallbox::{SmallBox, smallbox, space::S4};

use super::job::Job;
use super::join::discard_and_resume;
use super::lineage::{Ancestry, Tag};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::{depth, entry, global};
use crate::erased::Erased;
use crate::frames::Context;
use crate::panic::{Payload, catch};
use crate::sync::Parker;
use crate::task::{Ambient, Inherited};

/// A job's closure, in place if it is small. Its real lifetime is the scope's.
pub(super) type Body = Borrowing<'static>;
type Borrowing<'scope> = SmallBox<dyn FnMut(&Scope<'scope>) + Send + 'scope, S4>;

/// Runs `f` with a [`Scope`] to spawn borrowing jobs in, and returns once they have all ended.
///
/// `f` runs on the calling thread, which then runs or helps with the scope's jobs and nothing else.
/// Inside a pool this uses that pool, and otherwise the global one.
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
    Runner::with_current(|runner| match runner {
        Some(runner) => scope_in(runner, f),
        None => scope_in_global_pool(f),
    })
}

#[inline]
fn scope_in<'scope, R>(runner: &Runner<'_>, f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    runner.with_headroom(|| run_scope(runner.scheduler, Some(runner), &runner.seat.parker, f))
}

#[cold]
fn scope_in_global_pool<'scope, R>(f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let (scheduler, mut f) = (global::scheduler(), Erased::new(f));
    let body: &mut dyn FnMut(&Scope<'scope>) = &mut |scope| f.call(scope);
    let opened = catch(|| match scheduler.config.dedicated {
        true => scope_from_outside(scheduler, body),
        false => entry::beside(scheduler, |runner| scope_in(runner, body)),
    });
    match opened {
        Ok(()) => f.into_result(),
        Err(payload) => discard_and_resume(f, payload),
    }
}

/// A scope whose owner stays where it is, and leaves all the jobs to the pool.
pub(super) fn scope_from_outside<'scope, R>(
    scheduler: &Scheduler,
    f: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    // One of the pool's own threads takes part after all, unless it can serve the pool while it
    // waits: there may be no spare to stand in for it.
    let must_take_part = !scheduler.config.dedicated && Runner::find(scheduler, |_| ()).is_some();
    // Being counted as running keeps the workers there for as long as the scope is.
    let Some(_running) = scheduler.stay_open().filter(|_| !must_take_part) else {
        return entry::beside(scheduler, |runner| scope_in(runner, f));
    };
    run_scope(scheduler, None, &entry::parker_for_elsewhere(), f)
}

/// `runner` is the caller's, if it is to take part.
#[inline]
fn run_scope<'scope, R>(
    scheduler: &Scheduler,
    runner: Option<&Runner<'_>>,
    parker: &Arc<Parker>,
    f: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    let (activation, depth) = runner.map_or((0, 0), |runner| {
        (runner.activation().id, runner.activation().depth)
    });
    // SAFETY: the references outlive this call, and nothing unwinds before the end of the wait. For
    // the same reason no job outlives what it borrows.
    let shared = unsafe { Shared::new(scheduler, parker, depth) };
    let scope = Scope::new(&shared, activation, BLOCK);
    let result = catch(|| f(&scope)).map_err(|payload| scope.record_panic(payload));
    if let Some(runner) = runner {
        scope.run_own_jobs(runner);
    }
    if !shared.is_done(scope.credits.get()) {
        shared.wait(runner, scope.credits.get(), !scope.ran_away.get());
    }
    match shared.take_panic() {
        None => result.expect("a panic is recorded"),
        Some(payload) => discard_and_resume(result, payload),
    }
}

/// Runs jobs that were taken from elsewhere, first to last, and all that they spawn here, except for
/// what is stolen in turn. `credit` is a spare one, which keeps the scope open until we have left.
pub(super) fn take_part(
    runner: &Runner<'_>,
    credit: Credit,
    ancestry: Ancestry,
    jobs: impl IntoIterator<Item = Job, IntoIter: DoubleEndedIterator>,
) {
    let held = runner.run_as(Tag::new([0, credit.scope_address()], ancestry), || {
        let scope = Scope::new(credit.shared(), runner.activation().id, 0);
        let mut jobs = jobs.into_iter();
        let first = jobs.next();
        for later in jobs.rev() {
            scope.queued.set(scope.queued.get() + 1);
            runner.push_job(later);
        }
        // SAFETY: the owner is inside the context for as long as our credit is out.
        unsafe {
            Ambient::enter_context(scope.context, || {
                first.into_iter().for_each(|job| scope.run(job));
                scope.run_own_jobs(runner);
            });
        }
        scope.credits.get()
    });
    credit.give_back_with(held);
}

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope`].
pub struct Scope<'scope> {
    shared: NonNull<Shared>,
    /// The activation that this handle was made for, or zero. Only code running in it, and the
    /// handle's maker, touch the cells.
    activation: usize,
    /// A copy of the shared one, whose cache line the owner keeps writing beside.
    context: Context,
    credits: Cell<usize>,
    /// A job met the recursion limit, so the others would too.
    ran_away: Cell<bool>,
    /// At least as many as the jobs that this handle has in the activation's lane.
    queued: Cell<usize>,
    /// Invariant, or a job could borrow something that dies before the scope ends.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: the cells are used only after checking for the activation, which is on one thread. For
// the rest see `Credit`.
unsafe impl Sync for Scope<'_> {}

impl<'scope> Scope<'scope> {
    #[inline]
    fn new(shared: &Shared, activation: usize, credits: usize) -> Self {
        Self {
            shared: shared.into(),
            context: shared.context,
            ran_away: Cell::new(false),
            activation,
            credits: Cell::new(credits),
            queued: Cell::new(0),
            lifetime: PhantomData,
        }
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: a handle is on the stack of the owner, or of a thread that holds a credit.
        unsafe { self.shared.as_ref() }
    }

    /// The handle without its lifetime, for a [`Forked`](super::Forked), which spawns nothing.
    #[inline]
    pub(super) fn for_joining(&self) -> &Scope<'static> {
        // SAFETY: only a phantom lifetime changes.
        unsafe { &*ptr::from_ref(self).cast() }
    }

    /// Spawns a job, which gets a handle of its own for spawning more.
    ///
    /// The owner runs the newest job first, and thieves take the oldest.
    #[inline]
    pub fn spawn(&self, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let body = erase_once(f);
        Runner::with_current(|runner| {
            let plain = runner.is_some_and(|runner| !runner.carries() && self.is_home(runner))
                && Ambient::current_context() == self.context;
            let body = if plain {
                body
            } else {
                self.with_spawners_context(body)
            };
            self.submit(runner, |credit| Self::job(credit, body));
        });
    }

    pub(super) fn spawn_on(&self, index: usize, f: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let queue = self.shared().scheduler().queue_of(index);
        let body = self.with_spawners_context(erase_once(f));
        self.shared()
            .send(Self::job(self.new_credit(), body), queue);
    }

    #[inline]
    fn job(credit: Credit, body: Borrowing<'scope>) -> Job {
        // SAFETY: only the lifetime changes, and the credit makes the scope outlast the job.
        let body = unsafe { mem::transmute::<Borrowing<'scope>, Body>(body) };
        Job::Spawned { credit, body }
    }

    fn new_credit(&self) -> Credit {
        self.shared().take_credits(1);
        Credit(self.shared)
    }

    /// Adds the spawner's cancellation and context, where they are not the scope's own.
    #[cold]
    fn with_spawners_context(&self, mut body: Borrowing<'scope>) -> Borrowing<'scope> {
        let carried = self.shared().scheduler().capture();
        let differs = Ambient::current_context() != self.context;
        let inherited = if differs {
            Inherited::capture()
        } else {
            Inherited::default()
        };
        if carried.is_empty() && inherited.is_empty() {
            return body;
        }
        let mut carried = Some(carried);
        erase(move |scope| {
            carried
                .take()
                .unwrap_or_default()
                .run(|| Ambient::with_inherited(&inherited, || body(scope)));
        })
    }

    #[inline]
    fn is_home(&self, runner: &Runner<'_>) -> bool {
        runner.activation().id == self.activation
    }

    /// Queues the job that `make` builds around a credit. `runner` is the calling thread's.
    #[inline]
    pub(super) fn submit(&self, runner: Option<&Runner<'_>>, make: impl FnOnce(Credit) -> Job) {
        let Some(runner) = runner.filter(|runner| self.is_home(runner)) else {
            return self.shared().post(make(self.new_credit()));
        };
        if self.credits.get() == 0 {
            self.shared().take_credits(BLOCK);
            self.credits.set(BLOCK);
        }
        self.credits.set(self.credits.get() - 1);
        self.queued.set(self.queued.get() + 1);
        runner.push_job(make(Credit(self.shared)));
    }

    /// Takes back the credit of a job that `runner` has popped from its lane, if it is this handle's.
    #[inline]
    pub(super) fn redeem(&self, runner: &Runner<'_>, credit: Credit) -> Result<(), Credit> {
        if credit.0 != self.shared || !self.is_home(runner) {
            return Err(credit);
        }
        self.credits.set(self.credits.get() + 1);
        self.queued.set(self.queued.get().saturating_sub(1));
        Ok(())
    }

    /// Runs this handle's jobs, newest first.
    ///
    /// Thieves take the oldest first, so while any of ours is unaccounted for, whatever else we pop
    /// is newer and lies on top of it.
    #[inline]
    fn run_own_jobs(&self, runner: &Runner<'_>) {
        while self.queued.get() > 0
            && let Some(job) = runner.activation().lane.jobs.pop()
        {
            if job.credit().is_none_or(|credit| credit.0 != self.shared) {
                runner.set_aside(job);
                continue;
            }
            self.queued.set(self.queued.get() - 1);
            self.run(job);
        }
    }

    /// Runs one of the scope's jobs, and keeps its credit.
    #[inline]
    fn run(&self, job: Job) {
        match job {
            Job::Spawned { body, .. } => self.run_body(body),
            Job::Forked { ticket, .. } => _ = ticket.task().run_part(),
        }
        self.credits.set(self.credits.get() + 1);
    }

    #[inline]
    fn run_body(&self, body: Body) {
        // SAFETY: this undoes the change in `job`. All of a scope's handles have one lifetime, or
        // else never reach user code under any other.
        let mut body = unsafe { mem::transmute::<Body, Borrowing<'scope>>(body) };
        catch(move || {
            if !self.ran_away.get() {
                body(self)
            }
        })
        .unwrap_or_else(|payload| self.record_panic(payload));
    }

    #[cold]
    fn record_panic(&self, payload: Payload) {
        self.ran_away
            .set(self.ran_away.get() || depth::is_exhaustion(&payload));
        self.shared().record_panic(payload);
    }
}

#[inline]
fn erase<'scope>(body: impl FnMut(&Scope<'scope>) + Send + 'scope) -> Borrowing<'scope> {
    smallbox!(body)
}

#[inline]
fn erase_once<'scope>(f: impl FnOnce(&Scope<'scope>) + Send + 'scope) -> Borrowing<'scope> {
    let mut f = Some(f);
    erase(move |scope| f.take().into_iter().for_each(|f| f(scope)))
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
