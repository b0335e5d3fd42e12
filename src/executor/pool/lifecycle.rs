//! Resizing a pool, and ending it.

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;
use std::{io, mem};

use super::{Locked, Pool, PoolState};
use crate::error::BuildError;
use crate::executor::Runnable;
use crate::executor::config::Limits;
use crate::executor::timers::Timer;
use crate::sync::{Deadline, Instant};
use crate::task::{RejectReason, empty_depot, lend_while};

/// A pool only moves down this list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Running,
    Draining,
    /// The termination hook is running.
    Terminating,
    Terminated,
}

/// Which timers outlive a shutdown. A one-shot timer that is already due always does.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::executor) struct TimerShutdown {
    pub keeps_delayed: bool,
    pub keeps_periodic: bool,
}

impl TimerShutdown {
    fn cancels(self, timer: &Timer, now: Deadline) -> bool {
        match timer.due {
            Deadline::Never => true,
            _ if timer.is_periodic => !self.keeps_periodic,
            due => !self.keeps_delayed && due > now,
        }
    }
}

impl Pool {
    /// Starts the missing core threads, and says how many it started before any failure.
    pub fn prestart(self: &Arc<Self>) -> (usize, io::Result<()>) {
        let mut started = 0;
        while let Some(mut state) = self.lock_unless_forked()
            && state.phase == Phase::Running
            && state.workers.size() < state.limits.core
        {
            if let Err(error) = self.start_worker(&mut state) {
                return (started, Err(error));
            }
            started += 1;
        }
        (started, Ok(()))
    }

    pub fn is_adaptive(&self) -> bool {
        self.controller.is_some()
    }

    /// Changes the limits, unless that would make them invalid.
    pub fn set_limits(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Limits),
    ) -> Result<(), BuildError> {
        let forked = || io::Error::other(RejectReason::Forked.to_string());
        let mut state = self
            .lock_unless_forked()
            .ok_or_else(|| BuildError::Spawn(forked()))?;
        let mut limits = state.limits;
        change(&mut limits);
        limits.validate()?;
        let old = mem::replace(&mut state.limits, limits);
        if limits.resident() < old.resident() || limits.keep_alive != old.keep_alive {
            state.workers.wake_all();
        }
        state.queue.recount();
        while state.workers.size() < limits.core
            && state.queue.ready_at_most() > state.workers.idle()
            && self.start_worker(&mut state).is_ok()
        {}
        if limits.max > old.max {
            // There may be places for many, and a future that nobody polls would pass none on.
            let producers = state.producers.call_all();
            drop(state);
            self.wake(producers);
        }
        Ok(())
    }

    pub fn shutdown(&self, fate: TimerShutdown) {
        let Some((mut state, producers)) = self.close(fate.keeps_periodic) else {
            return;
        };
        let now = Deadline::At(Instant::now());
        let cancelled = state.timers.remove_all(|timer| fate.cancels(timer, now));
        drop(state);
        self.wake(producers);
        cancelled.into_iter().for_each(|task| self.cancel(task));
        self.try_terminate();
    }

    pub fn shutdown_now(&self) -> Vec<Runnable> {
        let Some((mut state, producers)) = self.close(false) else {
            return Vec::new();
        };
        let mut tasks = state.queue.drain();
        tasks.append(&mut state.timers.remove_all(|_| true));
        state.is_stopped = true;
        state.blocked.wake_all();
        drop(state);
        // After the drain, so that a task which stops leaves its worker nothing to start.
        self.stop.cancel();
        self.wake(producers);
        self.try_terminate();
        tasks
    }

    /// Gives the lock, and the producers that must be woken once it is released.
    fn close(&self, keeps_periodic: bool) -> Option<(Locked<'_>, Vec<Waker>)> {
        let mut state = self.lock_unless_forked()?;
        if state.phase == Phase::Running {
            (state.phase, state.keeps_periodic) = (Phase::Draining, true);
        }
        state.keeps_periodic &= keeps_periodic;
        state.workers.wake_all();
        let producers = state.producers.call_all();
        Some((state, producers))
    }

    /// Resolves a task that has left the pool as cancelled, and drops it.
    pub(super) fn cancel(&self, mut task: Runnable) {
        task.job().cancel();
        self.handler().discard(task);
    }

    /// Terminates the pool if it is shut down and its last thread has left.
    pub(super) fn try_terminate(&self) {
        {
            let mut state = self.lock();
            if state.phase != Phase::Draining || state.workers.has_threads() {
                return;
            }
            state.phase = Phase::Terminating;
        }
        if let Some(hook) = &self.config.on_terminated {
            (self.this.id).borrow_thread(|| _ = self.handler().contain(&**hook));
        }
        self.lock().phase = Phase::Terminated;
        self.terminated.notify_all();
    }

    /// A pool that `fork()` left without threads accepts nothing, and runs nothing.
    fn phase(&self) -> Phase {
        self.lock_unless_forked()
            .map_or(Phase::Terminated, |state| state.phase)
    }

    pub fn is_shutdown(&self) -> bool {
        self.phase() != Phase::Running
    }

    pub fn is_terminated(&self) -> bool {
        self.phase() == Phase::Terminated
    }

    pub fn await_termination(&self, timeout: Duration) -> bool {
        let is_terminated = self.is_terminated();
        if is_terminated || self.this.id.owns_thread() {
            return is_terminated;
        }
        let (deadline, caller) = (Deadline::after(timeout), self.caller());
        // Work that one of the tasks is waiting for could never see it either.
        let is_decided = |state: &mut PoolState| {
            state.phase == Phase::Terminated
                || caller.is_some_and(|caller| state.workers.is_held_up_by(caller))
        };
        lend_while(|| {
            let state = (self.terminated).wait_until(self.state.lock(), deadline, is_decided);
            state.phase == Phase::Terminated
        })
    }
}

/// The user's reference to a pool. Dropping it ends the pool.
pub(in crate::executor) struct PoolGuard(Arc<Pool>);

impl PoolGuard {
    pub(super) fn new(make: impl FnOnce(&Weak<Pool>) -> Pool) -> Self {
        Self(Arc::new_cyclic(make))
    }
}

impl Deref for PoolGuard {
    type Target = Arc<Pool>;

    #[inline]
    fn deref(&self) -> &Arc<Pool> {
        &self.0
    }
}

impl Drop for PoolGuard {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // `fork()` may have caught the state half changed, so it must not be taken apart.
            return mem::forget(Arc::clone(self));
        }
        self.shutdown(TimerShutdown::default());
        if !self.this.id.owns_thread() && self.await_termination(Duration::MAX) {
            let last = self.lock().workers.take_last_departed();
            // A worker contains every panic, so there is no error to pass on.
            lend_while(|| _ = last.map(|thread| thread.join()));
            empty_depot();
        }
    }
}
