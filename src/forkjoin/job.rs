//! The kinds of work that wait in queues, and what running each one means.
#![expect(unsafe_code)]

use std::time::Instant;

use super::depth;
use super::lineage::{Ancestry, Names, Tag};
use super::runner::Runner;
use super::scope::{self, Body, Credit};
use super::seat::Loot;
use crate::task::{Ambient, Ticket};

/// Work in the injector or in a seat's own deque, which only a thread that waits for nothing takes.
pub(super) enum Entry {
    /// A spawned task, which `shutdown_now` skips.
    Task(Ticket),
    /// Part of a computation that somebody may be waiting for. It always runs.
    Part(Ticket),
}

impl Entry {
    pub(super) fn ticket(&self) -> &Ticket {
        let (Self::Task(ticket) | Self::Part(ticket)) = self;
        ticket
    }
}

/// Work in a lane. A scope's job carries a credit, which whoever consumes the job gives back.
pub(super) enum Job {
    Spawned {
        credit: Credit,
        body: Body,
    },
    Forked {
        ticket: Ticket,
        credit: Option<Credit>,
    },
}

impl Job {
    #[inline]
    pub(super) fn credit(&self) -> Option<&Credit> {
        match self {
            Self::Spawned { credit, .. } => Some(credit),
            Self::Forked { credit, .. } => credit.as_ref(),
        }
    }

    pub(super) fn names(&self) -> Names {
        let own = match self {
            Self::Spawned { .. } => 0,
            Self::Forked { ticket, .. } => ticket.task().id().address(),
        };
        [own, self.credit().map_or(0, Credit::scope_address)]
    }
}

/// None of these unwinds.
impl Runner<'_> {
    /// `spotted` is when the theft began.
    pub(super) fn run_stolen(&self, loot: Loot<'_>, spotted: Instant) {
        self.count(|counters| &counters.steals, 1);
        let started = Instant::now();
        match loot {
            Loot::Entry(entry) => self.run_entry(entry),
            Loot::Job(job, ancestry) => {
                self.count(|counters| &counters.tasks, 1);
                self.run_job(job, ancestry);
            }
            Loot::Batch(jobs, ancestry) => {
                self.count(|counters| &counters.tasks, jobs.len());
                let credit = jobs[0]
                    .credit()
                    .expect("only a scope's jobs come in batches")
                    .another();
                scope::take_part(self, credit, ancestry, jobs);
            }
            Loot::Frame {
                offer,
                victim,
                ancestry,
            } => {
                self.count(|counters| &counters.tasks, 1);
                // SAFETY: the offer is ours and is run once, before `finish`. Its context is valid
                // until then, because the frame's owner is waiting inside it.
                unsafe {
                    let run = || Ambient::enter_context(offer.context(), || offer.run());
                    self.run_as(Tag::new([offer.address(), 0], ancestry), run);
                    offer.finish();
                }
                victim.parker.unpark();
            }
        }
        self.desk
            .appetite
            .note_theft(started - spotted, started.elapsed());
    }

    pub(super) fn run_job(&self, job: Job, ancestry: Ancestry) {
        let names = job.names();
        match job {
            Job::Spawned { ref credit, .. } => {
                scope::take_part(self, credit.another(), ancestry, [job])
            }
            Job::Forked { ticket, credit } => {
                self.run_as(Tag::new(names, ancestry), || ticket.task().run_part());
                credit.into_iter().for_each(Credit::give_back);
            }
        }
    }

    pub(super) fn run_entry(&self, entry: Entry) {
        match entry {
            Entry::Task(ticket) => self.run_task(ticket),
            Entry::Part(ticket) if ticket.task().is_claimed() => {}
            Entry::Part(ticket) => {
                self.count(|counters| &counters.tasks, 1);
                let tag = Tag::new([ticket.task().id().address(), 0], Ancestry::unknown(1));
                self.run_as(tag, || ticket.task().run_part());
            }
        }
    }

    pub(super) fn run_task(&self, ticket: Ticket) {
        let stop = &self.scheduler.stop;
        if !ticket.task().is_claimed() && !stop.is_requested() {
            self.count(|counters| &counters.tasks, 1);
            ticket.run(stop);
            depth::calm_down();
        }
    }

    /// Moves a job out of the way of a waiter that may not run it, to where its own waiter looks.
    #[cold]
    pub(super) fn set_aside(&self, job: Job) {
        match job {
            Job::Forked {
                ticket,
                credit: None,
            } if ticket.task().is_claimed() => {}
            Job::Forked {
                ticket,
                credit: None,
            } => self.push_part(ticket),
            scoped => Credit::repost(scoped),
        }
    }
}
