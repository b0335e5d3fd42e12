//! A thread's stay in a pool: the seat that it fills, the place that it holds, and what it runs.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::depth::{self, Headroom};
use super::injector::Queue;
use super::job::{Entry, Job};
use super::lineage::Tag;
use super::places::{Tenure, Then};
use super::ring::Position;
use super::scheduler::Scheduler;
use super::seat::{Desk, Lane, Seat};
use super::stats::{Counter, Counters};
use crate::frames::Attachment;
use crate::sync::atomic::{Ordering, fence};
use crate::sync::{MutexGuard, const_thread_local};
use crate::task::{self, Carried, Lender, Ticket};

const_thread_local! {
    /// Null, or the runner of the innermost `occupy` on this thread. It has no destructor, so the
    /// library works inside other thread-locals' destructors.
    static CURRENT: Cell<*const Runner<'static>> = Cell::new(ptr::null());
}

/// One piece of work that a thread took on, as opposed to what it runs inline on its behalf.
#[derive(Clone, Copy)]
pub(super) struct Activation<'a> {
    /// Differs between all activations that exist at one time, on any thread.
    pub(super) id: usize,
    pub(super) lane: &'a Lane,
    level: usize,
    /// As in [`Ancestry`](super::lineage::Ancestry).
    pub(super) depth: usize,
}

pub(super) struct Runner<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) seat: &'a Seat,
    pub(super) desk: &'a Desk,
    pub(super) headroom: Headroom,
    /// The thread's index, if it is one of the pool's workers, whose place is always its own.
    pub(super) worker: Option<usize>,
    /// Whether the thread is an [adopted](super::dedicated::Worker::adopt) worker, whose shift
    /// never ends.
    pub(super) adopted: Cell<bool>,
    /// The place that this thread holds or has lent.
    pub(super) place: Cell<Option<usize>>,
    /// `None` while the place is lent.
    pub(super) tenure: Cell<Option<Tenure>>,
    activation: Cell<Activation<'a>>,
    /// Whether forks must capture the user's context.
    carries: Cell<bool>,
    attachment: Attachment<'a>,
    outer: *const Runner<'static>,
    outer_lender: Option<Lender>,
}

