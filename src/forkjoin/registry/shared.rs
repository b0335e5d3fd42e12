//! The registry itself: how its parts are put together, how workers are woken, and how it ends.
//!
//! # Waking
//!
//! While any permit is asleep, one of two things holds. Either some permit is searching, or no work is
//! queued and every active work queue will notify the pool of its next push. So an idle pool needs no
//! timer, and a push wakes a worker only when nobody is searching. Whoever adds work calls
//! [`notify_work`](Registry::notify_work), and whoever may have been the last searcher calls
//! [`ensure_searcher`](Registry::ensure_searcher). [`permits`](super::permits) has the orderings.

use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::{io, iter, ptr};

use crossbeam_utils::CachePadded;

use super::dedicated::Dedicated;
use super::injector::{Admission, Injector, Priority};
use super::permits::{Permit, Permits};
use super::queue_table::{QueueRef, QueueTable};
use super::runaways::Runaways;
use super::threads::{Assignment, AssignmentKind, LiveThreads, Threads};
use super::waiters::Waiters;
use super::work_queue::{Thief, WorkQueue};
use crate::forkjoin::base::{Config, Directory, Pins, PoolId, PoolStats};
use crate::forkjoin::job::{Awaited, QueuedTask};
use crate::forkjoin::queue::free_outgrown_buffers;
use crate::panic::{PanicHandler, abort_on_unwind};
use crate::stack;
use crate::sync::atomic::{Ordering, fence};
use crate::sync::{Deadline, Mutex, MutexGuard, const_thread_local};
use crate::sys::{self, Process};
use crate::task::CancelToken;
use crate::thread::JoinHandle;

static DIRECTORY: Directory<Registry> = Directory::new();

const_thread_local! {
    static STARTED_BY: Cell<Option<PoolId>> = Cell::new(None);
}

/// What a registry needs from the [`worker`](crate::forkjoin::worker) layer, which it cannot import.
#[derive(Clone, Copy)]
pub(crate) struct Callbacks {
    pub(crate) spare_main: SpareMain,
    /// Whether the calling thread is part of one of the pool's [`Runaways`].
    pub(crate) is_in_runaway: fn() -> bool,
}

/// What a spare thread runs, given its index and its first assignment.
type SpareMain = fn(&Registry, usize, Assignment);

/// Where a pool's threads come from.
enum ThreadSource {
    Own(Threads, SpareMain),
    Dedicated(Dedicated),
}

pub(crate) struct Registry {
    id: PoolId,
    config: Config,
    /// The process that has the pool's threads.
    process: Process,
    permits: Permits,
    injector: Injector,
    queues: QueueTable,
    waiters: Waiters,
    thread_source: ThreadSource,
    live_threads: LiveThreads,
    pins: Pins,
    stack_limit: stack::Limit,
    runaways: Runaways,
    /// Held during a forced publication that could as well wait for another to end.
    forcing: CachePadded<Mutex<()>>,
    /// Cancelled by `shutdown_now`.
    stop: CancelToken,
    this: Weak<Self>,
}

impl Registry {
    /// A pool that starts its own threads. None is started yet.
    pub(crate) fn new(config: Config, callbacks: Callbacks) -> Arc<Self> {
        let has_start_hook = config.thread.on_start.is_some();
        let thread_source = ThreadSource::Own(Threads::new(&config), callbacks.spare_main);
        Self::assemble(config, thread_source, callbacks, has_start_hook)
    }

    /// A [dedicated](super::dedicated) pool. It waits for a
    /// [`note_thread_exit`](Self::note_thread_exit) from each worker.
    pub(crate) fn new_dedicated(config: Config, callbacks: Callbacks) -> Arc<Self> {
        let workers = config.threads;
        let registry = Self::assemble(
            config,
            ThreadSource::Dedicated(Dedicated::new(workers)),
            callbacks,
            true,
        );
        registry.live_threads.add(workers);
        registry
    }

