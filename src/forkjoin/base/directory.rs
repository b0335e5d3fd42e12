//! Finding a pool from its id.
//!
//! A task holds only its pool's id, because a counted reference would have every spawn write one
//! cache line. The few slow paths that need the pool itself look it up here.

use std::sync::{Arc, Weak};

use crate::sync::StaticMutex as Mutex;

/// Tells pools apart, including those that are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolId {
    slot: u32,
    generation: u32,
}

impl PoolId {
    /// Shared by the pools with no threads, on which callers of a pool that has been shut down run their work.
    pub(crate) const NO_THREADS: Self = Self {
        slot: u32::MAX,
        generation: 0,
    };
}

/// Each slot has its own lock, so that one which `fork()` left held costs the child only that slot.
pub(crate) struct Directory<T>(boxcar::Vec<Mutex<DirectoryEntry<T>>>);

struct DirectoryEntry<T> {
    generation: u32,
    pool: Option<Weak<T>>,
}

impl<T> Directory<T> {
    pub(crate) const fn new() -> Self {
        Self(boxcar::Vec::new())
    }

    pub(crate) fn insert(&self, pool: &Weak<T>) -> PoolId {
        let reuse = |(index, slot): (usize, &Mutex<DirectoryEntry<T>>)| {
            let mut slot = slot.try_lock().filter(|slot| slot.pool.is_none())?;
            slot.generation = slot.generation.checked_add(1)?;
            slot.pool = Some(pool.clone());
            Some((index, slot.generation))
        };
        let add = || DirectoryEntry {
            generation: 0,
            pool: Some(pool.clone()),
        };
        let (index, generation) =
            (self.0.iter().find_map(reuse)).unwrap_or_else(|| (self.0.push(Mutex::new(add())), 0));
        PoolId {
            slot: index as u32,
            generation,
        }
    }

    pub(crate) fn get(&self, id: PoolId) -> Option<Arc<T>> {
        self.with_slot(id, |pool| pool.as_ref()?.upgrade())
    }

    pub(crate) fn remove(&self, id: PoolId) {
        self.with_slot(id, Option::take);
    }

    fn with_slot<R>(
        &self,
        id: PoolId,
        f: impl FnOnce(&mut Option<Weak<T>>) -> Option<R>,
    ) -> Option<R> {
        let slot = self.0.get(id.slot as usize)?;
        let mut slot = slot.lock();
        (slot.generation == id.generation).then(|| f(&mut slot.pool))?
    }
}
