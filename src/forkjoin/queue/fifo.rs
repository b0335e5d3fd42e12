//! A shared first-in, first-out queue that can be rid of items from its middle.

use std::collections::VecDeque;

#[cfg(not(forkweave_loom))]
use crossbeam_deque::Injector;

use super::chase_lev::retry;
#[cfg(forkweave_loom)]
use super::model::Queue as Injector;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

pub(crate) struct Fifo<T> {
    newer: Injector<T>,
    /// What [`purge`](Self::purge) has kept. These come first.
    older: Mutex<VecDeque<T>>,
    /// Written under the lock.
    has_older: AtomicBool,
}

impl<T> Fifo<T> {
    pub(crate) fn new() -> Self {
        Self {
            newer: Injector::new(),
            older: Mutex::default(),
            has_older: AtomicBool::new(false),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.newer.is_empty() && !self.has_older.load(Ordering::Relaxed)
    }

    pub(crate) fn push(&self, item: T) {
        self.newer.push(item);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        if self.has_older.load(Ordering::Relaxed) {
            let mut older = self.older.lock();
            let oldest = older.pop_front();
            self.settle(&mut older);
            if oldest.is_some() {
                return oldest;
            }
        }
        (!self.newer.is_empty()).then(|| retry(|| self.newer.steal()))?
    }

    /// Moves the items that are `stale` to `removed`. The others may be out of sight meanwhile, so
    /// the caller treats this as a push.
    pub(crate) fn purge(&self, stale: impl Fn(&T) -> bool, removed: &mut Vec<T>) {
        let mut older = self.older.lock();
        self.has_older.store(true, Ordering::Relaxed);
        let newer = (0..self.newer.len()).map_while(|_| retry(|| self.newer.steal()));
        for item in std::mem::take(&mut *older).into_iter().chain(newer) {
            match stale(&item) {
                true => removed.push(item),
                false => older.push_back(item),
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
