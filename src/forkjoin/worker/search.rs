//! Looking for work to steal, for a bounded time, without slowing its owners down.

use std::ptr;
use std::time::{Duration, Instant};

use crate::activity::Activity;
use crate::forkjoin::job::ancestry::Awaited;
use crate::forkjoin::registry::queue_table::QueueRef;
use crate::forkjoin::registry::work_queue::{Peek, Stolen, WorkQueue};
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::frames;
use crate::sync::{POLL_LIMIT, SpinBudget, Spinner, const_thread_local};

/// How many busy seats one look visits, so that a look costs the same in a pool of any size.
const SEATS_PER_LOOK: usize = 8;
/// Time for about one look.
const BRIEF_SEARCH: Duration = Duration::from_nanos(500);
/// Each look may cost a victim some cache misses, so looks grow rarer, down to this.
const LONGEST_PAUSE: Duration = Duration::from_micros(2);
/// How long a request goes unanswered before the first rescue: about what one costs the owner,
/// whose core is interrupted.
const FIRST_RESCUE: Duration = Duration::from_micros(8);
/// How often a thief looks while [theft is banned](WorkerContext::without_theft).
const BAN_POLL: Duration = Duration::from_millis(10);

const_thread_local! {
    /// For searches by an idle thread.
    static IDLE_BUDGET: SpinBudget = SpinBudget::new();
    /// For searches by a waiter, which end for other reasons.
    static WAITER_BUDGET: SpinBudget = SpinBudget::new();
}

/// How long a search goes on.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) enum Patience {
    Brief,
    /// Full if this thread's recent searches have saved it from sleeping, and otherwise brief.
    Adaptive,
    /// For when there is known to be work. Giving up early would only repeat the barrier that
    /// comes before sleep.
    Full,
}

/// A seat that had work, and when.
pub(in crate::forkjoin) struct Victim<'a> {
    pub(in crate::forkjoin) seat: QueueRef<'a>,
    pub(in crate::forkjoin) spotted: Instant,
}

/// How a hunt ended.
pub(in crate::forkjoin) enum SearchResult<'a> {
    Found(Victim<'a>),
    Interrupted,
    TimedOut,
}

/// A search by an idle thread, or with `awaited`, by a waiter.
pub(in crate::forkjoin) struct Search<'r, 'a> {
    cx: &'r WorkerContext<'a>,
    awaited: Option<Awaited>,
    /// Where the next look begins: at the thread's neighbours, then where work was last found or
    /// asked for, and otherwise at random.
    start: usize,
    random: fastrand::Rng,
    /// By the current search's clock.
    next_rescue: Duration,
}

impl<'r, 'a> Search<'r, 'a> {
    pub(in crate::forkjoin) fn new(cx: &'r WorkerContext<'a>, awaited: Option<Awaited>) -> Self {
        let seed = if cfg!(forkweave_loom) {
            0
        } else {
            cx.activation().id as u64
        };
        let start = cx.place.get().or(cx.worker).unwrap_or(0);
        Self {
            cx,
            awaited,
            start,
            random: fastrand::Rng::with_seed(seed),
            next_rescue: FIRST_RESCUE,
        }
    }

    fn others(&self, start: usize) -> impl Iterator<Item = QueueRef<'a>> + use<'a> {
        let own = self.cx.seat;
        self.cx
            .scheduler
            .seats
            .busy(start)
            .filter(move |seat| !ptr::eq(&**seat, own))
    }

    /// Whether the seat may be hiding frames that we could run.
    fn may_hide_work(&self, seat: &WorkQueue) -> bool {
        !seat.frames.is_watched() && self.awaited.is_none_or(|awaited| seat.serves(awaited))
    }

