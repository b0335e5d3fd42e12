//! What all of a pool's threads share, and the rules for waking them.
//!
//! While a place is asleep, either some place is searching, or no work is queued and every busy
//! seat is watched, so that its next fork is announced. [`places`](crate::forkjoin::registry::permits) has the orderings.

use std::ptr;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use crate::forkjoin::api::builder::Config;
use crate::forkjoin::base::directory::{Directory, PoolId};
use crate::forkjoin::base::pinning::{Pins, Plan};
use crate::forkjoin::queue::chase_lev as deque;
use crate::forkjoin::registry::injector::{Injector, Life, Queue, Slot};
use crate::forkjoin::registry::permits::Permits;
use crate::forkjoin::registry::queue_table::{QueueRef, QueueTable};
use crate::forkjoin::registry::threads::{Assignment, Threads};
use crate::forkjoin::registry::work_queue::WorkQueue;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::forkjoin::worker::wait::Waiters;
use crate::stack;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use crate::sys::{self, Process};
use crate::task::{CancelToken, Carried};

static DIRECTORY: Directory<Registry> = Directory::new();

pub(in crate::forkjoin) struct Registry {
    pub(in crate::forkjoin) id: PoolId,
    pub(in crate::forkjoin) config: Config,
    pub(in crate::forkjoin) process: Process,
    pub(in crate::forkjoin) places: Permits,
    pub(in crate::forkjoin) injector: Injector,
    pub(in crate::forkjoin) seats: QueueTable,
    pub(in crate::forkjoin) stack_limit: stack::Limit,
    /// How many threads are in [`WorkerContext::without_theft`].
    pub(in crate::forkjoin) theft_bans: AtomicUsize,
    /// Held during a rescue that could as well wait.
    pub(in crate::forkjoin) rescuing: CachePadded<Mutex<()>>,
    pub(in crate::forkjoin) waiters: Waiters,
    pub(in crate::forkjoin) crew: Threads,
    /// The adopted workers that are counted as running. They never finish, so shutdown uncounts them.
    pub(in crate::forkjoin) adopted: Mutex<Vec<usize>>,
    /// By worker: whether it was dropped without having been given a thread.
    pub(in crate::forkjoin) absent: Box<[AtomicBool]>,
    /// Cancelled by `shutdown_now`.
    pub(in crate::forkjoin) stop: CancelToken,
    pub(in crate::forkjoin) pins: Pins,
    pub(in crate::forkjoin) this: Weak<Self>,
}

impl Registry {
    /// Starts no thread.
    pub(in crate::forkjoin) fn new(config: Config) -> Arc<Self> {
        sys::barrier::register();
        Arc::new_cyclic(|this| Self {
            id: if config.threads == 0 {
                PoolId::STOPPED
            } else {
                DIRECTORY.insert(this)
            },
            process: Process::current(),
            places: Permits::new(config.threads, config.workers_start_holding()),
            injector: Injector::new(if config.dedicated { config.threads } else { 0 }),
            adopted: Mutex::default(),
            absent: (0..config.threads)
                .map(|_| AtomicBool::new(false))
                .collect(),
            seats: QueueTable::new(config.threads, &config.thread.panic_handler),
            stack_limit: stack::Limit::new(config.max_stack_growth),
            theft_bans: AtomicUsize::new(0),
            rescuing: CachePadded::default(),
            waiters: Waiters::default(),
            crew: Threads::default(),
            stop: CancelToken::new(),
            pins: Pins::new(config.pinning.clone()),
            this: this.clone(),
            config,
        })
    }

    /// A stand-in with no threads, on which callers of a stopped pool run their work alone.
    pub(in crate::forkjoin) fn stopped_twin(&self) -> Arc<Self> {
        let twin = Self::new(Config {
            threads: 0,
            dedicated: false,
            pinning: Plan::default(),
            ..self.config.clone()
        });
        twin.shutdown();
        twin
    }

    /// The pool with this id, if it is still there.
    pub(in crate::forkjoin) fn find(id: PoolId) -> Option<Arc<Self>> {
        DIRECTORY.get(id)
    }

    pub(in crate::forkjoin) fn forks_may_be_stolen(&self) -> bool {
        self.theft_bans.load(Ordering::Relaxed) == 0
    }

    /// The calling thread's context, for work that will run in this pool.
    #[inline]
    pub(in crate::forkjoin) fn capture(&self) -> Carried {
        let Config {
            propagators,
            thread,
            ..
        } = &self.config;
        if !propagators.is_active() {
            return Carried::default();
        }
        WorkerContext::with_current(|cx| match cx.filter(|cx| cx.is_in(self)) {
            Some(WorkerContext { desk, .. }) => desk
                .propagators
                .get_or_init(|| propagators.relay())
                .capture(&desk.panic_handler),
            None => propagators.capture(&thread.panic_handler),
        })
    }

    pub(in crate::forkjoin) fn inject(&self, slot: Slot, entry: QueuedTask, queue: Queue) {
        self.injector.push(slot, entry, queue);
        match queue {
            Queue::Urgent if !self.config.dedicated => {
                self.notify_work();
                self.crew.assign(self, Assignment::Urgent);
            }
            Queue::Normal | Queue::Urgent => self.notify_work(),
            Queue::Worker(index) => {
                // No other worker need wake. This pairs with a waiter's fence, and an absent worker's.
                fence(Ordering::SeqCst);
                self.seats.of_worker(index).parker.unpark();
                self.waiters.wake_all();
                self.forward_mail_if_absent(index);
            }
        }
    }

