//! A task of any type, as a queue holds it.

use std::fmt;
use std::panic::resume_unwind;

use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use crate::panic::{PanicHandler, Payload, catch};
use crate::sync::{Deadline, Instant};
use crate::task::{CancelToken, PendingTask, PooledBox, Ran, inline_or_pooled};

/// A task that has not started, as [`shutdown_now`](crate::executor::Executor::shutdown_now) and a
/// custom [`RejectionPolicy`](crate::executor::RejectionPolicy) receive it.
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

/// How one run of a task ended.
pub(crate) enum RunOutcome {
    Returned,
    /// With the payload, unless that went to a handle.
    Panicked(Option<Payload>),
    /// The task had been cancelled, and did not run.
    Skipped,
    /// The task is periodic, and this is when its next run is due.
    Again(Deadline),
}

/// One kind of task: a bare closure, one with a handle, a periodic one, or a wrapper of these.
pub(crate) trait Run: Send {
    /// Never unwinds. `stop` is the token of the pool.
    fn run(&mut self, stop: &CancelToken) -> RunOutcome;

    /// Resolves the handle, if there is one, as cancelled.
    fn cancel(&self) {}

    /// Since when the task could have run, if that was noted.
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

    /// Allocates only if `task` is larger than four words.
    #[inline]
    pub(crate) fn new<T: Run + 'static>(task: T) -> Self {
        inline_or_pooled!(task: T, S4, Self(smallbox!(task)))
    }

    #[inline]
    pub(crate) fn from_closure(closure: impl FnOnce() + Send + 'static) -> Self {
        Self::new(DetachedTask(Some(closure)))
    }

    #[inline]
    pub(crate) fn from_pending(pending: PendingTask) -> Self {
        Self::new(Some(pending))
    }

    /// See [`Run::run`].
    #[inline]
    pub(crate) fn run_under(&mut self, stop: &CancelToken) -> RunOutcome {
        self.0.run(stop)
    }

    /// See [`Run::ready_since`].
    pub(crate) fn ready_since(&self) -> Option<Instant> {
        self.0.ready_since()
    }

    /// Resolves the handle, if there is one, as cancelled.
    pub(super) fn cancel_handle(&self) {
        self.0.cancel();
    }

    /// Drops a task that has left its pool, so that its handle says `Cancelled` and not
    /// `Discarded`.
    pub(crate) fn cancel(self, handler: &PanicHandler) {
        self.cancel_handle();
        handler.discard(self);
    }
}

impl fmt::Debug for Runnable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runnable").finish_non_exhaustive()
    }
}

impl<T: Run> Run for PooledBox<T> {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        T::run(self, stop)
    }

    fn cancel(&self) {
        T::cancel(self);
    }

    fn ready_since(&self) -> Option<Instant> {
        T::ready_since(self)
    }
}

struct DetachedTask<F>(Option<F>);

impl<F: FnOnce() + Send> Run for DetachedTask<F> {
    fn run(&mut self, _stop: &CancelToken) -> RunOutcome {
        match catch(|| self.0.take().map(|closure| closure())) {
            Ok(Some(())) => RunOutcome::Returned,
            Ok(None) => RunOutcome::Skipped,
            Err(payload) => RunOutcome::Panicked(Some(payload)),
        }
    }
}

impl Run for Option<PendingTask> {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        match self.take().map(|pending| pending.run(stop.flag())) {
            Some(Ran::Returned | Ran::Cancelled) => RunOutcome::Returned,
            Some(Ran::Panicked) => RunOutcome::Panicked(None),
            Some(Ran::Stale) | None => RunOutcome::Skipped,
        }
    }

    fn cancel(&self) {
        if let Some(pending) = self {
            pending.task().cancel();
        }
    }
}
