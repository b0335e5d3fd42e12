//! The threads that are waiting for stolen work to end, and have found none of it to help with.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::work_queue::WorkQueue;
use crate::forkjoin::job::Awaited;
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::sync::{Mutex, Parker};

#[derive(Default)]
pub(crate) struct Waiters {
    /// How many are searching or asleep.
    idle: CachePadded<AtomicUsize>,
    /// How many are asleep, or about to be, without having lent their permits.
    keeping_permits: AtomicUsize,
    /// The length of `asleep`, readable without its lock.
    asleep_count: AtomicUsize,
    asleep: Mutex<Vec<(Awaited, Arc<Parker>)>>,
}

impl Waiters {
    #[inline]
    pub(crate) fn any_idle(&self) -> bool {
        self.idle.load(Ordering::Relaxed) > 0
    }

    /// Counts the caller as idle during `f`.
    pub(crate) fn while_idle<R>(&self, f: impl FnOnce() -> R) -> R {
        self.idle.fetch_add(1, Ordering::Relaxed);
        let result = f();
        self.idle.fetch_sub(1, Ordering::Relaxed);
        result
    }

    /// Has `parker` unparked whenever work that is part of `awaited` is announced during `f`, which
    /// looks for work once more and then sleeps.
    pub(crate) fn while_registered<R>(
        &self,
        awaited: Awaited,
        parker: &Arc<Parker>,
        f: impl FnOnce() -> R,
    ) -> R {
        self.update(|asleep| asleep.push((awaited, Arc::clone(parker))));
        // Pairs with the fence before each `wake_`: `f` sees the work, or the thread that made it sees us.
        fence(Ordering::SeqCst);
        let result = f();
        self.update(|asleep| asleep.retain(|(_, other)| !Arc::ptr_eq(other, parker)));
        result
    }

    /// Counts the caller as sleeping on its permit during `f`, which is told how many now do.
    pub(crate) fn while_keeping_permit<R>(&self, f: impl FnOnce(usize) -> R) -> R {
        // Acquire and release, so that `f` sees the threads that the other sleepers are waiting for.
        let result = f(self.keeping_permits.fetch_add(1, Ordering::AcqRel) + 1);
        self.keeping_permits.fetch_sub(1, Ordering::AcqRel);
        result
    }

    /// Wakes those that may run what `queue`'s owner has just forked. The caller has fenced.
    pub(crate) fn wake_for(&self, queue: &WorkQueue) {
        self.wake(|awaited| queue.is_forking_for(awaited));
    }

    /// The caller has fenced.
    pub(super) fn wake_all(&self) {
        self.wake(|_| true);
    }

    fn wake(&self, is_chosen: impl Fn(Awaited) -> bool) {
        if self.asleep_count.load(Ordering::Relaxed) > 0 {
            (self.asleep.lock().iter())
                .filter(|(awaited, _)| is_chosen(*awaited))
                .for_each(|(_, parker)| parker.unpark());
        }
    }

    fn update(&self, change: impl FnOnce(&mut Vec<(Awaited, Arc<Parker>)>)) {
        let mut asleep = self.asleep.lock();
        change(&mut asleep);
        self.asleep_count.store(asleep.len(), Ordering::Relaxed);
    }
}
