//! crossbeam's Chase-Lev deque, for items that may also be claimed while they are still queued.

use std::cell::Cell;

use crossbeam_deque::Steal;
#[cfg(not(forkweave_loom))]
use crossbeam_deque::{Stealer, Worker};

#[cfg(forkweave_loom)]
use super::model::{Queue as Stealer, Queue as Worker};

/// The owner's end.
pub(crate) struct ChaseLev<T> {
    worker: Worker<T>,
    /// At least as many as the items that were claimed in place and are still inside.
    stale: Cell<usize>,
}

impl<T> ChaseLev<T> {
    pub(crate) fn new() -> Self {
        Self {
            worker: Worker::new_lifo(),
            stale: Cell::new(0),
        }
    }

    pub(crate) fn stealer(&self) -> ChaseLevStealer<T> {
        ChaseLevStealer(self.worker.stealer())
    }

    #[inline]
    pub(crate) fn push(&self, item: T) {
        self.worker.push(item);
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        self.worker.pop()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.worker.is_empty()
    }

    /// Notes that an item was, or may soon be, claimed in place. Once half the items may be stale,
    /// this drops those that are, so that a long run of such claims does not fill the deque.
    ///
    /// Items are out of thieves' sight meanwhile, so the caller treats this as a push.
    pub(crate) fn note_stale(&self, is_stale: impl Fn(&T) -> bool) {
        self.stale.set(self.stale.get() + 1);
        if 2 * self.stale.get() > self.worker.len() {
            self.stale.set(0);
            let all = std::iter::from_fn(|| self.pop());
            let live: Vec<T> = all.filter(|item| !is_stale(item)).collect();
            live.into_iter().rev().for_each(|item| self.push(item));
        }
    }
}

/// The thieves' end.
pub(crate) struct ChaseLevStealer<T>(Stealer<T>);

impl<T> ChaseLevStealer<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the oldest item. `None` means that the deque was empty.
    pub(crate) fn steal(&self) -> Option<T> {
        retry(|| self.0.steal())
    }

    /// Takes as many of the oldest items as `batch_size` gives for the deque's length.
    pub(crate) fn steal_batch(&self, batch_size: fn(usize) -> usize) -> Vec<T> {
        (0..batch_size(self.0.len()))
            .map_while(|_| self.steal())
            .collect()
    }
}

/// How many more items a thief takes along with the oldest of `queued`. A loop's worth of small jobs
/// would cost more to move one by one than to run. Recursion seldom queues so many.
pub(crate) fn batch_size(queued: usize) -> usize {
    const LONG: usize = if cfg!(forkweave_loom) { 0 } else { 32 };
    const LARGEST_BATCH: usize = 256;
    (queued.saturating_sub(LONG + 1) / 2).min(LARGEST_BATCH)
}

/// Repeats a steal that lost a race, so that `None` means empty.
pub(super) fn retry<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    loop {
        match steal() {
            Steal::Retry => std::hint::spin_loop(),
            settled => return settled.success(),
        }
    }
}

/// Frees the buffers that deques have outgrown. crossbeam does so only in the course of later
/// steals, and a pool that is gone makes none.
pub(crate) fn free_outgrown_buffers() {
    // Each flush advances the epoch once and frees a few, and garbage must be two epochs old.
    (0..16).for_each(|_| crossbeam_epoch::pin().flush());
}
