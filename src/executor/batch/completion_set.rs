//! The tasks of one batch whose results have not been taken.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::completion_queue::CompletionQueue;
use super::notify::Notifying;
use super::submit::{NotSubmitted, submit_beyond_capacity, submit_when_room};
use crate::executor::base::{AscendingMap, shrink};
use crate::executor::pool::{InternalWaiter, Pool, RunOn};
use crate::executor::queue::{Route, TaskLocation};
use crate::executor::state::{GiveUpWhen, StepOutcome};
use crate::executor::submit::once;
use crate::sync::{Deadline, Parker};
use crate::task::{Rejected, Task, TaskError, spin_then_block};

/// A result, with the index that
/// [`CompletionService::submit`](crate::executor::CompletionService::submit) gave its task.
pub type Completion<T> = (usize, Result<T, TaskError>);

/// Yields each task's result once, in the order that they finish.
pub(crate) struct CompletionSet<'a, T> {
    pool: &'a Arc<Pool>,
    /// By index.
    outstanding: AscendingMap<usize, (Task<T>, TaskLocation)>,
    next_index: usize,
    /// Tasks below this index are known to have left the pool's queue.
    first_queued: usize,
    completions: CompletionQueue,
    /// Taken from `completions`, and not yet yielded.
    arrived: VecDeque<usize>,
}

impl<'a, T: Send + 'static> CompletionSet<'a, T> {
    pub fn new(pool: &'a Arc<Pool>) -> Self {
        Self {
            pool,
            outstanding: AscendingMap::with_capacity(0),
            next_index: 0,
            first_queued: 0,
            completions: CompletionQueue::default(),
            arrived: VecDeque::new(),
        }
    }

    /// Submits `f` under the pool's rejection policy, and gives its index.
    pub fn submit<F>(&mut self, f: F) -> Result<usize, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        self.pool.check_stack();
        let factory = Notifying::new(&self.completions, &mut self.next_index);
        let (index, task) = once::submit(self.pool, Route::default(), f, factory)?;
        self.outstanding.push(index, task);
        Ok(index)
    }

    /// Submits `f` when there is room, unless a result or `deadline` comes first.
    pub(super) fn submit_when_room<F>(
        &mut self,
        f: F,
        deadline: Deadline,
    ) -> Result<usize, NotSubmitted<F>>
    where
        F: FnOnce() -> T + Send + 'static,
    {
        // The other workers may be running candidates that never end. So a caller with a permit of
        // its own does not wait for them, but uses it. A timed wait cannot: it may end at any
        // moment.
        let give_up_when = match deadline {
            Deadline::Never => GiveUpWhen::PermitIsFree,
            Deadline::At(_) => GiveUpWhen::Deadlocked,
        };
        let has_result = |reader: &Waker| self.completions.has_finished_or_register(reader);
        let factory = Notifying::new(&self.completions, &mut self.next_index);
        let (index, task) =
            match submit_when_room(self.pool, f, factory, deadline, give_up_when, has_result) {
                Err(NotSubmitted::MustMakeRoom(f)) => {
                    let waiter = InternalWaiter::current(self.pool);
                    if waiter.is_some_and(|waiter| self.advance_oldest(&waiter, false)) {
                        return Err(NotSubmitted::GaveUp(f));
                    }
                    let factory = Notifying::new(&self.completions, &mut self.next_index);
                    submit_beyond_capacity(self.pool, f, factory)
                }
                submitted => submitted,
            }?;
        self.outstanding.push(index, task);
        Ok(index)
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

    /// Waits for the next result, unless nothing is outstanding or `deadline` passes.
    pub fn take_before(&mut self, deadline: Deadline) -> Option<Completion<T>> {
        loop {
            let completion = self.poll();
            if completion.is_some() || self.outstanding() == 0 || deadline.has_passed() {
                return completion;
            }
            let Some(waiter) = InternalWaiter::current(self.pool) else {
                self.sleep_outside(deadline);
                continue;
            };
            let is_last = self.outstanding() == 1;
            if deadline != Deadline::Never || !self.advance_oldest(&waiter, is_last) {
                waiter.sleep(deadline, |reader| {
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
        spin_then_block(
            &|| self.completions.has_finished() || deadline.has_passed(),
            &sleep,
        );
    }

    /// Takes one step towards running the oldest task that is still queued. False if none is.
    fn advance_oldest(&mut self, waiter: &InternalWaiter, is_last: bool) -> bool {
        // While it runs one task, a waiter cannot see another end. That matters only if another
        // can.
        let run_on = if is_last || self.pool.has_one_permit() {
            RunOn::Waiter
        } else {
            RunOn::Spare
        };
        for (index, &(_, location)) in self.outstanding.starting_at(self.first_queued) {
            let has_finished = |reader| self.completions.has_finished_or_register(&reader);
            match waiter.wait_for(location, run_on, has_finished) {
                StepOutcome::Progress => return true,
                StepOutcome::Gone => self.first_queued = index + 1,
                StepOutcome::Stopped => {
                    // The caller of `shutdown_now` has the tasks, and may await termination before
                    // it runs or drops them. Termination awaits this waiter, so they are given up.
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
            // A task that is running would report only when it ends.
            self.completions.push(index);
        }
        is_cancelled
    }

    /// Cancels every task that has no result yet.
    pub fn cancel_all(&self) {
        // The newest first. Otherwise a task that stopped would free its worker to start the next
        // one.
        for (index, _) in self.outstanding.starting_at(0).rev() {
            self.cancel(index);
        }
    }
}

impl<T> CompletionSet<'_, T> {
    pub fn outstanding(&self) -> usize {
        self.outstanding.len()
    }
}
