//! Finding work to steal, for a bounded time and without slowing its owners down.
//!
//! A search is a series of *looks*, each of which visits a few active queues. Where a queue has nothing
//! public, the look leaves a steal request. If that goes unanswered, the owner is in a long leaf, and
//! the thief [forces publication](crate::frames).

use std::ptr;
use std::time::Duration;

use super::context::WorkerContext;
use super::execute::{ShouldStop, run_stolen};
use crate::activity::Activity;
use crate::forkjoin::base::Event;
use crate::forkjoin::base::timing::FORCE_PUBLISH_AFTER;
use crate::forkjoin::job::{Awaited, QueuedTask};
use crate::forkjoin::queue::batch_size;
use crate::forkjoin::registry::{Peek, QUEUES_PER_LOOK, QueueRef, Stolen, Thief, WorkQueue};
use crate::frames;
use crate::sync::{Instant, POLL_LIMIT, SpinBudget, Spinner, const_thread_local};

const_thread_local! {
    /// For searches by an idle thread.
    static IDLE_BUDGET: SpinBudget = SpinBudget::new();
    /// For searches by a waiter, which end for other reasons.
    static WAITER_BUDGET: SpinBudget = SpinBudget::new();
}

/// How long a search goes on.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    OneLook,
    /// Full if this thread's recent searches have saved it from sleeping, and otherwise one look.
    Adaptive,
    /// For when there is known to be work. Giving up early would only repeat the barrier that comes
    /// before sleep.
    Full,
}

pub(super) enum SearchResult<'a> {
    Found(Victim<'a>),
    Interrupted,
    TimedOut,
}

/// What the last look before sleeping finds.
pub(super) enum LastLook {
    Work,
    /// There is none, and whoever makes some will notify the pool.
    Nothing,
    /// There may be private frames, but it is too soon for another barrier. Look again after this long.
    Unsure(Duration),
}

/// A queue in which a search has seen work.
pub(super) struct Victim<'a> {
    queue: QueueRef<'a>,
    thief: Thief<'a>,
    seen_at: Instant,
}

impl Victim<'_> {
    /// A hint that the queue still has work.
    pub(super) fn has_more(&self) -> bool {
        self.queue.frames().signals().has_private() || self.queue.peek(self.thief).is_some()
    }

    /// `None` if the work has gone meanwhile.
    pub(super) fn steal(&self) -> Option<Theft<'_>> {
        Some(Theft {
            stolen: self.queue.steal(self.thief, batch_size)?,
            began: self.seen_at,
        })
    }
}

/// Stolen work that has yet to be run.
pub(super) struct Theft<'a> {
    stolen: Stolen<'a>,
    began: Instant,
}

impl Theft<'_> {
    /// Runs the work, and notes whether it was worth stealing.
    pub(super) fn run(self, cx: &WorkerContext<'_>, should_stop: ShouldStop<'_>) {
        cx.count(Event::Steal, 1);
        let started = Instant::now();
        run_stolen(cx, self.stolen, should_stop);
        (cx.local().backoff()).note_theft(started - self.began, started.elapsed());
    }
}

/// One thread's searches, either while it is idle or during one wait.
pub(super) struct Search<'c, 'a> {
    cx: &'c WorkerContext<'a>,
    /// For looks. In a large pool a waiter passes over a locked queue, which is seldom of use to it.
    thief: Thief<'a>,
    /// Where the next look begins: at the thread's neighbours, then where work was last found or asked
    /// for, and otherwise at random.
    start: usize,
    random: fastrand::Rng,
    /// The queues that one look has yet to visit, as it follows thefts from a waiter's own.
    trail: Vec<usize>,
    /// When to force publication next, by the clock of the present search.
    force_at: Duration,
}

impl<'c, 'a> Search<'c, 'a> {
    /// With `awaited`, this finds only work that is part of it.
    pub(super) fn new(cx: &'c WorkerContext<'a>, awaited: Option<Awaited>) -> Self {
        let seed = match cfg!(forkweave_loom) {
            true => 0,
            false => cx.local().steal_id().number(),
        };
        let thief = cx.registry().thief(awaited);
        Self {
            cx,
            thief: match (cx.registry().is_large(), awaited) {
                (false, _) => thief,
                (true, None) => thief.traceable_to(cx.local().queue()),
                (true, Some(_)) => thief.traceable_to(cx.local().queue()).without_waiting(),
            },
            start: cx
                .permit()
                .index()
                .or(cx.role().worker_index())
                .unwrap_or(0),
            random: fastrand::Rng::with_seed(seed),
            trail: Vec::new(),
            force_at: FORCE_PUBLISH_AFTER,
        }
    }

