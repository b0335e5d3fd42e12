//! Bounded busy-waiting, for waits that are usually shorter than a sleep and a wake-up.

use std::time::{Duration, Instant};

/// How long a spinner keeps its core before it offers it to other threads, one of which may be
/// the thread that it waits for.
const YIELD_INTERVAL: Duration = Duration::from_micros(1);

/// Paces a polling loop and times it.
#[derive(Debug)]
pub(crate) struct Spinner {
    started: Instant,
    elapsed: Duration,
    next_yield: Duration,
}

impl Spinner {
    pub(crate) fn start() -> Self {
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
            return;
        }
        if self.elapsed >= self.next_yield {
            std::thread::yield_now();
            self.next_yield = self.started.elapsed() + YIELD_INTERVAL;
        } else {
            std::hint::spin_loop();
        }
        self.elapsed = self.started.elapsed();
    }
}

/// Polls `ready` for at most `budget`, and says whether it came true.
pub(crate) fn spin_until(budget: Duration, mut ready: impl FnMut() -> bool) -> bool {
    if ready() {
        return true;
    }
    let mut spinner = Spinner::start();
    loop {
        spinner.pause();
        if spinner.elapsed() >= budget {
            return false;
        }
        if ready() {
            return true;
        }
    }
}
