//! When to poll and when to sleep. Nothing here affects what a pool does, only how fast.

use std::thread;
use std::time::Duration;

use crate::sync::{SpinBudget, Spinner, const_thread_local, try_yield};

/// After so many tasks from a backlog, throughput matters more than when the next one starts.
const LONG_RUN: usize = 16;
/// A queue this deep keeps the workers busy through a `PRODUCER_SLEEP`, however short its tasks are.
const DEEP_QUEUE: usize = 4096;
/// How long a producer at a deep queue leaves its core and the pool's lock to the workers.
const PRODUCER_SLEEP: Duration = Duration::from_micros(50);

/// One worker's recent experience, from which it guesses whether polling will pay.
///
/// A trickle of tasks costs one wake-up each and no polling, and a steady flow costs no wake-up.
#[derive(Default)]
pub(super) struct Pacing {
    budget: SpinBudget,
    /// The present idle spell's polling and its limit, until the worker sleeps.
    search: Option<(Spinner, Duration)>,

    /// Tasks taken at the pool's lock, each from a backlog, since the last from the front.
    run_at_lock: usize,
}

impl Pacing {
    #[inline]
    pub fn took_at_lock(&mut self, leaves_backlog: bool) {
        self.run_at_lock = usize::from(leaves_backlog) * (self.run_at_lock + 1).min(LONG_RUN);
    }

    /// True amid a backlog of keys, priorities or timers, which all come through the pool's lock.
    #[inline]
    pub fn is_always_at_lock(&self) -> bool {
        self.run_at_lock >= LONG_RUN
    }

    #[inline]
    pub fn took_from_front(&mut self) {
        self.run_at_lock = 0;
    }

    pub fn begin_idling(&mut self) {
        self.search = self.budget.grant().map(|limit| (Spinner::start(), limit));
    }

    pub fn should_search(&self) -> bool {
        (self.search.as_ref()).is_some_and(|(spinner, limit)| spinner.elapsed() < *limit)
    }

    /// Polls until `needs_worker`, or until this idle spell's allowance is spent.
    pub fn search(&mut self, needs_worker: impl Fn() -> bool) {
        if let Some((spinner, limit)) = &mut self.search {
            spinner.poll(*limit, needs_worker);
        }
    }

    pub fn found_work(&mut self) {
        self.end_search(true);
    }

    pub fn sleep(&mut self, park: impl FnOnce()) {
        self.end_search(false);
        park();
        // Another worker may take the task that this one was woken for. If it then went straight
        // back to sleep, it would have to be woken for every small batch.
        self.begin_idling();
    }

    /// Ends the spell's polling. News of a task that another worker then took is no success.
    fn end_search(&mut self, found_work: bool) {
        if let Some((spinner, _)) = self.search.take()
            && !spinner.elapsed().is_zero()
        {
            self.budget.record(found_work);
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
            thread::sleep(PRODUCER_SLEEP);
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
