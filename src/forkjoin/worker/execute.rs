//! The kinds of work that wait in queues, and what running each one means.
#![expect(unsafe_code)]

use std::iter::once;
use std::mem::discriminant;
use std::time::Instant;

use crate::forkjoin::api::scope::{self, Body, ScopeToken};
use crate::forkjoin::job::ancestry::{Addresses, Ancestry, Label};
use crate::forkjoin::queue::the_deque::Item;
use crate::forkjoin::registry::work_queue::Stolen;
use crate::forkjoin::worker::context::WorkerContext;
use crate::task::{Ambient, TaskRef, Ticket};

/// Work in the injector or in a seat's own deque, which only a thread that waits for nothing takes.
pub(in crate::forkjoin) enum QueuedTask {
    /// A spawned task, which `shutdown_now` skips.
    Task {
        ticket: Ticket,
        /// How many tasks in a row have spawned it and one another without leaving a deque.
        generation: u8,
    },
    /// Part of a computation that somebody may be waiting for. It always runs.
    Part(Ticket),
}

impl QueuedTask {
    /// A task that no other has spawned, or that has had its turn in the injector.
    pub(in crate::forkjoin) fn first_generation(ticket: Ticket) -> Self {
        Self::Task {
            ticket,
            generation: 0,
        }
    }

    /// Whether it was cancelled, or was run by its waiter, where it lay.
    pub(in crate::forkjoin) fn is_stale(&self) -> bool {
        let (Self::Task { ticket, .. } | Self::Part(ticket)) = self;
        ticket.task().is_claimed()
    }
}

/// Refers to an [`QueuedTask`] that is queued somewhere. Unlike the entry, it can be dropped harmlessly.
pub(in crate::forkjoin) enum Awaitable {
    Task(TaskRef),
    Part(TaskRef),
}

impl From<Awaitable> for QueuedTask {
    fn from(awaited: Awaitable) -> Self {
        match awaited {
            Awaitable::Task(task) => Self::first_generation(task.ticket()),
            Awaitable::Part(part) => Self::Part(part.ticket()),
        }
    }
}

/// Work in a lane. A scope's job carries a credit, which whoever consumes the job gives back.
pub(in crate::forkjoin) enum Job {
    Spawned {
        credit: ScopeToken,
        body: Body,
    },
    Forked {
        ticket: Ticket,
        credit: Option<ScopeToken>,
    },
}

impl Job {
    #[inline]
    pub(in crate::forkjoin) fn credit(&self) -> Option<&ScopeToken> {
        match self {
            Self::Spawned { credit, .. } => Some(credit),
            Self::Forked { credit, .. } => credit.as_ref(),
        }
    }

    fn scope_address(&self) -> usize {
        self.credit().map_or(0, ScopeToken::scope_address)
    }

    pub(in crate::forkjoin) fn names(&self) -> Addresses {
        match self {
            Self::Spawned { .. } => self.family(),
            Self::Forked { ticket, .. } => [ticket.task().id().address(), self.scope_address()],
        }
    }

    /// The names that the job shares with those akin to it.
    pub(in crate::forkjoin) fn family(&self) -> Addresses {
        [0, self.scope_address()]
    }
}

impl Item for Job {
    /// Of one kind, and of one scope or none.
    #[inline]
    fn is_akin(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other) && self.scope_address() == other.scope_address()
    }

    /// A fork that was claimed where it lay.
    #[inline]
    fn is_stale(&self) -> bool {
        matches!(self, Self::Forked { ticket, .. } if ticket.task().is_claimed())
    }

    fn discard(self) {
        if let Self::Forked { ticket, credit } = self {
            drop(ticket);
            credit.into_iter().for_each(ScopeToken::give_back);
        }
    }
}

