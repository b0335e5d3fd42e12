//! Results in the order that they arrive.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::Executor;
use super::submitter::Unfed;
use crate::sync::{Deadline, Mutex, Parker};
use crate::task::{Rejected, Task, TaskError, lend_while};

/// Submits tasks to an [`Executor`], and yields each result once, in the order that they finish.
///
/// A task that is cancelled or discarded is yielded at once, with that error. Dropping the service
/// detaches the tasks that remain.
///
/// ```
/// use forkweave::executor::{CompletionService, Executor};
///
/// let pool = Executor::fixed(4)?;
/// let mut squares = CompletionService::new(&pool);
/// for n in 0..10 {
///     squares.submit(move || n * n)?;
/// }
/// while let Some((index, square)) = squares.take() {
///     assert_eq!(square?, index * index);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CompletionService<'a, T> {
    executor: &'a Executor,
    outstanding: BTreeMap<usize, Task<T>>,
    submitted: usize,
    /// Tasks below this index have started, so a worker that waits here need not offer to run them.
    helped: usize,
    inbox: Arc<Mutex<Inbox>>,
}

/// A result, with the index that [`CompletionService::submit`] gave its task.
pub type Completion<T> = (usize, Result<T, TaskError>);

#[derive(Default)]
struct Inbox {
    /// An index may appear twice, or after its result has been taken.
    finished: VecDeque<usize>,
    reader: Option<Arc<Parker>>,
}

impl Inbox {
    /// Whether anything has arrived. If not, the next arrival unparks `reader`.
    fn has_mail_or_notify(&mut self, reader: &Arc<Parker>) -> bool {
        self.reader = self.finished.is_empty().then(|| Arc::clone(reader));
        self.reader.is_none()
    }
}

/// The waker of one task.
struct Notice {
    index: usize,
    inbox: Arc<Mutex<Inbox>>,
}

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        let mut inbox = self.inbox.lock();
        inbox.finished.push_back(self.index);
        let reader = inbox.reader.take();
        drop(inbox);
        if let Some(reader) = reader {
            reader.unpark();
        }
    }
}

impl<'a, T: Send + 'static> CompletionService<'a, T> {
    /// A service with nothing outstanding.
    pub fn new(executor: &'a Executor) -> Self {
        Self {
            executor,
            outstanding: BTreeMap::new(),
            submitted: 0,
            helped: 0,
            inbox: Arc::default(),
        }
    }

    /// Submits `f`, and gives the index that its result will come with: 0, 1, 2 and so on.
    ///
    /// # Errors
    ///
    /// As for [`Executor::execute`].
    pub fn submit<F>(&mut self, f: F) -> Result<usize, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        self.executor.submit(f).map(|task| self.track(task))
    }

    /// Submits `f` when there is room, unless a result or `deadline` comes first.
    pub(super) fn feed<F>(&mut self, f: F, deadline: Deadline) -> Result<usize, Unfed<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        let has_result = |reader: &Arc<Parker>| self.inbox.lock().has_mail_or_notify(reader);
        let task = self.executor.submitter().feed(f, deadline, has_result)?;
        Ok(self.track(task))
    }

    fn track(&mut self, task: Task<T>) -> usize {
        let (index, inbox) = (self.submitted, Arc::clone(&self.inbox));
        let notice = Arc::new(Notice { index, inbox });
        task.task().set_waker(Waker::from(Arc::clone(&notice)));
        if task.is_finished() {
            notice.wake();
        }
        self.outstanding.insert(index, task);
        self.submitted += 1;
        index
    }

    /// Waits for the next result. Gives `None` at once if nothing is outstanding.
    pub fn take(&mut self) -> Option<Completion<T>> {
        self.take_before(Deadline::Never)
    }

    /// The next result, if one is ready.
    pub fn poll(&mut self) -> Option<Completion<T>> {
        loop {
            let index = self.inbox.lock().finished.pop_front()?;
            if let Some(task) = self.outstanding.remove(&index) {
                return Some((index, task.wait()));
            }
        }
    }

    /// Like [`take`](Self::take), but also gives `None` after `timeout`.
    pub fn poll_timeout(&mut self, timeout: Duration) -> Option<Completion<T>> {
        self.take_before(Deadline::after(timeout))
    }

    pub(super) fn take_before(&mut self, deadline: Deadline) -> Option<Completion<T>> {
        loop {
            let completion = self.poll();
            if completion.is_some() || self.outstanding.is_empty() || deadline.has_passed() {
                return completion;
            }
            if deadline == Deadline::Never && self.help() {
                continue;
            }
            let reader = Parker::current();
            if !self.inbox.lock().has_mail_or_notify(&reader) {
                (self.executor.pool).await_tasks(|| lend_while(|| reader.park_until(deadline)));
            }
        }
    }

    /// On one of the pool's workers, runs the oldest task if it is still queued. False once there
    /// is none left to try.
    fn help(&mut self) -> bool {
        let next = self.outstanding.range(self.helped..).next();
        let Some((index, task)) = next.filter(|_| self.executor.pool.is_on_worker()) else {
            return false;
        };
        self.helped = index + 1;
        task.task().owner().help(task.task());
        true
    }

    /// Cancels the task with this index, and says whether it had no result yet.
    pub fn cancel(&self, index: usize) -> bool {
        self.outstanding.get(&index).is_some_and(Task::cancel)
    }

    /// Cancels every task that has no result yet.
    pub fn cancel_all(&self) {
        // The newest first, or a worker set free would start the next in line.
        self.outstanding
            .values()
            .rev()
            .for_each(|task| _ = task.cancel());
    }

    /// How many results have not been taken.
    pub fn outstanding(&self) -> usize {
        self.outstanding.len()
    }
}

impl<T> fmt::Debug for CompletionService<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionService")
            .field("outstanding", &self.outstanding.len())
            .finish_non_exhaustive()
    }
}
