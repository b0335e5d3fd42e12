//! A shared first-in, first-out queue that can be rid of entries from its middle.

use std::collections::VecDeque;

use crate::forkjoin::queue::chase_lev::{Injector, insist};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

pub(in crate::forkjoin) struct Fifo<T> {
    newer: Injector<T>,
    /// What [`purge`](Self::purge) has kept. These come first.
    older: Mutex<VecDeque<T>>,
    /// Written under the lock.
    has_older: AtomicBool,
}

impl<T> Fifo<T> {
    pub(in crate::forkjoin) fn new() -> Self {
        Self {
            newer: Injector::new(),
            older: Mutex::default(),
            has_older: AtomicBool::new(false),
        }
    }

    pub(in crate::forkjoin) fn is_empty(&self) -> bool {
        self.newer.is_empty() && !self.has_older.load(Ordering::Relaxed)
    }

    pub(in crate::forkjoin) fn push(&self, entry: T) {
        self.newer.push(entry);
    }

    pub(in crate::forkjoin) fn pop(&self) -> Option<T> {
        if self.has_older.load(Ordering::Relaxed) {
            let mut older = self.older.lock();
            let oldest = older.pop_front();
            self.settle(&mut older);
            if oldest.is_some() {
                return oldest;
            }
        }
        (!self.newer.is_empty()).then(|| insist(|| self.newer.steal()))?
    }

    /// Moves the entries that are `stale` to `removed`. The others may be out of sight meanwhile, so
    /// the caller treats this as a push.
    pub(in crate::forkjoin) fn purge(&self, stale: impl Fn(&T) -> bool, removed: &mut Vec<T>) {
        let mut older = self.older.lock();
        self.has_older.store(true, Ordering::Relaxed);
        let newer = (0..self.newer.len()).map_while(|_| insist(|| self.newer.steal()));
        for entry in std::mem::take(&mut *older).into_iter().chain(newer) {
            match stale(&entry) {
                true => removed.push(entry),
                false => older.push_back(entry),
            }
        }
        self.settle(&mut older);
    }

    fn settle(&self, older: &mut VecDeque<T>) {
        if older.is_empty() {
            *older = VecDeque::new();
            self.has_older.store(false, Ordering::Relaxed);
        }
    }
}
