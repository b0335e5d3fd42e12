//! All of a pool's work queues.
//!
//! The workers' queues, and twice as many for guests and spares, are *permanent*, and thieves reach
//! them without a lock. A crowd beyond that gets *temporary* queues, each of which is freed when its
//! thread leaves, so that one burst does not slow every later search.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::work_queue::{OwnedQueue, WorkQueue};
use crate::panic::PanicHandler;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicUsize, Ordering};

/// Permanent queues beyond three for each worker, so that a small pool has enough for a few callers.
const EXTRA: usize = 8;

pub(crate) struct QueueTable {
    workers: usize,
    /// The workers' by index, and then those that are borrowed. Only added to under `temporary`'s
    /// lock, so that its count covers every queue in use.
    permanent: boxcar::Vec<WorkQueue>,
    temporary: Mutex<Temporary>,
    /// One more than the highest temporary index, or zero. Written under the lock, and ordered for
    /// thieves by the fence that activates a queue.
    temporary_end: AtomicUsize,
    panic_handler: PanicHandler,
}

#[derive(Default)]
struct Temporary {
    by_index: BTreeMap<usize, Arc<WorkQueue>>,
    /// Free indices below the highest, which are reused so that a random index finds a queue.
    gaps: BTreeSet<usize>,
}

/// A queue of either kind, which this keeps alive.
#[derive(Clone)]
pub(crate) enum QueueRef<'a> {
    Permanent(&'a WorkQueue),
    Temporary(Arc<WorkQueue>),
}

impl Deref for QueueRef<'_> {
    type Target = WorkQueue;

    #[inline]
    fn deref(&self) -> &WorkQueue {
        match self {
            Self::Permanent(queue) => queue,
            Self::Temporary(queue) => queue,
        }
    }
}

impl QueueTable {
    pub(crate) fn new(workers: usize, panic_handler: &PanicHandler) -> Self {
        Self {
            workers,
            permanent: (0..workers)
                .map(|index| WorkQueue::new(index, panic_handler))
                .collect(),
            temporary: Mutex::default(),
            temporary_end: AtomicUsize::new(0),
            panic_handler: panic_handler.clone(),
        }
    }

    pub(crate) fn of_worker(&self, index: usize) -> &WorkQueue {
        &self.permanent[index]
    }

    pub(crate) fn own_as_worker(&self, index: usize) -> OwnedQueue<'_> {
        (self.of_worker(index).try_own()).expect("a worker's queue is never borrowed")
    }

    /// Calls `f` with a free queue. Trying `hint` first lets each permit's holders keep to one.
    pub(crate) fn borrow<R>(&self, hint: usize, f: impl FnOnce(OwnedQueue<'_>) -> R) -> R {
        let temporary;
        let owned = match self.borrow_permanent(hint) {
            Some(owned) => owned,
            None => {
                temporary = scopeguard::guard(self.add_temporary(), |queue| self.remove(&queue));
                temporary.try_own().expect("the queue is new")
            }
        };
        f(owned)
    }

    fn permanent_limit(&self) -> usize {
        3 * self.workers + EXTRA
    }

    fn borrow_permanent(&self, hint: usize) -> Option<OwnedQueue<'_>> {
        let try_own = |index| self.permanent.get(index)?.try_own();
        loop {
            let free = try_own(self.workers + hint)
                .or_else(|| (self.workers..self.permanent.count()).find_map(try_own));
            if free.is_some() {
                return free;
            }
            let _one_at_a_time = self.temporary.lock();
            let index = Some(self.permanent.count()).filter(|&n| n < self.permanent_limit())?;
            self.permanent
                .push(WorkQueue::new(index, &self.panic_handler));
        }
    }

    #[cold]
    fn add_temporary(&self) -> Arc<WorkQueue> {
        let mut temporary = self.temporary.lock();
        let next = self.permanent_limit() + temporary.by_index.len();
        let index = temporary.gaps.pop_first().unwrap_or(next);
        let queue = Arc::new(WorkQueue::new(index, &self.panic_handler));
        temporary.by_index.insert(index, Arc::clone(&queue));
        self.note_end(&temporary);
        queue
    }

    #[cold]
    fn remove(&self, queue: &WorkQueue) {
        let mut temporary = self.temporary.lock();
        temporary.by_index.remove(&queue.index());
        temporary.gaps.insert(queue.index());
        let end = self.note_end(&temporary);
        temporary.gaps.split_off(&end);
    }

    fn note_end(&self, temporary: &Temporary) -> usize {
        let end = (temporary.by_index.last_key_value()).map_or(0, |(last, _)| last + 1);
        self.temporary_end.store(end, Ordering::Relaxed);
        end
    }

    pub(crate) fn get_if_active(&self, index: usize) -> Option<QueueRef<'_>> {
        self.first_in(index..index + 1)
            .filter(|queue| queue.is_active())
    }

    /// The queues that may hold work. The tour begins at a point picked by `start`.
    pub(crate) fn active(&self, start: usize) -> impl Iterator<Item = QueueRef<'_>> {
        let count = (self.permanent.count()).max(self.temporary_end.load(Ordering::Relaxed));
        let start = start.checked_rem(count).unwrap_or(0);
        let tour = move |indices: Range<usize>| {
            let end = indices.end;
            successors(self.first_in(indices), move |queue| {
                self.first_in(queue.index() + 1..end)
            })
        };
        [start..count, 0..start]
            .into_iter()
            .flat_map(tour)
            .filter(|queue| queue.is_active())
    }

    #[inline]
    fn first_in(&self, indices: Range<usize>) -> Option<QueueRef<'_>> {
        if indices.is_empty() {
            None
        } else if let Some(queue) = self.permanent.get(indices.start) {
            Some(QueueRef::Permanent(queue))
        } else {
            let temporary = self.temporary.lock();
            let (_, queue) = temporary.by_index.range(indices).next()?;
            Some(QueueRef::Temporary(Arc::clone(queue)))
        }
    }
}
