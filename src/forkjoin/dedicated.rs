//! Pools whose work runs only on their own workers, which must therefore keep working while they
//! wait for something that another pool, or every worker, has to do.

use std::sync::Arc;
use std::time::Instant;

use super::builder::Config;
use super::hunt::Hunt;
use super::injector::Queue;
use super::job::Entry;
use super::lineage::Tag;
use super::places::{Tenure, Then};
use super::runner::Runner;
use super::scheduler::{Running, Scheduler};
use super::seat::Loot;
use super::worker;
use crate::sync::Parker;
use crate::sync::atomic::{Ordering, fence};

/// One worker of a [dedicated](crate::embed::dedicated) pool, which has yet to be given a thread.
///
/// Until it is run or adopted, the pool does without it, and jobs that were sent to it wait. If it is
/// dropped instead, those jobs go to the other workers.
pub struct Worker {
    scheduler: Arc<Scheduler>,
    index: usize,
    started: bool,
}

impl Worker {
    pub(super) fn hire(scheduler: &Arc<Scheduler>) -> Vec<Self> {
        let Config { threads, .. } = scheduler.config;
        scheduler.crew.expect_arrivals(threads);
        (0..threads)
            .map(|index| Self {
                scheduler: Arc::clone(scheduler),
                index,
                started: false,
            })
            .collect()
    }

    /// The worker's index for life.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Works on the calling thread until the pool has been shut down and has drained.
    pub fn run(mut self) {
        self.started = true;
        worker::run_worker(&self.scheduler, self.index);
    }

    /// Makes the calling thread this worker for good, and returns. The thread runs the pool's work
    /// only while it waits or calls [`run_one`](crate::embed::run_one). The pool's memory is never
    /// freed.
    ///
    /// # Panics
    ///
    /// If the thread is in a pool already.
    pub fn adopt(mut self) {
        let scheduler: &'static Scheduler = Box::leak(Box::new(Arc::clone(&self.scheduler)));
        let runner = Runner::occupy_for_good(scheduler, self.index);
        self.started = true;
        scheduler.injector.start_running();
        runner.adopted.set(true);
        runner.begin_shift(Some((self.index, Tenure::Sole)));
        scheduler.adopted.lock().push(self.index);
        if scheduler.injector.is_closed() {
            scheduler.shutdown();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let scheduler = &self.scheduler;
        if !self.started {
            scheduler.absent[self.index].store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            scheduler.forward_mail_if_absent(self.index);
        }
        scheduler.crew.sign_off(self.index);
    }
}

impl Scheduler {
    /// Follows a fence, after either a push of mail or the worker's drop, so that one of the two
    /// sees the other. Mail that stayed would never run, and would keep the pool from terminating.
    pub(super) fn forward_mail_if_absent(&self, index: usize) {
        if self.absent[index].load(Ordering::Relaxed)
            && let Some(_running) = self.stay_alive()
        {
            while let Some(entry) = self.injector.pop(Queue::Worker(index)) {
                self.requeue(entry);
            }
        }
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker")
            .field("index", &self.index)
            .finish_non_exhaustive()
    }
}

/// Where [`run_one`](crate::embed::run_one) looks for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// What the calling thread has forked or spawned, or has been sent.
    Local,
    /// That, and then the rest of the pool.
    Anywhere,
}

impl Runner<'_> {
    /// Shutdown stops counting an adopted worker as running, so it must be counted afresh whenever
    /// it takes work in hand. Any other thread that gets here is counted already.
    pub(super) fn count_as_running(&self) -> Option<Running<'_>> {
        self.adopted.get().then(|| self.scheduler.stay_alive())?
    }

    /// Follows a push on an adopted worker's own deque, which no end of a shift will ever empty.
    #[cold]
    pub(super) fn hand_on_if_shut_down(&self) {
        // Pairs with the fence in `Scheduler::shutdown`: one of us sees the other.
        fence(Ordering::SeqCst);
        if !self.scheduler.injector.is_closed() {
            return;
        }
        if let Some(_running) = self.count_as_running() {
            return self.hand_on_entries();
        }
        // No worker is left. A task is discarded, and a part stays for its waiter to claim.
        if let Some(part @ Entry::Part(_)) = self.desk.entries.pop() {
            self.desk.entries.push(part);
        }
    }

    /// The parker that [`work_until`](Self::work_until) sleeps on, if this thread can use that.
    pub(super) fn working_parker(&self) -> Option<&Arc<Parker>> {
        let holds_place =
            self.scheduler.config.dedicated && self.tenure.get() == Some(Tenure::Sole);
        Some(
            &self
                .scheduler
                .worker_seat(self.worker.filter(|_| holds_place)?)
                .parker,
        )
    }

    /// Acts as an idle worker until `done`. It is as if the place were lent to a spare on this same
    /// thread: that spare has a seat of its own, and can steal from ours like anybody else.
    pub(super) fn work_until(&self, done: &dyn Fn() -> bool) {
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
        scheduler.places.release(index, Then::Search);
        Runner::occupy(
            scheduler,
            scheduler.borrow_seat(index),
            Some(index),
            |stand_in| {
                stand_in.idle_until(index, done);
            },
        );
        scheduler.places.resume(index);
        scheduler.keep_watch(None);
    }

    pub(super) fn has_mail(&self) -> bool {
        self.worker
            .is_some_and(|index| self.scheduler.injector.has(Queue::Worker(index)))
    }

    /// Runs a job that was sent to this very worker. It cannot be left to anybody else, so this is
    /// the one thing that a waiter does for work that is not its own.
    pub(super) fn run_mail(&self) -> bool {
        let _running = self.count_as_running();
        let mail = self
            .worker
            .and_then(|index| self.scheduler.injector.pop(Queue::Worker(index)));
        mail.map(|entry| self.run_apart(entry)).is_some()
    }

    /// The job is no part of what we are running, and waiters must not take it for one.
    fn run_apart(&self, entry: Entry) {
        match entry {
            Entry::Task(ticket) => self.run_as(Tag::default(), || self.run_task(ticket)),
            // It has a tag of its own.
            part => self.run_entry(part),
        }
    }

    pub(super) fn has_local_work(&self) -> bool {
        self.expose_frames();
        self.seat.prospect(None).is_some()
    }

    pub(super) fn run_one(&self, reach: Reach) -> bool {
        let _running = self.count_as_running();
        self.expose_frames();
        let elsewhere = || {
            let outside = || self.scheduler.injector.pop(Queue::Normal).map(Loot::Entry);
            Hunt::new(self, None).steal_now().or_else(outside)
        };
        let loot = (self.desk.entries.pop().map(Loot::Entry))
            .or_else(|| self.seat.steal(self, None))
            .or_else(|| (reach == Reach::Anywhere && !self.has_mail()).then(elsewhere)?);
        match loot {
            Some(Loot::Entry(entry)) => self.run_apart(entry),
            Some(stolen) => self.run_stolen(stolen, Instant::now()),
            None => return self.run_mail(),
        }
        true
    }
}
