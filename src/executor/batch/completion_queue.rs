//! How tasks tell their batch that they have ended.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use crate::executor::base::backoff;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

/// The indices of tasks that are settled. One may appear twice, or have no result to take.
#[derive(Clone, Default)]
pub(super) struct CompletionQueue(Arc<CompletionShared>);

#[derive(Default)]
struct CompletionShared {
    finished: CachePadded<Mutex<Finished>>,
    /// A copy of whether any index is waiting, for polling. It is written under the lock.
    has_finished: CachePadded<AtomicBool>,
}

#[derive(Default)]
struct Finished {
    indices: VecDeque<usize>,
    /// One of the crate's own wakers, so it may be cloned and dropped under the lock.
    reader: Option<Waker>,
}

impl CompletionQueue {
    pub fn push(&self, index: usize) {
        let mut finished = backoff::lock(&self.0.finished);
        if finished.indices.is_empty() {
            self.0.has_finished.store(true, Ordering::Relaxed);
        }
        finished.indices.push_back(index);
        let reader = finished.reader.take();
        drop(finished);
        if let Some(reader) = reader {
            reader.wake();
        }
    }

    #[inline]
    pub fn has_finished(&self) -> bool {
        self.0.has_finished.load(Ordering::Relaxed)
    }

    /// Whether anything has arrived. If not, the next arrival wakes `reader`.
    pub fn has_finished_or_register(&self, reader: &Waker) -> bool {
        let mut finished = backoff::lock(&self.0.finished);
        finished.reader = finished.indices.is_empty().then(|| reader.clone());
        finished.reader.is_none()
    }

    /// Moves all the indices into `empty`, and reuses its buffer.
    pub fn collect(&self, empty: &mut VecDeque<usize>) {
        if self.has_finished() {
            let mut finished = backoff::lock(&self.0.finished);
            self.0.has_finished.store(false, Ordering::Relaxed);
            mem::swap(&mut finished.indices, empty);
        }
    }
}
