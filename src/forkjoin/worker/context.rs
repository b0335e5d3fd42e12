//! A thread's stay in a pool: the seat that it fills, the place that it holds, and what it runs.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use crate::forkjoin::base::stats::{Counter, Counters};
use crate::forkjoin::job::ancestry::Label;
use crate::forkjoin::queue::the_deque::Position;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::permits::{Afterwards, Tenure};
use crate::forkjoin::registry::queue_table::Occupied;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::registry::work_queue::{Lane, OwnerEnds, WorkQueue};
use crate::forkjoin::worker::execute::{Job, QueuedTask};
use crate::frames::{self, Attachment};
use crate::stack;
use crate::sync::atomic::{Ordering, fence};
use crate::sync::const_thread_local;
use crate::task::{self, Carried, Lender, Ticket};

const_thread_local! {
    /// Null, or the cx that the innermost [`Presence`] on this thread borrows. It has no
    /// destructor, so the library works inside other thread-locals' destructors.
    static CURRENT: Cell<*const WorkerContext<'static>> = Cell::new(ptr::null());
    /// Null, or the last of this thread's runners to be made. The others follow from it.
    static NEWEST: Cell<*const WorkerContext<'static>> = Cell::new(ptr::null());
}

/// One piece of work that a thread took on, as opposed to what it runs inline on its behalf.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) struct Activation<'a> {
    /// Differs between all activations that exist at one time, on any thread.
    pub(in crate::forkjoin) id: usize,
    pub(in crate::forkjoin) lane: &'a Lane,
    level: usize,
    /// As in [`Ancestry`](crate::forkjoin::job::ancestry::Ancestry).
    pub(in crate::forkjoin) depth: usize,
}

pub(in crate::forkjoin) struct WorkerContext<'a> {
    pub(in crate::forkjoin) scheduler: &'a Registry,
    pub(in crate::forkjoin) seat: &'a WorkQueue,
    pub(in crate::forkjoin) desk: &'a OwnerEnds,
    /// The thread's index, if it is one of the pool's workers, whose place is always its own.
    pub(in crate::forkjoin) worker: Option<usize>,
    /// Whether the thread is an [adopted](crate::forkjoin::worker::dedicated::Worker::adopt) worker, whose shift
    /// never ends.
    pub(in crate::forkjoin) adopted: Cell<bool>,
    /// The place that this thread holds or has lent.
    pub(in crate::forkjoin) place: Cell<Option<usize>>,
    /// `None` while the place is lent.
    pub(in crate::forkjoin) tenure: Cell<Option<Tenure>>,
    activation: Cell<Activation<'a>>,
    /// Whether forks must capture the user's context.
    carries: Cell<bool>,
    /// That of the task which the thread took from a queue last. See [`QueuedTask::Task`].
    pub(in crate::forkjoin) generation: Cell<u8>,
    older: *const WorkerContext<'static>,
}

/// Makes a cx the thread's current one, until it is dropped.
struct Presence<'a> {
    _frames: Attachment<'a>,
    outer: *const WorkerContext<'static>,
    outer_lender: Option<Lender>,
}

impl<'a> Presence<'a> {
    /// # Safety
    ///
    /// The result is dropped before any that this thread made earlier, and after any made later.
    #[inline]
    unsafe fn new(cx: &'a WorkerContext<'_>) -> Self {
        let lender: Lender = crate::forkjoin::api::blocking::lend;
        let presence = Self {
            // SAFETY: a cx stays on the thread that holds its desk's lock, which keeps other
            // threads out of the seat. The caller promises the order.
            _frames: unsafe { Attachment::new(&cx.seat.frames) },
            outer: CURRENT.with(|current| current.replace(ptr::from_ref(cx).cast())),
            outer_lender: task::replace_lender((!cx.scheduler.config.dedicated).then_some(lender)),
        };
        frames::divert_joins(cx.carries());
        frames::set_floor(stack::floor());
        presence
    }
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        CURRENT.with(|current| current.set(self.outer));
        task::replace_lender(self.outer_lender);
    }
}

