//! The engine behind both kinds of executor.
//!
//! # Locks
//!
//! One lock guards the [`PoolState`], so admission, shutdown, resizing and going to sleep are each one
//! atomic step. Workers mostly avoid it: they pop from the queue's [`Front`], which has its own lock,
//! and come here once a chunk. Whoever holds both took the state's first.
//!
//! # Why no wake-up is lost
//!
//! Nobody decides on a wake-up where they change the state. Instead every release of the lock runs
//! [`PoolState::settle`], which restores these rules:
//!
//! 1. *If something needs a worker and one is asleep, one is searching.* A searcher takes the lock
//!    again before it runs a task, sleeps or exits, and that release passes the duty on. Popping
//!    from the front only lessens the need, so it may skip the lock.
//! 2. *The earliest timer needs a worker unless a sleeper's timeout covers it.*
//! 3. *If a producer waits and could be answered, one such is woken:* one thread, and one future.
//!    It takes the lock again, to submit or to withdraw, and that release wakes the next. A future
//!    that nobody polls never does, so an idle worker wakes more until one has.
//! 4. *While a pop matters to anybody else, the front sends workers here.* That flag is set, under
//!    the front's lock, before rule 3 counts the queue. So a pop is either counted or sent here.
//!
//! The one exception is the common submission. `settle` leaves a *credit*: the number of plain tasks
//! whose arrival would change nothing above. A producer that spends one only pushes its task. A key
//! with room in its key queue makes no difference: its task adds at most one ready item, and is counted
//! in the depth once.
//!
//! A worker that is unparked before it parks finds the token. Wakers, callbacks and destructors run
//! after the release. The pool's own tasks wait as [`waiting`] describes.
//!
//! # Why no task is stranded
//!
//! A task is accepted under the lock, only while the pool is running and has a worker. A worker
//! leaves under the lock, and the last one leaves only when it finds no task and no timer.

mod admission;
mod anchor;
mod blocked;
mod caller;
mod identity;
mod lifecycle;
mod owner;
mod pacing;
mod producers;
mod running;
mod spare;
mod state;
mod waiting;
mod worker;
mod workers;

use std::ops::{Deref, DerefMut};
use std::task::Waker;

use crossbeam_utils::CachePadded;

pub(super) use admission::{GiveUpWhen, Refusal, Reservation, RoomWait};
use anchor::PoolRef;
pub(super) use lifecycle::{PoolGuard, TimerShutdown};
pub(super) use owner::ExecutorOwner;
use state::{PoolState, Wakeups};
pub(super) use waiting::{InternalWaiter, RunOn, StepOutcome, TaskLocation};

use super::adaptive::Controller;
use super::backlog::BacklogMonitor;
use super::config::{ExecutorConfig, Limits};
use super::latency::Histogram;
use super::queue::Front;
use super::runnable::TaskMeta;
use super::{AdaptiveSizing, Stats, backoff};
use crate::error::BuildError;
use crate::panic::PanicHandler;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::unmodelled::AtomicU64;
use crate::sync::{Condvar, Instant, Mutex, MutexGuard};
use crate::sys::Process;
use crate::task::CancelToken;

pub(super) struct Pool {
    state: CachePadded<Mutex<PoolState>>,
    /// What searchers poll: a copy of [`PoolState::needs_worker`]. They trust only the lock, so it is
    /// read and written relaxed.
    needs_worker: CachePadded<AtomicBool>,
    front: Front,
    pub config: ExecutorConfig,
    /// Cancelled by `shutdown_now`. Every task sees it.
    pub stop: CancelToken,
    /// How many labels have been given to tasks.
    labels: CachePadded<AtomicU64>,
    terminated: Condvar,
    latency: Option<Latency>,
    controller: Option<Mutex<Controller>>,
    pub this: PoolRef,
    process: Process,
}

#[derive(Default)]
struct Latency {
    queue_wait: Histogram,
    run_time: Histogram,
}

