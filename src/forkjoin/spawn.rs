//! Tasks that run on their own, and are awaited through a [`Task`].

use super::injector::{Queue, Slot};
use super::job::Entry;
use super::runner::Runner;
use super::scheduler::{PoolId, Scheduler};
use super::{current, depth};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::sys::Process;
use crate::task::{
    self, Carried, Inherited, Owner, Recycled, RejectReason, Rejected, Task, TaskRef, Ticket, Until,
};

/// A larger closure lies outside its task's cell, which stays queued after a cancellation.
const LARGEST_INLINE: usize = 128;

/// Runs `f` in the background, in the current pool or else the global one.
///
/// Dropping the handle detaches the task. It inherits the caller's cancellation.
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
    Runner::with_current(|runner| {
        let scheduler = current::scheduler_of(runner);
        scheduler.spawn(f, Queue::Normal)
    })
}

pub(super) struct TaskOwner {
    pool: PoolId,
    process: Process,
    panic_handler: PanicHandler,
}

impl TaskOwner {
    pub(super) fn new(scheduler: &Scheduler) -> Self {
        let panic_handler = Runner::with_current(|runner| match runner {
            Some(runner) if runner.scheduler.id == scheduler.id => {
                runner.desk.panic_handler.clone()
            }
            _ => scheduler.config.thread.panic_handler.clone(),
        });
        Self {
            pool: scheduler.id,
            process: scheduler.process,
            panic_handler,
        }
    }
}

impl Owner for TaskOwner {
    fn panic_handler(&self) -> &PanicHandler {
        &self.panic_handler
    }

    fn has_threads(&self) -> bool {
        self.process.is_current()
    }

    fn detaching(&self, task: &TaskRef) {
        if depth::is_running_away() {
            task.cancel();
        }
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        Runner::with_current(|runner| {
            if let Some(runner) = runner.filter(|runner| runner.scheduler.id == self.pool)
                && !task.is_claimed()
            {
                let _running = runner.count_as_running();
                runner.with_headroom(|| runner.run_task(runner.fetch(task)));
            }
        });
        task.block(until, Deadline::Never);
    }
}

impl Runner<'_> {
    /// A ticket for `task`: the queued one if that is on top of our own deque.
    fn fetch(&self, task: &TaskRef) -> Ticket {
        let entries = &self.desk.entries;
        match entries.pop() {
            Some(Entry::Task(ticket)) if ticket.task().id() == task.id() => return ticket,
            Some(other) => entries.push(other),
            None => return task.ticket(),
        }
        self.note_stale_entry();
        task.ticket()
    }
}

/// Where an accepted task goes.
enum Admission {
    /// The caller is one of the pool's own jobs, and has a deque.
    OwnDeque,
    Injector(Slot),
}

impl Scheduler {
    /// Waits for room if the queue is full. After shutdown the task is discarded.
    pub(super) fn spawn<F, T>(&self, f: F, queue: Queue) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (ticket, task) = self.new_task(f, self.capture());
        self.submit(ticket, queue);
        task
    }

    /// For `worker` alone, if one is given. The job inherits no cancellation.
    pub(super) fn spawn_detached(&self, worker: Option<usize>, f: impl FnOnce() + Send + 'static) {
        let queue = worker.map_or(Queue::Normal, |index| self.queue_of(index));
        let carried = self.capture();
        depth::calm_down();
        let (ticket, _) = task::new(
            move || carried.run(f),
            TaskOwner::new(self),
            Inherited::default(),
        );
        self.submit(ticket, queue);
    }

    pub(super) fn try_spawn<F, T>(&self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        // Capturing runs user code, which must not happen between admission and the push.
        let carried = self.capture();
        match self.admit(Queue::Normal) {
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
        depth::calm_down();
        let (owner, parent) = (TaskOwner::new(self), Inherited::capture());
        if const { size_of::<F>() <= LARGEST_INLINE } {
            return task::new(move || carried.run(f), owner, parent);
        }
        let f = Recycled::new_with(|| f);
        task::new(move || carried.run(|| f.into_inner()()), owner, parent)
    }

    fn submit(&self, ticket: Ticket, queue: Queue) {
        loop {
            match self.admit(queue) {
                Ok(admission) => return self.enqueue(admission, ticket, queue),
                Err((RejectReason::Full, _)) => {
                    task::lend_while(|| self.injector.wait_for_room(self.config.queue_capacity));
                }
                Err((reason @ RejectReason::Forked, _)) => {
                    panic!("forkweave: cannot spawn: {reason}")
                }
                Err(_) => return,
            }
        }
    }

    /// The pool's own jobs may spawn without limit, and while it drains.
    fn admit(&self, queue: Queue) -> Result<Admission, (RejectReason, usize)> {
        if !self.process.is_current() {
            return Err((RejectReason::Forked, 0));
        }
        let shut_down = || (RejectReason::ShutDown, self.injector.depth());
        if self.stop.is_requested() {
            return Err(shut_down());
        }
        let innermost = Runner::with_current(|runner| {
            runner.is_some_and(|runner| runner.scheduler.id == self.id)
        });
        // Hooks, and callers of a stopped pool, run on after it has terminated.
        if innermost && queue == Queue::Normal && !self.injector.is_terminated() {
            return Ok(Admission::OwnDeque);
        }
        let slot = match (Runner::find(self, |_| ()), queue) {
            (Some(()), _) => self.injector.admit_continuation().ok_or_else(shut_down),
            (None, Queue::Normal) => self.injector.admit(self.config.queue_capacity),
            (None, Queue::Urgent | Queue::Worker(_)) => self.injector.admit(usize::MAX),
        };
        slot.map(Admission::Injector)
    }

    fn enqueue(&self, admission: Admission, ticket: Ticket, queue: Queue) {
        match admission {
            Admission::OwnDeque => {
                current::with_runner(|runner| runner.push_entry(Entry::Task(ticket)))
            }
            Admission::Injector(slot) => self.inject(slot, Entry::Task(ticket), queue),
        }
    }

    /// Stops the pool, and discards the tasks that have not started.
    pub(super) fn shutdown_now(&self) {
        self.stop.cancel();
        self.shutdown();
        let Some(running) = self.stay_alive() else {
            return;
        };
        let mut entries = Vec::new();
        for queue in [Queue::Urgent, Queue::Normal] {
            entries.extend(std::iter::from_fn(|| self.injector.pop(queue)));
        }
        for seat in self.busy_seats(0) {
            entries.extend(std::iter::from_fn(|| seat.steal_entry()));
        }
        // Parts go back first: a task's destructor is user code, and may wait for one.
        let mut skipped = Vec::new();
        for entry in entries {
            match entry {
                Entry::Task(ticket) => skipped.push(ticket),
                part => self.requeue(part),
            }
        }
        drop(running);
        drop(skipped);
    }
}
