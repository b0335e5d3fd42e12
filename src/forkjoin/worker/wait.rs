//! Waiting for stolen work by helping with it, and with nothing else.
//!
//! A waiter that finds nothing to help with registers itself, fences, and makes sure that every seat
//! which serves it is watched. The occupant of such a seat fences after its next fork and then reads
//! the register, so the waiter sleeps only while there is nothing for it to do.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::activity::Activity;
use crate::forkjoin::job::ancestry::Awaited;
use crate::forkjoin::queue::chase_lev::share;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::registry::work_queue::WorkQueue;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::search::{Patience, Search, SearchResult, Victim};
use crate::panic::abort_on_unwind;
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::sync::{Mutex, Parker};
use crate::task;

/// The threads that wait for stolen work.
#[derive(Default)]
pub(in crate::forkjoin) struct Waiters {
    /// How many have nothing to run.
    idle: CachePadded<AtomicUsize>,
    /// How many are asleep with a place in hand.
    keeping_places: AtomicUsize,
    /// The length of `asleep`, readable without its lock.
    sleeping: AtomicUsize,
    asleep: Mutex<Vec<(Awaited, Arc<Parker>)>>,
}

impl Waiters {
    #[inline]
    pub(in crate::forkjoin) fn any(&self) -> bool {
        self.idle.load(Ordering::Relaxed) > 0
    }

    /// Wakes those that may run what `seat` has just forked. The caller has fenced.
    pub(in crate::forkjoin) fn wake_served_by(&self, seat: &WorkQueue) {
        self.wake(|awaited| seat.serves(awaited));
    }

    /// The caller has fenced.
    pub(in crate::forkjoin) fn wake_all(&self) {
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

impl WorkerContext<'_> {
    /// Returns once `done`, having run only work that descends from `address`. Without an address,
    /// the work is what is left of a runaway recursion, and nothing is run.
    ///
    /// `park` blocks on the seat's parker, which whoever makes `done` true must then unpark.
    pub(in crate::forkjoin) fn wait_for(
        &self,
        address: Option<usize>,
        done: &dyn Fn() -> bool,
        park: &dyn Fn(&Arc<Parker>),
    ) {
        let depth = self.activation().depth;
        let help = |address| self.help_until(Awaited { address, depth }, done, park);
        if !done() {
            abort_on_unwind(|| match address {
                Some(address) => help(address),
                None => self.without_theft(|| help(usize::MAX)),
            });
        }
        // The thief has just come free, and our next fork should not wait for it to ask.
        self.seat.frames.arm();
    }

    /// Runs `wait`, which waits for part of a recursion that has run out of stack, while nobody in
    /// the pool may steal a fork.
    ///
    /// Each fork of an endless recursion is endless too. If threads that had unwound could steal
    /// from those that have not, the recursion would pass between them for ever.
    pub(in crate::forkjoin) fn without_theft(&self, wait: impl FnOnce()) {
        let bans = &self.scheduler.theft_bans;
        bans.fetch_add(1, Ordering::Relaxed);
        scopeguard::defer! { bans.fetch_sub(1, Ordering::Relaxed); }
        wait();
    }

    /// A waiter keeps its place, but not the last one that is in use. If sleepers held them all, the
    /// thread that they wait for must have lent its own or had none, and what that thread is blocked
    /// on may need one.
    fn sleep(&self, park: &dyn Fn()) {
        let Registry {
            waiters,
            injector,
            config,
            ..
        } = self.scheduler;
        if self.tenure.get().is_none() {
            return park();
        }
        // Acquire and release, so that we see the threads that the other sleepers wait for.
        let keeping = waiters.keeping_places.fetch_add(1, Ordering::AcqRel) + 1;
        let must_lend = keeping >= config.threads && injector.running() > keeping;
        if !must_lend {
            park();
        }
        waiters.keeping_places.fetch_sub(1, Ordering::AcqRel);
        if must_lend {
            task::lend_while(park);
        }
    }

    fn help_until(&self, awaited: Awaited, done: &dyn Fn() -> bool, park: &dyn Fn(&Arc<Parker>)) {
        let mut hunt = Search::new(self, Some(awaited));
        let interrupted = || done() || self.has_mail();
        while !done() {
            if self.has_mail() {
                self.run_mail();
            } else if let Some(victim) = hunt
                .glance()
                .or_else(|| self.idle(&mut hunt, awaited, &interrupted, park))
                && let Some(loot) = victim.seat.steal(self, Some(awaited), share)
            {
                self.run_stolen(loot, victim.spotted, done);
            }
        }
    }

    /// Searches and sleeps by turns, until there is work for us or we are `interrupted`.
    fn idle<'a>(
        &self,
        hunt: &mut Search<'_, 'a>,
        awaited: Awaited,
        interrupted: &dyn Fn() -> bool,
        park: &dyn Fn(&Arc<Parker>),
    ) -> Option<Victim<'a>> {
        let (waiters, parker) = (&self.scheduler.waiters, &self.seat.parker);
        waiters.idle.fetch_add(1, Ordering::Relaxed);
        let mut patience = Patience::Adaptive;
        let victim = loop {
            match hunt.run(patience, interrupted) {
                SearchResult::Found(victim) => break Some(victim),
                SearchResult::Interrupted => break None,
                SearchResult::TimedOut => {}
            }
            waiters.update(|asleep| asleep.push((awaited, Arc::clone(parker))));
            fence(Ordering::SeqCst);
            patience = if hunt.all_clear() && !interrupted() {
                Activity::Parked.during(|| self.sleep(&|| park(parker)));
                Patience::Adaptive
            } else {
                Patience::Full
            };
            waiters.update(|asleep| asleep.retain(|(_, other)| !Arc::ptr_eq(other, parker)));
        };
        waiters.idle.fetch_sub(1, Ordering::Relaxed);
        victim
    }
}
