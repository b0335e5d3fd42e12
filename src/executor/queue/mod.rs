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

/// What stands between a queued task and a worker.
pub(super) enum Standing {
    /// It is ready, or the turn of its key is.
    Ready,
    /// This worker is running a task of the same key.
    Behind(WorkerId),
}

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
        self.lanes.held()
    }

    /// How many tasks wait in the lane that `route` leads to, if a task of that key is queued or
    /// running.
    #[inline]
    pub fn lane_len(&self, route: Route) -> Option<usize> {
        Some(self.lanes.get(route.key()?)?.tasks.len())
    }

    /// The worker that is running a task of `key`.
    pub fn runner_of(&self, key: Key) -> Option<WorkerId> {
        match self.lanes.get(key)?.turn {
            Turn::With(worker) => Some(worker),
            Turn::Queued(_) | Turn::Spent => None,
        }
    }

    /// Whether to keep a list for [`take_shortened_lanes`](Self::take_shortened_lanes).
    #[inline]
    pub fn watch_lanes(&mut self, is_watched: bool) {
        self.lanes.watch(is_watched);
    }

    /// The keys whose lanes have lost a task, or ended, since the last call.
    pub fn take_shortened_lanes(&mut self) -> Vec<Key> {
        self.lanes.take_shortened()
    }

    /// The address for the next task, which must be pushed before any other.
    #[inline(always)]
    pub fn address(&mut self, route: Route) -> Address {
        self.ready.prepare();
        let id = self.fresh_id();
        Address { route, id }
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
        let open = || {
            let rank = Rank::new(priority, id);
            self.ready.push(rank, Item::Turn(key));
            Lane::new(Turn::Queued(rank))
        };
        let push = |lane: &mut Lane| lane.tasks.push(id, LaneTask { priority, task });
        self.lanes.open_and_update(key, open, push);
    }

    /// Lets `task` go straight to a new worker. Its key, if it has one, must have no lane.
    pub fn bypass(&mut self, address: Address, task: Runnable, worker: WorkerId) -> Taken {
        let key = address.route.key();
        if let Some(key) = key {
            (self.lanes).open_and_update(key, || Lane::new(Turn::With(worker)), |_| ());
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
            Item::Turn(key) => self.lanes.update(key, |lane| {
                lane.turn = Turn::With(worker);
                let first = lane.tasks.pop_first().expect("a queued turn has a task");
                let (task, key) = (first.task, Some(key));
                Taken { task, key }
            }),
        }
    }

    /// Takes back the turn of `key`.
    #[inline]
    pub fn finish(&mut self, key: Key) {
        let id = self.fresh_id();
        self.lanes.update(key, |lane| {
            lane.turn = lane.tasks.first().map_or(Turn::Spent, |next| {
                let rank = Rank::new(next.priority, id);
                self.ready.prepare();
                self.ready.push(rank, Item::Turn(key));
                Turn::Queued(rank)
            });
        });
    }

    /// The task at `address`, if it is still there.
    pub fn remove(&mut self, address: Address) -> Option<Runnable> {
        let Address { route, id } = address;
        match route.key() {
            None => (self.ready.remove(Rank::new(route.priority, id)))?.into_task(),
            Some(key) => self.remove_keyed(key, |lane| lane.tasks.remove(id)),
        }
    }

    fn remove_keyed(
        &mut self,
        key: Key,
        remove: impl FnOnce(&mut Lane) -> Option<LaneTask>,
    ) -> Option<Runnable> {
        self.lanes.get(key)?;
        self.lanes.update(key, |lane| {
            let removed = remove(lane)?;
            if let Turn::Queued(rank) = lane.turn
                && lane.tasks.len() == 0
            {
                self.ready.remove(rank);
            }
            Some(removed.task)
        })
    }

    /// `None` if the task at `address` has left the queue.
    pub fn standing(&self, address: Address) -> Option<Standing> {
        let Address { route, id } = address;
        let Some(key) = route.key() else {
            let rank = Rank::new(route.priority, id);
            return self.ready.contains(rank).then_some(Standing::Ready);
        };
        self.lanes.get(key)?.tasks.get(id)?;
        Some(
            self.runner_of(key)
                .map_or(Standing::Ready, Standing::Behind),
        )
    }

    /// What `worker` must run next to bring on the task at `address`, which was found ready: that
    /// task, or the first of its key.
    pub fn take_for(&mut self, address: Address, worker: WorkerId) -> Option<Taken> {
        let rank = match address.route.key() {
            None => Rank::new(address.route.priority, address.id),
            Some(key) => match self.lanes.get(key)?.turn {
                Turn::Queued(rank) => rank,
                Turn::With(_) | Turn::Spent => return None,
            },
        };
        let item = self.ready.remove(rank)?;
        Some(self.take(item, worker))
    }

    /// Removes a task so that one on `route` fits, unless all of them are more urgent.
    pub fn evict_for(&mut self, route: Route, per_key: usize) -> Option<Runnable> {
        let key = if self.lane_len(route).is_some_and(|len| len >= per_key) {
            route.key()?
        } else if self.held() > 0 {
            self.lanes.hottest()?
        } else {
            match self.ready.pop_least_urgent(route.priority)? {
                Item::Task(task) => return Some(task),
                // Nothing is held, so the lane ends with its only task.
                Item::Turn(key) => key,
            }
        };
        self.remove_keyed(key, |lane| lane.tasks.pop_first())
    }

    /// Removes every task, in queue order. The tasks of one key stay together.
    pub fn drain(&mut self) -> Vec<Runnable> {
        let mut tasks = Vec::new();
        while let Some(item) = self.ready.pop() {
            match item {
                Item::Task(task) => tasks.push(task),
                Item::Turn(key) => self.lanes.update(key, |lane| tasks.extend(lane.take_all())),
            }
        }
        for running in self.lanes.keys() {
            (self.lanes).update(running, |lane| tasks.extend(lane.take_all()));
        }
        tasks
    }
}
