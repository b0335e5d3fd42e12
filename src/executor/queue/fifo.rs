//! A first-in, first-out queue whose two ends have separate locks.
//!
//! Entries lie in short chunks. The oldest chunk is the [`Front`], which workers pop from under a
//! lock of its own. The rest belong to the pool's lock. So producers and workers meet once a chunk,
//! and memory follows the queue's length in both directions.
//!
//! The front only shrinks while the pool's lock is free. Its length when last seen is therefore an
//! upper bound, which is all that a producer needs until the queue looks full.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Item;
use crate::executor::Runnable;
use crate::executor::backoff;
use crate::sync::Mutex;

/// Long enough to make refills rare, and short enough to make removal from the middle cheap.
const CHUNK_LEN: usize = if cfg!(forkweave_loom) { 2 } else { 128 };

/// Entries in ascending order of id.
type Chunk = VecDeque<Entry>;

pub(super) struct Entry {
    pub id: u64,
    pub item: Item,
}

/// The end that workers take from without the pool's lock.
#[derive(Clone, Default)]
pub(in crate::executor) struct Front(Arc<CachePadded<Mutex<Head>>>);

#[derive(Default)]
struct Head {
    entries: Chunk,
    /// Sends workers to the pool's lock, because taking a task has consequences just now.
    detour: bool,
}

impl Front {
    /// The oldest task, if taking it needs nothing from the rest of the pool.
    #[inline]
    pub fn pop(&self) -> Option<Runnable> {
        let mut head = backoff::lock(&self.0);
        if head.detour {
            return None;
        }
        let is_task = |entry: &mut Entry| matches!(entry.item, Item::Task(_));
        head.entries.pop_front_if(is_task)?.item.into_task()
    }
}

#[derive(Default)]
pub(super) struct Fifo {
    tail: Chunk,
    /// The number of entries in `middle` and `tail`.
    behind_front: usize,
    front_at_most: usize,
    /// A copy of the front's flag, so that the front is locked only to change it.
    detour: bool,
    front: Front,
    /// None of these is empty.
    middle: VecDeque<Chunk>,
}

impl Fifo {
    pub fn front(&self) -> Front {
        self.front.clone()
    }

    #[inline]
    pub fn set_detour(&mut self, detour: bool) {
        if mem::replace(&mut self.detour, detour) != detour {
            backoff::lock(&self.front.0).detour = detour;
        }
    }

    #[inline]
    pub fn len_at_most(&self) -> usize {
        self.front_at_most + self.behind_front
    }

    /// Makes [`len_at_most`](Self::len_at_most) exact, as of now.
    pub fn recount(&mut self) {
        if self.front_at_most > 0 {
            self.front_at_most = backoff::lock(&self.front.0).entries.len();
        }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) {
        if self.tail.len() == CHUNK_LEN {
            self.start_chunk();
        }
        self.tail.push_back(entry);
        self.behind_front += 1;
    }

    #[cold]
    fn start_chunk(&mut self) {
        let full = mem::replace(&mut self.tail, Chunk::with_capacity(CHUNK_LEN));
        self.middle.push_back(full);
    }

    pub fn pop(&mut self) -> Option<Entry> {
        if self.len_at_most() == 0 {
            return None;
        }
        let front = &mut backoff::lock(&self.front.0).entries;
        if front.is_empty() {
            match self.middle.pop_front() {
                Some(chunk) => *front = chunk,
                None => mem::swap(front, &mut self.tail),
            }
            self.behind_front -= front.len();
        }
        let entry = front.pop_front();
        self.front_at_most = front.len();
        entry
    }

    pub fn remove(&mut self, id: u64) -> Option<Entry> {
        let ends_before = |chunk: &Chunk| chunk.back().is_some_and(|last| last.id < id);
        let index = self.middle.partition_point(ends_before);
        let chunk = self.middle.get_mut(index).unwrap_or(&mut self.tail);
        let Some(entry) = remove_from(chunk, id) else {
            let entry = remove_from(&mut backoff::lock(&self.front.0).entries, id)?;
            self.front_at_most -= 1;
            return Some(entry);
        };
        self.behind_front -= 1;
        match self.middle.get_mut(index) {
            Some(chunk) if chunk.is_empty() => drop(self.middle.remove(index)),
            Some(chunk) if chunk.len() <= chunk.capacity() / 4 => chunk.shrink_to_fit(),
            _ => {}
        }
        Some(entry)
    }
}

fn remove_from(chunk: &mut Chunk, id: u64) -> Option<Entry> {
    let index = chunk.binary_search_by_key(&id, |entry| entry.id).ok()?;
    chunk.remove(index)
}
