//! Pools, small workloads and probes that several modules use.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use forkweave::{ForkJoinPool, RecursiveTask, TaskError, join};

use crate::support::{Gate, wait_until, watchdog};

pub fn pool(threads: usize) -> ForkJoinPool {
    ForkJoinPool::new(threads).unwrap()
}

/// Runs `body` on one of the pool's own threads. A wait on its handle might run it on this one.
pub fn on_worker<T: Send + 'static>(
    pool: &ForkJoinPool,
    body: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, outcome) = mpsc::channel();
    pool.spawn(move || {
        sender
            .send(panic::catch_unwind(AssertUnwindSafe(body)))
            .unwrap()
    });
    outcome
        .recv()
        .unwrap()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `body` in a pool of each size, under the watchdog: once entered from outside, and once on
/// a worker.
pub fn in_pools(sizes: &'static [usize], body: fn()) {
    watchdog(move || {
        for &threads in sizes {
            let pool = pool(threads);
            pool.install(body);
            on_worker(&pool, body);
        }
    });
}

/// Runs `body` in pools with no thief, with one, and with more threads than most machines test on.
pub fn in_any_pool(body: fn()) {
    in_pools(&[1, 2, 5], body);
}

/// Occupies `count` permits until the returned gate is opened.
pub fn hold_permits(pool: &ForkJoinPool, count: usize) -> Gate {
    let gate = Gate::new();
    for _ in 0..count {
        pool.spawn(gate.job());
    }
    gate.await_arrivals(count);
    gate
}

/// Waits until every worker of a new pool has gone to sleep.
pub fn await_parked(pool: &ForkJoinPool) {
    wait_until("every worker has parked", || {
        pool.stats().workers.iter().all(|worker| worker.parks > 0)
    });
}

/// Calls `item` for each index, forking all the way down.
pub fn for_each(indices: Range<usize>, item: &(impl Fn(usize) + Sync)) {
    let Range { start, end } = indices;
    match end - start {
        0 => {}
        1 => item(start),
        _ => {
            let middle = start.midpoint(end);
            join(
                || for_each(start..middle, item),
                || for_each(middle..end, item),
            );
        }
    }
}

/// Sums `0..count`, forking all the way down, and checks the result.
pub fn check_parallel_sum(count: u64) {
    fn sum(start: u64, end: u64) -> u64 {
        if end - start == 1 {
            return start;
        }
        let middle = start.midpoint(end);
        let (low, high) = join(|| sum(start, middle), || sum(middle, end));
        low + high
    }
    assert_eq!(sum(0, count), count * (count - 1) / 2);
}

/// A closure as a [`RecursiveTask`].
pub struct Call<F>(pub F);

impl<T: Send, F: FnOnce() -> T + Send> RecursiveTask for Call<F> {
    type Output = T;

    fn compute(self) -> T {
        (self.0)()
    }
}

/// Panics without the panic hook's output, which is slow and would bury a real failure.
pub fn fail(message: &'static str) {
    panic::resume_unwind(Box::new(message));
}

/// Panics when dropped.
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        fail("bomb");
    }
}

#[track_caller]
pub fn assert_discarded<T>(outcome: Result<T, TaskError>) {
    let error = outcome.err();
    assert!(matches!(error, Some(TaskError::Discarded)), "{error:?}");
}

#[track_caller]
pub fn assert_cancelled<T>(outcome: Result<T, TaskError>) {
    let error = outcome.err();
    assert!(matches!(error, Some(TaskError::Cancelled)), "{error:?}");
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(
            message.contains(word),
            "{word:?} is missing from {message:?}"
        );
    }
}

/// Events in the order in which they happened. Clones share them.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A job that records `event`.
    pub fn job(&self, event: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(event)
    }

    pub fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        let mut events = self.events();
        events.sort();
        events
    }
}

/// The most threads that were ever in a section at once.
#[derive(Default)]
pub struct Crowd {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Crowd {
    pub fn during(&self, section: impl FnOnce()) {
        let now = self.now.fetch_add(1, Ordering::SeqCst) + 1;
        self.peak.fetch_max(now, Ordering::SeqCst);
        section();
        self.now.fetch_sub(1, Ordering::SeqCst);
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Ordering::SeqCst)
    }
}

/// The number of entries in a directory of `/proc/self`: `task` for threads, `fd` for descriptors.
#[cfg(target_os = "linux")]
pub fn count_in_process(directory: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{directory}"))
        .unwrap()
        .count()
}

/// The kernel lists a thread for a moment after it has been joined.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn await_thread_count(count: usize) {
    wait_until("the threads are gone", || count_in_process("task") == count);
}

/// A pool, and the messages of the panics that reach its handler.
pub fn pool_with_handler(threads: usize) -> (ForkJoinPool, Log<String>) {
    let reports = Log::new();
    let pool = ForkJoinPool::builder().threads(threads).panic_handler({
        let reports = reports.clone();
        move |panic| reports.push(panic.message().to_owned())
    });
    (pool.build().unwrap(), reports)
}

/// Fails unless `threads` of the pool's own threads can run at once.
pub fn check_workers_meet(pool: &ForkJoinPool, threads: usize) {
    hold_permits(pool, threads).open();
}
