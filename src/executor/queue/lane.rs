//! The tasks of one key.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

use super::ready::Rank;
use super::{Key, WorkerId};
use crate::executor::Runnable;

pub(super) type Lanes = HashMap<Key, Lane, BuildHasherDefault<KeyHasher>>;

pub(super) struct Lane {
    /// In ascending order of id. Not empty while the turn is queued.
    pub tasks: VecDeque<LaneTask>,
    pub turn: Turn,
    /// A worker is waiting for the task with this id, so the lane keeps its turn until then.
    pub awaited: Option<u64>,
}

pub(super) struct LaneTask {
    pub id: u64,
    pub priority: i32,
    pub task: Runnable,
}

#[derive(Clone, Copy)]
pub(super) enum Turn {
    Queued(Rank),
    With(WorkerId),
}

impl Lane {
    pub fn new(turn: Turn) -> Self {
        Self {
            // Most lanes never hold more.
            tasks: VecDeque::with_capacity(1),
            turn,
            awaited: None,
        }
    }

    pub fn held(&self) -> usize {
        self.tasks.len() - usize::from(matches!(self.turn, Turn::Queued(_)))
    }

    pub fn position(&self, id: u64) -> Option<usize> {
        self.tasks.binary_search_by_key(&id, |task| task.id).ok()
    }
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
