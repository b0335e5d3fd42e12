//! A control loop that finds the fewest threads that give nearly all the throughput to be had.
//!
//! It measures throughput over a *window* of tasks, and *probes* by changing the size for the next.
//! It has no thread: whichever worker finishes the last task of a window decides the next size.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::BuildError;
use crate::sync::Instant;
use crate::thread::MAX_THREADS;

/// A window holds this many tasks for each thread, so that chance does not decide its throughput.
const TASKS_PER_THREAD: usize = 8;
/// A pool whose threads are busier than this is short of them, even if little has waited.
const SATURATED: f64 = 0.9;
/// How busy a pool with threads to spare shrinks to be.
const COMFORTABLE: f64 = 0.7;
/// Threads are worth having if 1% more of them give this many percent more throughput.
const WORTHWHILE: f64 = 0.3;
/// The factors by which one probe may change the size.
const SMALLEST_STEP: f64 = 1.15;
const LARGEST_STEP: f64 = 2.0;
/// Windows to stay put after a probe that did not pay. A failed one downward costs throughput.
const REST_AFTER_GROWING: u32 = 1;
const REST_AFTER_SHRINKING: u32 = 6;

/// Settings for [`ExecutorBuilder::adaptive`](crate::executor::ExecutorBuilder::adaptive).
///
/// ```
/// use std::time::Duration;
/// use forkweave::executor::{AdaptiveSizing, Executor};
///
/// let sizing = AdaptiveSizing::new(2..=64).target_wait(Duration::from_millis(5));
/// let pool = Executor::builder().adaptive(sizing).build()?;
/// assert_eq!(pool.stats().core_threads, 2);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AdaptiveSizing {
    threads: RangeInclusive<usize>,
    interval: Duration,
    target_wait: Duration,
}

impl AdaptiveSizing {
    /// Keeps the pool's size within `threads`, starting from the least.
    pub fn new(threads: RangeInclusive<usize>) -> Self {
        Self {
            threads,
            interval: Duration::from_millis(100),
            target_wait: Duration::from_millis(1),
        }
    }

    /// The shortest time between decisions. The default is 100 ms.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = interval;
        self
    }

    /// The mean queue wait above which the pool tries more threads. The default is 1 ms.
    pub fn target_wait(mut self, target_wait: Duration) -> Self {
        self.target_wait = target_wait;
        self
    }

    /// Checks the settings, for a builder that may also have been given a fixed size.
    pub(crate) fn initial_size(&self, has_fixed_size: bool) -> Result<usize, BuildError> {
        let (least, most) = (*self.threads.start(), *self.threads.end());
        let reason = if has_fixed_size {
            "it sets the size itself, so leave out core_threads and max_threads".to_owned()
        } else if least == 0 || least > most || most > MAX_THREADS {
            format!("must be a range of threads, not empty, within 1..={MAX_THREADS}")
        } else {
            return Ok(least);
        };
        Err(BuildError::invalid("adaptive", &self.threads, reason))
    }
}

/// What has finished since the last decision.
struct SampleWindow {
    start: Instant,
    tasks: usize,
    waited: Duration,
    ran: Duration,
}

impl SampleWindow {
    fn starting(start: Instant) -> Self {
        Self {
            start,
            tasks: 0,
            waited: Duration::ZERO,
            ran: Duration::ZERO,
        }
    }
}

#[derive(Clone, Copy)]
struct Reading {
    size: usize,
    throughput: f64,
}

pub(crate) struct Controller {
    settings: AdaptiveSizing,
    window: SampleWindow,
    size: usize,
    /// The size and throughput before the change that is now on trial.
    baseline: Option<Reading>,
    growing: bool,
    /// The factor for the next probe.
    step: f64,
    /// How many windows pass before it.
    rest: u32,
}

impl Controller {
    pub fn new(settings: AdaptiveSizing, now: Instant) -> Self {
        Self {
            size: *settings.threads.start(),
            settings,
            window: SampleWindow::starting(now),
            baseline: None,
            growing: true,
            step: LARGEST_STEP,
            rest: 0,
        }
    }

