//! What all of a pool's threads and users share, and its lock.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::identity::ExecutorId;
use crate::executor::base::{Runnable, TaskMeta, backoff};
use crate::executor::config::{AdaptiveSizing, Controller, ExecutorConfig};
use crate::executor::monitoring::{Latency, Stats};
use crate::executor::queue::{Front, QueueAddress, Route, WorkerId};
use crate::executor::state::{Phase, PoolState, TaskLabel, ThreadKind, Wakeups, WorkerShared};
use crate::panic::PanicHandler;
use crate::stack;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::unmodelled::AtomicU64;
use crate::sync::{Condvar, Deadline, Instant, Mutex, MutexGuard};
use crate::sys::Process;
use crate::task::CancelToken;

/// The body of a pool's threads. It is passed in because a thread can itself start others.
pub(super) type ThreadMain = fn(Arc<Pool>, WorkerId, Arc<WorkerShared>, ThreadKind);

pub(crate) struct Pool {
    state: CachePadded<Mutex<PoolState>>,
    /// What searching workers poll, written under the lock. They take the lock before they act on
    /// it, so relaxed ordering is enough.
    needs_worker: CachePadded<AtomicBool>,
    front: Front,
    config: ExecutorConfig,
    /// Cancelled by `shutdown_now`. Every task sees it.
    stop: CancelToken,
    labels_issued: CachePadded<AtomicU64>,
    /// Notified when a wait for termination may have to end.
    termination: Condvar,
    latency: Option<Latency>,
    controller: Option<Mutex<Controller>>,
    thread_main: ThreadMain,
    /// Cloning this is one increment, where `Arc::downgrade` is a compare-and-swap loop.
    this: Weak<Self>,
    id: ExecutorId,
    process: Process,
}