impl Pool {
    pub fn start(
        config: ExecutorConfig,
        limits: Limits,
        backlog_monitor: Option<BacklogMonitor>,
        adaptive: Option<AdaptiveSizing>,
    ) -> Result<PoolGuard, BuildError> {
        config.threads.validate()?;
        let state = PoolState::new(limits, backlog_monitor);
        let pool = PoolGuard::new(|pool| Self {
            front: state.queue.front(),
            state: CachePadded::new(Mutex::new(state)),
            needs_worker: CachePadded::new(AtomicBool::new(false)),
            stop: CancelToken::new(),
            labels: CachePadded::default(),
            terminated: Condvar::default(),
            latency: config.track_latency.then(Latency::default),
            controller: adaptive.map(|sizing| Mutex::new(Controller::new(sizing, Instant::now()))),
            this: PoolRef::new(pool),
            process: Process::current(),
            config,
        });
        if pool.config.prestart {
            pool.prestart().1.map_err(BuildError::Spawn)?;
        }
        Ok(pool)
    }

    /// Not in a child of `fork()`, where the lock may be held by a thread that does not exist.
    #[inline]
    fn lock(&self) -> Locked<'_> {
        Locked {
            pool: self,
            guard: Some(backoff::lock(&self.state)),
        }
    }

    /// For a worker that needs the lock between each of its tasks and the next.
    fn lock_politely(&self) -> Locked<'_> {
        Locked {
            pool: self,
            guard: Some(backoff::lock_politely(&self.state)),
        }
    }

    /// The lock, unless this is a child of `fork()`.
    #[inline]
    fn lock_unless_forked(&self) -> Option<Locked<'_>> {
        self.process.is_current().then(|| self.lock())
    }

    #[inline]
    pub fn handler(&self) -> &PanicHandler {
        &self.config.threads.panic_handler
    }

    #[inline]
    fn measures(&self) -> bool {
        self.latency.is_some() || self.controller.is_some()
    }

    /// Whether [`meta`](Self::meta) is sure to be empty.
    #[inline]
    pub fn needs_no_meta(&self) -> bool {
        !self.measures() && !self.config.propagators.is_active()
    }

    /// Packs what a task needs from the thread that submits it.
    #[inline]
    pub fn meta(&self, ready_since: impl FnOnce() -> Option<Instant>) -> TaskMeta {
        TaskMeta {
            context: self.config.propagators.capture(self.handler()),
            ready_since: self.measures().then(ready_since).flatten(),
        }
    }

    pub fn count(&self, counter: fn(&mut Stats) -> &mut u64) {
        if let Some(mut state) = self.lock_unless_forked() {
            *counter(&mut state.counts) += 1;
        }
    }

    pub fn stats(&self) -> Stats {
        let stats = self.lock_unless_forked().map(|mut state| state.stats());
        let latency = self.latency.as_ref();
        Stats {
            queue_wait: latency.map(|latency| latency.queue_wait.percentiles()),
            run_time: latency.map(|latency| latency.run_time.percentiles()),
            ..stats.unwrap_or_default()
        }
    }

    /// Not under the lock, since a waker is user code.
    fn wake(&self, producers: impl IntoIterator<Item = Waker>) {
        for producer in producers {
            self.handler().contain(|| producer.wake());
        }
    }

    #[cold]
    fn deliver(&self, mut wakeups: Wakeups) {
        loop {
            if let Some(worker) = wakeups.worker {
                worker.parker.unpark();
            }
            self.wake(wakeups.producers.into_iter().flatten());
            let (Some(event), Some(callback)) = (wakeups.backlog, &self.config.on_backlog) else {
                return;
            };
            self.handler().contain(|| callback(event));
            let mut state = backoff::lock(&self.state);
            state
                .backlog_monitor
                .iter_mut()
                .for_each(BacklogMonitor::reported);
            wakeups = self.settle(&mut state);
        }
    }

    #[inline(always)]
    fn settle(&self, state: &mut PoolState) -> Wakeups {
        state.settle(|needs_worker| self.needs_worker.store(needs_worker, Ordering::Relaxed))
    }
}

/// The pool's lock. Releasing it makes whatever wake-ups the state calls for.
struct Locked<'a> {
    pool: &'a Pool,
    /// `None` only during the release.
    guard: Option<MutexGuard<'a, PoolState>>,
}

impl Deref for Locked<'_> {
    type Target = PoolState;

    #[inline]
    fn deref(&self) -> &PoolState {
        self.guard.as_ref().expect("the lock is held")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut PoolState {
        self.guard.as_mut().expect("the lock is held")
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        let pool = self.pool;
        let wakeups = self.guard.take().map(|mut state| pool.settle(&mut state));
        if let Some(wakeups) = wakeups.filter(Wakeups::any) {
            pool.deliver(wakeups);
        }
    }
}
