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

use std::mem;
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
    /// Whether there is a courier. Written under the lock.
    has_mail: AtomicBool,
    panicked: AtomicBool,

    rare: Mutex<Rare>,
}

#[derive(Default)]
struct Rare {
    /// Posted jobs, oldest first.
    inbox: Vec<Job>,
    /// The task that will empty the inbox. Idle workers are offered a second ticket for it.
    courier: Option<Ticket>,
    panic: Option<Payload>,
}

impl Rare {
    fn take_courier(&mut self, has_mail: &AtomicBool) -> Option<Ticket> {
        has_mail.store(false, Ordering::Relaxed);
        self.courier.take()
    }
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

    /// Gives back the owner's credits and waits for the others, through `runner` if it is in the pool.
    #[cold]
    pub(super) fn wait(&self, runner: Option<&Runner<'_>>, held: usize, help: bool) {
        self.credits.fetch_sub(held, Ordering::Release);
        let Some(runner) = runner else {
            return entry::wait_elsewhere(self.owner(), &|| self.is_done(0));
        };
        let interrupted = || self.is_done(0) || self.has_mail.load(Ordering::Relaxed);
        while !self.is_done(0) {
            let address = help.then_some(ptr::from_ref(self).addr());
            runner.wait_for(address, &interrupted, &|parker| parker.park());
            if self.has_mail.load(Ordering::Relaxed) {
                let courier = self.rare.lock().take_courier(&self.has_mail);
                courier.inspect(|courier| _ = courier.task().run_part());
            }
        }
    }

    /// Puts one of this scope's jobs where both the owner and idle workers will find it. Jobs that
    /// arrive before the courier starts travel with it, so a burst costs little more than the lock.
    pub(super) fn post(&self, job: Job) {
        let mut rare = self.rare.lock();
        rare.inbox.push(job);
        if rare.inbox.len() > 1 {
            return;
        }
        self.take_credits(1);
        let credit = Credit(self.into());
        let courier = self.errand(move |runner, ancestry| {
            let shared = credit.shared();
            let mut rare = shared.rare.lock();
            let (jobs, _own_ticket) = (
                mem::take(&mut rare.inbox),
                rare.take_courier(&shared.has_mail),
            );
            drop(rare);
            super::take_part(runner, credit, ancestry, jobs);
        });
        let task = courier.task().clone();
        rare.courier = Some(courier);
        self.has_mail.store(true, Ordering::Relaxed);
        drop(rare);
        self.owner().unpark();
        let scheduler = self.scheduler();
        Runner::with_current(|runner| {
            if let Some(runner) = runner.filter(|runner| ptr::eq(runner.scheduler, scheduler)) {
                runner.push_part(task.ticket());
            } else if let Some(slot) = scheduler.injector.admit_continuation() {
                scheduler.inject(slot, Entry::Part(task.ticket()), Queue::Normal);
            }
        });
    }

    /// Sends one of this scope's jobs to a worker of a dedicated pool, which the scope keeps running.
    pub(super) fn send(&self, job: Job, queue: Queue) {
        let scheduler = self.scheduler();
        match (queue != Queue::Normal)
            .then(|| scheduler.injector.admit_continuation())
            .flatten()
        {
            Some(slot) => {
                let errand = self.errand(|runner, ancestry| runner.run_job(job, ancestry));
                scheduler.inject(slot, Entry::Part(errand), queue);
            }
            None => self.post(job),
        }
    }

    /// A task that does some of the scope's work on whichever thread claims it.
    fn errand(&self, run: impl FnOnce(&Runner<'_>, Ancestry) + Send + 'static) -> Ticket {
        let ancestry = Ancestry::unknown(self.depth + 1);
        let run = move || entry::with_runner(|runner| run(runner, ancestry));
        depth::calm_down();
        task::new(run, TaskOwner::new(self.scheduler()), Inherited::default()).0
    }

    #[cold]
    pub(in crate::forkjoin) fn record_panic(&self, payload: Payload) {
        if self.panicked.swap(true, Ordering::Relaxed) {
            self.scheduler().config.thread.panic_handler.report(payload);
        } else {
            self.rare.lock().panic = Some(payload);
        }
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

    pub(in crate::forkjoin) fn another(&self) -> Self {
        self.shared().take_credits(1);
        Self(self.0)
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

    /// Posts a scope's job from a thread that may have no other part in the scope.
    pub(in crate::forkjoin) fn repost(job: Job) {
        let credit = job.credit().expect("only a scope's jobs are posted");
        // The job may end at once, before we have finished with the scope.
        let credit = credit.another();
        credit.shared().post(job);
        credit.give_back();
    }
}