    fn assemble(
        config: Config,
        thread_source: ThreadSource,
        callbacks: Callbacks,
        may_start_slowly: bool,
    ) -> Arc<Self> {
        sys::barrier::register();
        Arc::new_cyclic(|this| Self {
            id: match config.threads {
                0 => PoolId::NO_THREADS,
                _ => DIRECTORY.insert(this),
            },
            process: Process::current(),
            permits: Permits::new(config.threads, may_start_slowly),
            injector: Injector::new(),
            queues: QueueTable::new(config.threads, &config.thread.panic_handler),
            waiters: Waiters::new(config.threads),
            thread_source,
            live_threads: LiveThreads::default(),
            pins: Pins::new(config.pinning.clone()),
            stack_limit: stack::Limit::new(config.max_stack_growth, callbacks.is_in_runaway),
            runaways: Runaways::default(),
            forcing: CachePadded::default(),
            stop: CancelToken::new(),
            this: this.clone(),
            config,
        })
    }

    /// The pool with this id, if it is still there.
    pub(crate) fn find(id: PoolId) -> Option<Arc<Self>> {
        DIRECTORY.get(id)
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> PoolId {
        self.id
    }

    #[inline(always)]
    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    #[inline]
    pub(crate) fn panic_handler(&self) -> &PanicHandler {
        &self.config.thread.panic_handler
    }

    #[inline]
    pub(crate) fn process(&self) -> Process {
        self.process
    }

    #[inline]
    pub(crate) fn permits(&self) -> &Permits {
        &self.permits
    }

    #[inline]
    pub(crate) fn injector(&self) -> &Injector {
        &self.injector
    }

    pub(crate) fn queues(&self) -> &QueueTable {
        &self.queues
    }

    #[inline]
    pub(crate) fn waiters(&self) -> &Waiters {
        &self.waiters
    }

    pub(crate) fn pins(&self) -> &Pins {
        &self.pins
    }

    pub(crate) fn stack_limit(&self) -> &stack::Limit {
        &self.stack_limit
    }

    #[inline]
    pub(crate) fn stop_token(&self) -> &CancelToken {
        &self.stop
    }

    pub(crate) fn stats(&self) -> PoolStats {
        // Workers that are just starting will soon know where they are.
        if self.starts_threads() && self.process.is_current() {
            self.pins.await_starts();
        }
        let worker = |index| {
            self.permits
                .counters(index)
                .snapshot(self.pins.core_of(index))
        };
        PoolStats {
            workers: (0..self.config.threads).map(worker).collect(),
            injector_depth: self.injector.depth(),
        }
    }

    // Who may run the pool's work.

    /// False in a [dedicated](super::dedicated) pool, which has no spare threads and joins none.
    #[inline]
    pub(crate) fn starts_threads(&self) -> bool {
        self.threads().is_some()
    }

    pub(crate) fn substitutes_for(&self, original: &Self) -> bool {
        self.config.substitutes_for == Some(original.id)
    }

    /// Whether a caller from outside may run the pool's work on its own thread, which has had no start
    /// hook and has a stack of its own size.
    #[inline]
    pub(crate) fn admits_guests(&self) -> bool {
        let thread = &self.config.thread;
        self.starts_threads() && thread.on_start.is_none() && thread.stack_size.is_none()
    }

    /// A permit for a thread that is not a worker, if one is free.
    pub(crate) fn take_free_permit(&self) -> Option<Permit> {
        (self.starts_threads()).then(|| self.permits.take_any(self.pins.local_worker()))?
    }

    // Stealing.

    /// With `awaited`, a thief that may take only what is part of it.
    pub(crate) fn thief(&self, awaited: Option<Awaited>) -> Thief<'_> {
        Thief::new(awaited, &self.runaways)
    }

    pub(crate) fn runaways(&self) -> &Runaways {
        &self.runaways
    }

    /// Counts `awaited` among the [`Runaways`] while `wait` runs.
    pub(crate) fn while_runaway(&self, awaited: Awaited, wait: impl FnOnce()) {
        self.runaways.add(awaited);
        scopeguard::defer! {
            self.runaways.remove(awaited);
            // If the panic is caught, the rest of the computation goes on, and can be stolen again.
            self.notify_work();
            self.wake_all_waiters();
        }
        wait();
    }

    /// More searchers than half the workers only get in each other's way.
    pub(crate) fn has_too_many_searchers(&self) -> bool {
        self.permits.idle_counts().searching() > self.config.threads.div_ceil(2).max(2) as i64
    }

