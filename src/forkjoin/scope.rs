//! Scopes: any number of jobs that borrow, all of which end before the scope does.
//!
//! # Counting without sharing
//!
//! A scope's `credits` counts its unfinished jobs, plus the credits that threads hold in hand.
//! Spawning turns one of the thread's credits into a job, and finishing a job turns it back, both
//! without touching the shared count. A thread takes credits in blocks and gives back all that it
//! holds when it leaves, with release. The count can only fall to what the owner holds once every
//! job has ended, and the owner reads it with acquire.
//!
//! # Where jobs wait
//!
//! A job goes in the lane of the activation that its [`Scope`] handle was made for. From anywhere
//! else it is *posted*: wrapped in a task that is in both the scope's inbox, where the owner finds
//! it, and the injector, where idle workers do.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::{fmt, mem};

use smallbox::{SmallBox, smallbox, space::S4};

use super::entry;
use super::injector::Priority;
use super::job::{Entry, Job};
use super::join::discard_and_resume;
use super::lineage::{Ancestry, Tag};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::seat::Seat;
use super::spawn::TaskOwner;
use crate::frames::Context;
use crate::panic::{Payload, catch};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::task::{self, Ambient, Inherited, Ticket};

/// How many credits a thread takes at a time.
const BLOCK: usize = 1024;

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
    entry::in_current_pool(|runner| runner.with_headroom(|| run_scope(runner, f)))
}

#[inline]
fn run_scope<'scope, R>(runner: &Runner<'_>, f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let shared = Shared {
        credits: AtomicUsize::new(BLOCK),
        scheduler: runner.scheduler.into(),
        owner: runner.seat.into(),
        context: Ambient::current_context(),
        depth: runner.activation().depth,
        has_mail: AtomicBool::new(false),
        panicked: AtomicBool::new(false),
        rare: Mutex::default(),
    };
    let scope = Scope::new(NonNull::from(&shared), runner, BLOCK);
    let result = catch(|| f(&scope)).map_err(|payload| shared.record_panic(payload));
    // Nothing from here to the end of the wait unwinds, so no job outlives what it borrows.
    scope.run_own_jobs(runner);
    if shared.credits.load(Ordering::Acquire) != scope.credits.get() {
        shared.wait(runner, scope.credits.get());
    }
    match result {
        Ok(value) if !shared.panicked.load(Ordering::Relaxed) => value,
        unread => {
            let payload = shared.rare.lock().panic.take();
            discard_and_resume(unread, payload.expect("a panic was recorded"))
        }
    }
}

/// The part of a scope that all its threads share. It lives on the owner's stack.
pub(super) struct Shared {
    credits: AtomicUsize,
    /// Both outlive the scope, whose owner is running in them.
    scheduler: NonNull<Scheduler>,
    owner: NonNull<Seat>,
    context: Context,
    depth: usize,
    /// Whether the inbox is not empty. Written under the lock.
    has_mail: AtomicBool,
    panicked: AtomicBool,
    rare: Mutex<Rare>,
}

#[derive(Default)]
struct Rare {
    inbox: Vec<Ticket>,
    panic: Option<Payload>,
}

impl Shared {
    pub(super) fn scheduler(&self) -> &Scheduler {
        // SAFETY: see the field.
        unsafe { self.scheduler.as_ref() }
    }

    #[cold]
    pub(super) fn record_panic(&self, payload: Payload) {
        if self.panicked.swap(true, Ordering::Relaxed) {
            self.scheduler().config.thread.panic_handler.report(payload);
        } else {
            self.rare.lock().panic = Some(payload);
        }
    }

