//! When to poll and when to sleep. Nothing here affects what a pool does, only how fast.

use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::sync::{Spinner, spin_until};

/// How long an idle worker polls: a few times what sleeping and being woken would cost.
const SEARCH: Duration = Duration::from_micros(50);
/// An idle spell shorter than this, with the wake-up, suggests that polling would have ended it.
const SHORT_SPELL: Duration = Duration::from_micros(100);
/// How long a worker that has caught up with a stream of tasks lets the next ones gather.
const GATHER: Duration = Duration::from_micros(3);
/// Fewer tasks than this from one refill mean that the worker is on the producer's heels.
const SHORT_STREAK: usize = 48;
/// Fewer tasks than this after a pause mean that there was no stream: the producer was waiting too.
const WORTH_GATHERING: usize = 12;
/// How many chances to pause a worker then lets go by.
const GATHER_PENALTY: usize = 32;
/// After so many tasks from a backlog, throughput matters more than when the next one starts.
const LONG_RUN: usize = 16;

/// How often a producer yields at a full queue before it waits to be woken.
const YIELDS: usize = 24;
/// A queue this deep keeps the workers busy through a `NAP`, however short its tasks are.
const DEEP_QUEUE: usize = 4096;
const NAP: Duration = Duration::from_micros(50);

/// One worker's recent experience, from which it guesses whether polling will pay.
///
/// A trickle of tasks costs one wake-up each and no polling, and a steady flow costs no wake-up.
#[derive(Default)]
pub(super) struct Pacing {
    expects_work: bool,
    /// Times the present idle spell's polling.
    search: Option<Spinner>,
    /// Tasks taken from the front since the worker was last at the pool's lock.
    streak: usize,
    /// The last pause ran its full length.
    has_gathered: bool,
    penalty: usize,
    /// The id of the newest task when the worker was last at the pool's lock.
    newest_seen: u64,
    /// Tasks taken at the pool's lock, each from a backlog, since the last from the front.
    run_at_lock: usize,
}

impl Pacing {
    #[inline]
    pub fn took_at_lock(&mut self, newest: u64, leaves_backlog: bool) {
        self.newest_seen = newest;
        self.run_at_lock = usize::from(leaves_backlog) * (self.run_at_lock + 1).min(LONG_RUN);
    }

    /// True amid a backlog of keys, priorities or timers, which all come through the pool's lock.
    #[inline]
    pub fn is_always_at_lock(&self) -> bool {
        self.run_at_lock >= LONG_RUN
    }

    #[inline]
    pub fn took_from_front(&mut self) {
        self.streak += 1;
        self.run_at_lock = 0;
    }

    /// Called before taking the pool's lock for more work. Coming back at once for a handful of
    /// tasks would take the producer's cache lines away from it on nearly every submission.
    ///
    /// A burst is over once its producer waits for one of its tasks, whose id `awaited` gives.
    #[inline]
    pub fn let_tasks_gather(&mut self, awaited: impl Fn() -> u64) {
        let streak = mem::take(&mut self.streak);
        if mem::take(&mut self.has_gathered) && streak < WORTH_GATHERING {
            self.penalty = GATHER_PENALTY;
        }
        if !(1..SHORT_STREAK).contains(&streak) {
            return;
        }
        if self.penalty > 0 {
            self.penalty -= 1;
        } else {
            self.has_gathered = !spin_until(GATHER, || awaited() > self.newest_seen);
        }
    }

    pub fn begin_idling(&mut self) {
        self.search = None;
    }

    pub fn should_search(&self) -> bool {
        (self.expects_work || cfg!(forkweave_loom))
            && (self.search.as_ref()).is_none_or(|search| search.elapsed() < SEARCH)
    }

    /// Polls until `has_news`, or until this idle spell's allowance is spent.
    pub fn search(&mut self, has_news: impl Fn() -> bool) {
        let search = self.search.get_or_insert_with(Spinner::start);
        loop {
            search.pause();
            if search.elapsed() >= SEARCH || has_news() {
                return;
            }
        }
    }

    pub fn sleep(&mut self, park: impl FnOnce()) {
        let start = Instant::now();
        park();
        let searched = self.search.take().map(|search| search.elapsed());
        self.expects_work = searched.unwrap_or_default() + start.elapsed() < SHORT_SPELL;
    }
}

/// Pauses a producer that has found a queue of `depth` full, and already tried again `retries`
/// times. False once it should ask to be woken instead.
///
/// Under load, room comes sooner than a wake-up would, and costs the workers no system call. They
/// may also need this very core.
pub(super) fn pause_for_room(depth: usize, retries: usize) -> bool {
    match retries {
        _ if cfg!(forkweave_loom) => return false,
        0 if depth >= DEEP_QUEUE => thread::sleep(NAP),
        ..YIELDS if depth < DEEP_QUEUE => thread::yield_now(),
        _ => return false,
    }
    true
}
