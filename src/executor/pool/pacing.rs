//! When to poll and when to sleep. Nothing here affects what a pool does, only how fast.

use std::time::Duration;

use crate::executor::base::tuning::{DEEP_QUEUE, LONG_RUN, PRODUCER_SLEEP};
use crate::sync::{Deadline, Parker, SpinBudget, Spinner, const_thread_local, try_yield};

/// One worker's recent history, from which it guesses whether polling will pay.
///
/// A trickle of tasks then costs one wake-up each and no polling, and a steady flow no wake-up.
#[derive(Default)]
pub(super) struct Pacing {
    budget: SpinBudget,
    /// The polling since the worker became idle, and its limit. It spans several calls of `search`,
    /// because another worker may win the task that ends one.
    search: Option<(Spinner, Duration)>,
    /// How many tasks in a row came from under the pool's lock, and left others waiting.
    run_under_lock: usize,
}

impl Pacing {
    #[inline]
    pub fn took_under_lock(&mut self, leaves_backlog: bool) {
        self.run_under_lock = usize::from(leaves_backlog) * (self.run_under_lock + 1).min(LONG_RUN);
    }

    #[inline]
    pub fn took_from_front(&mut self) {
        self.run_under_lock = 0;
    }

    /// True amid a backlog of keys, priorities or timers, which the queue's front does not serve.
    #[inline]
    pub fn locks_for_every_task(&self) -> bool {
        self.run_under_lock >= LONG_RUN
    }

    pub fn begin_idling(&mut self) {
        self.search = self.budget.grant().map(|limit| (Spinner::start(), limit));
    }

    pub fn should_search(&self) -> bool {
        (self.search.as_ref()).is_some_and(|(spinner, limit)| spinner.elapsed() < *limit)
    }

    /// Polls until `needs_worker`, or until the time allowed since `begin_idling` has gone.
    pub fn search(&mut self, needs_worker: impl Fn() -> bool) {
        if let Some((spinner, limit)) = &mut self.search {
            spinner.poll(*limit, needs_worker);
        }
    }

    pub fn found_task(&mut self) {
        self.end_search(true);
    }

    pub fn sleep(&mut self, parker: &Parker, deadline: Deadline) {
        self.end_search(false);
        parker.park_until(deadline);
        // Another worker may take the task that this one was woken for. If it then went straight
        // back to sleep, it would have to be woken for every small batch.
        self.begin_idling();
    }

    /// Tells the budget whether polling, if there was any, got this worker a task.
    fn end_search(&mut self, found_task: bool) {
        if let Some((spinner, _)) = self.search.take()
            && !spinner.elapsed().is_zero()
        {
            self.budget.record(found_task);
        }
    }
}

/// Repeats a producer's `attempt`, which fails with the depth of a full queue, and gives its first
/// answer. Room often comes sooner than a wake-up would, and then costs the workers no system call.
///
/// Gives `None` once the producer should ask to be woken instead.
pub(super) fn poll_for_room<T>(attempt: impl Fn() -> Result<T, usize>) -> Option<T> {
    const_thread_local! {
        static BUDGET: SpinBudget = SpinBudget::new();
    }
    match attempt() {
        Ok(answer) => Some(answer),
        Err(_) if cfg!(forkweave_loom) => None,
        Err(DEEP_QUEUE..) => {
            Parker::current().park_until(Deadline::after(PRODUCER_SLEEP));
            attempt().ok()
        }
        Err(_) => {
            let mut answer = None;
            let is_answered = || {
                // With many producers, a worker is probably waiting for this very core.
                try_yield();
                answer = attempt().ok();
                answer.is_some()
            };
            BUDGET.with(|budget| budget.spin_until(is_answered));
            answer
        }
    }
}