impl<'a> WorkerContext<'a> {
    /// Runs `f` with the calling thread in a seat.
    pub(in crate::forkjoin) fn occupy<R>(
        scheduler: &Registry,
        (seat, desk): Occupied<'_>,
        worker: Option<usize>,
        f: impl FnOnce(&WorkerContext<'_>) -> R,
    ) -> R {
        let cx = WorkerContext::new(scheduler, seat, &desk, worker);
        NEWEST.with(|newest| newest.set(ptr::from_ref(&cx).cast()));
        scopeguard::defer! { NEWEST.with(|newest| newest.set(cx.older)); }
        cx.make_current(|| f(&cx))
    }

    /// Like [`occupy`](Self::occupy), in a seat that is borrowed for the call.
    pub(in crate::forkjoin) fn visit<R>(
        scheduler: &Registry,
        hint: usize,
        worker: Option<usize>,
        f: impl FnOnce(&WorkerContext<'_>) -> R,
    ) -> R {
        (scheduler.seats).borrow(hint, |seat| {
            WorkerContext::occupy(scheduler, seat, worker, f)
        })
    }

    /// QueueTable the calling thread as worker `index` for the rest of its life.
    pub(in crate::forkjoin) fn occupy_for_good(
        scheduler: &'static Registry,
        index: usize,
    ) -> &'static WorkerContext<'static> {
        assert!(
            CURRENT.with(Cell::get).is_null(),
            "forkweave: the thread is in a pool already"
        );
        let (seat, desk) = scheduler.seats.occupy_as_worker(index);
        let cx = WorkerContext::new(scheduler, seat, Box::leak(Box::new(desk)), Some(index));
        let cx: &WorkerContext<'_> = Box::leak(Box::new(cx));
        NEWEST.with(|newest| newest.set(cx));
        // SAFETY: it is the thread's outermost, and is never dropped.
        std::mem::forget(unsafe { Presence::new(cx) });
        scheduler.stack_limit.apply_for_good();
        cx
    }

    /// `desk` is that of `seat`.
    #[inline]
    fn new(
        scheduler: &'a Registry,
        seat: &'a WorkQueue,
        desk: &'a OwnerEnds,
        worker: Option<usize>,
    ) -> Self {
        Self {
            scheduler,
            seat,
            desk,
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
            generation: Cell::new(0),
            older: NEWEST.with(Cell::get),
        }
    }

    /// Runs `f` with this as the thread's current cx.
    pub(in crate::forkjoin) fn make_current<R>(&self, f: impl FnOnce() -> R) -> R {
        // `f` may have left another floor in the frame stack that becomes current again.
        scopeguard::defer! { frames::set_floor(stack::floor()); }
        // SAFETY: it is a local, as are all the others but one that lasts for good.
        let _presence = unsafe { Presence::new(self) };
        self.scheduler.stack_limit.apply(f)
    }

    #[inline(always)]
    pub(in crate::forkjoin) fn with_current<R>(
        f: impl FnOnce(Option<&WorkerContext<'_>>) -> R,
    ) -> R {
        // SAFETY: `CURRENT` is null or outlives this call. `f` must accept any lifetimes, so it
        // cannot keep the reference or store a shorter-lived one in the cx.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// Calls `f` with this thread's innermost cx in `scheduler`, however many pools it has
    /// entered since.
    pub(in crate::forkjoin) fn find<R>(
        scheduler: &Registry,
        f: impl FnOnce(&WorkerContext<'_>) -> R,
    ) -> Option<R> {
        let mut next = NEWEST.with(Cell::get);
        // SAFETY: each cx outlives those that were made after it. Otherwise as above.
        while let Some(cx) = unsafe { next.as_ref() } {
            if cx.is_in(scheduler) {
                return Some(f(cx));
            }
            next = cx.older;
        }
        None
    }

    #[inline(always)]
    pub(in crate::forkjoin) fn is_in(&self, scheduler: &Registry) -> bool {
        ptr::eq(self.scheduler, scheduler)
    }

    #[inline(always)]
    pub(in crate::forkjoin) fn activation(&self) -> Activation<'a> {
        self.activation.get()
    }

    /// Makes the seat visible to thieves. The caller is counted as running.
    pub(in crate::forkjoin) fn begin_shift(&self, place: Option<(usize, Tenure)>) {
        self.place.set(place.map(|(index, _)| index));
        self.set_tenure(place.map(|(_, tenure)| tenure));
        self.seat.set_busy(true);
        // A worker on its way to sleep sees that we are busy, or we see that its place is free.
        fence(Ordering::SeqCst);
        if self.scheduler.places.counts().any_free() {
            self.seat.frames.arm();
        }
        self.refresh_propagation();
    }

    /// Records whether the thread holds its place.
    pub(in crate::forkjoin) fn set_tenure(&self, tenure: Option<Tenure>) {
        self.tenure.set(tenure);
        self.seat.holder.set(tenure.and(self.place.get()));
    }

    /// Hands on any work that is left, and gives up the place. Returns true if the caller is
    /// now searching in it.
    pub(in crate::forkjoin) fn end_shift(&self, then: Afterwards) -> bool {
        let scheduler = self.scheduler;
        self.clear_lane();
        self.hand_on_entries();
        self.seat.set_busy(false);
        self.set_tenure(None);
        let vacated = self
            .place
            .take()
            .is_some_and(|place| scheduler.places.release(place, then));
        let searching = vacated && then == Afterwards::Search;
        if !searching {
            scheduler.ensure_searcher(Some(self.seat));
        }
        scheduler.stop_running();
        searching
    }

    /// Moves our own entries to the injector, or runs them if no worker is left.
    pub(in crate::forkjoin) fn hand_on_entries(&self) {
        let scheduler = self.scheduler;
        while !self.desk.entries.is_empty()
            && let Some(entry) = self.seat.steal_entry()
        {
            if entry.is_stale() {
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
    pub(in crate::forkjoin) fn run_as<R>(&self, tag: Label, work: impl FnOnce() -> R) -> R {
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
    pub(in crate::forkjoin) fn expose_frames(&self) {
        // SAFETY: we own the stack.
        unsafe { self.seat.frames.publish_all() };
        self.seat.frames.arm();
    }

    /// Moves out the forks that were not joined.
    #[inline]
    pub(in crate::forkjoin) fn clear_lane(&self) {
        while let Some(job) = self.activation().lane.jobs.pop() {
            self.set_aside(job);
        }
    }

    #[inline(always)]
    pub(in crate::forkjoin) fn push_job(&self, job: Job) -> Position {
        let position = self.activation().lane.jobs.push(job);
        self.pushed();
        position
    }

    #[inline]
    pub(in crate::forkjoin) fn push_entry(&self, entry: QueuedTask) {
        self.desk.entries.push(entry);
        self.pushed();
        if self.adopted.get() {
            self.hand_on_if_shut_down();
        }
    }

    /// Notes that an entry, in our own deque or in the injector, was cancelled or run where it lay.
    pub(in crate::forkjoin) fn note_stale_entry(&self) {
        self.scheduler.note_stale_injected();
        self.sweep_entries();
    }

    fn sweep_entries(&self) {
        let _running = self.count_as_running();
        self.desk
            .entries
            .note_stale(|entry| (!entry.is_stale()).then_some(entry));
        self.pushed();
        if self.adopted.get() {
            self.hand_on_if_shut_down();
        }
    }

    /// Offers idle workers a part that its waiter may well claim first.
    pub(in crate::forkjoin) fn push_part(&self, ticket: Ticket) {
        self.sweep_entries();
        self.push_entry(QueuedTask::Part(ticket));
    }

    /// Follows a push on any of the seat's deques. It shares the frames' tripwire, so needs no fence.
    #[inline]
    pub(in crate::forkjoin) fn pushed(&self) {
        if self.seat.frames.is_tripped() {
            self.handle_steal_request();
        }
    }

    /// Answers a tripped push.
    #[cold]
    pub(in crate::forkjoin) fn handle_steal_request(&self) {
        // SAFETY: we own the stack.
        if unsafe { self.seat.frames.answer(stack::floor()) } {
            self.scheduler.notify_work();
            self.scheduler.waiters.wake_served_by(self.seat);
        }
    }

    /// Whether context is carried can change between jobs, when a `tracing` subscriber is set.
    #[inline]
    pub(in crate::forkjoin) fn refresh_propagation(&self) {
        let carries = self.scheduler.config.propagators.is_active();
        if self.carries.replace(carries) != carries {
            frames::divert_joins(carries);
        }
    }

    #[inline]
    pub(in crate::forkjoin) fn carries(&self) -> bool {
        self.carries.get()
    }

    #[inline]
    pub(in crate::forkjoin) fn capture(&self) -> Carried {
        if self.carries() {
            self.scheduler.capture()
        } else {
            Carried::default()
        }
    }

    #[inline]
    pub(in crate::forkjoin) fn count(
        &self,
        counter: impl FnOnce(&Counters) -> &Counter,
        events: usize,
    ) {
        if let Some(place) = self.place.get().or(self.worker).filter(|_| events > 0) {
            counter(&self.scheduler.places.all()[place].counters).add(events);
        }
    }
}
