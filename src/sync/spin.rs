//! Polling before sleeping, for waits that are usually shorter than a sleep and a wake-up.
//!
//! On a busy machine polling can lose in two ways. A thread cannot ask whether the machine is busy,
//! so it backs off from each when it has lost.
//!
//! - A poll is wasted while the awaited thread is not running. After polls that run out,
//!   [`SpinBudget`] sends the thread straight to sleep for more and more of its waits.
//! - A yield lets the awaited thread run, if it is queued on the same core. But beside a busy thread
//!   it gives up a time slice, which is milliseconds. After one such loss, [`YieldBan`] stops every
//!   thread from yielding for thousands of waits.
//!
//! Nothing here decides whether a wait ends: each caller has a sleep protocol of its own.

use std::cell::Cell;
use std::time::Duration;

// Not loom's: the ban only affects timing, and models never pause for long enough to yield.
use super::host::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use super::host::{hint, thread, time::Instant};

/// How long a poll lasts. It must outlast the waking of the awaited thread, or two threads that wait
/// for each other by turns would never get from sleeping back to polling.
pub(crate) const POLL_LIMIT: Duration = Duration::from_micros(50);
/// After a run of failures, one wait in 2 to this power polls, so polls waste 0.2 µs for each wait.
const MAX_BACKOFF: u32 = 8;
/// How many waits show their rate. Fewer would take a short burst for a steady flow.
const RATE_SAMPLE: u32 = 16;
/// How long a poller keeps its core between yields. A running thread usually answers sooner.
const YIELD_INTERVAL: Duration = Duration::from_micros(1);
/// A yield that takes this long went to a thread that computes, not to one that answers.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// How many waits go without yielding after a lost slice, so that it costs each about 1 µs.
const WAITS_PER_LOST_SLICE: usize = 4096;

/// Shared by the process, or each new thread would lose a slice to learn the same thing.
static YIELD_BAN: YieldBan = YieldBan::new();

/// Decides whether one thread polls at one kind of wait, from how its recent polls ended.
#[derive(Debug, Default)]
pub(crate) struct SpinBudget {
    /// Rises with each poll that runs out, and falls with each that succeeds.
    backoff: Cell<u32>,
    /// How many more waits go without polling.
    skips: Cell<u32>,
    /// When the present batch of [`RATE_SAMPLE`] skips began.
    sample_began: Cell<Option<Instant>>,
}

impl SpinBudget {
    pub(crate) const fn new() -> Self {
        Self {
            backoff: Cell::new(0),
            skips: Cell::new(0),
            sample_began: Cell::new(None),
        }
    }

    /// How long the wait that now begins may poll, if at all. A caller that polls must
    /// [`record`](Self::record) the outcome.
    pub(crate) fn grant(&self) -> Option<Duration> {
        (self.skips.get() == 0 || !self.skip()).then_some(POLL_LIMIT)
    }

    /// Uses up one skip, unless the waits have become short on a machine that seems quiet.
    fn skip(&self) -> bool {
        let skips = self.skips.get() - 1;
        if skips.is_multiple_of(RATE_SAMPLE) && self.waits_are_short() && YIELD_BAN.is_over() {
            self.skips.set(0);
            self.backoff.set(0);
            return false;
        }
        self.skips.set(skips);
        count_wait();
        true
    }

    /// Whether the last batch of waits came so fast that polling would have ended them. Each is
    /// allowed one poll's time, and as much again for being woken.
    fn waits_are_short(&self) -> bool {
        let now = Instant::now();
        let began = self.sample_began.replace(Some(now));
        began.is_some_and(|began| now - began < 2 * POLL_LIMIT * RATE_SAMPLE)
    }

    /// Notes whether a poll saved the thread from sleeping.
    pub(crate) fn record(&self, succeeded: bool) {
        let backoff = self.backoff.get();
        if succeeded {
            self.backoff.set(backoff.saturating_sub(1));
        } else if !cfg!(forkweave_loom) {
            self.skips.set((1 << backoff) - 1);
            self.backoff.set((backoff + 1).min(MAX_BACKOFF));
        }
    }

    /// Polls `ready` for as long as is granted. On false, the caller should sleep.
    pub(crate) fn spin_until(&self, mut ready: impl FnMut() -> bool) -> bool {
        ready()
            || self.grant().is_some_and(|limit| {
                let succeeded = Spinner::start().poll(limit, ready);
                self.record(succeeded);
                succeeded
            })
    }
}

/// Keeps threads from yielding until enough waits have passed to pay for the slices lost so far.
///
/// Its clock counts waits. If it measured time, a thread that waits only now and then would lose a
/// slice at every wait.
#[derive(Debug)]
struct YieldBan {
    waits: AtomicUsize,
    ends_at: AtomicUsize,
}

impl YieldBan {
    const fn new() -> Self {
        Self {
            waits: AtomicUsize::new(0),
            ends_at: AtomicUsize::new(0),
        }
    }

    fn is_over(&self) -> bool {
        self.waits.load(Relaxed) >= self.ends_at.load(Relaxed)
    }

