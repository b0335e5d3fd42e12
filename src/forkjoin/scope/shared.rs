//! The part of a scope that all its threads share. It lives on the owner's stack.
//!
//! # Counting without sharing
//!
//! `credits` counts the scope's unfinished jobs, plus the credits that threads hold in hand.
//! Spawning turns one of the thread's credits into a job, and finishing a job turns it back, both
//! without touching the shared count. A thread takes credits in blocks and gives back all that it
//! holds when it leaves, with release. The count can only fall to what the owner holds once every
//! job has ended, and the owner reads it with acquire.
#![expect(unsafe_code)]

use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::forkjoin::injector::Queue;
use crate::forkjoin::job::{Entry, Job};
use crate::forkjoin::lineage::Ancestry;
use crate::forkjoin::runner::Runner;
use crate::forkjoin::scheduler::Scheduler;
use crate::forkjoin::spawn::TaskOwner;
use crate::forkjoin::{depth, entry};
use crate::frames::Context;
use crate::panic::Payload;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::sync::{Mutex, Parker};
use crate::task::{self, Ambient, Inherited, Ticket};

/// How many credits a thread takes at a time.
pub(super) const BLOCK: usize = 1024;

pub(in crate::forkjoin) struct Shared {
    credits: AtomicUsize,
    scheduler: NonNull<Scheduler>,
    /// What the owner sleeps on.
    owner: NonNull<Arc<Parker>>,
    /// The cancellation that the scope was opened under.
    pub(super) context: Context,
    /// As in [`Ancestry`].
    depth: usize,
    /// Whether the inbox is not empty. Written under the lock.
    has_mail: AtomicBool,
    panicked: AtomicBool,
    /// A job met the recursion limit, so the others would too.
    ran_away: AtomicBool,
    rare: Mutex<Rare>,
}

#[derive(Default)]
struct Rare {
    inbox: Vec<Ticket>,
    panic: Option<Payload>,
}

impl Shared {
    /// The owner starts with [`BLOCK`] credits.
    ///
    /// # Safety
    ///
    /// Both references outlive the value, and it stays in place until it [is done](Self::is_done).
    #[inline]
    pub(super) unsafe fn new(scheduler: &Scheduler, owner: &Arc<Parker>, depth: usize) -> Self {
        Self {
            credits: AtomicUsize::new(BLOCK),
            scheduler: scheduler.into(),
            owner: owner.into(),
            context: Ambient::current_context(),
            depth,
            has_mail: AtomicBool::new(false),
            panicked: AtomicBool::new(false),
            ran_away: AtomicBool::new(false),
            rare: Mutex::default(),
        }
    }

    #[inline]
    pub(in crate::forkjoin) fn scheduler(&self) -> &Scheduler {
        // SAFETY: promised to `new`.
        unsafe { self.scheduler.as_ref() }
    }

    fn owner(&self) -> &Arc<Parker> {
        // SAFETY: promised to `new`.
        unsafe { self.owner.as_ref() }
    }

    /// The caller can reach the scope, so the count cannot reach zero meanwhile.
    pub(super) fn take_credits(&self, count: usize) {
        self.credits.fetch_add(count, Ordering::Relaxed);
    }

    /// Whether every job has ended, given the credits that the owner holds.
    #[inline]
    pub(super) fn is_done(&self, held: usize) -> bool {
        self.credits.load(Ordering::Acquire) == held
    }

    /// Gives back the owner's credits and waits for the others, helping if `runner` is in the pool.
    #[cold]
    pub(super) fn wait(&self, runner: Option<&Runner<'_>>, held: usize) {
        self.credits.fetch_sub(held, Ordering::Release);
        let Some(runner) = runner else {
            return entry::wait_elsewhere(self.owner(), &|| self.is_done(0));
        };
        let interrupted = || self.is_done(0) || self.has_mail.load(Ordering::Relaxed);
        while !self.is_done(0) {
            let address = (!self.ran_away()).then_some(ptr::from_ref(self).addr());
            runner.wait_for(address, &interrupted, &|parker| parker.park());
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

    fn deliver(&self, ticket: Ticket) {
        let mut rare = self.rare.lock();
        // A scope that stays open keeps no record of the jobs that workers have run.
        if rare.inbox.len() == rare.inbox.capacity() {
            rare.inbox.retain(|ticket| !ticket.task().is_claimed());
            let live = rare.inbox.len();
            rare.inbox.reserve(live);
        }
        rare.inbox.push(ticket);
        self.has_mail.store(true, Ordering::Relaxed);
        drop(rare);
        self.owner().unpark();
    }

    #[cold]
    pub(in crate::forkjoin) fn record_panic(&self, payload: Payload) {
        self.ran_away
            .fetch_or(depth::is_exhaustion(&payload), Ordering::Relaxed);
        if self.panicked.swap(true, Ordering::Relaxed) {
            self.scheduler().config.thread.panic_handler.report(payload);
        } else {
            self.rare.lock().panic = Some(payload);
        }
    }

    #[inline]
    pub(super) fn ran_away(&self) -> bool {
        self.ran_away.load(Ordering::Relaxed)
    }

    /// The first panic, once the scope is done.
    #[inline]
    pub(super) fn take_panic(&self) -> Option<Payload> {
        self.panicked
            .load(Ordering::Relaxed)
            .then(|| self.rare.lock().panic.take())?
    }
}

/// One credit in a scope, which keeps the scope open until it is given back.
pub(in crate::forkjoin) struct Credit(pub(super) NonNull<Shared>);

// SAFETY: `Shared` is used only through atomics and a mutex, and what it points at is `Sync`.
unsafe impl Send for Credit {}

impl Credit {
    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: the owner cannot leave the scope while this credit is out.
        unsafe { self.0.as_ref() }
    }

    pub(in crate::forkjoin) fn scope_address(&self) -> usize {
        self.0.addr().get()
    }

    pub(in crate::forkjoin) fn give_back(self) {
        self.give_back_with(0);
    }

    /// Gives back `more` credits as well, which the caller holds.
    pub(super) fn give_back_with(self, more: usize) {
        let owner = Arc::clone(self.shared().owner());
        // SAFETY: the scope is alive up to the subtraction, which borrows nothing but the atomic.
        let credits = unsafe { &(*self.0.as_ptr()).credits };
        if credits.fetch_sub(1 + more, Ordering::Release) == 1 + more {
            owner.unpark();
        }
    }

    /// Puts a scope's job in one of the injector's queues, where idle workers find it, and in the
    /// inbox, where the owner does, unless it is for one worker only.
    pub(in crate::forkjoin) fn post(job: Job, queue: Queue) {
        let credit = job.credit().expect("only a scope's jobs are posted");
        // The job may end at once, before we have finished with the scope.
        credit.shared().take_credits(1);
        let credit = Self(credit.0);
        let shared = credit.shared();
        let (scheduler, ancestry) = (shared.scheduler(), Ancestry::unknown(shared.depth + 1));
        let run = move || entry::with_runner(|runner| runner.run_job(job, ancestry));
        depth::note_new_task();
        let (ticket, _) = task::new(run, TaskOwner::new(scheduler), Inherited::default());
        match (scheduler.injector.admit_continuation(), queue) {
            (Some(slot), Queue::Worker(_)) => scheduler.inject(slot, Entry::Part(ticket), queue),
            (Some(slot), _) => {
                scheduler.inject(slot, Entry::Part(ticket.task().ticket()), queue);
                shared.deliver(ticket);
            }
            (None, _) => shared.deliver(ticket),
        }
        credit.give_back();
    }
}
