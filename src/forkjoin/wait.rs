//! Waiting for stolen work by helping with it, and with nothing else.
//!
//! A waiter that finds nothing to help with registers itself, fences, and makes sure that every seat
//! which serves it is watched. The occupant of such a seat fences after its next fork and then reads
//! the register, so the waiter sleeps only while there is nothing for it to do.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::hunt::{Hunt, Quarry};
use super::lineage::Awaited;
use super::runner::Runner;
use super::seat::Seat;
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::sync::{Mutex, Parker};
use crate::task;

/// How long a waiter looks for work before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);

/// The threads that wait for stolen work.
#[derive(Default)]
pub(super) struct Waiters {
    /// How many have nothing to run.
    idle: CachePadded<AtomicUsize>,
    /// The length of `asleep`, readable without its lock.
    sleeping: AtomicUsize,
    asleep: Mutex<Vec<(Awaited, Arc<Parker>)>>,
}

impl Waiters {
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.idle.load(Ordering::Relaxed) > 0
    }

    /// Wakes those that may run what `seat` has just forked. The caller has fenced.
    pub(super) fn wake_served_by(&self, seat: &Seat) {
        self.wake(|awaited| seat.serves(awaited));
    }

    /// The caller has fenced.
    pub(super) fn wake_all(&self) {
        self.wake(|_| true);
    }

    fn wake(&self, chosen: impl Fn(Awaited) -> bool) {
        if self.sleeping.load(Ordering::Relaxed) > 0 {
            let asleep = self.asleep.lock();
            asleep
                .iter()
                .filter(|(awaited, _)| chosen(*awaited))
                .for_each(|(_, parker)| parker.unpark());
        }
    }

    fn update(&self, change: impl FnOnce(&mut Vec<(Awaited, Arc<Parker>)>)) {
        let mut asleep = self.asleep.lock();
        change(&mut asleep);
        self.sleeping.store(asleep.len(), Ordering::Relaxed);
    }
}

impl Runner<'_> {
    /// Returns once `done`, having run only work that descends from `address`, if one is given.
    /// Never unwinds.
    ///
    /// `park` blocks on the seat's parker, which whoever makes `done` true must then unpark.
    pub(super) fn wait_for(
        &self,
        address: Option<usize>,
        done: &dyn Fn() -> bool,
        park: &dyn Fn(&Arc<Parker>),
    ) {
        if !done() {
            let awaited = Awaited {
                address: address.unwrap_or(usize::MAX),
                depth: self.activation().depth,
            };
            self.help_until(awaited, done, park);
        }
        // The thief has just come free, and our next fork should not wait for it to ask.
        self.seat.frames.arm();
    }

    /// A waiter keeps its place, or that could fill with jobs which want a lock that it holds. The
    /// exception is a place that somebody else has lent in vain because we are in it.
    fn sleep(&self, park: &dyn Fn()) {
        let places = self.scheduler.places.all();
        let in_the_way = self
            .place
            .get()
            .is_some_and(|place| places[place].uncovered_loans.load(Ordering::Relaxed) > 0);
        if in_the_way {
            task::lend_while(park)
        } else {
            park()
        }
    }

    fn help_until(&self, awaited: Awaited, done: &dyn Fn() -> bool, park: &dyn Fn(&Arc<Parker>)) {
        let (waiters, parker) = (&self.scheduler.waiters, &self.seat.parker);
        let mut hunt = Hunt::new(self, Some(awaited));
        let interrupted = || done() || self.has_mail();
        waiters.idle.fetch_add(1, Ordering::Relaxed);
        loop {
            match hunt.run(PATIENCE, &interrupted) {
                Quarry::Interrupted if done() => break,
                Quarry::Interrupted => _ = self.run_mail(),
                Quarry::Victim(seat, spotted) => {
                    if let Some(loot) = seat.steal(self, Some(awaited)) {
                        waiters.idle.fetch_sub(1, Ordering::Relaxed);
                        self.run_stolen(loot, spotted);
                        waiters.idle.fetch_add(1, Ordering::Relaxed);
                    }
                }
                Quarry::TimedOut => {
                    waiters.update(|asleep| asleep.push((awaited, Arc::clone(parker))));
                    fence(Ordering::SeqCst);
                    if hunt.all_clear() && !interrupted() {
                        self.sleep(&|| park(parker));
                    }
                    waiters
                        .update(|asleep| asleep.retain(|(_, other)| !Arc::ptr_eq(other, parker)));
                }
            }
        }
        waiters.idle.fetch_sub(1, Ordering::Relaxed);
    }
}