    /// Fails while another thread has the result. A barrier interrupts every core, so one thief's is
    /// enough for now.
    pub(crate) fn try_begin_forcing(&self) -> Option<MutexGuard<'_, ()>> {
        self.forcing.try_lock()
    }

    // Adding work, and waking.

    pub(crate) fn inject(&self, admission: Admission, task: QueuedTask, priority: Priority) {
        self.injector.push(admission, task, priority);
        self.notify_work();
        if priority == Priority::Urgent {
            self.assign(Assignment::Urgent);
        }
    }

    /// Puts work that was accepted earlier in the injector. The caller keeps the pool from terminating.
    pub(crate) fn requeue(&self, task: QueuedTask) {
        let admission = self.injector.admit_continuation();
        let admission = admission.expect("the pool has not terminated");
        self.inject(admission, task, Priority::Normal);
    }

    /// Notes that a task which may be in the injector was cancelled, or was run by its waiter.
    pub(crate) fn note_stale_task(&self) {
        if self.injector.note_stale()
            && let Some(_alive) = self.keep_alive()
        {
            self.injector.purge();
            if !self.injector.is_empty() {
                self.notify_work();
            }
        }
    }

    /// Follows any push that the searchers may have missed.
    pub(crate) fn notify_work(&self) {
        // Pairs with the fence after each change of a permit's state.
        fence(Ordering::SeqCst);
        self.wake_unless_searching();
    }

    /// Like [`notify_work`](Self::notify_work), for what the owner of `queue` has just forked. Sleeping
    /// waiters that may run it come first, since waking one needs no spare thread.
    pub(crate) fn notify_fork(&self, queue: &WorkQueue) {
        // Pairs with the fence after a waiter has registered, and with that after a permit has changed.
        fence(Ordering::SeqCst);
        if self.waiters.any_asleep() {
            for address in queue.forking_for() {
                (self.waiters).wake_to_help(address, |index| self.permits.take_asleep(index));
            }
        }
        self.wake_unless_searching();
    }

    fn wake_all_waiters(&self) {
        self.waiters
            .wake_all(|index| self.permits.take_asleep(index));
    }

    fn wake_unless_searching(&self) {
        if self.permits.idle_counts().need_searcher() {
            self.wake_one();
        }
    }

    /// For a worker that was woken, has found work, and sees more. Since each wakes several in its turn,
    /// a sleeping pool fills in a logarithmic number of steps.
    pub(crate) fn wake_several(&self) {
        const FAN_OUT: usize = 3;
        for _ in 0..FAN_OUT {
            if self.permits.idle_counts().asleep() > 0 {
                self.wake_one();
            }
        }
    }

    /// Follows a change to a permit, by a thread that will not search: if no searcher is left and there
    /// may be work, wakes one. An active caller passes its own queue, unless that may hold work.
    pub(crate) fn ensure_searcher(&self, own: Option<&WorkQueue>) {
        if self.permits.idle_counts().need_searcher() && !self.is_quiet(own) {
            self.wake_one();
        }
    }

    /// Whether no work is in sight, and none can appear without a notification.
    fn is_quiet(&self, own: Option<&WorkQueue>) -> bool {
        let is_quiet = |queue: QueueRef<'_>| {
            own.is_some_and(|own| ptr::eq(own, &*queue))
                || queue.frames().signals().notifies_on_push()
                    && queue.peek(self.thief(None)).is_none()
        };
        let is_alone = self.injector.active_threads() <= usize::from(own.is_some());
        self.injector.is_empty() && (is_alone || self.queues.active(0).all(is_quiet))
    }

    /// Sets one permit searching. One whose worker is away needs a spare thread, and so comes last.
    fn wake_one(&self) {
        let permits = &self.permits;
        // The caller's core is evidently busy, so begin with the next.
        let start = self.pins.local_worker().map_or(0, |local| local + 1);
        let tour = |is_away| {
            ((start..self.config.threads).chain(0..start))
                .filter(move |&index| permits.is_worker_away(index) == is_away)
        };
        // A permit counts as searching while we try to get it a spare, and a worker that goes to sleep
        // meanwhile leaves the last look to it. So if we get none, we go round the workers again.
        for index in tour(false).chain(tour(true)).chain(tour(false)) {
            if !permits.wake(index) {
                continue;
            }
            if !permits.is_worker_away(index) {
                return self.queues.of_worker(index).parker().unpark();
            }
            if self.assign(Assignment::StandIn(index)) || !permits.sleep(index) {
                return;
            }
            // Likewise a spare that came free meanwhile saw a searcher, and did not look for work.
            if self.threads().is_some_and(Threads::has_free_stand_in) {
                return self.wake_one();
            }
        }
    }

    // The pool's own threads.

    fn threads(&self) -> Option<&Threads> {
        match &self.thread_source {
            ThreadSource::Own(threads, _) => Some(threads),
            ThreadSource::Dedicated(_) => None,
        }
    }

    /// Starts worker `index`, which runs `main`.
    pub(crate) fn start_worker(&self, index: usize, main: fn(&Self, usize)) -> io::Result<()> {
        let start = || self.start_thread(index, move |registry| main(registry, index));
        (self.threads()).map_or(Ok(()), |threads| threads.add_worker(index, start))
    }

    /// Gives `assignment` to a spare thread. Returns false if there can be none.
    pub(super) fn assign(&self, assignment: Assignment) -> bool {
        let &ThreadSource::Own(ref threads, main) = &self.thread_source else {
            return false;
        };
        threads.assign(assignment, |index, first| {
            self.start_thread(index, move |registry| main(registry, index, first))
        })
    }

    fn start_thread(
        &self,
        index: usize,
        main: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        let registry = self.this.upgrade().expect("the caller has a reference");
        self.live_threads.add(1);
        let started = self.config.thread.spawn(index, move || {
            STARTED_BY.with(|pool| pool.set(Some(registry.id)));
            // A thread that died would leave others waiting for ever, or using its stack.
            abort_on_unwind(|| main(&registry));
            registry.note_thread_exit(index);
        });
        started.inspect_err(|_| self.live_threads.remove_one())
    }

    /// For a spare that has finished an assignment of this `kind`. Blocks until it has something else to do, or should exit.
    pub(crate) fn next_assignment(&self, kind: AssignmentKind) -> Option<Assignment> {
        let threads = self.threads()?;
        let stays = threads.finish(kind);
        // A call for a spare may have been turned down while this one still counted as busy.
        if self.injector.has_urgent() {
            self.assign(Assignment::Urgent);
        }
        self.ensure_searcher(None);
        stays.then(|| threads.await_assignment())?
    }

    /// Notes that thread `index` has finished its exit hook, or will never start.
    pub(crate) fn note_thread_exit(&self, index: usize) {
        self.threads().inspect(|threads| threads.retire(index));
        self.live_threads.remove_one();
    }

    /// Whether this pool started the calling thread. That is still so in its thread-locals' destructors.
    pub(crate) fn is_own_thread(&self) -> bool {
        STARTED_BY.with(Cell::get) == Some(self.id)
    }

    // A dedicated pool's workers.

    #[inline]
    fn dedicated(&self) -> Option<&Dedicated> {
        match &self.thread_source {
            ThreadSource::Dedicated(dedicated) => Some(dedicated),
            ThreadSource::Own(..) => None,
        }
    }

    /// Queues a task for worker `index`, or for any if the pool is not dedicated.
    pub(crate) fn inject_targeted(&self, admission: Admission, task: QueuedTask, index: usize) {
        let Some(dedicated) = self.dedicated() else {
            return self.inject(admission, task, Priority::Normal);
        };
        dedicated.targeted(index).push(task);
        // Pairs with the fence of a waiter that is going to sleep, and with that in `abandon`.
        fence(Ordering::SeqCst);
        self.queues.of_worker(index).parker().unpark();
        // A worker that is helping while it waits for another pool sleeps on a borrowed queue's parker.
        self.wake_all_waiters();
        self.forward_if_abandoned(dedicated, index);
    }

    pub(crate) fn has_targeted(&self, index: usize) -> bool {
        (self.dedicated()).is_some_and(|dedicated| !dedicated.targeted(index).is_empty())
    }

    /// The caller is active.
    pub(crate) fn pop_targeted(&self, index: usize) -> Option<QueuedTask> {
        self.injector.pop_from(self.dedicated()?.targeted(index))
    }

    /// Notes that worker `index` will never have a thread, and gives its tasks to the others.
    pub(crate) fn abandon(&self, index: usize) {
        if let Some(dedicated) = self.dedicated() {
            dedicated.abandon(index);
            fence(Ordering::SeqCst);
            self.forward_if_abandoned(dedicated, index);
        }
    }

    /// A task that stayed would never run, and would keep the pool from terminating.
    fn forward_if_abandoned(&self, dedicated: &Dedicated, index: usize) {
        if dedicated.is_abandoned(index)
            && let Some(_alive) = self.keep_alive()
        {
            iter::from_fn(|| self.pop_targeted(index)).for_each(|task| self.requeue(task));
        }
    }

    /// Notes that worker `index` is active for good, so that shutdown need not wait for it.
    pub(crate) fn adopt(&self, index: usize) {
        self.dedicated().inspect(|dedicated| dedicated.adopt(index));
        if self.injector.is_closed() {
            self.shutdown();
        }
    }

    // Shutting down.

    /// Counts the caller as active, even if the pool has terminated.
    pub(crate) fn count_as_active(&self) -> KeepAlive<'_> {
        self.injector.activate();
        KeepAlive(self)
    }

    fn deactivate(&self) {
        if self.injector.deactivate() {
            self.dismiss_threads();
        }
    }

    /// Keeps the pool from terminating, unless it has, or its threads were lost in a `fork()`.
    pub(crate) fn keep_alive(&self) -> Option<KeepAlive<'_>> {
        let is_alive = self
            .process
            .is_current()
            .then(|| self.injector.activate())?;
        Some(KeepAlive(self)).filter(|_| is_alive)
    }

    pub(crate) fn shutdown(&self) {
        if self.injector.close() {
            self.dismiss_threads();
        }
        // Pairs with an adopted worker's fence after each push. It moves to the injector the tasks that
        // it pushes from here on, and we move the earlier ones.
        fence(Ordering::SeqCst);
        for index in self
            .dedicated()
            .into_iter()
            .flat_map(Dedicated::take_adopted)
        {
            let queue = self.queues.of_worker(index);
            iter::from_fn(|| queue.steal_task()).for_each(|task| self.requeue(task));
            self.deactivate();
        }
    }

    /// Shuts down, and discards the spawned tasks that have not started.
    pub(crate) fn shutdown_now(&self) {
        self.stop.cancel();
        self.shutdown();
        let Some(alive) = self.keep_alive() else {
            return;
        };
        let mut queued = Vec::new();
        for priority in [Priority::Urgent, Priority::Normal] {
            queued.extend(iter::from_fn(|| self.injector.pop(priority)));
        }
        for queue in self.queues.active(0) {
            queued.extend(iter::from_fn(|| queue.steal_task()));
        }
        // Required tasks go back first: a closure's destructor is user code, and may wait for one.
        let mut skipped = Vec::new();
        for task in queued {
            match task {
                QueuedTask::Spawned { pending, .. } => skipped.push(pending),
                required => self.requeue(required),
            }
        }
        drop(alive);
        drop(skipped);
    }

    fn dismiss_threads(&self) {
        (0..self.config.threads).for_each(|index| self.queues.of_worker(index).parker().unpark());
        self.threads().inspect(|threads| threads.dismiss());
    }

    /// Waits until every thread has exited, and returns false if `deadline` comes first.
    pub(crate) fn await_threads(&self, deadline: Deadline) -> bool {
        let are_gone = self.live_threads.await_none(deadline);
        self.threads()
            .filter(|_| are_gone)
            .inspect(|threads| threads.join_all());
        are_gone
    }

    pub(crate) fn are_threads_gone(&self) -> bool {
        self.live_threads.is_none()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if self.process.is_current() {
            DIRECTORY.remove(self.id);
        }
        free_outgrown_buffers();
    }
}

/// Counts its holder as active, which keeps the pool from terminating.
pub(crate) struct KeepAlive<'a>(pub(super) &'a Registry);

impl Drop for KeepAlive<'_> {
    fn drop(&mut self) {
        self.0.deactivate();
    }
}
