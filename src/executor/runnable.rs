//! A task of any type, as a queue holds it.

use std::fmt;
use std::panic::resume_unwind;

use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use crate::panic::{Payload, catch};
use crate::sync::{Deadline, Instant};
use crate::task::{CancelToken, Carried, PooledBox, Ran, Ticket};

/// A task that has not started, as [`shutdown_now`](super::Executor::shutdown_now) and a custom
/// [`RejectionPolicy`](super::RejectionPolicy) receive it.
///
/// Run it, here or on another pool, or drop it, which resolves its handle as
/// [`Discarded`](crate::TaskError::Discarded).
///
/// ```
/// use std::time::Duration;
/// use forkweave::executor::ScheduledExecutor;
///
/// let timers = ScheduledExecutor::new(1)?;
/// let task = timers.schedule(Duration::from_secs(3600), || 42)?;
/// timers.shutdown_now().into_iter().for_each(|runnable| runnable.run());
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Runnable(SmallBox<dyn Run, S4>);

/// How one run of a job ended.
pub(super) enum RunOutcome {
    Returned,
    /// With the payload, unless that went to a handle.
    Panicked(Option<Payload>),
    /// The job had been cancelled, and did not run.
    Skipped,
    /// The job is periodic, and this is when its next run is due.
    Again(Deadline),
}

pub(super) trait Run: Send {
    /// Never unwinds. `stop` is the token of the pool.
    fn run(&mut self, stop: &CancelToken) -> RunOutcome;

    /// Resolves the handle, if there is one, as cancelled.
    fn cancel(&self) {}

    /// Since when the job could have run, if that was noted.
    fn ready_since(&self) -> Option<Instant> {
        None
    }
}

impl Runnable {
    /// Runs the task on this thread. A periodic one runs once.
    ///
    /// # Panics
    ///
    /// If the task panics and has no handle to take the panic.
    pub fn run(mut self) {
        if let RunOutcome::Panicked(Some(payload)) = self.0.run(&CancelToken::new()) {
            resume_unwind(payload);
        }
    }

    /// Allocates only if `job` is larger than four words.
    #[inline]
    pub(super) fn new<J: Run + 'static>(job: J) -> Self {
        if const { size_of::<J>() <= size_of::<S4>() && align_of::<J>() <= align_of::<S4>() } {
            Self(smallbox!(job))
        } else {
            Self(smallbox!(PooledBox::new_with(|| job)))
        }
    }

    #[inline]
    pub(super) fn from_closure(closure: impl FnOnce() + Send + 'static) -> Self {
        Self::new(Closure(Some(closure)))
    }

    #[inline]
    pub(super) fn from_ticket(ticket: Ticket) -> Self {
        Self::new(Some(ticket))
    }

    #[inline]
    pub(super) fn job(&mut self) -> &mut dyn Run {
        &mut *self.0
    }
}

impl fmt::Debug for Runnable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runnable").finish_non_exhaustive()
    }
}

impl<J: Run> Run for PooledBox<J> {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        J::run(self, stop)
    }

    fn cancel(&self) {
        J::cancel(self);
    }

    fn ready_since(&self) -> Option<Instant> {
        J::ready_since(self)
    }
}

struct Closure<F>(Option<F>);

impl<F: FnOnce() + Send> Run for Closure<F> {
    fn run(&mut self, _stop: &CancelToken) -> RunOutcome {
        match catch(|| self.0.take().map(|closure| closure())) {
            Ok(Some(())) => RunOutcome::Returned,
            Ok(None) => RunOutcome::Skipped,
            Err(payload) => RunOutcome::Panicked(Some(payload)),
        }
    }
}

impl Run for Option<Ticket> {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        match self.take().map(|ticket| ticket.run(stop)) {
            Some(Ran::Returned | Ran::Cancelled) => RunOutcome::Returned,
            Some(Ran::Panicked) => RunOutcome::Panicked(None),
            Some(Ran::Stale) | None => RunOutcome::Skipped,
        }
    }

    fn cancel(&self) {
        if let Some(ticket) = self {
            ticket.task().cancel();
        }
    }
}

/// What travels with a task on a pool that carries context or measures waits. Usually nothing.
pub(super) struct TaskMeta {
    pub context: Carried,
    pub ready_since: Option<Instant>,
}

impl TaskMeta {
    #[inline]
    pub fn attach(self, task: Runnable) -> Runnable {
        if self.context.is_empty() && self.ready_since.is_none() {
            return task;
        }
        Runnable::new(WithMeta(task, self))
    }
}

struct WithMeta(Runnable, TaskMeta);

impl Run for WithMeta {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        std::mem::take(&mut self.1.context).run(|| self.0.job().run(stop))
    }

    fn cancel(&self) {
        self.0.0.cancel();
    }

    fn ready_since(&self) -> Option<Instant> {
        self.1.ready_since
    }
}
