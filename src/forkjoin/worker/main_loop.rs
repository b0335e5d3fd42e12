//! What a pool's own threads do: wait to be woken, find work, run it, and go back to sleep.

use crate::forkjoin::queue::chase_lev::share;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::permits::{Afterwards, Tenure};
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::registry::threads::{Assignment, Served};
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::{Awaitable, QueuedTask};
use crate::forkjoin::worker::search::{Patience, Search, SearchResult, Victim};

use crate::activity::Activity;
use crate::sync::atomic::Ordering;
use crate::task;

/// One job in this many comes from the injector first, so that tasks which keep spawning tasks
/// cannot shut out those from outside.
const INJECTOR_TURN: u32 = 61;
/// Likewise for the tasks of other threads, which may be blocked.
const THEFT_TURN: u32 = INJECTOR_TURN / 2;
/// A task with so many ancestors in a row goes to the back of the injector, so that a chain of tasks
/// cannot shut out the older ones beneath it. Trees are seldom this deep, so they still run depth
/// first. It is less than `INJECTOR_TURN`, or a chain could add tasks faster than they run.
const LAST_GENERATION: u8 = 32;

pub(in crate::forkjoin) fn run_worker(scheduler: &Registry, index: usize) {
    scheduler.pins.start(index);
    WorkerContext::occupy(
        scheduler,
        scheduler.seats.occupy_as_worker(index),
        Some(index),
        |cx| {
            let held = scheduler.config.workers_start_holding().then_some(index);
            cx.between_hooks(index, held, || {
                let park = || cx.seat.parker.park();
                cx.idle_until(index, &|| scheduler.injector.is_terminated(), &park);
            });
        },
    );
}

pub(in crate::forkjoin) fn run_spare(scheduler: &Registry, index: usize, first: Assignment) {
    WorkerContext::visit(scheduler, 0, None, |cx| {
        let held = match first {
            Assignment::Place(place) => scheduler.places.take_searching(place).then_some(place),
            Assignment::Urgent | Assignment::Awaited(..) => None,
        };
        cx.between_hooks(index, held, || {
            let mut next = Some(first);
            while let Some(assignment) = next {
                let served = match assignment {
                    Assignment::Place(place) => {
                        cx.serve(place, &|| scheduler.injector.is_terminated());
                        Served::Place
                    }
                    Assignment::Urgent => {
                        cx.serve_urgent();
                        Served::Urgent
                    }
                    Assignment::Awaited(awaited, place, tenure) => {
                        cx.serve_awaited(awaited, (place, tenure));
                        Served::Awaited
                    }
                };
                next = scheduler.crew.report_back(scheduler, served);
            }
        });
    });
}

