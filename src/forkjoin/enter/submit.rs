//! Tasks that run on their own, and are awaited through a [`Task`].

use crate::forkjoin::api::current;
use crate::forkjoin::registry::injector::{Backlog, Queue, Slot};
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::forkjoin::worker::tasks::{Kind, TaskOwner};
use crate::stack;
use crate::task::{
    self, Carried, Inherited, Recycled, RejectReason, Rejected, StallWatch, Task, Ticket,
};

/// A larger closure lies outside its task's cell, which stays queued after a cancellation.
const LARGEST_INLINE: usize = 128;

/// Runs `f` in the background, in the current pool or else the global one.
///
/// Dropping the handle detaches the task. It always runs, unless its handle cancels it or its pool is
/// stopped. The caller's cancellation shows in it through [`checkpoint`](crate::checkpoint).
///
/// ```
/// let tasks: Vec<_> = (1..=3).map(|n| forkweave::spawn(move || n * n)).collect();
/// let squares: Result<Vec<i32>, _> = tasks.into_iter().map(|task| task.wait()).collect();
/// assert_eq!(squares?, [1, 4, 9]);
/// # Ok::<(), forkweave::TaskError>(())
/// ```
pub fn spawn<F, T>(f: F) -> Task<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    WorkerContext::with_current(|cx| {
        let scheduler = current::scheduler_of(cx);
        scheduler.spawn(f, Queue::Normal)
    })
}

/// Where an accepted task goes.
enum Admission {
    /// The caller is one of the pool's own jobs, and has a deque.
    OwnDeque,
    Injector(Slot),
}

impl Registry {
    /// Waits for room if the queue is full. After shutdown the task is discarded.
    pub(in crate::forkjoin) fn spawn<F, T>(&self, f: F, queue: Queue) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        // A runaway chain of spawns and waits must fail here. Once accepted, its next task would run.
        stack::check();
        let (ticket, task) = self.new_task(f, self.capture());
        self.submit(ticket, queue);
        task
    }

    /// For `worker` alone, if one is given. The job inherits no cancellation.
    pub(in crate::forkjoin) fn spawn_detached(
        &self,
        worker: Option<usize>,
        f: impl FnOnce() + Send + 'static,
    ) {
        let queue = worker.map_or(Queue::Normal, |index| self.queue_of(index));
        let carried = self.capture();
        let (ticket, _) = task::new(
            move || carried.run(f),
            TaskOwner::new(self, Kind::Task),
            Inherited::default(),
        );
        self.submit(ticket, queue);
    }

    pub(in crate::forkjoin) fn try_spawn<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        stack::check();
        // Capturing runs user code, which must not happen between admission and the push.
        let carried = self.capture();
        match self.admit(Queue::Normal, Backlog::QueuedOrLent) {
            Err((reason, depth)) => Err(Rejected::new(f, reason, depth)),
            Ok(admission) => {
                let (ticket, task) = self.new_task(f, carried);
                self.enqueue(admission, ticket, Queue::Normal);
                Ok(task)
            }
        }
    }

    fn new_task<F, T>(&self, f: F, carried: Carried) -> (Ticket, Task<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (owner, parent) = (TaskOwner::new(self, Kind::Task), Inherited::capture());
        if const { size_of::<F>() <= LARGEST_INLINE } {
            return task::new(move || carried.run(f), owner, parent);
        }
        let f = Recycled::new_with(|| f);
        task::new(move || carried.run(|| f.into_inner()()), owner, parent)
    }

    fn submit(&self, ticket: Ticket, queue: Queue) {
        let watch = StallWatch::new();
        loop {
            match self.admit(queue, Backlog::Queued) {
                Ok(admission) => return self.enqueue(admission, ticket, queue),
                // The pool stalled, and the task has run without a slot.
                Err((RejectReason::Full, _)) if ticket.task().has_ended() => return,
                Err((RejectReason::Full, _)) => task::lend_while(|| {
                    let capacity = self.config.queue_capacity;
                    watch.nap(ticket.task(), |wake| {
                        self.injector.wait_for_room(capacity, wake)
                    });
                }),
                Err((reason @ RejectReason::Forked, _)) => {
                    panic!("forkweave: cannot spawn: {reason}")
                }
                Err(_) => return,
            }
        }
    }

    /// The pool's own jobs may spawn without limit, and while it drains.
    fn admit(&self, queue: Queue, backlog: Backlog) -> Result<Admission, (RejectReason, usize)> {
        if !self.process.is_current() {
            return Err((RejectReason::Forked, 0));
        }
        let shut_down = || (RejectReason::ShutDown, self.injector.depth());
        if self.stop.is_requested() {
            return Err(shut_down());
        }
        let innermost =
            WorkerContext::with_current(|cx| cx.is_some_and(|cx| cx.scheduler.id == self.id));
        // Hooks, and callers of a stopped pool, run on after it has terminated.
        if innermost && queue == Queue::Normal && !self.injector.is_terminated() {
            return Ok(Admission::OwnDeque);
        }
        let slot = match (WorkerContext::find(self, |_| ()), queue) {
            (Some(()), _) => self.injector.admit_continuation().ok_or_else(shut_down),
            (None, Queue::Normal) => self.injector.admit(self.config.queue_capacity, backlog),
            (None, Queue::Urgent | Queue::Worker(_)) => self.injector.admit(usize::MAX, backlog),
        };
        slot.map(Admission::Injector)
    }

    fn enqueue(&self, admission: Admission, ticket: Ticket, queue: Queue) {
        match admission {
            Admission::OwnDeque => current::with_runner(|cx| {
                let generation = cx.generation.get().saturating_add(1);
                cx.push_entry(QueuedTask::Task { ticket, generation });
            }),
            Admission::Injector(slot) => {
                self.inject(slot, QueuedTask::first_generation(ticket), queue)
            }
        }
    }

    /// Stops the pool, and discards the tasks that have not started.
    pub(in crate::forkjoin) fn shutdown_now(&self) {
        self.stop.cancel();
        self.shutdown();
        let Some(running) = self.stay_alive() else {
            return;
        };
        let mut entries = Vec::new();
        for queue in [Queue::Urgent, Queue::Normal] {
            entries.extend(std::iter::from_fn(|| self.injector.pop(queue)));
        }
        for seat in self.seats.busy(0) {
            entries.extend(std::iter::from_fn(|| seat.steal_entry()));
        }
        // Parts go back first: a task's destructor is user code, and may wait for one.
        let mut skipped = Vec::new();
        for entry in entries {
            match entry {
                QueuedTask::Task { ticket, .. } => skipped.push(ticket),
                part => self.requeue(part),
            }
        }
        drop(running);
        drop(skipped);
    }
}
