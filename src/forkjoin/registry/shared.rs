//! The registry itself: the parts that a pool is made of, and the threads that keep it alive.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::dedicated::DedicatedState;
use super::injector::{ActiveCount, Injector};
use super::permits::{Permit, Permits};
use super::queue_table::QueueTable;
use super::rules::Rules;
use super::runaways::Runaways;
use super::threads::{Assignment, LiveThreads, Threads};
use super::waiters::Waiters;
use super::work_queue::Thief;
use crate::forkjoin::base::{BarrierPacer, Config, Directory, Pins, PoolId, PoolStats};
use crate::forkjoin::job::Awaited;
use crate::forkjoin::queue::free_outgrown_buffers;
use crate::panic::{PanicHandler, abort_on_unwind};
use crate::stack;
use crate::sync::{Deadline, const_thread_local};
use crate::sys::{self, Process};
use crate::task::{self, CancelToken};
use crate::thread::JoinHandle;

/// How many work queues a thief visits in one look.
pub(crate) const QUEUES_PER_LOOK: usize = 8;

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
    Dedicated(DedicatedState),
}

pub(crate) struct Registry {
    id: PoolId,
    config: Config,
    rules: Rules,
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
    barrier_pacer: CachePadded<BarrierPacer>,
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
            ThreadSource::Dedicated(DedicatedState::new(workers)),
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
            rules: match thread_source {
                ThreadSource::Own(..) => Rules::for_own_threads(&config),
                ThreadSource::Dedicated(_) => Rules::Dedicated,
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
            barrier_pacer: CachePadded::new(BarrierPacer::new()),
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
        if self.rules.owns_threads() && self.process.is_current() {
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

    #[inline]
    pub(crate) fn rules(&self) -> Rules {
        self.rules
    }

    pub(crate) fn substitutes_for(&self, original: &Self) -> bool {
        self.config.substitutes_for == Some(original.id)
    }

    /// A permit for a thread that is not a worker, if one is free.
    pub(crate) fn take_free_permit(&self) -> Option<Permit> {
        (self.rules.has_spares()).then(|| self.permits.take_any(self.pins.local_worker()))?
    }

    // Stealing.

    /// With `awaited`, a thief that may take only what is part of it.
    pub(crate) fn thief(&self, awaited: Option<Awaited>) -> Thief<'_> {
        Thief::new(awaited, &self.runaways)
    }

    pub(crate) fn runaways(&self) -> &Runaways {
        &self.runaways
    }

    /// Whether there are too many workers for one look to visit them all.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.config.threads > QUEUES_PER_LOOK
    }

    /// More searchers than half the workers only get in each other's way.
    pub(crate) fn has_too_many_searchers(&self) -> bool {
        self.permits.idle_counts().searching() > self.config.threads.div_ceil(2).max(2) as i64
    }

    pub(crate) fn barrier_pacer(&self) -> &BarrierPacer {
        &self.barrier_pacer
    }

    // The pool's own threads.

    pub(super) fn threads(&self) -> Option<&Threads> {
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

    /// Notes that thread `index` has finished its exit hook, or will never start.
    pub(crate) fn note_thread_exit(&self, index: usize) {
        self.threads().inspect(|threads| threads.retire(index));
        self.live_threads.remove_one();
    }

    /// Whether this pool started the calling thread. That is still so in its thread-locals' destructors.
    pub(crate) fn is_own_thread(&self) -> bool {
        STARTED_BY.with(Cell::get) == Some(self.id)
    }

    #[inline]
    pub(super) fn dedicated_state(&self) -> Option<&DedicatedState> {
        match &self.thread_source {
            ThreadSource::Dedicated(dedicated) => Some(dedicated),
            ThreadSource::Own(..) => None,
        }
    }

    // Termination.

    /// Counts the caller as active, even if the pool has terminated.
    pub(crate) fn count_as_active(&self) -> KeepAlive<'_> {
        self.injector.activate();
        KeepAlive(self)
    }

    /// Resumes a count that was [handed over](KeepAlive::hand_over).
    pub(super) fn take_over(&self, _: ActiveCount) -> KeepAlive<'_> {
        KeepAlive(self)
    }

    /// Keeps the pool from terminating, unless it has, or its threads were lost in a `fork()`.
    pub(crate) fn keep_alive(&self) -> Option<KeepAlive<'_>> {
        let is_alive = self
            .process
            .is_current()
            .then(|| self.injector.activate())?;
        Some(KeepAlive(self)).filter(|_| is_alive)
    }

    pub(super) fn close(&self) {
        if self.injector.close() {
            self.dismiss_threads();
        }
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
        task::empty_depot();
    }
}

/// Counts its holder as active, which keeps the pool from terminating.
pub(crate) struct KeepAlive<'a>(&'a Registry);

impl KeepAlive<'_> {
    /// Leaves the count in place, for another thread to take over.
    pub(crate) fn hand_over(self) -> ActiveCount {
        std::mem::forget(self);
        ActiveCount(())
    }
}

impl Drop for KeepAlive<'_> {
    fn drop(&mut self) {
        if self.0.injector.deactivate() {
            self.0.dismiss_threads();
        }
    }
}
