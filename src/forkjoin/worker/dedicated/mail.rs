//! Jobs that are sent to one worker.

use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::sync::atomic::Ordering;

impl Registry {
    /// Follows a fence, after either a push of mail or the worker's drop, so that one of the two
    /// sees the other. Mail that stayed would never run, and would keep the pool from terminating.
    pub(in crate::forkjoin) fn forward_mail_if_absent(&self, index: usize) {
        if self.absent[index].load(Ordering::Relaxed)
            && let Some(_running) = self.stay_alive()
        {
            while let Some(entry) = self.injector.pop(Queue::Worker(index)) {
                self.requeue(entry);
            }
        }
    }
}

impl WorkerContext<'_> {
    pub(in crate::forkjoin) fn has_mail(&self) -> bool {
        self.worker
            .is_some_and(|index| self.scheduler.injector.has(Queue::Worker(index)))
    }

    /// Runs a job that was sent to this very worker. It cannot be left to anybody else, so this is
    /// the one thing that a waiter does for work that is not its own.
    pub(in crate::forkjoin) fn run_mail(&self) -> bool {
        let _running = self.count_as_running();
        let mail = self
            .worker
            .and_then(|index| self.scheduler.injector.pop(Queue::Worker(index)));
        mail.map(|entry| self.run_apart(entry)).is_some()
    }
}
