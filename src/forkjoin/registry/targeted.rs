//! Tasks for one particular worker, and workers that are adopted or never run. Only a
//! [dedicated](super::dedicated) pool has these.

use std::iter;

use super::dedicated::DedicatedState;
use super::injector::{ActiveCount, Admission};
use super::shared::Registry;
use super::wake;
use crate::forkjoin::job::QueuedTask;
use crate::sync::atomic::{Ordering, fence};

#[derive(Clone, Copy)]
pub(crate) struct DedicatedPool<'a> {
    registry: &'a Registry,
    state: &'a DedicatedState,
}

impl<'a> DedicatedPool<'a> {
    #[inline]
    pub(crate) fn of(registry: &'a Registry) -> Option<Self> {
        (registry.dedicated_state()).map(|state| Self { registry, state })
    }

    /// Queues a task for worker `index`.
    pub(crate) fn inject(self, _: Admission, task: QueuedTask, index: usize) {
        self.state.targeted(index).push(task);
        // Pairs with the fence of a waiter that is going to sleep, and with that in `abandon`.
        fence(Ordering::SeqCst);
        self.registry.queues().of_worker(index).parker().unpark();
        // A worker that is helping while it waits for another pool sleeps on a borrowed queue's parker.
        wake::all_waiters(self.registry);
        self.forward_if_abandoned(index);
    }

    pub(crate) fn has_task_for(self, index: usize) -> bool {
        !self.state.targeted(index).is_empty()
    }

    /// The caller is active.
    pub(crate) fn pop_task_for(self, index: usize) -> Option<QueuedTask> {
        self.registry
            .injector()
            .pop_from(self.state.targeted(index))
    }

    /// Notes that worker `index` will never have a thread, and gives its tasks to the others.
    pub(crate) fn abandon(self, index: usize) {
        self.state.abandon(index);
        fence(Ordering::SeqCst);
        self.forward_if_abandoned(index);
    }

    /// A task that stayed would never run, and would keep the pool from terminating.
    fn forward_if_abandoned(self, index: usize) {
        if self.state.is_abandoned(index)
            && let Some(_alive) = self.registry.keep_alive()
        {
            let tasks = iter::from_fn(|| self.pop_task_for(index));
            tasks.for_each(|task| wake::requeue(self.registry, task));
        }
    }

    /// Notes that worker `index` is active for good, so that shutdown need not wait for it.
    pub(crate) fn adopt(self, index: usize, active: ActiveCount) {
        self.state.adopt(index, active);
        if self.registry.injector().is_closed() {
            self.release_adopted();
        }
    }

    /// Follows shutdown: moves the adopted workers' tasks to the injector, and stops counting them.
    pub(super) fn release_adopted(self) {
        // Pairs with an adopted worker's fence after each push. It moves the tasks that it pushes from
        // here on, and we move the earlier ones.
        fence(Ordering::SeqCst);
        for (index, active) in self.state.take_adopted() {
            let _alive = self.registry.take_over(active);
            let tasks = iter::from_fn(|| self.registry.queues().of_worker(index).steal_task());
            tasks.for_each(|task| wake::requeue(self.registry, task));
        }
    }
}
