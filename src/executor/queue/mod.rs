//! Accepted tasks that have not started, and the order in which they will.
//!
//! A task without a key is *ready* at once. Tasks with a key wait in that key's *lane*, which has
//! one *turn*. The turn is either among the ready items, where it stands for the lane's first task,
//! or with the worker that runs a task of that key. After each task it goes to the back of the line,
//! so a key with a long lane gets no more than any other. The rest of a lane's tasks are *held*.

mod fifo;
mod lane;
mod ready;
mod route;

use std::collections::hash_map::Entry;

pub(super) use fifo::Front;
use lane::{Lane, LaneTask, Lanes, Turn};
use ready::{Rank, Ready};
pub(super) use route::{Address, Key, Route};

use super::Runnable;

/// Tells a pool's live workers apart.
pub(super) type WorkerId = usize;

/// A task that has left the queue to run. Its key's turn must come back through [`Queue::finish`].
pub(super) struct Taken {
    pub task: Runnable,
    pub key: Option<Key>,
}

/// The awaited task is behind one of the same key that the waiter itself is running.
pub(super) struct BehindWaiter;

enum Item {
    Task(Runnable),
    Turn(Key),
}

impl Item {
    #[inline]
    fn into_task(self) -> Option<Runnable> {
        match self {
            Self::Task(task) => Some(task),
            Self::Turn(_) => None,
        }
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Queue {
    next_id: u64,
    ready: Ready,
    held: usize,
    lanes: Lanes,
}

impl Queue {
    pub fn front(&self) -> Front {
        self.ready.front()
    }

    /// Whether workers must come to the pool's lock for every task.
    #[inline]
    pub fn set_detour(&mut self, detour: bool) {
        self.ready.set_detour(detour);
    }

    /// Counts tasks that workers have taken from the front since the last `recount` or `pop`.
    #[inline]
    pub fn ready_at_most(&self) -> usize {
        self.ready.len_at_most()
    }

    pub fn recount(&mut self) {
        self.ready.recount();
    }

    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    /// How many tasks wait in the lane that `route` leads to, if a task of that key is queued or
    /// running.
    #[inline]
    pub fn lane_len(&self, route: Route) -> Option<usize> {
        Some(self.lanes.get(&route.key()?)?.tasks.len())
    }

    /// The address for the next task, which must be pushed before any other.
    #[inline(always)]
    pub fn address(&mut self, route: Route) -> Address {
        self.ready.prepare();
        let id = self.fresh_id();
        Address { route, id }
    }

    #[inline]
    pub fn newest_id(&self) -> u64 {
        self.next_id
    }

    #[inline]
    fn fresh_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    #[inline(always)]
    pub fn push(&mut self, address: Address, task: Runnable) {
        let Address { route, id } = address;
        match route.key() {
            None => (self.ready).push(Rank::new(route.priority, id), Item::Task(task)),
            Some(key) => self.push_keyed(key, id, route.priority, task),
        }
    }

    fn push_keyed(&mut self, key: Key, id: u64, priority: i32, task: Runnable) {
        let lane = self.lanes.entry(key).and_modify(|_| self.held += 1);
        let lane = lane.or_insert_with(|| {
            let rank = Rank::new(priority, id);
            self.ready.push(rank, Item::Turn(key));
            Lane::new(Turn::Queued(rank))
        });
        lane.tasks.push_back(LaneTask { id, priority, task });
    }

    /// Lets `task` go straight to a new worker. Its key, if it has one, must have no lane.
    pub fn bypass(&mut self, address: Address, task: Runnable, worker: WorkerId) -> Taken {
        let key = address.route.key();
        if let Some(key) = key {
            self.lanes.insert(key, Lane::new(Turn::With(worker)));
        }
        Taken { task, key }
    }

    #[inline(always)]
    pub fn pop(&mut self, worker: WorkerId) -> Option<Taken> {
        let item = self.ready.pop()?;
        Some(self.take(item, worker))
    }

    #[inline(always)]
    fn take(&mut self, item: Item, worker: WorkerId) -> Taken {
        match item {
            Item::Task(task) => Taken { task, key: None },
            Item::Turn(key) => {
                let lane = self.lanes.get_mut(&key).expect("a turn has a lane");
                lane.turn = Turn::With(worker);
                let first = lane.tasks.pop_front().expect("a queued turn has a task");
                let (task, key) = (first.task, Some(key));
                Taken { task, key }
            }
        }
    }

    /// Takes back the turn of `key`, or gives the next task that the same worker must run with it.
    #[inline]
    pub fn finish(&mut self, key: Key) -> Option<Taken> {
        let id = self.fresh_id();
        let Entry::Occupied(mut entry) = self.lanes.entry(key) else {
            unreachable!("a turn has a lane")
        };
        let lane = entry.get_mut();
        let Some(next) = lane.tasks.front() else {
            entry.remove();
            return None;
        };
        self.held -= 1;
        if Some(next.id) <= lane.awaited {
            let (task, key) = (lane.tasks.pop_front()?.task, Some(key));
            return Some(Taken { task, key });
        }
        let rank = Rank::new(next.priority, id);
        lane.turn = Turn::Queued(rank);
        self.ready.prepare();
        self.ready.push(rank, Item::Turn(key));
        None
    }

    /// The task at `address`, if it is still there.
    pub fn remove(&mut self, address: Address) -> Option<Runnable> {
        let Address { route, id } = address;
        match route.key() {
            None => (self.ready.remove(Rank::new(route.priority, id)))?.into_task(),
            Some(key) => self.remove_keyed(key, self.lanes.get(&key)?.position(id)?),
        }
    }

    fn remove_keyed(&mut self, key: Key, position: usize) -> Option<Runnable> {
        let lane = self.lanes.get_mut(&key)?;
        let removed = lane.tasks.remove(position)?;
        match lane.turn {
            Turn::Queued(rank) if lane.tasks.is_empty() => {
                self.ready.remove(rank);
                self.lanes.remove(&key);
            }
            _ => self.held -= 1,
        }
        Some(removed.task)
    }

    /// What `worker` can run to bring on the task at `address`, for which it is about to wait.
    pub fn take_for(
        &mut self,
        address: Address,
        worker: WorkerId,
    ) -> Result<Option<Taken>, BehindWaiter> {
        let Some(key) = address.route.key() else {
            return Ok(self.remove(address).map(|task| Taken { task, key: None }));
        };
        let lane = self.lanes.get_mut(&key);
        let Some(lane) = lane.filter(|lane| lane.position(address.id).is_some()) else {
            return Ok(None);
        };
        lane.awaited = lane.awaited.max(Some(address.id));
        match lane.turn {
            Turn::With(runner) if runner == worker => Err(BehindWaiter),
            Turn::With(_) => Ok(None),
            Turn::Queued(rank) => Ok(self.ready.remove(rank).map(|turn| self.take(turn, worker))),
        }
    }

    /// Removes a task so that one on `route` fits, unless all of them are more urgent.
    pub fn evict_for(&mut self, route: Route, per_key: usize) -> Option<Runnable> {
        if self.lane_len(route).is_some_and(|len| len >= per_key) {
            return self.remove_keyed(route.key()?, 0);
        }
        if self.held > 0 {
            let (&hottest, _) = self.lanes.iter().max_by_key(|(_, lane)| lane.held())?;
            return self.remove_keyed(hottest, 0);
        }
        match self.ready.pop_least_urgent(route.priority)? {
            Item::Task(task) => Some(task),
            // Nothing is held, so this is the lane's only task.
            Item::Turn(key) => Some(self.lanes.remove(&key)?.tasks.pop_front()?.task),
        }
    }

    /// Removes every task, in queue order. The tasks of one key stay together.
    pub fn drain(&mut self) -> Vec<Runnable> {
        let mut tasks = Vec::new();
        while let Some(item) = self.ready.pop() {
            match item {
                Item::Task(task) => tasks.push(task),
                Item::Turn(key) => {
                    let lane = self.lanes.remove(&key).into_iter();
                    tasks.extend(lane.flat_map(|lane| lane.tasks).map(|held| held.task));
                }
            }
        }
        let behind_running = (self.lanes.values_mut()).flat_map(|lane| lane.tasks.drain(..));
        tasks.extend(behind_running.map(|held| held.task));
        self.held = 0;
        tasks
    }
}