    /// Notes that an entry which may be in the injector was cancelled, or was run by its waiter.
    pub(in crate::forkjoin) fn note_stale_injected(&self) {
        if self.injector.note_stale()
            && let Some(_running) = self.stay_alive()
        {
            self.injector.purge();
            if !self.injector.is_empty() {
                self.notify_work();
            }
        }
    }

    /// Where a job for worker `index` goes.
    pub(in crate::forkjoin) fn queue_of(&self, index: usize) -> Queue {
        assert!(
            index < self.config.threads || self.id == PoolId::STOPPED,
            "forkweave: the pool has no worker {index}"
        );
        if self.config.dedicated {
            Queue::Worker(index)
        } else {
            Queue::Normal
        }
    }

    /// Follows any push that thieves may have missed.
    pub(in crate::forkjoin) fn notify_work(&self) {
        // Pairs with the fence after each change of a place's state.
        fence(Ordering::SeqCst);
        if self.places.counts().need_searcher() {
            self.wake_searcher();
        }
    }

    /// Follows a change to a place, by a thread that will not search: if the last searcher is gone
    /// and there may be work, wakes another. A caller that is counted as running passes its seat,
    /// unless that may hold work itself.
    pub(in crate::forkjoin) fn ensure_searcher(&self, own: Option<&WorkQueue>) {
        if self.places.counts().need_searcher() && !self.is_quiet(own) {
            self.wake_searcher();
        }
    }

    /// Whether no work is in sight, and none can appear unannounced.
    pub(in crate::forkjoin) fn is_quiet(&self, own: Option<&WorkQueue>) -> bool {
        let is_quiet = |seat: QueueRef<'_>| {
            own.is_some_and(|own| ptr::eq(own, &*seat))
                || seat.frames.is_watched() && seat.prospect(None).is_none()
        };
        let alone = self.injector.running() <= usize::from(own.is_some());
        self.injector.is_empty() && (alone || self.seats.busy(0).all(is_quiet))
    }

    /// Wakes one place, and one that needs a spare thread only as a last resort.
    fn wake_searcher(&self) {
        let places = self.places.all();
        let is_away = |index: usize| places[index].worker_away.load(Ordering::Relaxed);
        // The caller's core is evidently busy, so begin with the next.
        let start = self.pins.local_worker().map_or(0, |local| local + 1);
        let tour = |away| {
            (start..places.len())
                .chain(0..start)
                .filter(move |&index| is_away(index) == away)
        };
        // While we wait for a spare that never comes, another worker may go to sleep trusting it.
        for index in tour(false).chain(tour(true)).chain(tour(false)) {
            if !self.places.wake(index) {
                continue;
            }
            if !is_away(index) {
                return self.seats.of_worker(index).parker.unpark();
            }
            if self.crew.assign(self, Assignment::Place(index)) || !self.places.doze(index) {
                return;
            }
            // It saw this place searching, and so will not look by itself.
            if self.crew.has_spare_on_call(self) {
                return self.wake_searcher();
            }
        }
    }

    /// Stops counting the caller as running.
    pub(in crate::forkjoin) fn stop_running(&self) {
        if self.injector.stop_running() {
            self.dismiss_threads();
        }
    }

    /// Keeps the pool from terminating, unless it has.
    pub(in crate::forkjoin) fn stay_alive(&self) -> Option<Running<'_>> {
        let state = self
            .process
            .is_current()
            .then(|| self.injector.start_running())?;
        Some(Running(self)).filter(|_| state != Life::Terminated)
    }

    /// Likewise, but once the pool has been shut down only for its own jobs.
    pub(in crate::forkjoin) fn stay_open(&self) -> Option<Running<'_>> {
        self.stay_alive()
            .filter(|_| !self.injector.is_closed() || WorkerContext::find(self, |_| ()).is_some())
    }

    pub(in crate::forkjoin) fn shutdown(&self) {
        if self.injector.close() {
            self.dismiss_threads();
        }
        // An adopted worker hands on what it queues from here on, and we hand on the rest.
        fence(Ordering::SeqCst);
        let adopted = std::mem::take(&mut *self.adopted.lock());
        for index in adopted {
            while let Some(entry) = self.seats.of_worker(index).steal_entry() {
                self.requeue(entry);
            }
            self.stop_running();
        }
    }

    /// Puts accepted work in the injector. The caller keeps the pool from terminating.
    pub(in crate::forkjoin) fn requeue(&self, entry: QueuedTask) {
        let slot = self
            .injector
            .admit_continuation()
            .expect("the pool has not terminated");
        self.inject(slot, entry, Queue::Normal);
    }

    fn dismiss_threads(&self) {
        (0..self.config.threads).for_each(|index| self.seats.of_worker(index).parker.unpark());
        self.crew.dismiss();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if self.process.is_current() {
            DIRECTORY.remove(self.id);
        }
        deque::free_outgrown_buffers();
    }
}

/// Counts its holder as running.
pub(in crate::forkjoin) struct Running<'a>(&'a Registry);

impl Running<'_> {
    /// Leaves it to [`WorkerContext::end_shift`] to stop counting.
    pub(in crate::forkjoin) fn until_end_of_shift(self) {
        std::mem::forget(self);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.stop_running();
    }
}