impl WorkerContext<'_> {
    /// Each hook runs in a shift, so that it may use the pool. The place that is `held` during the
    /// start hook is left searching.
    fn between_hooks(&self, index: usize, held: Option<usize>, work: impl FnOnce()) {
        let begin = |place: Option<usize>| {
            self.scheduler.injector.start_running();
            self.begin_shift(place.map(|place| (place, Tenure::Sole)));
        };
        begin(held);
        // If a spare's hook lent the place, the next spare's would too, and so on up to the limit.
        let lender = self.worker.is_none().then(|| task::replace_lender(None));
        if self.scheduler.config.thread.on_start.is_some() {
            self.scheduler.ensure_searcher(Some(self.seat));
        }
        self.scheduler.config.thread.between_hooks(index, || {
            if let Some(lender) = lender {
                task::replace_lender(lender);
            }
            self.end_shift(Afterwards::Search);
            work();
            begin(None);
        });
        self.end_shift(Afterwards::Sleep);
    }

    /// The life of worker `index` between jobs. Whoever makes `done` true must unpark its seat,
    /// on whose parker `park` blocks.
    pub(in crate::forkjoin) fn idle_until(
        &self,
        index: usize,
        done: &dyn Fn() -> bool,
        park: &dyn Fn(),
    ) {
        let places = &self.scheduler.places;
        while !done() {
            if places.is_searching(index) || self.has_mail() && places.wake(index) {
                self.serve(index, done);
            } else {
                places.all()[index].counters.parks.add(1);
                Activity::Parked.during(|| self.scheduler.pins.while_asleep(index, park));
            }
        }
    }

    /// Searches in `place` and runs what it finds, until it is asleep or somebody else's, or `done`.
    fn serve(&self, place: usize, done: &dyn Fn() -> bool) {
        let Registry {
            places,
            injector,
            config,
            ..
        } = self.scheduler;
        let interrupted =
            || !places.is_searching(place) || !injector.is_empty() || self.has_mail() || done();
        let mut hunt = Search::new(self, None);
        let mut patience = Patience::Adaptive;
        loop {
            // More searchers than this only get in each other's way.
            let crowded = places.counts().searching() > config.threads.div_ceil(2).max(2) as i64;
            let quarry = hunt.run(
                if crowded { Patience::Brief } else { patience },
                &interrupted,
            );
            let victim = match quarry {
                SearchResult::Found(victim) => Some(victim),
                SearchResult::Interrupted if done() => return,
                SearchResult::Interrupted => None,
                SearchResult::TimedOut if self.fall_asleep(place, &hunt) => return,
                SearchResult::TimedOut => {
                    patience = Patience::Full;
                    continue;
                }
            };
            if !places.take_searching(place) {
                return;
            }
            patience = Patience::Adaptive;
            injector.start_running();
            self.begin_shift(Some((place, Tenure::Sole)));
            let enough = || self.must_leave(place) || done();
            Activity::Running.during(|| {
                self.work(victim, &mut hunt, &enough);
                // While work is plentiful we keep the place, and so write nothing that is pool-wide.
                while !enough()
                    && let Some(victim) = hunt.glance()
                {
                    self.refresh_propagation();
                    self.work(Some(victim), &mut hunt, &enough);
                }
            });
            let then = if self.must_leave(place) && self.worker.is_none() {
                Afterwards::Sleep
            } else {
                Afterwards::Search
            };
            if !self.end_shift(then) {
                return;
            }
        }
    }

    /// Returns false if the place is searching again, because work may have been missed.
    fn fall_asleep(&self, place: usize, hunt: &Search<'_, '_>) -> bool {
        let Registry {
            places, injector, ..
        } = self.scheduler;
        let last_searcher = places.doze(place) && places.counts().need_searcher();
        if !last_searcher || injector.is_empty() && hunt.all_clear() {
            return true;
        }
        let resumed = places.wake(place);
        if !resumed {
            self.scheduler.ensure_searcher(None);
        }
        !resumed
    }

    /// Runs one job, from outside if there is one, and then whatever is queued until `enough`.
    fn work(
        &self,
        victim: Option<Victim<'_>>,
        hunt: &mut Search<'_, '_>,
        enough: &dyn Fn() -> bool,
    ) {
        let scheduler = self.scheduler;
        let entry = self.next_entry(0, hunt);
        let loot = (victim.as_ref())
            .filter(|_| entry.is_none())
            .and_then(|victim| Some((victim.seat.steal(self, None, share)?, victim.spotted)));
        if entry.is_none() && loot.is_none() {
            return;
        }
        // We may have been the last searcher.
        scheduler.ensure_searcher(Some(self.seat));
        entry.into_iter().for_each(|entry| self.run_entry(entry));
        loot.into_iter()
            .for_each(|(loot, spotted)| self.run_stolen(loot, spotted, enough));
        for turn in (0..INJECTOR_TURN).cycle().skip(1) {
            self.clear_lane();
            let Some(entry) = (!enough()).then(|| self.next_entry(turn, hunt)).flatten() else {
                break;
            };
            self.refresh_propagation();
            self.run_entry(entry);
        }
    }

    fn next_entry(&self, turn: u32, hunt: &mut Search<'_, '_>) -> Option<QueuedTask> {
        let injector = &self.scheduler.injector;
        let own = || self.pop_own_entry();
        let mail = || injector.pop(Queue::Worker(self.worker?));
        let outside = || mail().or_else(|| injector.pop(Queue::Normal));
        let ordinary = || match turn {
            0 => outside().or_else(own),
            THEFT_TURN => hunt.steal_entry().or_else(own).or_else(outside),
            _ => own().or_else(outside),
        };
        injector.pop(Queue::Urgent).or_else(ordinary)
    }

    fn pop_own_entry(&self) -> Option<QueuedTask> {
        loop {
            match self.desk.entries.pop()? {
                QueuedTask::Task { ticket, generation }
                    if generation >= LAST_GENERATION && !self.desk.entries.is_empty() =>
                {
                    self.scheduler.requeue(QueuedTask::first_generation(ticket));
                }
                entry => return Some(entry),
            }
        }
    }

    fn serve_awaited(&self, awaited: Awaitable, place: (usize, Tenure)) {
        self.begin_shift(Some(place));
        Activity::Running.during(|| self.run_entry(awaited.into()));
        self.scheduler.note_stale_injected();
        self.end_shift(Afterwards::Sleep);
    }

    /// Whether the thread that lent `place` is back.
    fn must_leave(&self, place: usize) -> bool {
        let places = &self.scheduler.places;
        places.is_shared(place)
            || self.worker.is_none() && !places.all()[place].worker_away.load(Ordering::Relaxed)
    }

    /// Runs urgent jobs, in a place if one is free and otherwise beside the pool.
    fn serve_urgent(&self) {
        let Registry {
            places, injector, ..
        } = self.scheduler;
        injector.start_running();
        self.begin_shift(
            places
                .take_any(self.scheduler.pins.local_worker())
                .map(|place| (place, Tenure::Sole)),
        );
        self.scheduler.ensure_searcher(Some(self.seat));
        while let Some(entry) = injector.pop(Queue::Urgent) {
            Activity::Running.during(|| self.run_entry(entry));
            self.clear_lane();
        }
        self.end_shift(Afterwards::Sleep);
    }
}
