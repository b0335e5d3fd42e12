//! Tasks that wait for a time.
//!
//! Most timers are cancelled, so that is the cheap operation: it frees the task and leaves its
//! entry in the heap. Stale entries are swept out once they outnumber the timers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use slab::Slab;

use crate::executor::base::{Runnable, shrink};
use crate::sync::{Deadline, Instant};

/// Small stores are not worth sweeping.
const SLACK: usize = 64;

/// Names one timer, through all of its runs.
#[derive(Clone, Copy)]
pub(crate) struct TimerId {
    /// Where the timer was first put.
    slot: usize,
    serial: u64,
}

impl TimerId {
    /// Unlike the slot, this is never reused.
    pub fn serial(self) -> u64 {
        self.serial
    }
}

/// Which timers outlive a shutdown. A one-shot timer that is already due always does.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimerShutdown {
    pub keeps_delayed: bool,
    pub keeps_periodic: bool,
}

struct Timer {
    due: Deadline,
    is_periodic: bool,
    serial: u64,
    /// The `order` of this timer's one live entry.
    entry: u64,
    /// `None` while a periodic task is running.
    task: Option<Runnable>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeapEntry {
    due: Instant,
    /// Breaks ties, and tells a live entry from a stale one for the same slot.
    order: u64,
    slot: usize,
}

impl HeapEntry {
    fn is_live(&self, timers: &Slab<Timer>) -> bool {
        (timers.get(self.slot))
            .is_some_and(|timer| timer.entry == self.order && timer.task.is_some())
    }
}

/// A task whose time has come. A periodic one must come back through `rearm` or `remove`.
pub(crate) struct Fired {
    pub task: Runnable,
    pub series: Option<TimerId>,
}

#[derive(Default)]
pub(crate) struct Timers {
    /// The number of timers that have their task.
    pending: usize,
    next_order: u64,
    /// What the clock last said, so that a backlog of due timers needs one reading.
    last_read: Option<Instant>,
    timers: Slab<Timer>,
    /// The slots of the timers that compaction has moved, by serial.
    moved: BTreeMap<u64, usize>,
    /// The first of these is live.
    heap: BinaryHeap<Reverse<HeapEntry>>,
}

impl Timers {
    #[inline]
    pub fn pending(&self) -> usize {
        self.pending
    }

    #[inline]
    pub fn earliest(&self) -> Deadline {
        (self.heap.peek()).map_or(Deadline::Never, |Reverse(entry)| Deadline::At(entry.due))
    }

    /// Whether a timer is known to be due.
    #[inline]
    pub fn is_behind(&self) -> bool {
        (self.heap.peek()).is_some_and(|Reverse(entry)| Some(entry.due) <= self.last_read)
    }

    /// The id that the next `insert` will use.
    pub fn next_id(&self) -> TimerId {
        let (slot, serial) = (self.timers.vacant_key(), self.next_order);
        TimerId { slot, serial }
    }

    pub fn insert(&mut self, due: Deadline, is_periodic: bool, task: Runnable) {
        let serial = self.next_order;
        let slot = self.timers.insert(Timer {
            due,
            is_periodic,
            serial,
            entry: serial,
            task: None,
        });
        self.arm(slot, due, task);
    }

    fn arm(&mut self, slot: usize, due: Deadline, task: Runnable) {
        let order = self.next_order;
        self.next_order += 1;
        let timer = &mut self.timers[slot];
        (timer.due, timer.entry, timer.task) = (due, order, Some(task));
        self.pending += 1;
        if let Deadline::At(due) = due {
            self.heap.push(Reverse(HeapEntry { due, order, slot }));
        }
    }

    fn slot_of(&self, id: TimerId) -> Option<usize> {
        match self.timers.get(id.slot) {
            Some(timer) if timer.serial == id.serial => Some(id.slot),
            _ => self.moved.get(&id.serial).copied(),
        }
    }