    /// Gives back the owner's credits, and helps until no others are left.
    #[cold]
    fn wait(&self, runner: &Runner<'_>, held: usize) {
        self.credits.fetch_sub(held, Ordering::Release);
        let finished = || self.credits.load(Ordering::Acquire) == 0;
        while !finished() {
            let address = ptr::from_ref(self).addr();
            runner.wait_for(
                Some(address),
                &|| finished() || self.has_mail.load(Ordering::Relaxed),
                &|parker| parker.park(),
            );
            while let Some(ticket) = self.take_mail() {
                ticket.task().run_part();
            }
        }
    }

    fn take_mail(&self) -> Option<Ticket> {
        let mut rare = self
            .has_mail
            .load(Ordering::Relaxed)
            .then(|| self.rare.lock())?;
        let ticket = rare.inbox.pop();
        self.has_mail
            .store(!rare.inbox.is_empty(), Ordering::Relaxed);
        ticket
    }
}

/// A job's credit in a scope, which keeps the scope alive until it is given back.
pub(super) struct ScopeRef(NonNull<Shared>);

// SAFETY: `Shared` is used only through atomics and a mutex, and what it points at is `Sync`.
unsafe impl Send for ScopeRef {}

impl ScopeRef {
    fn shared(&self) -> &Shared {
        // SAFETY: the owner cannot leave the scope while this credit is out.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn address(&self) -> usize {
        self.0.addr().get()
    }

    /// Gives the credit back.
    pub(super) fn finish(self) {
        self.finish_with(0);
    }

    /// The caller is running in the scope's pool, and holds `more` credits besides.
    fn finish_with(self, more: usize) {
        // SAFETY: the scope is alive up to the subtraction, which borrows nothing but the atomic.
        // The seat belongs to the pool, and so outlives the caller's stay.
        let (credits, owner) =
            unsafe { (&(*self.0.as_ptr()).credits, self.shared().owner.as_ref()) };
        if credits.fetch_sub(1 + more, Ordering::Release) == 1 + more {
            owner.parker.unpark();
        }
    }

    /// Runs a job that was taken from elsewhere, and all that it spawns here and nobody steals.
    pub(super) fn take_part(self, runner: &Runner<'_>, tag: Tag, body: Body) {
        let held = runner.run_as(tag, || {
            let scope = Scope::new(self.0, runner, 0);
            // SAFETY: the owner is inside the context for as long as our credit is out.
            unsafe {
                Ambient::enter_context(self.shared().context, || {
                    scope.run_body(body);
                    scope.run_own_jobs(runner);
                });
            }
            scope.credits.get()
        });
        self.finish_with(held);
    }

    /// Puts a scope's job where both its owner and idle workers will find it.
    pub(super) fn post(job: Job) {
        let scope = job.scope().expect("only a scope's jobs are posted");
        // The job may be run at once, and we have yet to finish with the scope.
        scope.shared().credits.fetch_add(1, Ordering::Relaxed);
        let scope = Self(scope.0);
        let (shared, depth) = (scope.shared(), scope.shared().depth);
        let scheduler = shared.scheduler.as_ptr();
        // SAFETY: our credit keeps the scope, and so its pool, alive.
        let (scheduler, owner) = unsafe { (&*scheduler, shared.owner.as_ref()) };

        let run =
            move || entry::with_runner(|runner| runner.run_job(job, Ancestry::unknown(depth + 1)));
        let (ticket, _) = task::new(run, TaskOwner::new(scheduler), Inherited::default());
        if let Some(slot) = scheduler.injector.admit_continuation() {
            scheduler.inject(slot, Entry::Part(ticket.task().ticket()), Priority::Normal);
        }
        let mut rare = shared.rare.lock();
        if rare.inbox.len() == rare.inbox.capacity() {
            rare.inbox.retain(|ticket| !ticket.task().is_claimed());
            let live = rare.inbox.len();
            rare.inbox.reserve(live);
        }
        rare.inbox.push(ticket);
        shared.has_mail.store(true, Ordering::Relaxed);
        drop(rare);
        // We may be outside the pool, so the seat must not be touched once the credit is back.
        let parker = std::sync::Arc::clone(&owner.parker);
        // SAFETY: as in `finish_with`.
        unsafe { &(*scope.0.as_ptr()).credits }.fetch_sub(1, Ordering::Release);
        parker.unpark();
    }
}