    /// Calls `give_way`, which yields and returns how long that took, unless yields are banned.
    fn try_yield(&self, give_way: impl FnOnce() -> Duration) -> bool {
        let now = self.waits.load(Relaxed);
        let is_allowed = self.is_over();
        if is_allowed && give_way() >= LOST_SLICE {
            // Counted from before the yield. If the slice went to one of our own threads, which
            // was busy with short waits, the ban is already over.
            self.ends_at.fetch_max(now, Relaxed);
            self.ends_at.fetch_add(WAITS_PER_LOST_SLICE, Relaxed);
        }
        is_allowed
    }
}

/// Offers the core to another thread, unless yields are banned. Says whether it did.
pub(crate) fn try_yield() -> bool {
    YIELD_BAN.try_yield(|| {
        let before = Instant::now();
        thread::yield_now();
        before.elapsed()
    })
}

/// Advances the ban's clock, in batches so that pollers seldom write a shared cache line.
fn count_wait() {
    const BATCH: usize = 64;
    thread_local! {
        static UNCOUNTED: Cell<usize> = const { Cell::new(0) };
    }
    UNCOUNTED.set((UNCOUNTED.get() + 1) % BATCH);
    if UNCOUNTED.get() == 0 {
        YIELD_BAN.waits.fetch_add(BATCH, Relaxed);
    }
}

/// Paces a polling loop and times it.
#[derive(Debug)]
pub(crate) struct Spinner {
    started: Instant,
    elapsed: Duration,
    next_yield: Duration,
}

impl Spinner {
    pub(crate) fn start() -> Self {
        count_wait();
        Self {
            started: Instant::now(),
            elapsed: Duration::ZERO,
            next_yield: YIELD_INTERVAL,
        }
    }

    /// The time spent, as of the last [`pause`](Self::pause).
    pub(crate) fn elapsed(&self) -> Duration {
        self.elapsed
    }

    pub(crate) fn pause_for(&mut self, duration: Duration) {
        let until = self.elapsed + duration;
        while self.elapsed < until {
            self.pause();
        }
    }

    /// Waits for a few dozen nanoseconds.
    pub(crate) fn pause(&mut self) {
        if cfg!(forkweave_loom) {
            // A model must not depend on the clock: one pause uses up any budget.
            self.elapsed += Duration::from_secs(1);
        } else if self.elapsed < self.next_yield {
            hint::spin_loop();
            self.elapsed = self.started.elapsed();
        } else {
            self.offer_core();
        }
    }

    fn offer_core(&mut self) {
        let has_yielded = try_yield();
        self.elapsed = self.started.elapsed();
        self.next_yield = if has_yielded {
            self.elapsed + YIELD_INTERVAL
        } else {
            Duration::MAX
        };
    }

    /// Polls `ready` until `limit` has passed since the start, and says whether it came true.
    pub(crate) fn poll(&mut self, limit: Duration, mut ready: impl FnMut() -> bool) -> bool {
        loop {
            self.pause();
            if self.elapsed >= limit {
                return false;
            }
            if ready() {
                return true;
            }
        }
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    /// How many of `waits` polled, when each poll has the same outcome.
    fn polls(budget: &SpinBudget, waits: usize, succeed: bool) -> usize {
        let polled = |_: &usize| {
            // As if the waits were far apart.
            budget.sample_began.set(None);
            budget.grant().inspect(|_| budget.record(succeed)).is_some()
        };
        (0..waits).filter(polled).count()
    }

    #[test]
    fn polling_becomes_rare_while_it_fails_and_resumes_when_it_pays() {
        let (budget, period) = (SpinBudget::new(), 1 << MAX_BACKOFF);
        polls(&budget, 2 * period, false);
        assert_eq!(polls(&budget, 10 * period, false), 10);
        polls(&budget, period, true);
        assert_eq!(polls(&budget, period, true), period);
    }

    #[test]
    fn an_occasional_failure_does_not_stop_polling() {
        let budget = SpinBudget::new();
        for _ in 0..100 {
            assert_eq!(polls(&budget, 1, false) + polls(&budget, 1, true), 2);
        }
    }

    /// How many of `waits` yielded, when each yield takes `took` and other threads make
    /// `meanwhile` waits during it.
    fn yields(waits: usize, took: Duration, meanwhile: usize) -> usize {
        let ban = YieldBan::new();
        let yielded = |_: &usize| {
            ban.waits.fetch_add(1, Relaxed);
            ban.try_yield(|| {
                ban.waits.fetch_add(meanwhile, Relaxed);
                took
            })
        };
        (0..waits).filter(yielded).count()
    }

    #[test]
    fn only_yields_that_stall_the_process_are_banned() {
        let waits = 3 * WAITS_PER_LOST_SLICE;
        assert_eq!(yields(waits, LOST_SLICE, 0), 3);
        assert_eq!(yields(waits, LOST_SLICE / 2, 0), waits);
        assert_eq!(yields(waits, LOST_SLICE, WAITS_PER_LOST_SLICE), waits);
    }
}
