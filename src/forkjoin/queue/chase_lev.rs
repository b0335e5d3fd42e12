//! The queues: crossbeam's, or under loom a stand-in that the model can see into.

use crossbeam_deque::Steal;
#[cfg(not(forkweave_loom))]
pub(in crate::forkjoin) use crossbeam_deque::{Injector, Stealer, Worker};
#[cfg(forkweave_loom)]
pub(in crate::forkjoin) use stand_in::{Queue as Injector, Queue as Stealer, Queue as Worker};

use std::cell::Cell;

/// Repeats a steal that lost a race, so that `None` means empty.
pub(in crate::forkjoin) fn insist<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    loop {
        match steal() {
            Steal::Retry => std::hint::spin_loop(),
            settled => return settled.success(),
        }
    }
}

/// Frees the buffers that deques have outgrown. crossbeam does so only in the course of later
/// steals, and a pool that is gone makes none.
pub(in crate::forkjoin) fn free_outgrown_buffers() {
    // Each flush advances the epoch once and frees a few, and garbage must be two epochs old.
    (0..16).for_each(|_| crossbeam_epoch::pin().flush());
}

/// How many more a thief takes with the oldest of `queued`. A loop's worth of small jobs would cost
/// more to move one by one than to run. Recursion seldom queues so many.
pub(in crate::forkjoin) fn share(queued: usize) -> usize {
    const LONG: usize = if cfg!(forkweave_loom) { 0 } else { 32 };
    const LARGEST_BATCH: usize = 256;
    (queued.saturating_sub(LONG + 1) / 2).min(LARGEST_BATCH)
}

/// Steals, as it is iterated, a [`share`] of a deque.
pub(in crate::forkjoin) fn batch<T>(stealer: &Stealer<T>) -> impl Iterator<Item = T> {
    (0..share(stealer.len())).map_while(|_| insist(|| stealer.steal()))
}

/// The owner's end of a Chase-Lev deque whose entries may be claimed where they lie.
pub(in crate::forkjoin) struct Deque<T> {
    worker: Worker<T>,
    /// At least as many as the entries that were claimed in place and are still inside.
    stale: Cell<usize>,
}

impl<T> Deque<T> {
    pub(in crate::forkjoin) fn new() -> Self {
        Self {
            worker: Worker::new_lifo(),
            stale: Cell::new(0),
        }
    }

    pub(in crate::forkjoin) fn stealer(&self) -> Stealer<T> {
        self.worker.stealer()
    }

    #[inline]
    pub(in crate::forkjoin) fn push(&self, entry: T) {
        self.worker.push(entry);
    }

    #[inline]
    pub(in crate::forkjoin) fn pop(&self) -> Option<T> {
        self.worker.pop()
    }

    #[inline]
    pub(in crate::forkjoin) fn is_empty(&self) -> bool {
        self.worker.is_empty()
    }

    /// Notes that an entry was claimed in place. Once half may be stale, passes each through
    /// `keep`, so that a long run of such claims leaves no growing heap behind.
    ///
    /// Entries are out of thieves' sight meanwhile, so the caller treats this as a push.
    pub(in crate::forkjoin) fn note_stale(&self, keep: impl FnMut(T) -> Option<T>) {
        self.stale.set(self.stale.get() + 1);
        if 2 * self.stale.get() > self.worker.len() {
            self.stale.set(0);
            let live: Vec<T> = std::iter::from_fn(|| self.pop()).filter_map(keep).collect();
            live.into_iter().rev().for_each(|entry| self.push(entry));
        }
    }
}

#[cfg(forkweave_loom)]
mod stand_in {
    use std::collections::VecDeque;
    use std::sync::{Arc, Mutex};

    use crossbeam_deque::Steal;
    use loom::sync::atomic::{AtomicUsize, Ordering};

    /// Emptiness is decided by a release/acquire counter, as in the real queues, so that a missing
    /// fence in the sleep protocol shows. The mutex is std's, and orders nothing in the model.
    pub(in super::super) struct Queue<T>(Arc<(AtomicUsize, Mutex<VecDeque<T>>)>);

    impl<T> Queue<T> {
        pub(crate) fn new() -> Self {
            Self(Arc::new((AtomicUsize::new(0), Mutex::default())))
        }

        pub(crate) fn new_lifo() -> Self {
            Self::new()
        }

        pub(crate) fn stealer(&self) -> Self {
            Self(Arc::clone(&self.0))
        }

        pub(crate) fn len(&self) -> usize {
            self.0.0.load(Ordering::Acquire)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }

        pub(crate) fn push(&self, entry: T) {
            self.0.0.fetch_add(1, Ordering::Release);
            self.0.1.lock().unwrap().push_back(entry);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            self.take(VecDeque::pop_back)
        }

        pub(crate) fn steal(&self) -> Steal<T> {
            self.take(VecDeque::pop_front)
                .map_or(Steal::Empty, Steal::Success)
        }

        fn take(&self, end: fn(&mut VecDeque<T>) -> Option<T>) -> Option<T> {
            let reserve = |len: usize| len.checked_sub(1);
            self.0
                .0
                .fetch_update(Ordering::AcqRel, Ordering::Acquire, reserve)
                .ok()?;
            end(&mut self.0.1.lock().unwrap())
        }
    }
}
