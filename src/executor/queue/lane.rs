//! The tasks of each key.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::{iter, mem};

use super::ready::Rank;
use super::{Key, WorkerId};
use crate::executor::roll::Roll;
use crate::executor::{Runnable, shrink};

pub(super) struct Lane {
    /// By id. Not empty while the turn is queued.
    pub tasks: Roll<u64, LaneTask>,
    pub turn: Turn,
}

pub(super) struct LaneTask {
    pub priority: i32,
    pub task: Runnable,
}

#[derive(Clone, Copy)]
pub(super) enum Turn {
    Queued(Rank),
    With(WorkerId),
    /// Given back, with no task left to stand for.
    Spent,
}

impl Lane {
    pub fn new(turn: Turn) -> Self {
        // Most lanes never hold more.
        let tasks = Roll::with_capacity(1);
        Self { tasks, turn }
    }

    #[inline]
    fn held(&self) -> usize {
        self.tasks
            .len()
            .saturating_sub(usize::from(matches!(self.turn, Turn::Queued(_))))
    }

    /// Whether no task of this key is queued or running.
    #[inline]
    fn is_spent(&self) -> bool {
        self.tasks.len() == 0 && !matches!(self.turn, Turn::With(_))
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Runnable> {
        iter::from_fn(|| Some(self.tasks.pop_first()?.task))
    }
}

/// The lane of every key that has a task queued or running.
#[derive(Default)]
pub(super) struct Lanes {
    held: usize,
    by_key: HashMap<Key, Lane, BuildHasherDefault<KeyHasher>>,
    /// The keys that have tasks held, by how many. Kept only once a pool has had to evict.
    by_held: Option<BTreeSet<(usize, Key)>>,
    /// Whether to note in `shortened` the keys whose lanes lose a task, or end.
    is_watched: bool,
    shortened: Vec<Key>,
}

impl Lanes {
    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&Lane> {
        self.by_key.get(&key)
    }

    pub fn keys(&self) -> Vec<Key> {
        self.by_key.keys().copied().collect()
    }

    /// Changes a lane, which `open` makes if there is none, and keeps the totals in step.
    ///
    /// A lane that is left empty, with no worker holding its turn, ends.
    #[inline(always)]
    pub fn open_and_update<R>(
        &mut self,
        key: Key,
        open: impl FnOnce() -> Lane,
        change: impl FnOnce(&mut Lane) -> R,
    ) -> R {
        let lane = self.by_key.entry(key).or_insert_with(open);
        let (len_before, held_before) = (lane.tasks.len(), lane.held());
        let result = change(lane);
        let (held, is_spent) = (lane.held(), lane.is_spent());
        if self.is_watched && (is_spent || lane.tasks.len() < len_before) {
            self.shortened.push(key);
        }
        self.held = self.held + held - held_before;
        if let Some(by_held) = &mut self.by_held {
            rerank(by_held, key, held_before, held);
        }
        if is_spent {
            self.end(key);
        }
        result
    }

    /// Changes a lane that exists.
    #[inline(always)]
    pub fn update<R>(&mut self, key: Key, change: impl FnOnce(&mut Lane) -> R) -> R {
        self.open_and_update(key, || unreachable!("the key has a lane"), change)
    }

    fn end(&mut self, key: Key) {
        self.by_key.remove(&key);
        if let Some(capacity) = shrink::target(self.by_key.len(), self.by_key.capacity()) {
            self.by_key.shrink_to(capacity);
        }
    }

    /// The key with the most tasks held, if any are.
    pub fn hottest(&mut self) -> Option<Key> {
        let by_held = self.by_held.get_or_insert_with(|| {
            let lanes = self.by_key.iter().map(|(&key, lane)| (lane.held(), key));
            lanes.filter(|&(held, _)| held > 0).collect()
        });
        by_held.last().map(|&(_, key)| key)
    }

    #[inline]
    pub fn watch(&mut self, is_watched: bool) {
        if self.is_watched != is_watched {
            (self.is_watched, self.shortened) = (is_watched, Vec::new());
        }
    }

    pub fn take_shortened(&mut self) -> Vec<Key> {
        mem::take(&mut self.shortened)
    }
}

#[cold]
fn rerank(by_held: &mut BTreeSet<(usize, Key)>, key: Key, before: usize, now: usize) {
    by_held.remove(&(before, key));
    by_held.extend((now > 0).then_some((now, key)));
}

/// Passes a [`Key`] through, since that is a hash already, with a secret seed.
#[derive(Default)]
pub(super) struct KeyHasher(Key);

impl Hasher for KeyHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one `u64`");
    }

    fn write_u64(&mut self, key: Key) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