impl<'a> Runner<'a> {
    /// Runs `f` with the calling thread in `seat`, whose lock is `desk`.
    pub(super) fn occupy<R>(
        scheduler: &Scheduler,
        (seat, desk): (&Seat, MutexGuard<'_, Desk>),
        worker: Option<usize>,
        f: impl FnOnce(&Runner<'_>) -> R,
    ) -> R {
        // SAFETY: the runner is a local, which is dropped before the lock and before this returns.
        let runner = unsafe { Runner::new(scheduler, seat, &desk, worker) };
        CURRENT.with(|current| current.set(ptr::from_ref(&runner).cast()));
        f(&runner)
    }

    /// Seats the calling thread as worker `index` for the rest of its life.
    pub(super) fn occupy_for_good(
        scheduler: &'static Scheduler,
        index: usize,
    ) -> &'static Runner<'static> {
        assert!(
            CURRENT.with(Cell::get).is_null(),
            "forkweave: the thread is in a pool already"
        );
        let (seat, desk) = scheduler.occupy_worker_seat(index);
        // SAFETY: neither the lock nor the runner is ever dropped, and no other runner is outside it.
        let runner =
            unsafe { Runner::new(scheduler, seat, Box::leak(Box::new(desk)), Some(index)) };
        let runner: &Runner<'_> = Box::leak(Box::new(runner));
        CURRENT.with(|current| current.set(runner));
        runner
    }

    /// # Safety
    ///
    /// `desk` is that of `seat`, and is locked. The runner is dropped after any made later on this
    /// thread, and before any made earlier.
    #[inline]
    unsafe fn new(
        scheduler: &'a Scheduler,
        seat: &'a Seat,
        desk: &'a Desk,
        worker: Option<usize>,
    ) -> Self {
        let lender: Lender = super::blocking::lend;
        Self {
            scheduler,
            seat,
            desk,
            headroom: Headroom::measure(),
            worker,
            adopted: Cell::new(false),
            place: Cell::new(None),
            tenure: Cell::new(None),
            activation: Cell::new(Activation {
                id: ptr::from_ref(seat).addr(),
                lane: &desk.first_lane,
                level: 0,
                depth: 0,
            }),
            carries: Cell::new(false),
            // SAFETY: the desk's lock keeps other threads out of the seat, and the caller promises
            // the order.
            attachment: unsafe { Attachment::new(&seat.frames) },
            outer: CURRENT.with(Cell::get),
            outer_lender: task::replace_lender((!scheduler.config.dedicated).then_some(lender)),
        }
    }

    #[inline(always)]
    pub(super) fn with_current<R>(f: impl FnOnce(Option<&Runner<'_>>) -> R) -> R {
        // SAFETY: `CURRENT` is null or outlives this call. `f` must accept any lifetimes, so it
        // cannot keep the reference or store a shorter-lived one in the runner.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// Calls `f` with this thread's innermost runner in `scheduler`, however many pools it has
    /// entered since.
    pub(super) fn find<R>(scheduler: &Scheduler, f: impl FnOnce(&Runner<'_>) -> R) -> Option<R> {
        let mut next = CURRENT.with(Cell::get);
        // SAFETY: each runner outlives the one that was made inside it. Otherwise as above.
        while let Some(runner) = unsafe { next.as_ref() } {
            if runner.is_in(scheduler) {
                return Some(f(runner));
            }
            next = runner.outer;
        }
        None
    }

    #[inline(always)]
    pub(super) fn is_in(&self, scheduler: &Scheduler) -> bool {
        ptr::eq(self.scheduler, scheduler)
    }

    #[inline(always)]
    pub(super) fn activation(&self) -> Activation<'a> {
        self.activation.get()
    }

    /// Makes the seat visible to thieves. The caller is counted as running.
    pub(super) fn begin_shift(&self, place: Option<(usize, Tenure)>) {
        self.place.set(place.map(|(index, _)| index));
        self.tenure.set(place.map(|(_, tenure)| tenure));
        self.seat.frames.set_floor(self.headroom.floor());
        self.seat.set_busy(true);
        // A worker on its way to sleep sees that we are busy, or we see that its place is free.
        fence(Ordering::SeqCst);
        if self.scheduler.places.counts().any_free() {
            self.seat.frames.arm();
        }
        self.refresh_propagation();
    }

    /// Hands on any work that is left, and gives up the place. Returns true if the caller is
    /// now searching in it.
    pub(super) fn end_shift(&self, then: Then) -> bool {
        let scheduler = self.scheduler;
        self.clear_lane();
        self.hand_on_entries();
        self.seat.set_busy(false);
        self.tenure.set(None);
        let vacated = self
            .place
            .take()
            .is_some_and(|place| scheduler.places.release(place, then));
        let searching = vacated && then == Then::Search;
        if !searching {
            scheduler.keep_watch(Some(self.seat));
        }
        scheduler.stop_running();
        searching
    }

    /// Moves our own entries to the injector, or runs them if no worker is left.
    pub(super) fn hand_on_entries(&self) {
        let scheduler = self.scheduler;
        while !self.desk.entries.is_empty()
            && let Some(entry) = self.seat.steal_entry()
        {
            if entry.ticket().task().is_claimed() {
                continue;
            }
            match scheduler.injector.admit_continuation() {
                Some(slot) => scheduler.inject(slot, entry, Queue::Normal),
                None => {
                    self.run_entry(entry);
                    self.clear_lane();
                }
            }
        }
    }

    /// Runs work taken from elsewhere, so that what it forks is known to descend from `tag`.
    /// `work` must not unwind.
    pub(super) fn run_as<R>(&self, tag: Tag, work: impl FnOnce() -> R) -> R {
        let (seat, outer) = (self.seat, self.activation());
        self.expose_frames();
        let mut inner = Activation {
            id: ptr::from_ref(&outer).addr(),
            depth: tag.depth(),
            ..outer
        };
        // An empty level is reused, or a long chain of thefts would leave thieves as many to search.
        let outer_tag = if outer.lane.jobs.is_empty() && !seat.frames.has_offers_in(outer.level) {
            Some(seat.retag(tag))
        } else {
            (inner.lane, inner.level) = (outer.lane.deeper(), outer.level + 1);
            seat.open_level(tag, inner.lane);
            None
        };
        self.activation.set(inner);

        let result = work();
        depth::calm_down();

        self.clear_lane();
        self.activation.set(outer);
        match outer_tag {
            Some(tag) => drop(seat.retag(tag)),
            None => seat.close_level(),
        }
        seat.frames.arm();
        result
    }

    /// Publishes every frame, and has the next fork announced. Waiters that sleep rely on that
    /// whenever the seat's tag changes.
    pub(super) fn expose_frames(&self) {
        // SAFETY: we own the stack.
        unsafe { self.seat.frames.publish_all() };
        self.seat.frames.arm();
    }

    /// Moves out the forks that were not joined.
    #[inline]
    pub(super) fn clear_lane(&self) {
        while let Some(job) = self.activation().lane.jobs.pop() {
            self.set_aside(job);
        }
    }

    #[inline(always)]
    pub(super) fn push_job(&self, job: Job) -> Position {
        let position = self.activation().lane.jobs.push(job);
        self.pushed();
        position
    }

    #[inline]
    pub(super) fn push_entry(&self, entry: Entry) {
        self.desk.entries.push(entry);
        self.pushed();
        if self.adopted.get() {
            self.hand_on_if_shut_down();
        }
    }

    /// Follows, or anticipates, the claiming of an entry where it lies.
    pub(super) fn note_stale_entry(&self) {
        let _running = self.count_as_running();
        self.desk
            .entries
            .note_stale(|entry| (!entry.ticket().task().is_claimed()).then_some(entry));
        self.pushed();
        if self.adopted.get() {
            self.hand_on_if_shut_down();
        }
    }

    /// Offers idle workers a part that its waiter may well claim first.
    pub(super) fn push_part(&self, ticket: Ticket) {
        self.note_stale_entry();
        self.push_entry(Entry::Part(ticket));
    }

    /// Follows a push on any of the seat's deques. It shares the frames' tripwire, so needs no fence.
    #[inline]
    pub(super) fn pushed(&self) {
        if self.seat.frames.is_tripped() {
            self.attend();
        }
    }

    /// Answers a tripped push.
    #[cold]
    pub(super) fn attend(&self) {
        // SAFETY: we own the stack.
        if unsafe { self.seat.frames.answer(self.headroom.floor()) } {
            self.scheduler.announce();
            self.scheduler.waiters.wake_served_by(self.seat);
        }
    }

    /// Whether context is carried can change between jobs, when a `tracing` subscriber is set.
    #[inline]
    pub(super) fn refresh_propagation(&self) {
        let carries = self.scheduler.config.propagators.is_active();
        if self.carries.replace(carries) != carries {
            self.attachment.divert_joins(carries);
        }
    }

    #[inline]
    pub(super) fn carries(&self) -> bool {
        self.carries.get()
    }

    #[inline]
    pub(super) fn capture(&self) -> Carried {
        if self.carries() {
            self.scheduler.capture()
        } else {
            Carried::default()
        }
    }

    #[inline]
    pub(super) fn count(&self, counter: impl FnOnce(&Counters) -> &Counter, events: usize) {
        if let Some(place) = self.place.get().or(self.worker).filter(|_| events > 0) {
            counter(&self.scheduler.places.all()[place].counters).add(events);
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        CURRENT.with(|current| current.set(self.outer));
        task::replace_lender(self.outer_lender);
    }
}
