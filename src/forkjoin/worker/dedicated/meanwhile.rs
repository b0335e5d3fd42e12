//! Running unrelated jobs on top of the current one: when it yields, and when it waits for
//! something that another pool, or every worker, has to do.

use std::sync::Arc;

use crate::forkjoin::job::ancestry::Label;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::permits::{Afterwards, Tenure};
use crate::forkjoin::registry::work_queue::Stolen;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::forkjoin::worker::search::Search;
use crate::sync::Parker;

/// Where [`run_one`](crate::embed::run_one) looks for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// What the calling thread has forked or spawned, or has been sent.
    Local,
    /// That, and then the rest of the pool.
    Anywhere,
}

impl WorkerContext<'_> {
    /// The parker that [`work_until`](Self::work_until) sleeps on, if this thread can use that.
    pub(in crate::forkjoin) fn working_parker(&self) -> Option<&Arc<Parker>> {
        let holds_place =
            self.scheduler.config.dedicated && self.tenure.get() == Some(Tenure::Sole);
        Some(
            &self
                .scheduler
                .seats
                .of_worker(self.worker.filter(|_| holds_place)?)
                .parker,
        )
    }

    /// Acts as an idle worker until `done`. It is as if the place were lent to a spare on this same
    /// thread: that spare has a seat of its own, and can steal from ours like anybody else.
    /// `park` blocks on the [working parker](Self::working_parker).
    pub(in crate::forkjoin) fn work_until(&self, done: &dyn Fn() -> bool, park: &dyn Fn()) {
        let (scheduler, index) = (
            self.scheduler,
            self.worker.expect("only workers have a working parker"),
        );
        let _running = self.count_as_running();
        while !done()
            && let Some(own) = self.desk.entries.pop()
        {
            self.run_apart(own);
        }
        // A broadcast's own share needs no stand-in.
        while !done() && self.run_mail() {}
        if done() {
            return;
        }
        self.expose_frames();
        scheduler.places.release(index, Afterwards::Search);
        WorkerContext::visit(scheduler, index, Some(index), |stand_in| {
            stand_in.idle_until(index, done, park);
        });
        scheduler.places.resume(index);
        scheduler.ensure_searcher(None);
    }

    /// The job is no part of what we are running, and waiters must not take it for one.
    pub(super) fn run_apart(&self, entry: QueuedTask) {
        match entry {
            QueuedTask::Task { ticket, .. } => {
                self.run_as(Label::default(), || self.run_task(ticket))
            }
            // It has a tag of its own.
            part => self.run_entry(part),
        }
    }

    pub(in crate::forkjoin) fn has_local_work(&self) -> bool {
        self.expose_frames();
        self.seat.prospect(None).is_some()
    }

    pub(in crate::forkjoin) fn run_one(&self, reach: Reach) -> bool {
        let _running = self.count_as_running();
        self.expose_frames();
        let run = |loot: Stolen<'_>| match loot {
            Stolen::QueuedTask(entry) => self.run_apart(entry),
            stolen => self.run_loot(stolen, &|| false),
        };
        let own = (self.desk.entries.pop().map(Stolen::QueuedTask))
            .or_else(|| self.seat.steal(self, None, |_| 0));
        let outside = || {
            self.scheduler
                .injector
                .pop(Queue::Normal)
                .map(Stolen::QueuedTask)
        };
        let elsewhere = || Search::new(self, None).steal_now(run) || outside().map(run).is_some();
        own.map(run).is_some()
            || reach == Reach::Anywhere && !self.has_mail() && elsewhere()
            || self.run_mail()
    }
}
