//! Results in the order that they arrive.

mod completions;
mod notify;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use completions::CompletionQueue;
use notify::Notifying;

use super::ascending_map::AscendingMap;
use super::pool::{GiveUpWhen, InternalWaiter, RunOn, StepOutcome, TaskLocation};
use super::submitter::NotSubmitted;
use super::{Executor, shrink};
use crate::sync::{Deadline, Parker};
use crate::task::{Rejected, Task, TaskError, block};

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
    outstanding: AscendingMap<usize, (Task<T>, TaskLocation)>,
    next_index: usize,
    /// Tasks below this index have started, so a wait here need not bring them on.
    helped: usize,
    completions: CompletionQueue,
    /// Dequeued from the completions, and not yet yielded.
    arrived: VecDeque<usize>,
}

/// A result, with the index that [`CompletionService::submit`] gave its task.
pub type Completion<T> = (usize, Result<T, TaskError>);

impl<'a, T: Send + 'static> CompletionService<'a, T> {
    /// A service with nothing outstanding.
    pub fn new(executor: &'a Executor) -> Self {
        Self {
            executor,
            outstanding: AscendingMap::with_capacity(0),
            next_index: 0,
            helped: 0,
            completions: CompletionQueue::default(),
            arrived: VecDeque::new(),
        }
    }

    /// Submits `f`, and gives the index that its result will come with: 0, 1, 2 and so on.
    ///
    /// # Errors
    ///
    /// As for [`Executor::execute`].
    ///
    /// # Panics
    ///
    /// If a custom rejection policy does. A task that it took first is detached, and its index is
    /// skipped.
    pub fn submit<F>(&mut self, f: F) -> Result<usize, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        self.executor.pool.this.check_stack();
        let factory = Notifying::new(&self.completions, &mut self.next_index);
        let (index, task) = self.executor.submitter().send(f, factory)?;
        self.outstanding.push(index, task);
        Ok(index)
    }

    /// Submits `f` when there is room, unless a result or `deadline` comes first.
    pub(super) fn feed<F>(&mut self, f: F, deadline: Deadline) -> Result<usize, NotSubmitted<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        // The tasks that fill the pool may never end unless this one runs.
        let give_up_when = match deadline {
            Deadline::Never => GiveUpWhen::PermitIsFree,
            Deadline::At(_) => GiveUpWhen::Deadlocked,
        };
        let to = self.executor.submitter();
        let has_result = |reader: &Waker| self.completions.has_finished_or_register(reader);
        let factory = Notifying::new(&self.completions, &mut self.next_index);
        let (index, task) = match to.feed(f, factory, deadline, give_up_when, has_result) {
            Err(NotSubmitted::MustMakeRoom(f)) => {
                let insider = self.executor.pool.this.insider();
                if insider.is_some_and(|insider| self.bring_on_oldest(&insider, false)) {
                    return Err(NotSubmitted::GaveUp(f));
                }
                to.feed_beyond_capacity(f, Notifying::new(&self.completions, &mut self.next_index))
            }
            fed => fed,
        }?;
        self.outstanding.push(index, task);
        Ok(index)
    }

    /// Waits for the next result. Gives `None` at once if nothing is outstanding.
    ///
    /// # Panics
    ///
    /// If the wait could never end, as for [`Task::wait`].
    pub fn take(&mut self) -> Option<Completion<T>> {
        self.take_before(Deadline::Never)
    }

    /// The next result, if one is ready. It never waits.
    pub fn poll(&mut self) -> Option<Completion<T>> {
        loop {
            if self.arrived.is_empty() {
                self.completions.collect(&mut self.arrived);
            }
            let index = self.arrived.pop_front()?;
            shrink::deque(&mut self.arrived);
            if let Some((task, _)) = self.outstanding.remove(index) {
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
            if completion.is_some() || self.outstanding() == 0 || deadline.has_passed() {
                return completion;
            }
            let Some(insider) = self.executor.pool.this.insider() else {
                self.sleep_outside(deadline);
                continue;
            };
            let is_last = self.outstanding() == 1;
            if deadline != Deadline::Never || !self.bring_on_oldest(&insider, is_last) {
                insider.sleep(deadline, |reader| {
                    self.completions.has_finished_or_register(&reader)
                });
            }
        }
    }

    fn sleep_outside(&self, deadline: Deadline) {
        let sleep = || {
            let reader = Parker::current();
            if !self
                .completions
                .has_finished_or_register(&Arc::clone(&reader).into())
            {
                reader.park_until(deadline);
            }
        };
        block(
            &|| self.completions.has_finished() || deadline.has_passed(),
            &sleep,
        );
    }

    /// Takes one step towards running the oldest task that is still queued. False if none is.
    fn bring_on_oldest(&mut self, insider: &InternalWaiter, is_last: bool) -> bool {
        // A waiter that is inside one task cannot see another end.
        let runner = if is_last || self.executor.pool.has_one_permit() {
            RunOn::Waiter
        } else {
            RunOn::Spare
        };
        for (index, &(_, location)) in self.outstanding.starting_at(self.helped) {
            let has_finished = |reader| self.completions.has_finished_or_register(&reader);
            match insider.wait_for(location, runner, has_finished) {
                StepOutcome::Progress => return true,
                StepOutcome::Gone => self.helped = index + 1,
                StepOutcome::Stopped => {
                    // Whoever holds the tasks now may be waiting for the pool to terminate.
                    self.cancel_all();
                    break;
                }
            }
        }
        false
    }

    /// Cancels the task with this index, and says whether it had no result yet.
    pub fn cancel(&self, index: usize) -> bool {
        let task = self.outstanding.get(index);
        let is_cancelled = task.is_some_and(|(task, _)| task.cancel());
        if is_cancelled {
            // A task that is running would post only when it ends.
            self.completions.push(index);
        }
        is_cancelled
    }

    /// Cancels every task that has no result yet.
    pub fn cancel_all(&self) {
        // The newest first, or a worker set free would start the next in line.
        for (index, _) in self.outstanding.starting_at(0).rev() {
            self.cancel(index);
        }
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
