//! The order in which an executor's tasks start.
//!
//! A task without a key is *ready* at once. Tasks with a key wait in that key's queue, which has
//! one *turn*: the right to run its first task. The turn is either among the ready items, or with
//! the worker that is running a task of that key. After each task it goes to the back of the ready
//! items, so a key with many tasks gets no more than any other. Tasks that no ready turn stands for
//! are *held*.

use super::fifo::Front;
use super::item::ReadyItem;
use super::key_queue::{KeyQueue, KeyQueues, Turn, WorkerId};
use super::ready::{Rank, Ready};
use super::route::{Key, QueueAddress, Route};
use crate::executor::base::Runnable;

/// A task that has left the queue to run. Its key's turn must come back through
/// [`TaskQueue::finish`].
pub(crate) struct Dequeued {
    pub task: Runnable,
    pub key: Option<Key>,
}

/// What stands between a queued task and a worker.
pub(crate) enum Readiness {
    /// It is ready, or the turn of its key is.
    Ready,
    /// This worker is running a task of the same key.
    Behind(WorkerId),
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct TaskQueue {
    next_id: u64,
    ready: Ready,
    key_queues: KeyQueues,
}

impl TaskQueue {
    pub fn front(&self) -> Front {
        self.ready.front()
    }

    /// Whether workers must come to the pool's lock for every task.
    #[inline]
    pub fn set_front_closed(&mut self, is_closed: bool) {
        self.ready.set_front_closed(is_closed);
    }

    /// An upper bound on the ready items. It still counts those that workers have popped from the
    /// front since the last `recount` or `pop`.
    #[inline]
    pub fn ready_at_most(&self) -> usize {
        self.ready.len_at_most()
    }

    /// Makes [`ready_at_most`](Self::ready_at_most) exact, as of now.
    pub fn recount(&mut self) {
        self.ready.recount();
    }

    #[inline]
    pub fn held(&self) -> usize {
        self.key_queues.held()
    }

    /// How many tasks wait in the key queue of `route`, if a task of that key is queued or
    /// running.
    #[inline]
    pub fn key_queue_len(&self, route: Route) -> Option<usize> {
        Some(self.key_queues.get(route.key()?)?.len())
    }

    /// The worker that is running a task of `key`.
    pub fn worker_running(&self, key: Key) -> Option<WorkerId> {
        match self.key_queues.get(key)?.turn() {
            Turn::With(worker) => Some(worker),
            Turn::Queued(_) | Turn::Spent => None,
        }
    }

    /// Whether to keep a list for [`take_shortened_keys`](Self::take_shortened_keys).
    #[inline]
    pub fn track_shortened_keys(&mut self, is_watched: bool) {
        self.key_queues.watch(is_watched);
    }

    /// The keys whose key queues have lost a task, or ended, since the last call.
    pub fn take_shortened_keys(&mut self) -> Vec<Key> {
        self.key_queues.take_shortened()
    }

    /// The address for the next task, which must be pushed before any other.
    #[inline(always)]
    pub fn next_address(&mut self, route: Route) -> QueueAddress {
        self.ready.prepare();
        let id = self.fresh_id();
        QueueAddress { route, id }
    }

    #[inline]
    fn fresh_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    #[inline(always)]
    pub fn push(&mut self, address: QueueAddress, task: Runnable) {
        let QueueAddress { route, id } = address;
        match route.key() {
            None => (self.ready).push(Rank::new(route.priority, id), ReadyItem::Task(task)),
            Some(key) => self.push_keyed(key, id, route.priority, task),
        }
    }

    fn push_keyed(&mut self, key: Key, id: u64, priority: i32, task: Runnable) {
        let open = || {
            let rank = Rank::new(priority, id);
            self.ready.push(rank, ReadyItem::Turn(key));
            KeyQueue::new(Turn::Queued(rank))
        };
        let push = |queue: &mut KeyQueue| queue.push(id, priority, task);
        self.key_queues.open_and_update(key, open, push);
    }

    /// Lets `task` go straight to a new worker. Its key, if it has one, must have no key queue.
    pub fn bypass(&mut self, address: QueueAddress, task: Runnable, worker: WorkerId) -> Dequeued {
        let key = address.route.key();
        if let Some(key) = key {
            (self.key_queues).open_and_update(key, || KeyQueue::new(Turn::With(worker)), |_| ());
        }
        Dequeued { task, key }
    }

