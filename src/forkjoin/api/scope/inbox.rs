//! Jobs that reach a scope from a thread, or an activation, that has no handle of its own.
//!
//! Such a job is *posted* to the scope's inbox. The first to arrive sets off a *courier*, a task that
//! empties the inbox and is offered to both the owner and the pool's idle workers. Those that arrive
//! before it starts travel with it, so a burst costs little more than the lock.

use std::mem;

use super::handle::take_part;
use super::shared::{ScopeToken, Shared};
use crate::forkjoin::api::current;
use crate::forkjoin::job::ancestry::Ancestry;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::{Job, QueuedTask};
use crate::forkjoin::worker::tasks::{Kind, TaskOwner};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::task::{self, Inherited, TaskRef, Ticket};

#[derive(Default)]
pub(super) struct Inbox {
    /// Written under the lock, and followed by an unpark of the owner when it is set.
    has_courier: AtomicBool,
    posted: Mutex<Posted>,
}

#[derive(Default)]
struct Posted {
    /// Oldest first.
    jobs: Vec<Job>,
    /// The owner's ticket for the courier. Idle workers are offered a second.
    courier: Option<Ticket>,
}

impl Inbox {
    pub(super) fn has_courier(&self) -> bool {
        self.has_courier.load(Ordering::Relaxed)
    }

    pub(super) fn courier(&self) -> Option<TaskRef> {
        Some(self.posted.lock().courier.as_ref()?.task().clone())
    }

    /// For the owner.
    pub(super) fn run_courier(&self, cx: &WorkerContext<'_>) {
        if self.has_courier() {
            let courier = self.take_courier(&mut self.posted.lock());
            if let Some(courier) = courier {
                courier.task().run_part();
                cx.scheduler.note_stale_injected();
            }
        }
    }

    fn take_courier(&self, posted: &mut Posted) -> Option<Ticket> {
        self.has_courier.store(false, Ordering::Relaxed);
        posted.courier.take()
    }

    /// For the courier.
    fn empty(&self) -> Vec<Job> {
        let mut posted = self.posted.lock();
        let (jobs, _own_ticket) = (mem::take(&mut posted.jobs), self.take_courier(&mut posted));
        drop(posted);
        jobs
    }
}

impl Shared {
    /// Puts one of this scope's jobs where both the owner and idle workers will find it.
    pub(super) fn post(&self, job: Job) {
        let mut posted = self.inbox.posted.lock();
        posted.jobs.push(job);
        if posted.jobs.len() > 1 {
            return;
        }
        let credit = self.new_credit();
        let courier = self.errand(move |cx, ancestry| {
            let mut jobs = credit.shared().inbox.empty();
            take_part(cx, credit, ancestry, jobs.remove(0), jobs, &|| false);
        });
        let task = courier.task().clone();
        posted.courier = Some(courier);
        self.inbox.has_courier.store(true, Ordering::Relaxed);
        drop(posted);
        self.owner().unpark();
        let scheduler = self.scheduler();
        WorkerContext::with_current(|cx| {
            if let Some(cx) = cx.filter(|cx| cx.is_in(scheduler)) {
                cx.push_part(task.ticket());
            } else if let Some(slot) = scheduler.injector.admit_continuation() {
                scheduler.inject(slot, QueuedTask::Part(task.ticket()), Queue::Normal);
            }
        });
    }

    /// Sends one of this scope's jobs to a worker of a dedicated pool, which the scope keeps running.
    pub(super) fn send(&self, job: Job, queue: Queue) {
        let scheduler = self.scheduler();
        if queue != Queue::Normal
            && let Some(slot) = scheduler.injector.admit_continuation()
        {
            let errand = self.errand(|cx, ancestry| cx.run_job(job, ancestry));
            scheduler.inject(slot, QueuedTask::Part(errand), queue);
        } else {
            self.post(job);
        }
    }

    /// A task that does some of the scope's work on whichever thread claims it.
    fn errand(&self, run: impl FnOnce(&WorkerContext<'_>, Ancestry) + Send + 'static) -> Ticket {
        let ancestry = Ancestry::unknown(self.depth + 1);
        let run = move || current::with_runner(|cx| run(cx, ancestry));
        task::new(
            run,
            TaskOwner::new(self.scheduler(), Kind::Part),
            Inherited::default(),
        )
        .0
    }
}

impl ScopeToken {
    /// Posts a scope's job from a thread that may have no other part in the scope.
    pub(in crate::forkjoin) fn repost(job: Job) {
        let credit = job.credit().expect("only a scope's jobs are posted");
        // The job may end at once, before we have finished with the scope.
        let credit = credit.another();
        credit.shared().post(job);
        credit.give_back();
    }
}
