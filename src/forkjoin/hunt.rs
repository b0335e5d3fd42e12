//! Looking for work to steal, for a bounded time, without slowing its owners down.

use std::cell::Cell;
use std::ptr;
use std::time::Duration;

use super::lineage::Awaited;
use super::runner::Runner;
use super::seat::{Loot, Prospect, Seat};
use crate::frames;
use crate::sync::Spinner;

/// How long work must stay on offer to be taken. Moving a piece that its owner would have reached
/// sooner costs more than it saves.
const DWELL: Duration = Duration::from_nanos(200);
/// About what a theft costs both sides together, in cache misses.
const THEFT: Duration = Duration::from_nanos(1500);
/// Each look may cost a victim some cache misses, so looks grow rarer, down to this.
const LONGEST_PAUSE: Duration = Duration::from_micros(2);
/// How long a request goes unanswered before the first rescue: about what one costs the owner,
/// whose core is interrupted.
const FIRST_RESCUE: Duration = Duration::from_micros(8);

/// Whether a thread's recent thefts were worth their cost.
#[derive(Default)]
pub(super) struct Appetite {
    /// Rises with each piece that was too small, and falls with each offer that is passed over.
    doubt: Cell<u8>,
}

impl Appetite {
    /// How many offers a wary thief passes over before it tries one again.
    const CRUMB: u8 = 16;

    pub(super) fn learn(&self, work: Duration) {
        let is_crumb = work < THEFT && !cfg!(forkweave_loom);
        self.doubt.set(if is_crumb { (self.doubt.get() + Self::CRUMB).min(4 * Self::CRUMB) } else { 0 });
    }

    fn pass_over(&self) {
        self.doubt.set(self.doubt.get().saturating_sub(1));
    }

    /// A thief that keeps getting crumbs waits for work to prove larger, or to pile up.
    fn is_wary(&self) -> bool {
        self.doubt.get() > 2 * Self::CRUMB
    }
}

/// How a hunt ended.
pub(super) enum Quarry<'a> {
    /// This seat had work a moment ago.
    Victim(&'a Seat),
    Interrupted,
    TimedOut,
}

/// A search by an idle thread, or with `awaited`, by a waiter.
pub(super) struct Hunt<'r, 'a> {
    runner: &'r Runner<'a>,
    awaited: Option<Awaited>,
    random: fastrand::Rng,
}

impl<'r, 'a> Hunt<'r, 'a> {
    pub(super) fn new(runner: &'r Runner<'a>, awaited: Option<Awaited>) -> Self {
        let seed = if cfg!(forkweave_loom) {
            0
        } else {
            runner.activation().id as u64
        };
        Self {
            runner,
            awaited,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn others(&self, start: usize) -> impl Iterator<Item = &'a Seat> + use<'a> {
        let own = self.runner.seat;
        self.runner
            .scheduler
            .busy_seats(start)
            .filter(move |seat| !ptr::eq(*seat, own))
    }

    /// Whether the seat may be hiding frames that we could run.
    fn may_hide_work(&self, seat: &Seat) -> bool {
        !seat.frames.is_watched() && self.awaited.is_none_or(|awaited| seat.serves(awaited))
    }

    pub(super) fn run(&mut self, budget: Duration, interrupted: &dyn Fn() -> bool) -> Quarry<'a> {
        let mut spinner = Spinner::start();
        let (mut next_look, mut next_rescue) = (Duration::ZERO, FIRST_RESCUE);
        loop {
            let now = spinner.elapsed();
            if interrupted() {
                return Quarry::Interrupted;
            }
            if now >= budget {
                return Quarry::TimedOut;
            }
            if now >= next_look {
                if now >= next_rescue && self.rescue_unanswered() {
                    next_rescue = now * 4;
                }
                if let Some(victim) = self.look(&mut spinner) {
                    return Quarry::Victim(victim);
                }
                next_look = now + (now / 4).min(LONGEST_PAUSE);
            }
            spinner.pause();
        }
    }

    /// Tours the busy seats from a random one, and asks those with nothing to take for work.
    fn look(&mut self, spinner: &mut Spinner) -> Option<&'a Seat> {
        let start = self.random.u32(..) as usize;
        let appetite = &self.runner.desk.appetite; let wary = appetite.is_wary();
        self.others(start)
            .find(|seat| match seat.prospect(self.awaited) {
                Some(Prospect::Queued) if wary => {
                    spinner.pause_for(THEFT);
                    true
                }
                Some(Prospect::Queued) => true,
                Some(Prospect::Offer(serial)) => {
                    spinner.pause_for(if wary { THEFT } else { DWELL });
                    let stayed = seat.frames.oldest_offer() == Some(serial); if wary && !stayed { appetite.pass_over(); } stayed
                }
                None => {
                    if !seat.frames.is_wanted() && self.may_hide_work(seat) {
                        seat.frames.request();
                    }
                    false
                }
            })
    }

    /// Rescues the frames of owners that have ignored a request. Returns false if there are none.
    fn rescue_unanswered(&self) -> bool {
        let stuck = |seat: &&Seat| {
            seat.frames.is_wanted() && self.may_hide_work(seat) && seat.frames.has_latent()
        };
        frames::rescue(self.others(0).filter(stuck).map(|seat| &seat.frames))
    }

    /// Takes whatever there is, at once.
    pub(super) fn steal_now(&self) -> Option<Loot<'a>> {
        self.rescue_all();
        self.others(0)
            .find_map(|seat| seat.steal(self.runner, self.awaited))
    }

    fn rescue_all(&self) {
        frames::rescue(
            self.others(0)
                .filter(|seat| self.may_hide_work(seat))
                .map(|seat| &seat.frames),
        );
    }

    /// The last look before sleeping, by a thread that has announced that it will. Returns true if
    /// there is nothing for it, and whoever makes something will see the announcement.
    pub(super) fn all_clear(&self) -> bool {
        self.rescue_all();
        self.others(0)
            .all(|seat| !self.may_hide_work(seat) && seat.prospect(self.awaited).is_none())
    }
}
