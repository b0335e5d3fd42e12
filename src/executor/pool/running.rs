//! What surrounds each task that a worker runs: hooks, measurements, and what follows it.

use std::sync::Arc;

use super::blocked::{BlockedOn, BlockedWait};
use super::lifecycle::Phase;
use super::{Locked, Pool};
use crate::executor::queue::{Dequeued, Key};
use crate::executor::runnable::RunOutcome;
use crate::executor::timers::{Fired, TimerId};
use crate::executor::{Runnable, backoff};
use crate::panic::Panic;
use crate::sync::{Deadline, Instant};
use crate::task::CancelToken;

/// A task that has left the queue or the timers.
pub(super) struct Assignment {
    task: Runnable,
    cleanup: Cleanup,
}

/// What must be given back to the pool after a task.
enum Cleanup {
    Nothing,
    Turn(Key),
    Series(TimerId),
}

impl From<Dequeued> for Assignment {
    fn from(Dequeued { task, key }: Dequeued) -> Self {
        let cleanup = key.map_or(Cleanup::Nothing, Cleanup::Turn);
        Self { task, cleanup }
    }
}

impl From<Fired> for Assignment {
    fn from(Fired { task, series }: Fired) -> Self {
        let cleanup = series.map_or(Cleanup::Nothing, Cleanup::Series);
        Self { task, cleanup }
    }
}

impl Pool {
    /// Runs `work` under `stop`, and counts it with `completed`.
    ///
    /// Returns with the lock, taken through `lock`, if it needed it, so that a worker can
    /// give a turn or a timer back and take it again without waking anybody.
    #[inline(always)]
    pub(super) fn perform<'a>(
        self: &'a Arc<Self>,
        Assignment { mut task, cleanup }: Assignment,
        stop: &CancelToken,
        completed: impl Fn(),
        lock: fn(&Self) -> Locked<'_>,
    ) -> Option<Locked<'a>> {
        let next_run = self.run_task(&mut task, stop, completed);
        match cleanup {
            Cleanup::Nothing => None,
            Cleanup::Series(id) => self.continue_series(lock(self), id, task, next_run),
            Cleanup::Turn(key) => {
                drop(task);
                let mut state = lock(self);
                state.queue.finish(key);
                state.offer_turn(key);
                Some(state)
            }
        }
    }

    fn continue_series<'a>(
        &self,
        mut state: Locked<'a>,
        id: TimerId,
        task: Runnable,
        next_run: Option<Deadline>,
    ) -> Option<Locked<'a>> {
        let may_go_on = |due: &Deadline| {
            state.phase == Phase::Running || (state.keeps_periodic && *due != Deadline::Never)
        };
        let ended = match next_run.filter(may_go_on) {
            Some(due) => state.timers.rearm(id, due, task).err(),
            None => Some(task),
        };
        let Some(task) = ended else {
            let series = BlockedOn::Timer(id.serial);
            state
                .blocked
                .between(series, series)
                .for_each(BlockedWait::wake);
            return Some(state);
        };
        state.timers.remove(id);
        drop(state);
        self.cancel(task);
        None
    }

    /// Runs one task between its hooks, and gives its next due time if it has one.
    #[inline]
    pub(super) fn run_task(
        self: &Arc<Self>,
        task: &mut Runnable,
        stop: &CancelToken,
        completed: impl Fn(),
    ) -> Option<Deadline> {
        let config = &self.config;
        if let Some(hook) = &config.before_task {
            self.handler().contain(&**hook);
        }
        let ended = if self.measures() {
            self.run_measured(task, stop)
        } else {
            task.job().run(stop)
        };
        let (has_run, next_run) = match ended {
            RunOutcome::Returned => (true, None),
            RunOutcome::Again(due) => (true, Some(due)),
            RunOutcome::Skipped => (false, None),
            RunOutcome::Panicked(payload) => {
                self.after_panic(payload.map(Panic::new));
                completed();
                return None;
            }
        };
        self.after_task(None);
        if has_run {
            completed();
        }
        next_run
    }

    #[inline]
    fn after_task(&self, panic: Option<&Panic>) {
        if let Some(hook) = &self.config.after_task {
            self.handler().contain(|| hook(panic));
        }
    }

    #[cold]
    fn after_panic(&self, unclaimed: Option<Panic>) {
        self.count(|counts| &mut counts.panicked);
        self.after_task(unclaimed.as_ref());
        if let Some(panic) = unclaimed {
            self.handler().report(panic.into_payload());
        }
    }

    #[inline(never)]
    fn run_measured(self: &Arc<Self>, task: &mut Runnable, stop: &CancelToken) -> RunOutcome {
        let start = Instant::now();
        let waited = start.saturating_duration_since(task.job().ready_since().unwrap_or(start));
        let ended = task.job().run(stop);
        if matches!(ended, RunOutcome::Skipped) {
            return ended;
        }
        let end = Instant::now();
        if let Some(latency) = &self.latency {
            latency.queue_wait.record(waited);
            latency.run_time.record(end - start);
        }
        let size = (self.controller.as_ref())
            .and_then(|controller| backoff::lock(controller).observe(waited, end - start, end));
        if let Some(size) = size {
            // The controller keeps to limits that the builder has checked.
            _ = self.set_limits(|limits| (limits.core, limits.max) = (size, size));
        }
        ended
    }
}