    #[inline(always)]
    pub fn pop(&mut self, worker: WorkerId) -> Option<Dequeued> {
        let item = self.ready.pop()?;
        Some(self.take(item, worker))
    }

    #[inline(always)]
    fn take(&mut self, item: ReadyItem, worker: WorkerId) -> Dequeued {
        match item {
            ReadyItem::Task(task) => Dequeued { task, key: None },
            ReadyItem::Turn(key) => self.key_queues.update(key, |queue| {
                queue.set_turn(Turn::With(worker));
                let task = queue.pop_first().expect("a queued turn has a task");
                let key = Some(key);
                Dequeued { task, key }
            }),
        }
    }

    /// Takes back the turn of `key`.
    #[inline]
    pub fn finish(&mut self, key: Key) {
        let id = self.fresh_id();
        self.key_queues.update(key, |queue| {
            let turn = queue.first_priority().map_or(Turn::Spent, |priority| {
                let rank = Rank::new(priority, id);
                self.ready.prepare();
                self.ready.push(rank, ReadyItem::Turn(key));
                Turn::Queued(rank)
            });
            queue.set_turn(turn);
        });
    }

    /// The task at `address`, if it is still there.
    pub fn remove(&mut self, address: QueueAddress) -> Option<Runnable> {
        let QueueAddress { route, id } = address;
        match route.key() {
            None => (self.ready.remove(Rank::new(route.priority, id)))?.into_task(),
            Some(key) => self.remove_keyed(key, |queue| queue.remove(id)),
        }
    }

    fn remove_keyed(
        &mut self,
        key: Key,
        remove: impl FnOnce(&mut KeyQueue) -> Option<Runnable>,
    ) -> Option<Runnable> {
        self.key_queues.get(key)?;
        self.key_queues.update(key, |queue| {
            let removed = remove(queue)?;
            if let Turn::Queued(rank) = queue.turn()
                && queue.len() == 0
            {
                self.ready.remove(rank);
            }
            Some(removed)
        })
    }

    /// `None` if the task at `address` has left the queue.
    pub fn readiness(&self, address: QueueAddress) -> Option<Readiness> {
        let QueueAddress { route, id } = address;
        let Some(key) = route.key() else {
            let rank = Rank::new(route.priority, id);
            return self.ready.contains(rank).then_some(Readiness::Ready);
        };
        self.key_queues
            .get(key)
            .filter(|queue| queue.contains(id))?;
        Some(
            self.worker_running(key)
                .map_or(Readiness::Ready, Readiness::Behind),
        )
    }

    /// What `worker` must run next to make progress on the task at `address`, which was found
    /// ready: that task, or the first of its key.
    pub fn take_for(&mut self, address: QueueAddress, worker: WorkerId) -> Option<Dequeued> {
        let rank = match address.route.key() {
            None => Rank::new(address.route.priority, address.id),
            Some(key) => match self.key_queues.get(key)?.turn() {
                Turn::Queued(rank) => rank,
                Turn::With(_) | Turn::Spent => return None,
            },
        };
        let item = self.ready.remove(rank)?;
        Some(self.take(item, worker))
    }

    /// Removes a task so that one on `route` fits, unless all of them are more urgent.
    pub fn evict_for(&mut self, route: Route, per_key: usize) -> Option<Runnable> {
        let key = if self.key_queue_len(route).is_some_and(|len| len >= per_key) {
            route.key()?
        } else if self.held() > 0 {
            self.key_queues.longest()?
        } else {
            match self.ready.pop_least_urgent(route.priority)? {
                ReadyItem::Task(task) => return Some(task),
                // Nothing is held, so the key queue ends with its only task.
                ReadyItem::Turn(key) => key,
            }
        };
        self.remove_keyed(key, |queue| queue.pop_first())
    }

    /// Removes every task, in queue order. The tasks of one key stay together.
    pub fn drain(&mut self) -> Vec<Runnable> {
        let mut tasks = Vec::new();
        while let Some(item) = self.ready.pop() {
            match item {
                ReadyItem::Task(task) => tasks.push(task),
                ReadyItem::Turn(key) => self
                    .key_queues
                    .update(key, |queue| tasks.extend(queue.take_all())),
            }
        }
        for running in self.key_queues.keys() {
            (self.key_queues).update(running, |queue| tasks.extend(queue.take_all()));
        }
        tasks
    }
}