    pub(in crate::forkjoin) fn run(
        &mut self,
        patience: Patience,
        interrupted: &dyn Fn() -> bool,
    ) -> SearchResult<'a> {
        let budget = match self.awaited {
            Some(_) => &WAITER_BUDGET,
            None => &IDLE_BUDGET,
        };
        let limit = match patience {
            Patience::Brief => None,
            Patience::Adaptive => budget.with(SpinBudget::grant),
            Patience::Full => Some(POLL_LIMIT),
        };
        let mut spinner = Spinner::start();
        let search = || self.search(&mut spinner, limit.unwrap_or(BRIEF_SEARCH), interrupted);
        let quarry = Activity::Stealing.during(search);
        // What a brief search would have found says nothing about polling.
        if limit.is_some() && spinner.elapsed() >= BRIEF_SEARCH {
            budget.with(|budget| budget.record(!matches!(quarry, SearchResult::TimedOut)));
        }
        quarry
    }

    /// Looks once. While that is enough, a thief need not tell the whole pool that it is idle.
    pub(in crate::forkjoin) fn glance(&mut self) -> Option<Victim<'a>> {
        self.look(&mut Spinner::start())
    }

    fn search(
        &mut self,
        spinner: &mut Spinner,
        limit: Duration,
        interrupted: &dyn Fn() -> bool,
    ) -> SearchResult<'a> {
        let mut next_look = Duration::ZERO;
        self.next_rescue = FIRST_RESCUE;
        loop {
            let now = spinner.elapsed();
            if interrupted() {
                return SearchResult::Interrupted;
            }
            if now >= limit {
                return SearchResult::TimedOut;
            }
            if now >= next_look {
                if now >= self.next_rescue && self.rescue_unanswered() {
                    self.next_rescue = now * 4;
                }
                if let Some(victim) = self.look(spinner) {
                    return SearchResult::Found(victim);
                }
                next_look = spinner.elapsed()
                    + (now / 4).min(LONGEST_PAUSE)
                    + self.cx.desk.appetite.reluctance();
            }
            spinner.pause();
        }
    }

    /// Visits a few busy seats, and asks those with nothing to take for work.
    fn look(&mut self, spinner: &mut Spinner) -> Option<Victim<'a>> {
        if !self.cx.scheduler.forks_may_be_stolen() {
            // The threads that are unwinding need the CPU more than a thief that may not steal.
            std::thread::sleep(BAN_POLL);
        }
        let (mut probes, mut asked, mut withdrawn) = (0, None, false);
        let victim = self.others(self.start).take(SEATS_PER_LOOK).find(|seat| {
            probes += 1;
            let Some(prospect) = seat.prospect(self.awaited) else {
                if !seat.frames.is_wanted() && self.may_hide_work(seat) {
                    seat.frames.request();
                    asked = asked.or(Some(seat.index));
                }
                return false;
            };
            let worthwhile = self.is_worth_taking(seat, prospect, spinner);
            withdrawn |= !worthwhile;
            worthwhile
        });
        self.cx.count(|counters| &counters.probes, probes);
        // An owner that is still forking has not ignored anything yet.
        if asked.is_some() || withdrawn {
            self.next_rescue = self.next_rescue.max(spinner.elapsed() + FIRST_RESCUE);
        }
        self.start = (victim.as_ref().map(|seat| seat.index))
            .or(asked)
            .unwrap_or_else(|| self.random.u32(..) as usize);
        victim.map(|seat| Victim {
            seat,
            spotted: Instant::now(),
        })
    }

    fn is_worth_taking(&self, seat: &WorkQueue, prospect: Peek, spinner: &mut Spinner) -> bool {
        let appetite = &self.cx.desk.appetite;
        let Peek::PublicFrame(serial) = prospect else {
            spinner.pause_for(appetite.reluctance());
            return true;
        };
        spinner.pause_for(appetite.dwell());
        let stayed = seat.frames.oldest_offer() == Some(serial);
        if !stayed {
            appetite.note_withdrawal();
        }
        stayed
    }

    /// Rescues the frames of owners that have ignored a request, unless another thread is doing so:
    /// a barrier interrupts every core. Returns false if there were none.
    fn rescue_unanswered(&self) -> bool {
        let stuck = |seat: &QueueRef<'_>| {
            seat.frames.is_wanted() && self.may_hide_work(seat) && seat.frames.has_latent()
        };
        let mut stuck = self
            .others(self.start)
            .take(SEATS_PER_LOOK)
            .filter(stuck)
            .peekable();
        let turn = stuck
            .peek()
            .and_then(|_| self.cx.scheduler.rescuing.try_lock());
        turn.is_some_and(|_turn| self.rescue(stuck))
    }

    fn rescue(&self, seats: impl Iterator<Item = QueueRef<'a>>) -> bool {
        let seats: Vec<_> = seats.collect();
        let any = frames::rescue(seats.iter().map(|seat| &seat.frames));
        self.cx.count(|counters| &counters.rescues, any.into());
        any
    }

    /// Takes one piece of whatever there is, at once, and passes it to `run`.
    pub(in crate::forkjoin) fn steal_now(&self, run: impl Fn(Stolen<'_>)) -> bool {
        self.rescue_all();
        self.others(0)
            .any(|seat| seat.steal(self.cx, self.awaited, |_| 0).map(&run).is_some())
    }

    /// Takes the oldest entry of some other thread.
    pub(in crate::forkjoin) fn steal_entry(&mut self) -> Option<QueuedTask> {
        let start = self.random.u32(..) as usize;
        (self.others(start).take(SEATS_PER_LOOK)).find_map(|seat| seat.steal_entry())
    }

    fn rescue_all(&self) {
        self.rescue(self.others(0).filter(|seat| self.may_hide_work(seat)));
    }

    /// The last look before sleeping, by a thread that has announced that it will. Returns true if
    /// there is nothing for it, and whoever makes something will see the announcement.
    pub(in crate::forkjoin) fn all_clear(&self) -> bool {
        self.rescue_all();
        self.others(0)
            .all(|seat| !self.may_hide_work(&seat) && seat.prospect(self.awaited).is_none())
    }
}
