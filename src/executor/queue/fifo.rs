//! A first-in, first-out queue whose two ends have separate locks.
//!
//! Entries lie in short chunks. The oldest chunk is the [`Front`], which workers pop from under a
//! lock of its own. The rest belong to the pool's lock. So producers and workers meet once a chunk,
//! and memory follows the queue's length in both directions.
//!
//! The front only shrinks while the pool's lock is free. Its length when last seen is therefore an
//! upper bound, which is all that a producer needs until the queue looks full.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::item::ReadyItem;
use crate::executor::base::{Runnable, backoff, shrink};
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::{Mutex, MutexGuard};

/// Long enough to make refills rare, and short enough to make removal from the middle cheap.
const CHUNK_LEN: usize = if cfg!(forkweave_loom) { 2 } else { 512 };

/// How many entries of an empty tail are prepared at first. A pool that gets one task at a time
/// never needs more.
const FIRST_PREPARED: usize = 2;

/// Entries in ascending order of id.
type Chunk = Vec<FifoEntry>;

pub(super) struct FifoEntry {
    pub id: u64,
    pub item: ReadyItem,
}

/// The end that workers take from without the pool's lock.
#[derive(Clone, Default)]
pub(crate) struct Front(Arc<CachePadded<FrontShared>>);

#[derive(Default)]
struct FrontShared {
    chunk: Mutex<FrontChunk>,
    /// Written under `chunk`'s lock, and read under the pool's, so that a producer at a full queue
    /// does not hold the workers up. Relaxed is enough: a stale value is only too high, and
    /// closing the front takes `chunk`'s lock, which makes every earlier pop visible.
    len: AtomicUsize,
}

#[derive(Default)]
struct FrontChunk {
    entries: VecDeque<FifoEntry>,
    /// While it is set, workers must pop under the pool's lock, where other threads learn of it.
    is_closed: bool,
}

impl Front {
    /// The oldest task, if taking it needs nothing from the rest of the pool.
    #[inline]
    pub fn pop(&self) -> Option<Runnable> {
        let mut chunk = self.lock();
        if chunk.is_closed {
            return None;
        }
        let is_task = |entry: &mut FifoEntry| matches!(entry.item, ReadyItem::Task(_));
        let entry = chunk.entries.pop_front_if(is_task)?;
        self.publish_len(&chunk.entries);
        entry.item.into_task()
    }

    #[inline]
    fn publish_len(&self, entries: &VecDeque<FifoEntry>) -> usize {
        self.0.len.store(entries.len(), Ordering::Relaxed);
        entries.len()
    }

    fn lock(&self) -> MutexGuard<'_, FrontChunk> {
        backoff::lock(&self.0.chunk)
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct ChunkedFifo {
    tail: Chunk,
    /// The length that the tail may reach before it must be extended.
    prepared: usize,
    /// The number of entries in `middle` and `tail`.
    behind_front: usize,
    front_at_most: usize,
    /// A copy of the front's flag, so that the front is locked only to change it.
    is_closed: bool,
    front: Front,
    /// None of these is empty.
    middle: VecDeque<Chunk>,
}

impl ChunkedFifo {
    pub fn front(&self) -> Front {
        self.front.clone()
    }

    #[inline]
    pub fn set_front_closed(&mut self, is_closed: bool) {
        if mem::replace(&mut self.is_closed, is_closed) != is_closed {
            self.front.lock().is_closed = is_closed;
        }
    }

    #[inline]
    pub fn len_at_most(&self) -> usize {
        self.front_at_most + self.behind_front
    }

    /// Makes [`len_at_most`](Self::len_at_most) exact, as of now.
    pub fn recount(&mut self) {
        if self.front_at_most > 0 {
            self.front_at_most = self.front.0.len.load(Ordering::Relaxed);
        }
    }

    /// Does any work that the next push needs, so that its entry can be built in place.
    #[inline(always)]
    pub fn prepare(&mut self) {
        if self.tail.len() >= self.prepared {
            self.extend_tail();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, entry: FifoEntry) {
        // With no path on which it is dropped, the entry need not be built on the stack first.
        let entry = ManuallyDrop::new(entry);
        assert!(self.tail.len() < self.tail.capacity(), "not prepared");
        self.tail.push(ManuallyDrop::into_inner(entry));
        self.behind_front += 1;
    }

    #[cold]
    fn extend_tail(&mut self) {
        self.prepared = (4 * self.tail.len()).clamp(FIRST_PREPARED, CHUNK_LEN);
        if self.tail.len() == CHUNK_LEN {
            self.middle.push_back(mem::take(&mut self.tail));
        }
        let more = self.prepared - self.tail.len();
        self.tail.reserve_exact(more);
        // These cache lines are probably still in a worker's cache. Writing them now fetches them
        // all at once. Otherwise each push would miss on its own line, and its unlock would wait
        // for that.
        self.tail.spare_capacity_mut()[..more].fill_with(MaybeUninit::zeroed);
    }

    pub fn pop(&mut self) -> Option<FifoEntry> {
        if self.len_at_most() == 0 {
            return None;
        }
        let front = &mut self.front.lock().entries;
        if front.is_empty() {
            let chunk = self.middle.pop_front().unwrap_or_else(|| {
                let spent = Chunk::from(mem::take(front));
                self.prepared = spent.capacity().min(FIRST_PREPARED);
                mem::replace(&mut self.tail, spent)
            });
            shrink::deque(&mut self.middle);
            *front = chunk.into();
            self.behind_front -= front.len();
        }
        let entry = front.pop_front();
        self.front_at_most = self.front.publish_len(front);
        entry
    }

    /// Where in `middle` the entry would lie, if it is not in the front. The tail comes last.
    fn chunk_of(&self, id: u64) -> usize {
        let ends_before = |chunk: &Chunk| chunk.last().is_some_and(|last| last.id < id);
        self.middle.partition_point(ends_before)
    }

    pub fn contains(&self, id: u64) -> bool {
        let id_of = |entry: &FifoEntry| entry.id;
        let chunk = self.middle.get(self.chunk_of(id)).unwrap_or(&self.tail);
        chunk.binary_search_by_key(&id, id_of).is_ok()
            || (self.front.lock().entries.binary_search_by_key(&id, id_of)).is_ok()
    }

    pub fn remove(&mut self, id: u64) -> Option<FifoEntry> {
        let index = self.chunk_of(id);
        let chunk = self.middle.get_mut(index).unwrap_or(&mut self.tail);
        let Ok(position) = chunk.binary_search_by_key(&id, |entry| entry.id) else {
            return self.remove_from_front(id);
        };
        let entry = chunk.remove(position);
        self.behind_front -= 1;
        match self.middle.get_mut(index) {
            Some(chunk) if chunk.is_empty() => drop(self.middle.remove(index)),
            Some(chunk) if chunk.len() <= chunk.capacity() / 4 => chunk.shrink_to_fit(),
            _ => {}
        }
        shrink::deque(&mut self.middle);
        Some(entry)
    }

    fn remove_from_front(&mut self, id: u64) -> Option<FifoEntry> {
        let front = &mut self.front.lock().entries;
        let position = front.binary_search_by_key(&id, |entry| entry.id).ok()?;
        let entry = front.remove(position);
        self.front_at_most = self.front.publish_len(front);
        entry
    }
}