    /// Notes a task that ended at `now`, and gives the pool's size if that ends a window.
    pub fn observe(&mut self, waited: Duration, ran: Duration, now: Instant) -> Option<usize> {
        let window = &mut self.window;
        window.tasks += 1;
        window.waited = window.waited.saturating_add(waited);
        window.ran = window.ran.saturating_add(ran);
        let elapsed = now.saturating_duration_since(window.start);
        if elapsed <= self.settings.interval || window.tasks / TASKS_PER_THREAD < self.size {
            return None;
        }

        let busy_threads = window.ran.div_duration_f64(elapsed);
        let mean_wait = window.waited.div_f64(window.tasks as f64);
        let throughput = window.tasks as f64 / elapsed.as_secs_f64();
        *window = SampleWindow::starting(now);
        if mean_wait > self.settings.target_wait || busy_threads > SATURATED * self.size as f64 {
            self.climb(throughput);
        } else {
            self.relax(busy_threads);
        }
        Some(self.size)
    }

    /// The pool keeps up, so its throughput is just the demand. Shrinks to fit the busy threads.
    fn relax(&mut self, busy_threads: f64) {
        let enough = (busy_threads / COMFORTABLE).ceil() as usize;
        self.size = self.within_limits(enough.clamp(self.size / 2, self.size));
        (self.baseline, self.growing, self.rest) = (None, true, 0);
    }

    /// The pool is the bottleneck. One step of hill climbing: keeps or undoes the last change of
    /// size by its effect on throughput, and tries the next.
    fn climb(&mut self, throughput: f64) {
        let size = self.size;
        if let Some(baseline) = self.baseline.take() {
            let elasticity =
                (throughput / baseline.throughput).log(size as f64 / baseline.size as f64);
            if (elasticity > WORTHWHILE) != self.growing {
                self.size = baseline.size;
                return self.turn_round();
            }
            self.step = self.step.powf(1.5).min(LARGEST_STEP);
        }
        if self.rest > 0 {
            self.rest -= 1;
            return;
        }
        self.size = self.within_limits(if self.growing {
            (size as f64 * self.step).ceil() as usize
        } else {
            (size as f64 / self.step) as usize
        });
        if self.size == size {
            self.turn_round();
        } else {
            self.baseline = Some(Reading { size, throughput });
        }
    }

    fn turn_round(&mut self) {
        self.rest = if self.growing {
            REST_AFTER_GROWING
        } else {
            REST_AFTER_SHRINKING
        };
        self.growing = !self.growing;
        self.step = SMALLEST_STEP;
    }

    fn within_limits(&self, size: usize) -> usize {
        size.clamp(*self.settings.threads.start(), *self.settings.threads.end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: Duration = Duration::from_millis(2);

    /// A simulated pool, with a clock of its own.
    struct SimulatedPool {
        controller: Controller,
        now: Instant,
        noise: fastrand::Rng,
    }

    impl SimulatedPool {
        fn new(seed: u64) -> Self {
            let now = Instant::now();
            Self {
                controller: Controller::new(AdaptiveSizing::new(1..=256), now),
                now,
                noise: fastrand::Rng::with_seed(seed),
            }
        }

        /// Runs one window in which only `useful` threads make progress, and gives its size.
        fn window(&mut self, useful: usize, has_backlog: bool) -> usize {
            let size = self.controller.size;
            let busy = size.min(useful) as f64 * (0.98 + 0.04 * self.noise.f64());
            let waited = TASK * 10 * u32::from(has_backlog);
            loop {
                self.now += TASK.div_f64(busy);
                if self.controller.observe(waited, TASK, self.now).is_some() {
                    return size;
                }
            }
        }
    }

    #[test]
    fn it_settles_at_the_knee_and_follows_it() {
        for seed in 0..8 {
            let mut pool = SimulatedPool::new(seed);
            for knee in [2, 64, 20, 200, 4] {
                let sizes: Vec<_> = (0..100).map(|_| pool.window(knee, true)).collect();
                let settled = &sizes[50..];
                let useful: usize = settled.iter().map(|&size| size.min(knee)).sum();
                let ideal = knee * settled.len();
                assert!(useful * 10 >= ideal * 9, "knee {knee}: {sizes:?}");
                assert!(settled.iter().sum::<usize>() * 2 <= ideal * 3, "{sizes:?}");
            }
        }
    }

    #[test]
    fn it_gives_threads_up_when_demand_falls() {
        let mut pool = SimulatedPool::new(1);
        assert!((0..30).map(|_| pool.window(100, true)).max() >= Some(100));
        let sizes: Vec<_> = (0..10).map(|_| pool.window(5, false)).collect();
        assert!((6..=8).contains(&sizes[9]), "{sizes:?}");
    }
}
