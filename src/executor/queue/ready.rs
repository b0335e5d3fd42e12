//! The items that a free worker may take: the most urgent first, and the oldest among equals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fifo::{ChunkedFifo, FifoEntry, Front};
use super::item::ReadyItem;

/// An item's position in the queue. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    priority: Reverse<i32>,
    id: u64,
}

impl Rank {
    pub fn new(priority: i32, id: u64) -> Self {
        let priority = Reverse(priority);
        Self { priority, id }
    }

    fn priority(self) -> i32 {
        self.priority.0
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Ready {
    /// Items of priority 0, which is all of them in most pools.
    ordinary: ChunkedFifo,
    ranked: BTreeMap<Rank, ReadyItem>,
}

impl Ready {
    pub fn front(&self) -> Front {
        self.ordinary.front()
    }

    /// The front is also closed while something more urgent waits.
    #[inline]
    pub fn set_front_closed(&mut self, is_closed: bool) {
        self.ordinary
            .set_front_closed(is_closed || self.has_urgent());
    }

    #[inline]
    fn has_urgent(&self) -> bool {
        !self.ranked.is_empty() && self.ranked.keys().next().is_some_and(|r| r.priority() > 0)
    }

    #[inline]
    pub fn len_at_most(&self) -> usize {
        self.ordinary.len_at_most() + self.ranked.len()
    }

    pub fn recount(&mut self) {
        self.ordinary.recount();
    }

    #[inline(always)]
    pub fn prepare(&mut self) {
        self.ordinary.prepare();
    }

    #[inline(always)]
    pub fn push(&mut self, rank: Rank, item: ReadyItem) {
        if rank.priority() == 0 {
            self.ordinary.push(FifoEntry { id: rank.id, item });
        } else {
            self.ranked.insert(rank, item);
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<ReadyItem> {
        if !self.has_urgent()
            && let Some(entry) = self.ordinary.pop()
        {
            return Some(entry.item);
        }
        self.ranked.pop_first().map(|(_, item)| item)
    }

    /// The oldest of the least urgent items, unless it is more urgent than `at_most`.
    pub fn pop_least_urgent(&mut self, at_most: i32) -> Option<ReadyItem> {
        let lowest = self.ranked.keys().next_back().map(|rank| rank.priority());
        if at_most >= 0
            && lowest.is_none_or(|lowest| lowest > 0)
            && let Some(entry) = self.ordinary.pop()
        {
            return Some(entry.item);
        }
        let lowest = lowest.filter(|&lowest| lowest <= at_most)?;
        let (&oldest, _) = self.ranked.range(Rank::new(lowest, 0)..).next()?;
        self.ranked.remove(&oldest)
    }

    pub fn contains(&self, rank: Rank) -> bool {
        if rank.priority() == 0 {
            self.ordinary.contains(rank.id)
        } else {
            self.ranked.contains_key(&rank)
        }
    }

    pub fn remove(&mut self, rank: Rank) -> Option<ReadyItem> {
        if rank.priority() == 0 {
            self.ordinary.remove(rank.id).map(|entry| entry.item)
        } else {
            self.ranked.remove(&rank)
        }
    }
}
