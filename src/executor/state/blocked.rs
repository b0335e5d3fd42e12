//! The waits that a pool's own tasks are blocked in, for room or for its other tasks.
//!
//! A waiter tests its condition and enters its wait here under one hold of the lock. Whoever
//! changes the condition wakes it. It then removes its wait, and tests again.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::caller::{Caller, TaskLabel};
use super::signal::Signal;
use crate::executor::queue::{Key, TaskLocation, TimerId, WorkerId};

/// What a wait is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BlockedOn {
    Room,
    /// The task with this key and id. Waits for one key sort in the order that their tasks will
    /// run.
    KeyedTask(Key, u64),
    /// The timer with this serial.
    Timer(u64),
    /// Something that need not be looked up, since it has the waiter's waker or knows its worker.
    Other,
}

impl From<TaskLocation> for BlockedOn {
    fn from(location: TaskLocation) -> Self {
        match location {
            TaskLocation::Queue(address) => {
                (address.key()).map_or(Self::Other, |key| Self::KeyedTask(key, address.id))
            }
            TaskLocation::Timer(timer) => Self::Timer(timer.serial()),
            TaskLocation::Outside => Self::Other,
        }
    }
}

/// The caller's worker, and a serial number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockedWaitId(WorkerId, u64);

impl BlockedWaitId {
    const MIN: Self = Self(0, 0);
    const MAX: Self = Self(WorkerId::MAX, u64::MAX);
}

#[derive(Clone)]
pub(crate) struct BlockedWait {
    caller: Caller,
    cause: BlockedOn,
    signal: Arc<Signal>,
}

impl BlockedWait {
    pub fn new(caller: Caller, cause: BlockedOn, signal: &Arc<Signal>) -> Self {
        let signal = Arc::clone(signal);
        Self {
            caller,
            cause,
            signal,
        }
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }

    pub(super) fn wake(&self) {
        self.signal.raise();
    }
}

/// Each wait is in both maps.
#[derive(Default)]
pub(super) struct BlockedWaits {
    by_worker: BTreeMap<BlockedWaitId, BlockedWait>,
    by_cause: BTreeMap<(BlockedOn, BlockedWaitId), BlockedWait>,
    last_serial: u64,
}

impl BlockedWaits {
    #[inline]
    pub fn len(&self) -> usize {
        self.by_worker.len()
    }

    pub fn insert(&mut self, wait: BlockedWait) -> BlockedWaitId {
        self.last_serial += 1;
        let id = BlockedWaitId(wait.caller.worker, self.last_serial);
        self.by_cause.insert((wait.cause, id), wait.clone());
        self.by_worker.insert(id, wait);
        id
    }

    pub fn remove(&mut self, id: BlockedWaitId) -> Option<BlockedOn> {
        let cause = self.by_worker.remove(&id)?.cause;
        self.by_cause.remove(&(cause, id));
        Some(cause)
    }

    pub fn on_room(&self) -> impl Iterator<Item = &BlockedWait> {
        self.between(BlockedOn::Room, BlockedOn::Room)
    }

    /// The waits for tasks of `key`, the oldest task first.
    pub fn on_key(&self, key: Key) -> impl Iterator<Item = &BlockedWait> {
        self.between(
            BlockedOn::KeyedTask(key, 0),
            BlockedOn::KeyedTask(key, u64::MAX),
        )
    }

    /// How many workers have a wait that has not been woken, and whose caller `holds_up` the
    /// worker.
    pub fn blocked_workers(&self, holds_up: impl Fn(Caller) -> bool) -> usize {
        let mut previous = None;
        (self.by_worker.values())
            .filter(|wait| !wait.signal.is_raised() && holds_up(wait.caller))
            // One worker's waits are adjacent, and count once.
            .filter(|wait| previous.replace(wait.caller.worker) != previous)
            .count()
    }

    pub fn wake_all(&self) {
        self.by_worker.values().for_each(BlockedWait::wake);
    }

    pub fn wake_on_timer(&self, timer: TimerId) {
        let cause = BlockedOn::Timer(timer.serial());
        self.between(cause, cause).for_each(BlockedWait::wake);
    }

    pub fn wake_worker(&self, worker: WorkerId) {
        self.of_worker(worker).for_each(BlockedWait::wake);
    }

    /// Wakes the work that `task` forked. True if other tasks on its worker have blocked work too.
    pub fn wake_forked_by(&self, task: TaskLabel) -> bool {
        let mut others_remain = false;
        for wait in self.of_worker(task.worker()) {
            match wait.caller.forked_by {
                Some(parent) if parent == task => wait.wake(),
                parent => others_remain |= parent.is_some(),
            }
        }
        others_remain
    }

    fn between(&self, first: BlockedOn, last: BlockedOn) -> impl Iterator<Item = &BlockedWait> {
        let range = (first, BlockedWaitId::MIN)..=(last, BlockedWaitId::MAX);
        self.by_cause.range(range).map(|(_, wait)| wait)
    }

    fn of_worker(&self, worker: WorkerId) -> impl Iterator<Item = &BlockedWait> {
        let range = BlockedWaitId(worker, 0)..=BlockedWaitId(worker, u64::MAX);
        self.by_worker.range(range).map(|(_, wait)| wait)
    }
}
