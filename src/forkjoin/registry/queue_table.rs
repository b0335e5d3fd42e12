//! All of a pool's seats.
//!
//! The workers' seats, and as many again for callers and spares, are *permanent*, and thieves reach
//! them without a lock. A crowd beyond that gets *temporary* seats, each of which is freed when its
//! thread leaves, so that one burst does not slow every later search.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::forkjoin::registry::work_queue::{OwnerEnds, WorkQueue};
use crate::panic::PanicHandler;
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::{Mutex, MutexGuard};

/// Permanent seats beyond two for each worker, so that a small pool has enough for a few callers.
const EXTRA: usize = 8;

pub(in crate::forkjoin) struct QueueTable {
    workers: usize,
    /// The workers' by index, and then those that are lent out. Only added to under `temporary`'s
    /// lock, so that its count covers every seat in use.
    permanent: boxcar::Vec<WorkQueue>,
    temporary: Mutex<Temporary>,
    /// One more than the highest temporary index, or zero. Written under the lock, and ordered for
    /// thieves by the fence that begins a shift.
    temporary_end: AtomicUsize,
    panic_handler: PanicHandler,
}

#[derive(Default)]
struct Temporary {
    by_index: BTreeMap<usize, Arc<WorkQueue>>,
    /// Free indices below the highest, which are reused so that a random index finds a seat.
    gaps: BTreeSet<usize>,
}

/// A seat of either kind, which this keeps alive.
#[derive(Clone)]
pub(in crate::forkjoin) enum QueueRef<'a> {
    Permanent(&'a WorkQueue),
    Temporary(Arc<WorkQueue>),
}

impl Deref for QueueRef<'_> {
    type Target = WorkQueue;

    #[inline]
    fn deref(&self) -> &WorkQueue {
        match self {
            Self::Permanent(seat) => seat,
            Self::Temporary(seat) => seat,
        }
    }
}

/// A seat, with the lock that makes the calling thread its occupant.
pub(in crate::forkjoin) type Occupied<'a> = (&'a WorkQueue, MutexGuard<'a, OwnerEnds>);

impl QueueTable {
    pub(in crate::forkjoin) fn new(workers: usize, panic_handler: &PanicHandler) -> Self {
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

    pub(in crate::forkjoin) fn of_worker(&self, index: usize) -> &WorkQueue {
        &self.permanent[index]
    }

    pub(in crate::forkjoin) fn occupy_as_worker(&self, index: usize) -> Occupied<'_> {
        (self.of_worker(index).try_occupy()).expect("a worker's seat is never lent")
    }

    /// Calls `f` with a free seat. Trying `hint` first lets each place's callers keep to one.
    pub(in crate::forkjoin) fn borrow<R>(
        &self,
        hint: usize,
        f: impl FnOnce(Occupied<'_>) -> R,
    ) -> R {
        let temporary;
        let occupied = match self.borrow_permanent(hint) {
            Some(occupied) => occupied,
            None => {
                temporary = scopeguard::guard(self.add_temporary(), |seat| self.remove(&seat));
                temporary.try_occupy().expect("the seat is new")
            }
        };
        f(occupied)
    }

    fn permanent_limit(&self) -> usize {
        2 * self.workers + EXTRA
    }

    fn borrow_permanent(&self, hint: usize) -> Option<Occupied<'_>> {
        let try_occupy = |index| self.permanent.get(index)?.try_occupy();
        loop {
            let free = try_occupy(self.workers + hint)
                .or_else(|| (self.workers..self.permanent.count()).find_map(try_occupy));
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
        let seat = Arc::new(WorkQueue::new(index, &self.panic_handler));
        temporary.by_index.insert(index, Arc::clone(&seat));
        self.note_end(&temporary);
        seat
    }

    #[cold]
    fn remove(&self, seat: &WorkQueue) {
        let mut temporary = self.temporary.lock();
        temporary.by_index.remove(&seat.index);
        temporary.gaps.insert(seat.index);
        let end = self.note_end(&temporary);
        temporary.gaps.split_off(&end);
    }

    fn note_end(&self, temporary: &Temporary) -> usize {
        let end = (temporary.by_index.last_key_value()).map_or(0, |(last, _)| last + 1);
        self.temporary_end.store(end, Ordering::Relaxed);
        end
    }

    /// The seats that may hold work. The tour begins at a point picked by `start`.
    pub(in crate::forkjoin) fn busy(&self, start: usize) -> impl Iterator<Item = QueueRef<'_>> {
        let count = (self.permanent.count()).max(self.temporary_end.load(Ordering::Relaxed));
        let start = start.checked_rem(count).unwrap_or(0);
        let tour = move |indices: Range<usize>| {
            let end = indices.end;
            successors(self.first_in(indices), move |seat| {
                self.first_in(seat.index + 1..end)
            })
        };
        [start..count, 0..start]
            .into_iter()
            .flat_map(tour)
            .filter(|seat| seat.is_busy())
    }

    #[inline]
    fn first_in(&self, indices: Range<usize>) -> Option<QueueRef<'_>> {
        if indices.is_empty() {
            None
        } else if let Some(seat) = self.permanent.get(indices.start) {
            Some(QueueRef::Permanent(seat))
        } else {
            let temporary = self.temporary.lock();
            let (_, seat) = temporary.by_index.range(indices).next()?;
            Some(QueueRef::Temporary(Arc::clone(seat)))
        }
    }
}
