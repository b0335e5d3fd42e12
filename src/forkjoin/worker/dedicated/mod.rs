//! Pools whose work runs only on their own workers, to which the user gives threads.

mod mail;
mod meanwhile;

use std::sync::Arc;

pub use meanwhile::Reach;

use crate::forkjoin::api::builder::Config;
use crate::forkjoin::registry::permits::Tenure;
use crate::forkjoin::registry::shared::{Registry, Running};
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::forkjoin::worker::main_loop as worker;
use crate::panic::abort_on_unwind;
use crate::sync::atomic::{Ordering, fence};

/// One worker of a [dedicated](crate::embed::dedicated) pool, which has yet to be given a thread.
///
/// Until it is run or adopted, the pool does without it, and jobs that were sent to it wait. If it is
/// dropped instead, those jobs go to the other workers.
pub struct Worker {
    scheduler: Arc<Registry>,
    index: usize,
    started: bool,
}

impl Worker {
    pub(in crate::forkjoin) fn hire(scheduler: &Arc<Registry>) -> Vec<Self> {
        let Config { threads, .. } = scheduler.config;
        scheduler.crew.expect_arrivals(threads);
        (0..threads)
            .map(|index| Self {
                scheduler: Arc::clone(scheduler),
                index,
                started: false,
            })
            .collect()
    }

    /// The worker's index for life.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Works on the calling thread until the pool has been shut down and has drained.
    pub fn run(mut self) {
        self.started = true;
        abort_on_unwind(|| worker::run_worker(&self.scheduler, self.index));
    }

    /// Makes the calling thread this worker for good, and returns. The thread runs the pool's work
    /// only while it waits or calls [`run_one`](crate::embed::run_one). The pool's memory is never
    /// freed.
    ///
    /// # Panics
    ///
    /// If the thread is in a pool already.
    pub fn adopt(mut self) {
        let scheduler: &'static Registry = Box::leak(Box::new(Arc::clone(&self.scheduler)));
        let cx = WorkerContext::occupy_for_good(scheduler, self.index);
        self.started = true;
        scheduler.injector.start_running();
        cx.adopted.set(true);
        cx.begin_shift(Some((self.index, Tenure::Sole)));
        scheduler.adopted.lock().push(self.index);
        if scheduler.injector.is_closed() {
            scheduler.shutdown();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let scheduler = &self.scheduler;
        if !self.started {
            scheduler.absent[self.index].store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            scheduler.forward_mail_if_absent(self.index);
        }
        scheduler.crew.sign_off(self.index);
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker")
            .field("index", &self.index)
            .finish_non_exhaustive()
    }
}

impl WorkerContext<'_> {
    /// Shutdown stops counting an adopted worker as running, so it must be counted afresh whenever
    /// it takes work in hand. Any other thread that gets here is counted already.
    pub(in crate::forkjoin) fn count_as_running(&self) -> Option<Running<'_>> {
        self.adopted.get().then(|| self.scheduler.stay_alive())?
    }

    /// Follows a push on an adopted worker's own deque, which no end of a shift will ever empty.
    #[cold]
    pub(in crate::forkjoin) fn hand_on_if_shut_down(&self) {
        // Pairs with the fence in `Registry::shutdown`: one of us sees the other.
        fence(Ordering::SeqCst);
        if !self.scheduler.injector.is_closed() {
            return;
        }
        if let Some(_running) = self.count_as_running() {
            return self.hand_on_entries();
        }
        // No worker is left. A task is discarded, and a part stays for its waiter to claim.
        if let Some(part @ QueuedTask::Part(_)) = self.desk.entries.pop() {
            self.desk.entries.push(part);
        }
    }
}
