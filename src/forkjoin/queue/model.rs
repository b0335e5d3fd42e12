//! What loom's models use for crossbeam's queues, whose atomics they cannot see.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crossbeam_deque::Steal;
use loom::sync::atomic::{AtomicUsize, Ordering};

/// Emptiness is decided by a release/acquire counter, as in the real queues, so that a missing
/// fence in the sleep protocol shows. The mutex is std's, and orders nothing in the model.
pub(super) struct Queue<T>(Arc<(AtomicUsize, Mutex<VecDeque<T>>)>);

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self(Arc::new((AtomicUsize::new(0), Mutex::default())))
    }

    pub(super) fn new_lifo() -> Self {
        Self::new()
    }

    pub(super) fn stealer(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    pub(super) fn len(&self) -> usize {
        self.0.0.load(Ordering::Acquire)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn push(&self, entry: T) {
        self.0.0.fetch_add(1, Ordering::Release);
        self.0.1.lock().unwrap().push_back(entry);
    }

    pub(super) fn pop(&self) -> Option<T> {
        self.take(VecDeque::pop_back)
    }

    pub(super) fn steal(&self) -> Steal<T> {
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