impl Pool {
    pub(super) fn new(
        config: ExecutorConfig,
        state: PoolState,
        adaptive: Option<AdaptiveSizing>,
        thread_main: ThreadMain,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            front: state.front(),
            state: CachePadded::new(Mutex::new(state)),
            needs_worker: CachePadded::new(AtomicBool::new(false)),
            stop: CancelToken::new(),
            labels_issued: CachePadded::default(),
            termination: Condvar::default(),
            latency: config.track_latency.then(Latency::default),
            controller: adaptive.map(|sizing| Mutex::new(Controller::new(sizing, Instant::now()))),
            thread_main,
            this: Weak::clone(this),
            id: ExecutorId::unique(),
            process: Process::current(),
            config,
        })
    }

    #[inline]
    pub fn config(&self) -> &ExecutorConfig {
        &self.config
    }

    #[inline]
    pub fn handler(&self) -> &PanicHandler {
        &self.config.threads.panic_handler
    }

    #[inline]
    pub(super) fn id(&self) -> ExecutorId {
        self.id
    }

    /// The process that has the pool's threads. A child of `fork()` is another.
    #[inline]
    pub(super) fn process(&self) -> Process {
        self.process
    }

    #[inline]
    pub(super) fn downgrade(&self) -> Weak<Self> {
        Weak::clone(&self.this)
    }

    pub(super) fn stop_token(&self) -> &CancelToken {
        &self.stop
    }

    pub(super) fn new_label(&self, worker: WorkerId) -> TaskLabel {
        TaskLabel::new(
            self.labels_issued.fetch_add(1, Ordering::Relaxed) + 1,
            worker,
        )
    }

    /// Not for a child of `fork()`, where the lock may be held by a thread that does not exist.
    #[inline]
    pub(super) fn lock(&self) -> StateGuard<'_> {
        StateGuard::new(self, backoff::lock(&self.state))
    }

    /// For a worker that needs the lock for every task: see [`backoff::lock_politely`].
    pub(super) fn lock_politely(&self) -> StateGuard<'_> {
        StateGuard::new(self, backoff::lock_politely(&self.state))
    }

    #[inline]
    pub(super) fn lock_unless_forked(&self) -> Option<StateGuard<'_>> {
        self.process.is_current().then(|| self.lock())
    }

    /// See [`PoolState::try_fast_push`]. `make_task` runs under the lock.
    #[inline(always)]
    pub fn try_fast_push<F, R>(
        &self,
        route: Route,
        closure: F,
        make_task: impl FnOnce(F, QueueAddress) -> (Runnable, R),
    ) -> Result<R, F> {
        if !self.process.is_current() {
            return Err(closure);
        }
        let mut state = backoff::lock(&self.state);
        state.try_fast_push(route, closure, make_task, |need| self.publish_need(need))
    }

    /// The next task, if it can be had without the pool's lock.
    #[inline]
    pub(super) fn pop_front(&self) -> Option<Runnable> {
        self.front.pop()
    }

    /// A hint that an idle worker has something to do.
    #[inline]
    pub(super) fn needs_worker(&self) -> bool {
        self.needs_worker.load(Ordering::Relaxed)
    }

    /// Starts an idle thread. It cannot look at the state until the caller releases the lock.
    pub(super) fn start_thread(
        self: &Arc<Self>,
        state: &mut PoolState,
        kind: ThreadKind,
    ) -> io::Result<WorkerId> {
        let (id, shared) = (state.next_thread_id(), WorkerShared::new());
        let body = {
            let (main, pool, shared) = (self.thread_main, Arc::clone(self), Arc::clone(&shared));
            move || main(pool, id, shared, kind)
        };
        let thread = self.config.threads.spawn(id, body)?;
        state.add_thread(kind, shared, thread);
        Ok(id)
    }

    /// Blocks until the pool terminates, `deadline` passes or `gives_up`. True in the first case.
    pub(super) fn wait_for_termination(
        &self,
        deadline: Deadline,
        gives_up: impl Fn(&PoolState) -> bool,
    ) -> bool {
        let is_over = |state: &mut PoolState| state.phase() == Phase::Terminated || gives_up(state);
        let state = self
            .termination
            .wait_until(self.state.lock(), deadline, is_over);
        state.phase() == Phase::Terminated
    }

    pub(super) fn notify_termination_waiters(&self) {
        self.termination.notify_all();
    }

    /// On a worker, panics if there is no stack left to run another task inside this one.
    ///
    /// Called before a task is accepted. If only the wait for it panicked, the task would stay
    /// queued, and a runaway recursion would start again from there.
    #[inline]
    pub fn check_stack(&self) {
        if self.id.owns_thread() {
            stack::check();
        }
    }

    /// Whether the pool runs one task at a time.
    pub fn has_one_permit(&self) -> bool {
        self.lock().limits().max == 1
    }

    pub fn is_adaptive(&self) -> bool {
        self.controller.is_some()
    }

    /// Whether tasks are timed, for the statistics or for adaptive sizing.
    #[inline]
    pub(super) fn measures(&self) -> bool {
        self.latency.is_some() || self.controller.is_some()
    }

    /// Records one task's times, and gives the size that an adaptive pool should now take.
    pub(super) fn record_run(&self, ready: Instant, start: Instant, end: Instant) -> Option<usize> {
        let (waited, ran) = (start.saturating_duration_since(ready), end - start);
        if let Some(latency) = &self.latency {
            latency.record(waited, ran);
        }
        backoff::lock(self.controller.as_ref()?).observe(waited, ran, end)
    }

    /// Whether [`capture_meta`](Self::capture_meta) is sure to find nothing.
    #[inline]
    pub fn needs_no_meta(&self) -> bool {
        !self.measures() && !self.config.propagators.is_active()
    }

    /// Captures what a task needs from the thread that submits it.
    #[inline]
    pub fn capture_meta(&self, ready_since: impl FnOnce() -> Option<Instant>) -> TaskMeta {
        TaskMeta {
            context: self.config.propagators.capture(self.handler()),
            ready_since: self.measures().then(ready_since).flatten(),
        }
    }

    pub fn count(&self, counter: fn(&mut Stats) -> &mut u64) {
        if let Some(mut state) = self.lock_unless_forked() {
            state.count(counter);
        }
    }

    pub fn stats(&self) -> Stats {
        let stats = self.lock_unless_forked().map(|mut state| state.stats());
        Stats {
            queue_wait: self.latency.as_ref().map(Latency::queue_wait),
            run_time: self.latency.as_ref().map(Latency::run_time),
            ..stats.unwrap_or_default()
        }
    }

    /// Must not be called under the lock, since a waker is user code.
    pub(super) fn wake_producers(&self, producers: impl IntoIterator<Item = Waker>) {
        for producer in producers {
            self.handler().contain(|| producer.wake());
        }
    }

    #[inline(always)]
    fn restore_invariants(&self, state: &mut PoolState) -> Wakeups {
        state.restore_invariants(|need| self.publish_need(need))
    }

    #[inline(always)]
    fn publish_need(&self, needs_worker: bool) {
        self.needs_worker.store(needs_worker, Ordering::Relaxed);
    }

    /// Loops because the backlog may cross a threshold again while its callback runs.
    #[cold]
    fn deliver(&self, mut wakeups: Wakeups) {
        loop {
            if let Some(worker) = wakeups.worker {
                worker.parker().unpark();
            }
            self.wake_producers(wakeups.producers.into_iter().flatten());
            let (Some(event), Some(callback)) = (wakeups.backlog, &self.config.on_backlog) else {
                return;
            };
            self.handler().contain(|| callback(event));
            let mut state = backoff::lock(&self.state);
            state.backlog_reported();
            wakeups = self.restore_invariants(&mut state);
        }
    }
}

/// The pool's lock. Releasing it makes whatever wake-ups the state calls for.
pub(super) struct StateGuard<'a> {
    pool: &'a Pool,
    /// `None` only during the release.
    guard: Option<MutexGuard<'a, PoolState>>,
}

impl<'a> StateGuard<'a> {
    #[inline]
    fn new(pool: &'a Pool, guard: MutexGuard<'a, PoolState>) -> Self {
        let guard = Some(guard);
        Self { pool, guard }
    }
}

impl Deref for StateGuard<'_> {
    type Target = PoolState;

    #[inline]
    fn deref(&self) -> &PoolState {
        self.guard.as_ref().expect("the lock is held")
    }
}

impl DerefMut for StateGuard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut PoolState {
        self.guard.as_mut().expect("the lock is held")
    }
}

impl Drop for StateGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        let pool = self.pool;
        let wakeups = (self.guard.take()).map(|mut state| pool.restore_invariants(&mut state));
        if let Some(wakeups) = wakeups.filter(Wakeups::any) {
            pool.deliver(wakeups);
        }
    }
}
