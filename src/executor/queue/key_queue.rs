//! The tasks of each key.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::{iter, mem};

use super::ready::Rank;
use super::route::Key;
use crate::executor::base::{AscendingMap, Runnable, shrink};

/// Tells a pool's live workers apart.
pub(crate) type WorkerId = usize;

pub(super) struct KeyQueue {
    /// By id. Not empty while the turn is queued.
    tasks: AscendingMap<u64, KeyedTask>,
    turn: Turn,
}

struct KeyedTask {
    priority: i32,
    task: Runnable,
}

/// Who has the right to run a key's first task.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// Among the ready items.
    Queued(Rank),
    /// This worker is running a task of the key.
    With(WorkerId),
    /// Given back when the key had no more tasks.
    Spent,
}

impl KeyQueue {
    pub fn new(turn: Turn) -> Self {
        // Most key queues never hold more.
        let tasks = AscendingMap::with_capacity(1);
        Self { tasks, turn }
    }

    #[inline]
    pub fn turn(&self) -> Turn {
        self.turn
    }

    #[inline]
    pub fn set_turn(&mut self, turn: Turn) {
        self.turn = turn;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn contains(&self, id: u64) -> bool {
        self.tasks.get(id).is_some()
    }

    #[inline]
    pub fn first_priority(&self) -> Option<i32> {
        Some(self.tasks.first()?.priority)
    }

    #[inline(always)]
    pub fn push(&mut self, id: u64, priority: i32, task: Runnable) {
        self.tasks.push(id, KeyedTask { priority, task });
    }

    #[inline(always)]
    pub fn pop_first(&mut self) -> Option<Runnable> {
        Some(self.tasks.pop_first()?.task)
    }

    pub fn remove(&mut self, id: u64) -> Option<Runnable> {
        Some(self.tasks.remove(id)?.task)
    }

    /// The tasks that no ready item stands for.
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
        iter::from_fn(|| self.pop_first())
    }
}

/// The key queue of every key that has a task queued or running.
#[derive(Default)]
pub(super) struct KeyQueues {
    held: usize,
    by_key: HashMap<Key, KeyQueue, BuildHasherDefault<KeyHasher>>,
    /// The keys that have tasks held, by how many. Kept only once a pool has had to evict.
    by_held: Option<BTreeSet<(usize, Key)>>,
    /// Whether to note in `shortened` the keys whose key queues lose a task, or end.
    is_watched: bool,
    shortened: Vec<Key>,
}

impl KeyQueues {
    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&KeyQueue> {
        self.by_key.get(&key)
    }

    pub fn keys(&self) -> Vec<Key> {
        self.by_key.keys().copied().collect()
    }

    /// Changes a key queue, which `open` makes if there is none, and keeps the totals in step.
    ///
    /// A key queue that is left empty, with no worker holding its turn, ends.
    #[inline(always)]
    pub fn open_and_update<R>(
        &mut self,
        key: Key,
        open: impl FnOnce() -> KeyQueue,
        change: impl FnOnce(&mut KeyQueue) -> R,
    ) -> R {
        let queue = self.by_key.entry(key).or_insert_with(open);
        let (len_before, held_before) = (queue.len(), queue.held());
        let result = change(queue);
        let (held, is_spent) = (queue.held(), queue.is_spent());
        if self.is_watched && (is_spent || queue.len() < len_before) {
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

    /// Changes a key queue that exists.
    #[inline(always)]
    pub fn update<R>(&mut self, key: Key, change: impl FnOnce(&mut KeyQueue) -> R) -> R {
        self.open_and_update(key, || unreachable!("the key has a queue"), change)
    }

    fn end(&mut self, key: Key) {
        self.by_key.remove(&key);
        if let Some(capacity) = shrink::target(self.by_key.len(), self.by_key.capacity()) {
            self.by_key.shrink_to(capacity);
        }
    }

    /// The key with the most tasks held, if any are.
    pub fn longest(&mut self) -> Option<Key> {
        let by_held = self.by_held.get_or_insert_with(|| {
            let key_queues = self.by_key.iter().map(|(&key, queue)| (queue.held(), key));
            key_queues.filter(|&(held, _)| held > 0).collect()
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
