//! The waits that a pool's own tasks are blocked in, for room or for its other tasks.
//!
//! A wait is entered under the lock that its condition was tested under. Whoever changes the
//! condition wakes it, and it then leaves, and tests again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::caller::{Caller, TaskLabel};
use crate::executor::queue::{Key, WorkerId};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Deadline, Parker};
use crate::task::block;

/// Ends one thread's sleep, and shows meanwhile that the thread is no longer blocked.
pub(super) struct Signal {
    /// Stored with release and loaded with acquire, so that the sleeper sees why.
    is_raised: AtomicBool,
    parker: Arc<Parker>,
}

impl Signal {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            is_raised: AtomicBool::new(false),
            parker: Parker::current(),
        })
    }

    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::Release);
        self.parker.unpark();
    }

    fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::Acquire)
    }

    /// Polls and then sleeps, unless `is_over`, which otherwise keeps the waker to end it.
    pub fn block(self: &Arc<Self>, deadline: Deadline, is_over: impl FnOnce(Waker) -> bool) {
        if !is_over(Waker::from(Arc::clone(self))) {
            let is_woken = || self.is_raised() || deadline.has_passed();
            block(&is_woken, &|| self.sleep(deadline));
        }
    }

    pub fn sleep(&self, deadline: Deadline) {
        while !self.is_raised() && !deadline.has_passed() {
            self.parker.park_until(deadline);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

/// What a wait is for. Those for one key sort by the id of their task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BlockedOn {
    Room,
    /// A task with this key and id.
    KeyQueue(Key, u64),
    /// The timer with this serial.
    Timer(u64),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockedWaitId(WorkerId, u64);

impl BlockedWaitId {
    const MIN: Self = Self(0, 0);
    const MAX: Self = Self(WorkerId::MAX, u64::MAX);
}

#[derive(Clone)]
pub(super) struct BlockedWait {
    pub caller: Caller,
    pub cause: BlockedOn,
    pub signal: Arc<Signal>,
}

#[derive(Default)]
pub(super) struct BlockedWaits {
    by_worker: BTreeMap<BlockedWaitId, BlockedWait>,
    by_cause: BTreeMap<(BlockedOn, BlockedWaitId), BlockedWait>,
    entered: u64,
}

impl BlockedWaits {
    #[inline]
    pub fn len(&self) -> usize {
        self.by_worker.len()
    }

    pub fn enter(&mut self, stall: BlockedWait) -> BlockedWaitId {
        self.entered += 1;
        let id = BlockedWaitId(stall.caller.worker, self.entered);
        self.by_cause.insert((stall.cause, id), stall.clone());
        self.by_worker.insert(id, stall);
        id
    }

    pub fn leave(&mut self, id: BlockedWaitId) {
        if let Some(stall) = self.by_worker.remove(&id) {
            self.by_cause.remove(&(stall.cause, id));
        }
    }

    /// The waits whose causes lie from `first` to `last`, in that order.
    pub fn between(&self, first: BlockedOn, last: BlockedOn) -> impl Iterator<Item = &BlockedWait> {
        let range = (first, BlockedWaitId::MIN)..=(last, BlockedWaitId::MAX);
        self.by_cause.range(range).map(|(_, stall)| stall)
    }

    /// How many workers have a wait that has not been woken, and whose caller `holds_up` the worker.
    pub fn blocked_workers(&self, holds_up: impl Fn(Caller) -> bool) -> usize {
        let mut previous = None;
        (self.by_worker.values())
            .filter(|stall| !stall.signal.is_raised() && holds_up(stall.caller))
            .filter(|stall| previous.replace(stall.caller.worker) != previous)
            .count()
    }

    pub fn wake_all(&self) {
        self.by_worker.values().for_each(BlockedWait::wake);
    }

    pub fn wake_worker(&self, worker: WorkerId) {
        self.of(worker).for_each(BlockedWait::wake);
    }

    /// Wakes the work that `task` forked. True if other tasks of `worker` have blocked work too.
    pub fn wake_forked_by(&self, worker: WorkerId, task: TaskLabel) -> bool {
        let mut others_remain = false;
        for stall in self.of(worker) {
            match stall.caller.forked_by {
                Some(parent) if parent == task => stall.wake(),
                parent => others_remain |= parent.is_some(),
            }
        }
        others_remain
    }

    fn of(&self, worker: WorkerId) -> impl Iterator<Item = &BlockedWait> {
        let range = BlockedWaitId(worker, 0)..=BlockedWaitId(worker, u64::MAX);
        self.by_worker.range(range).map(|(_, stall)| stall)
    }
}

impl BlockedWait {
    pub fn wake(&self) {
        self.signal.raise();
    }
}