/// None of these unwinds.
impl WorkerContext<'_> {
    /// `spotted` is when the theft began. See [`run_loot`](Self::run_loot) for `enough`.
    pub(in crate::forkjoin) fn run_stolen(
        &self,
        loot: Stolen<'_>,
        spotted: Instant,
        enough: &dyn Fn() -> bool,
    ) {
        self.count(|counters| &counters.steals, 1);
        let started = Instant::now();
        self.run_loot(loot, enough);
        self.desk
            .appetite
            .note_theft(started - spotted, started.elapsed());
    }

    /// Once the thread has had `enough`, the rest of a batch is handed on.
    pub(in crate::forkjoin) fn run_loot(&self, loot: Stolen<'_>, enough: &dyn Fn() -> bool) {
        match loot {
            Stolen::QueuedTask(entry) => self.run_entry(entry),
            Stolen::Job(job, ancestry) => {
                self.count(|counters| &counters.tasks, 1);
                self.run_job(job, ancestry);
            }
            Stolen::Batch(first, more, ancestry) => {
                self.count(|counters| &counters.tasks, 1 + more.len());
                match first {
                    Job::Spawned { ref credit, .. } => {
                        scope::take_part(self, credit.another(), ancestry, first, more, enough);
                    }
                    Job::Forked { .. } => self.run_forks(first, more, ancestry, enough),
                }
            }
            Stolen::Frame {
                offer,
                victim,
                ancestry,
            } => {
                self.count(|counters| &counters.tasks, 1);
                // SAFETY: the offer is ours and is run once, before `finish`. Its context is valid
                // until then, because the frame's owner is waiting inside it.
                unsafe {
                    let run = || Ambient::enter_context(offer.context(), || offer.run());
                    self.run_as(Label::new([offer.address(), 0], ancestry), run);
                    offer.finish();
                }
                victim.parker.unpark();
            }
        }
    }

    pub(in crate::forkjoin) fn run_job(&self, job: Job, ancestry: Ancestry) {
        let names = job.names();
        match job {
            Job::Spawned { ref credit, .. } => {
                scope::take_part(self, credit.another(), ancestry, job, Vec::new(), &|| false);
            }
            Job::Forked { ref ticket, .. } => {
                if !job.is_stale() {
                    self.run_as(Label::new(names, ancestry), || ticket.task().run_part());
                }
                job.discard();
            }
        }
    }

    /// Runs forks newest first, so as to keep out of the way of a loop that joins them in order.
    fn run_forks(&self, first: Job, more: Vec<Job>, ancestry: Ancestry, enough: &dyn Fn() -> bool) {
        // The tag names the scope, which must therefore outlast it.
        let credit = first.credit().map(ScopeToken::another);
        self.run_as(Label::new(first.family(), ancestry.clone()), || {
            once(first)
                .chain(more)
                .for_each(|fork| _ = self.push_job(fork));
            while !enough()
                && self.scheduler.forks_may_be_stolen()
                && let Some(fork) = self.activation().lane.jobs.pop()
            {
                self.run_job(fork, ancestry.clone());
            }
        });
        credit.into_iter().for_each(ScopeToken::give_back);
    }

    pub(in crate::forkjoin) fn run_entry(&self, entry: QueuedTask) {
        match entry {
            QueuedTask::Task { ticket, generation } => {
                self.generation.set(generation);
                self.run_task(ticket);
            }
            QueuedTask::Part(ticket) if ticket.task().is_claimed() => {}
            QueuedTask::Part(ticket) => {
                self.count(|counters| &counters.tasks, 1);
                let tag = Label::new([ticket.task().id().address(), 0], Ancestry::unknown(1));
                self.run_as(tag, || ticket.task().run_part());
            }
        }
    }

    pub(in crate::forkjoin) fn run_task(&self, ticket: Ticket) {
        let stop = self.desk.stop.get_or_init(|| self.scheduler.stop.relay());
        if !ticket.task().is_claimed() && !stop.is_requested() {
            self.count(|counters| &counters.tasks, 1);
            ticket.run(stop);
        }
    }

    /// Moves a job out of the way of a waiter that may not run it, to where its own waiter looks.
    #[cold]
    pub(in crate::forkjoin) fn set_aside(&self, job: Job) {
        match job {
            _ if job.is_stale() => job.discard(),
            Job::Forked {
                ticket,
                credit: None,
            } => self.push_part(ticket),
            scoped => ScopeToken::repost(scoped),
        }
    }
}