    /// When the timer is next due, unless it is running or gone.
    pub fn due(&self, id: TimerId) -> Option<Deadline> {
        let timer = &self.timers[self.slot_of(id)?];
        timer.task.is_some().then_some(timer.due)
    }

    /// Sets a periodic task's next run, or gives it back if it was removed while it ran.
    pub fn rearm(&mut self, id: TimerId, due: Deadline, task: Runnable) -> Result<(), Runnable> {
        let Some(slot) = self.slot_of(id) else {
            return Err(task);
        };
        self.arm(slot, due, task);
        Ok(())
    }

    /// Takes the earliest task, if it is due.
    #[inline]
    pub fn fire_earliest(&mut self) -> Option<Fired> {
        let slot = self.heap.peek()?.0.slot;
        if !self.is_behind() {
            self.last_read = Some(Instant::now());
        }
        let serial = self.timers[slot].serial;
        self.is_behind()
            .then(|| self.fire(TimerId { slot, serial }))?
    }

    /// Takes a task, due or not.
    pub fn fire(&mut self, id: TimerId) -> Option<Fired> {
        let slot = self.slot_of(id)?;
        if !self.timers[slot].is_periodic {
            return self.remove(id).map(|task| Fired { task, series: None });
        }
        let task = self.timers[slot].task.take()?;
        self.pending -= 1;
        self.tidy();
        let series = Some(id);
        Some(Fired { task, series })
    }

    /// Forgets a timer, and gives its task unless that is running.
    pub fn remove(&mut self, id: TimerId) -> Option<Runnable> {
        let task = self.timers.remove(self.slot_of(id)?).task;
        self.moved.remove(&id.serial);
        self.pending -= usize::from(task.is_some());
        self.tidy();
        task
    }

    /// Removes the timers that do not outlive a shutdown, and gives their tasks.
    pub fn remove_at_shutdown(&mut self, shutdown: TimerShutdown) -> Vec<Runnable> {
        let now = Deadline::At(Instant::now());
        self.remove_all(|timer| match timer.due {
            Deadline::Never => true,
            _ if timer.is_periodic => !shutdown.keeps_periodic,
            due => !shutdown.keeps_delayed && due > now,
        })
    }

    pub fn drain(&mut self) -> Vec<Runnable> {
        self.remove_all(|_| true)
    }

    /// Removes the timers that `selects` picks, and gives their tasks, the earliest first.
    fn remove_all(&mut self, selects: impl Fn(&Timer) -> bool) -> Vec<Runnable> {
        let selected = self.timers.iter().filter(|(_, timer)| selects(timer));
        let mut selected: Vec<_> = selected
            .map(|(slot, timer)| (timer.due, timer.entry, slot, timer.serial))
            .collect();
        selected.sort_unstable();
        (selected.into_iter())
            .filter_map(|(_, _, slot, serial)| self.remove(TimerId { slot, serial }))
            .collect()
    }

    /// Makes the first heap entry a live one, and frees memory that is mostly unused.
    fn tidy(&mut self) {
        let is_live = |Reverse(entry): &Reverse<HeapEntry>| entry.is_live(&self.timers);
        if self.heap.len() > 2 * self.pending + SLACK {
            self.heap.retain(is_live);
            self.heap.shrink_to(2 * self.pending + SLACK);
        }
        while self.heap.peek().is_some_and(|first| !is_live(first)) {
            self.heap.pop();
        }
        if shrink::target(self.timers.len(), self.timers.capacity()).is_some() {
            self.compact();
        }
    }

    /// Moves the timers to the lowest slots, since a slab cannot shrink below its highest one in
    /// use.
    #[cold]
    fn compact(&mut self) {
        self.timers.compact(|timer, _, slot| {
            self.moved.insert(timer.serial, slot);
            true
        });
        let armed = self.timers.iter().filter(|(_, timer)| timer.task.is_some());
        let heap = armed.filter_map(|(slot, timer)| {
            let (due, order) = (timer.due.instant()?, timer.entry);
            Some(Reverse(HeapEntry { due, order, slot }))
        });
        self.heap = heap.collect();
    }
}