    /// Looks again and again, until there is work, `is_interrupted` or `patience` runs out.
    pub(super) fn run(
        &mut self,
        patience: Patience,
        is_interrupted: &dyn Fn() -> bool,
    ) -> SearchResult<'a> {
        let budget = match self.thief.awaited() {
            Some(_) => &WAITER_BUDGET,
            None => &IDLE_BUDGET,
        };
        let limit = match patience {
            Patience::OneLook => None,
            Patience::Adaptive => budget.with(SpinBudget::grant),
            Patience::Full => Some(POLL_LIMIT),
        };
        let mut spinner = Spinner::start();
        let poll = || self.poll(&mut spinner, limit.unwrap_or_default(), is_interrupted);
        let result = Activity::Stealing.during(poll);
        // What the first look found says nothing about whether polling pays.
        if limit.is_some() && !spinner.elapsed().is_zero() {
            budget.with(|budget| budget.record(!matches!(result, SearchResult::TimedOut)));
        }
        result
    }

    /// While one look is enough, a thief need not tell the whole pool that it is idle.
    pub(super) fn look_once(&mut self) -> Option<Victim<'a>> {
        self.look(&mut Spinner::start())
    }

    /// For a thread that has announced that it will sleep.
    pub(super) fn last_look(&self) -> LastLook {
        let thief = self.cx.registry().thief(self.thief.awaited());
        let has_work = |queue: &WorkQueue| queue.peek(thief).is_some();
        if self.cx.registry().is_large() && self.others(self.start).any(|queue| has_work(&queue)) {
            return LastLook::Work;
        }
        let forced = self.force_publish(|queue| self.may_hide_work(queue));
        let mut verdict = LastLook::Nothing;
        for queue in self.others(0) {
            if self.may_hide_work(&queue) {
                // After a barrier, this means that the owner has just forked, or is new.
                let Err(pause) = forced else {
                    return LastLook::Work;
                };
                request(&queue);
                verdict = LastLook::Unsure(pause);
            }
            if has_work(&queue) {
                return LastLook::Work;
            }
        }
        verdict
    }

    /// Steals one piece of whatever there is, without delay, and passes it to `run`.
    pub(super) fn steal_now(&self, run: impl Fn(Stolen<'_>)) -> bool {
        self.force_publish_now(
            &self
                .others(0)
                .filter(|queue| self.may_hide_work(queue))
                .collect::<Vec<_>>(),
        );
        (self.others(0)).any(|queue| {
            queue
                .steal(self.cx.registry().thief(None), |_| 0)
                .map(&run)
                .is_some()
        })
    }

    /// Steals the oldest task of some other thread.
    pub(super) fn steal_task(&mut self) -> Option<QueuedTask> {
        let start = self.random.u32(..) as usize;
        (self.others(start).take(QUEUES_PER_LOOK)).find_map(|queue| queue.steal_task())
    }

    fn poll(
        &mut self,
        spinner: &mut Spinner,
        limit: Duration,
        is_interrupted: &dyn Fn() -> bool,
    ) -> SearchResult<'a> {
        let mut look_at = Duration::ZERO;
        self.force_at = FORCE_PUBLISH_AFTER;
        loop {
            let now = spinner.elapsed();
            if is_interrupted() {
                return SearchResult::Interrupted;
            }
            if now > limit {
                return SearchResult::TimedOut;
            }
            if now >= look_at {
                if now >= self.force_at && self.force_publish_unanswered() {
                    self.force_at = now * 4;
                }
                if let Some(victim) = self.look(spinner) {
                    return SearchResult::Found(victim);
                }
                look_at = spinner.elapsed() + self.cx.local().backoff().delay();
            }
            spinner.pause();
        }
    }

    fn look(&mut self, spinner: &mut Spinner) -> Option<Victim<'a>> {
        let mut look = Look::default();
        let found = match self
            .thief
            .awaited()
            .filter(|_| self.cx.registry().is_large())
        {
            // Few of a large pool's queues have anything for a waiter, and telling which takes each one's
            // lock. So a waiter goes mostly by who has stolen from whom.
            Some(awaited) => (self.follow_thefts(awaited, &mut look, spinner))
                .or_else(|| self.look_beyond_trail(&mut look, spinner)),
            None => self.tour(QUEUES_PER_LOOK, &mut look, spinner),
        };
        self.cx.count(Event::Probe, look.visits);
        // An owner that was asked only just now, or that is still forking, is not in a long leaf.
        if look.requested.is_some() || look.saw_withdrawal {
            self.force_at = self.force_at.max(spinner.elapsed() + FORCE_PUBLISH_AFTER);
        }
        self.start = (found.as_ref().map(|queue| queue.index()))
            .or(look.requested)
            .unwrap_or_else(|| self.random.u32(..) as usize);
        found.map(|queue| Victim {
            queue,
            thief: self.thief,
            seen_at: Instant::now(),
        })
    }

    fn tour(&self, length: usize, look: &mut Look, spinner: &mut Spinner) -> Option<QueueRef<'a>> {
        (self.others(self.start).take(length)).find(|queue| self.visit(queue, look, spinner))
    }

    /// Finds descendants that no recorded theft leads to, or that are at the end of a long chain of them.
    fn look_beyond_trail(&self, look: &mut Look, spinner: &mut Spinner) -> Option<QueueRef<'a>> {
        if self.trail.is_empty() {
            return self.tour(1, look, spinner);
        }
        let mut nearby = self.others(self.start).take(8 * QUEUES_PER_LOOK);
        (nearby.find(|queue| queue.shows_forks())).filter(|queue| self.visit(queue, look, spinner))
    }

    fn follow_thefts(
        &mut self,
        awaited: Awaited,
        look: &mut Look,
        spinner: &mut Spinner,
    ) -> Option<QueueRef<'a>> {
        self.trail.clear();
        self.cx
            .local()
            .queue()
            .trace_thieves(awaited, &mut self.trail);
        for _ in 0..QUEUES_PER_LOOK {
            let next = self.random.choice(0..self.trail.len())?;
            let index = self.trail.swap_remove(next);
            if let Some(queue) = self.other(index) {
                if self.visit(&queue, look, spinner) {
                    return Some(queue);
                }
                queue.trace_thieves(awaited, &mut self.trail);
            }
        }
        None
    }

    /// Returns true if the queue has work for us. If it may be hiding some, asks for that.
    fn visit(&self, queue: &WorkQueue, look: &mut Look, spinner: &mut Spinner) -> bool {
        look.visits += 1;
        let Some(peek) = queue.peek(self.thief) else {
            if !queue.frames().signals().is_requested() && self.may_hide_work(queue) {
                queue.frames().signals().request();
                look.requested.get_or_insert(queue.index());
            }
            return false;
        };
        let is_worthwhile = self.is_worth_stealing(queue, peek, spinner);
        look.saw_withdrawal |= !is_worthwhile;
        is_worthwhile
    }

    fn other(&self, index: usize) -> Option<QueueRef<'a>> {
        let is_other = index != self.cx.local().queue().index();
        is_other.then(|| self.cx.registry().queues().get_if_active(index))?
    }

    /// Waits a moment, and returns false if the owner has popped the frame meanwhile.
    fn is_worth_stealing(&self, queue: &WorkQueue, peek: Peek, spinner: &mut Spinner) -> bool {
        let backoff = self.cx.local().backoff();
        let Peek::Frame(serial) = peek else {
            spinner.pause_for(backoff.delay());
            return true;
        };
        spinner.pause_for(backoff.min_age());
        let has_stayed = queue.frames().signals().oldest_public() == Some(serial);
        if !has_stayed {
            backoff.note_withdrawal();
        }
        has_stayed
    }

    /// The active queues but our own.
    fn others(&self, start: usize) -> impl Iterator<Item = QueueRef<'a>> + use<'a> {
        let own = self.cx.local().queue();
        (self.cx.registry().queues().active(start)).filter(move |queue| !ptr::eq(&**queue, own))
    }

    /// Whether the queue may have private frames that we could run.
    fn may_hide_work(&self, queue: &WorkQueue) -> bool {
        !queue.frames().signals().notifies_on_push()
            && (self.thief.awaited()).is_none_or(|awaited| queue.is_forking_for(awaited))
    }

    /// If an owner nearby has not answered a request, forces publication on all such owners, and returns
    /// true.
    fn force_publish_unanswered(&self) -> bool {
        let is_unanswered = |queue: &WorkQueue| {
            let signals = queue.frames().signals();
            signals.is_requested() && !signals.notifies_on_push() && signals.has_private()
        };
        let is_wanted = |queue: QueueRef<'_>| is_unanswered(&queue) && self.may_hide_work(&queue);
        self.cx.registry().barrier_pacer().check().is_ok()
            && self.others(self.start).take(QUEUES_PER_LOOK).any(is_wanted)
            && self.force_publish(is_unanswered).is_ok()
    }

    /// Forces publication on the queues that are `chosen`. Fails, with how long to wait, if there are any
    /// and it is too soon for a barrier.
    fn force_publish(&self, chosen: impl Fn(&WorkQueue) -> bool) -> Result<(), Duration> {
        let queues: Vec<_> = self.others(0).filter(|queue| chosen(queue)).collect();
        if queues.is_empty() {
            return Ok(());
        }
        (self.cx.registry().barrier_pacer()).try_run(|| self.force_publish_now(&queues))
    }

    fn force_publish_now(&self, queues: &[QueueRef<'_>]) {
        let any = frames::force_publish(queues.iter().map(|queue| queue.frames()));
        self.cx.count(Event::ForcedPublication, any.into());
    }
}

/// What one look has done so far.
#[derive(Default)]
struct Look {
    visits: usize,
    /// The first queue at which it left a steal request.
    requested: Option<usize>,
    /// Whether an owner popped a frame while we watched.
    saw_withdrawal: bool,
}

fn request(queue: &WorkQueue) {
    if !queue.frames().signals().is_requested() {
        queue.frames().signals().request();
    }
}
