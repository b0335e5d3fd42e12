//! The handle that every kind of pool gives out.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{error, fmt};

use super::cancel::OwnedCancelScope;
use super::cell::{self, Outcome, Owner, PendingTask, RawHandle, TaskRef, Until};
use super::error::TaskError;
use super::wait::block_on_task;
use crate::panic::Panic;
use crate::sync::Deadline;

/// The result of a spawned or submitted closure, now or later.
///
/// Block on it with [`wait`](Self::wait), or `.await` it on any async runtime. Dropping the handle
/// detaches the task, which still runs; its panic then goes to the pool's panic handler. To stop it
/// instead, use [`cancel_on_drop`](Self::cancel_on_drop).
///
/// ```
/// let task = forkweave::spawn(|| 6 * 7);
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), forkweave::TaskError>(())
/// ```
pub struct Task<T> {
    /// `None` once `poll` has returned the result.
    raw: Option<RawHandle<T>>,
}

/// Makes a task in one allocation. The [`PendingTask`] goes in a queue, and the [`Task`] to the
/// user.
///
/// Through `checkpoint`, the task sees the cancellation of the work that `parent` was captured in.
#[inline]
pub(crate) fn new<F, T, O>(closure: F, owner: O, parent: OwnedCancelScope) -> (PendingTask, Task<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
    O: Owner + 'static,
{
    let (pending, raw) = cell::new_raw(closure, owner, parent);
    (pending, Task { raw: Some(raw) })
}

const ALREADY_AWAITED: &str = "the task's result has already been taken by `.await`";

impl<T> Task<T> {
    pub(super) fn task(&self) -> &TaskRef {
        self.raw.as_ref().expect(ALREADY_AWAITED).task()
    }

    /// Blocks until the task has a result.
    ///
    /// A worker of the task's own pool runs the task itself if it has not started. Otherwise a
    /// fork-join worker gives up its permit while it waits, so waiting never starves the pool.
    ///
    /// # Errors
    ///
    /// If the task panicked, was cancelled or was discarded.
    ///
    /// # Panics
    ///
    /// If `.await` has taken the result already, or if the wait could never end: the task was
    /// running when `fork()` made this process, or is queued behind the caller under the same key.
    /// Also if waits that run their tasks nest without end.
    #[inline]
    pub fn wait(mut self) -> Result<T, TaskError> {
        let task = self.task();
        if !task.is_settled() {
            task.owner().wait(task, Until::Settled);
        }
        self.take()
    }

    /// Blocks until the task has a result, for at most `timeout`. `Duration::MAX` means never.
    ///
    /// ```
    /// use std::{sync::mpsc, time::Duration};
    /// use forkweave::WaitError;
    ///
    /// let (open, gate) = mpsc::channel();
    /// let task = forkweave::spawn(move || gate.recv().unwrap());
    /// let Err(WaitError::Timeout(task)) = task.wait_timeout(Duration::from_millis(1)) else {
    ///     unreachable!()
    /// };
    /// open.send(7)?;
    /// assert_eq!(task.wait()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait), or with the handle if time runs out.
    ///
    /// # Panics
    ///
    /// If `.await` has taken the result already, or the task was unfinished when `fork()` made this
    /// process. With no limit, as for [`wait`](Self::wait).
    pub fn wait_timeout(mut self, timeout: Duration) -> Result<T, WaitError<T>> {
        if !self.is_finished() {
            match Deadline::after(timeout) {
                Deadline::Never => return self.wait().map_err(WaitError::Failed),
                deadline => block_on_task(self.task(), Until::Settled, deadline),
            }
            if !self.is_finished() {
                return Err(WaitError::Timeout(self));
            }
        }
        self.take().map_err(WaitError::Failed)
    }

    /// Cancels the task, and returns true if it had no result yet.
    ///
    /// A task that has not started is dropped at once. A running one sees the request through
    /// [`checkpoint`](crate::checkpoint), and its value is discarded. Either way the result is
    /// [`TaskError::Cancelled`] from now on. Tasks that it has spawned still run, and see the
    /// request through `checkpoint` too.
    pub fn cancel(&self) -> bool {
        self.raw.as_ref().is_some_and(|raw| raw.task().cancel())
    }

    /// Cancels the task, and blocks until its closure has returned or been dropped. Gives the
    /// result if the task had one already.
    ///
    /// ```
    /// let task = forkweave::spawn(|| while forkweave::checkpoint().is_ok() {});
    /// assert!(task.cancel_and_wait().is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// [`TaskError::Cancelled`], unless the task had a result already.
    ///
    /// # Panics
    ///
    /// As for [`wait`](Self::wait).
    pub fn cancel_and_wait(self) -> Result<T, TaskError> {
        let task = self.task();
        task.cancel();
        task.owner().wait(task, Until::Ended);
        self.wait()
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task, rather than detach it.
    ///
    /// An async timeout or `select!` gives up on a future by dropping it, and this makes the work
    /// stop too. The drop does not wait for a running task to notice. The handle is otherwise the
    /// same, and keeps this setting when [`wait_timeout`](Self::wait_timeout) gives it back.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let task = forkweave::spawn(|| while forkweave::checkpoint().is_ok() {});
    /// let task = task.cancel_on_drop();
    /// assert!(tokio::time::timeout(Duration::from_millis(1), task).await.is_err());
    /// # }
    /// ```
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(self) -> Self {
        if let Some(raw) = &self.raw {
            raw.cancel_on_drop();
        }
        self
    }

    /// A way to cancel the task while another thread waits on this handle.
    ///
    /// # Panics
    ///
    /// If `.await` has taken the result already.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.task().clone())
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.raw.as_ref().is_none_or(|raw| raw.task().is_settled())
    }

    /// The result of a task that is settled.
    #[inline]
    fn take(&mut self) -> Result<T, TaskError> {
        match self.raw.take().expect(ALREADY_AWAITED).into_outcome() {
            Outcome::Returned(value) => Ok(value),
            Outcome::Panicked(payload) => Err(TaskError::Panicked(Panic::new(payload))),
            Outcome::Cancelled => Err(TaskError::Cancelled),
            Outcome::Discarded => Err(TaskError::Discarded),
        }
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if !self.is_finished() {
            self.task().set_waker(context.waker().clone());
            if !self.is_finished() {
                return Poll::Pending;
            }
        }
        Poll::Ready(self.take())
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("finished", &self.is_finished())
            .finish()
    }
}

/// Cancels a [`Task`] from any thread.
///
/// ```
/// let task = forkweave::spawn(|| while forkweave::checkpoint().is_ok() {});
/// let canceller = task.canceller();
/// std::thread::spawn(move || canceller.cancel());
/// assert!(matches!(task.wait(), Err(forkweave::TaskError::Cancelled)));
/// ```
#[derive(Clone)]
pub struct Canceller(TaskRef);

impl Canceller {
    /// The same as [`Task::cancel`].
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller")
            .field("finished", &self.0.is_settled())
            .finish()
    }
}

/// Why [`Task::wait_timeout`] has no value.
pub enum WaitError<T> {
    /// Time ran out. The task is untouched, and here is its handle.
    Timeout(Task<T>),
    /// The task ended without a value.
    Failed(TaskError),
}

impl<T> fmt::Debug for WaitError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(task) => f.debug_tuple("Timeout").field(task).finish(),
            Self::Failed(error) => f.debug_tuple("Failed").field(error).finish(),
        }
    }
}

impl<T> fmt::Display for WaitError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(_) => f.write_str("timed out waiting for the task"),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl<T> error::Error for WaitError<T> {}