/// Spawns jobs that may borrow anything that outlives `'scope`. See [`scope`].
pub struct Scope<'scope> {
    shared: NonNull<Shared>,
    /// The activation that this handle was made for. Only code running in it touches the cells.
    activation: usize,
    credits: Cell<usize>,
    /// At least as many as the jobs that this handle has in the activation's lane.
    queued: Cell<usize>,
    /// Invariant, or a job could borrow something that dies before the scope ends.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: the cells are used only after checking for the activation, which is on one thread. For
// the rest see `ScopeRef`.
unsafe impl Sync for Scope<'_> {}

impl<'scope> Scope<'scope> {
    #[inline]
    fn new(shared: NonNull<Shared>, runner: &Runner<'_>, credits: usize) -> Self {
        let activation = runner.activation().id;
        Self {
            shared,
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
        let mut f = Some(f);
        let body = erase(move |scope| f.take().into_iter().for_each(|f| f(scope)));
        Runner::with_current(|runner| {
            let plain = runner.is_some_and(|runner| !runner.carries() && self.is_home(runner))
                && Ambient::current_context() == self.shared().context;
            let body = if plain {
                body
            } else {
                self.with_spawners_context(body)
            };
            // SAFETY: only the lifetime changes, and the scope outlasts the job.
            let body = unsafe { mem::transmute::<Borrowing<'scope>, Body>(body) };
            self.submit(runner, |scope| Job::Spawned { scope, body });
        });
    }

    /// Adds the spawner's cancellation and context, where they are not the scope's own.
    #[cold]
    fn with_spawners_context(&self, mut body: Borrowing<'scope>) -> Borrowing<'scope> {
        let carried = self.shared().scheduler().capture();
        let differs = Ambient::current_context() != self.shared().context;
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
    pub(super) fn submit(&self, runner: Option<&Runner<'_>>, make: impl FnOnce(ScopeRef) -> Job) {
        let job = make(ScopeRef(self.shared));
        let Some(runner) = runner.filter(|runner| self.is_home(runner)) else {
            self.shared().credits.fetch_add(1, Ordering::Relaxed);
            return ScopeRef::post(job);
        };
        if self.credits.get() == 0 {
            self.shared().credits.fetch_add(BLOCK, Ordering::Relaxed);
            self.credits.set(BLOCK);
        }
        self.credits.set(self.credits.get() - 1);
        self.queued.set(self.queued.get() + 1);
        runner.push_job(job);
    }

    /// Takes back the credit of a job that `runner` has popped from its lane, if it is this handle's.
    #[inline]
    pub(super) fn redeem(&self, runner: &Runner<'_>, credit: ScopeRef) -> Result<(), ScopeRef> {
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
            if job.scope().is_none_or(|scope| scope.0 != self.shared) {
                runner.set_aside(job);
                continue;
            }
            self.credits.set(self.credits.get() + 1);
            self.queued.set(self.queued.get() - 1);
            match job {
                Job::Spawned { body, .. } => self.run_body(body),
                Job::Forked { ticket, .. } => _ = ticket.task().run_part(),
            }
        }
    }

    #[inline]
    fn run_body(&self, body: Body) {
        // SAFETY: this undoes the change in `spawn`. All of a scope's handles have one lifetime, or
        // else never reach user code under any other.
        let mut body = unsafe { mem::transmute::<Body, Borrowing<'scope>>(body) };
        catch(move || body(self)).unwrap_or_else(|payload| self.shared().record_panic(payload));
    }
}

#[inline]
fn erase<'scope>(body: impl FnMut(&Scope<'scope>) + Send + 'scope) -> Borrowing<'scope> {
    smallbox!(body)
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
