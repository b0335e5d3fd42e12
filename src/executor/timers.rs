//! Tasks that wait for a time.
//!
//! Most timers are cancelled, so that is the cheap operation: it frees the task and leaves its
//! alarm in the heap. Stale alarms are swept out once they outnumber the timers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use slab::Slab;

use super::Runnable;
use crate::sync::Deadline;

/// Small stores are not worth sweeping or shrinking.
const SLACK: usize = 64;

/// Names one timer, through all of its runs.
#[derive(Clone, Copy)]
pub(super) struct TimerId {
    slot: usize,
    serial: u64,
}

pub(super) struct Timer {
    pub due: Deadline,
    pub is_periodic: bool,
    serial: u64,
    /// The `order` of this timer's one live alarm.
    alarm: u64,
    /// `None` while a periodic task is running.
    task: Option<Runnable>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Alarm {
    due: Instant,
    order: u64,
    slot: usize,
}

impl Alarm {
    fn is_live(&self, timers: &Slab<Timer>) -> bool {
        (timers.get(self.slot))
            .is_some_and(|timer| timer.alarm == self.order && timer.task.is_some())
    }
}

/// A task whose time has come. A periodic one must come back through `rearm` or `remove`.
pub(super) struct Fired {
    pub task: Runnable,
    pub series: Option<TimerId>,
}

#[derive(Default)]
pub(super) struct Timers {
    /// The number of timers that have their task.
    pending: usize,
    next_order: u64,
    /// What the clock last said, so that a backlog of due timers needs one reading.
    last_read: Option<Instant>,
    timers: Slab<Timer>,
    /// The first of these is live.
    alarms: BinaryHeap<Reverse<Alarm>>,
}

impl Timers {
    #[inline]
    pub fn pending(&self) -> usize {
        self.pending
    }

    #[inline]
    pub fn earliest(&self) -> Deadline {
        (self.alarms.peek()).map_or(Deadline::Never, |Reverse(alarm)| Deadline::At(alarm.due))
    }

    /// Whether a timer is known to be due.
    #[inline]
    pub fn is_behind(&self) -> bool {
        (self.alarms.peek()).is_some_and(|Reverse(alarm)| Some(alarm.due) <= self.last_read)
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
            alarm: serial,
            task: None,
        });
        self.arm(slot, due, task);
    }

    fn arm(&mut self, slot: usize, due: Deadline, task: Runnable) {
        let order = self.next_order;
        self.next_order += 1;
        let timer = &mut self.timers[slot];
        (timer.due, timer.alarm, timer.task) = (due, order, Some(task));
        self.pending += 1;
        if let Deadline::At(due) = due {
            self.alarms.push(Reverse(Alarm { due, order, slot }));
        }
    }

    fn get(&self, id: TimerId) -> Option<&Timer> {
        (self.timers.get(id.slot)).filter(|timer| timer.serial == id.serial)
    }

    /// When the timer is next due, unless it is running or gone.
    pub fn due(&self, id: TimerId) -> Option<Deadline> {
        let timer = self.get(id)?;
        timer.task.is_some().then_some(timer.due)
    }

    /// Sets a periodic task's next run, or gives it back if it was removed while it ran.
    pub fn rearm(&mut self, id: TimerId, due: Deadline, task: Runnable) -> Result<(), Runnable> {
        if self.get(id).is_none() {
            return Err(task);
        }
        self.arm(id.slot, due, task);
        Ok(())
    }

    /// Takes the earliest task, if it is due.
    #[inline]
    pub fn fire_earliest(&mut self) -> Option<Fired> {
        let slot = self.alarms.peek()?.0.slot;
        if !self.is_behind() {
            self.last_read = Some(Instant::now());
        }
        let serial = self.timers[slot].serial;
        self.is_behind()
            .then(|| self.fire(TimerId { slot, serial }))?
    }

    /// Takes a task, due or not.
    pub fn fire(&mut self, id: TimerId) -> Option<Fired> {
        if !self.get(id)?.is_periodic {
            return self.remove(id).map(|task| Fired { task, series: None });
        }
        let task = self.timers[id.slot].task.take()?;
        self.pending -= 1;
        self.tidy();
        let series = Some(id);
        Some(Fired { task, series })
    }

    /// Forgets a timer, and gives its task unless that is running.
    pub fn remove(&mut self, id: TimerId) -> Option<Runnable> {
        self.get(id)?;
        let task = self.timers.remove(id.slot).task;
        self.pending -= usize::from(task.is_some());
        self.tidy();
        task
    }

    /// Removes the timers that `selects` picks, and gives their tasks, the earliest first.
    pub fn remove_all(&mut self, selects: impl Fn(&Timer) -> bool) -> Vec<Runnable> {
        let selected = self.timers.iter().filter(|(_, timer)| selects(timer));
        let mut selected: Vec<_> = selected
            .map(|(slot, timer)| (timer.due, timer.alarm, slot, timer.serial))
            .collect();
        selected.sort_unstable();
        (selected.into_iter())
            .filter_map(|(_, _, slot, serial)| self.remove(TimerId { slot, serial }))
            .collect()
    }

    fn tidy(&mut self) {
        let is_live = |Reverse(alarm): &Reverse<Alarm>| alarm.is_live(&self.timers);
        if self.alarms.len() > 2 * self.pending + SLACK {
            self.alarms.retain(is_live);
            self.alarms.shrink_to(2 * self.pending + SLACK);
        }
        while self.alarms.peek().is_some_and(|first| !is_live(first)) {
            self.alarms.pop();
        }
        if self.timers.is_empty() && self.timers.capacity() > SLACK {
            self.timers = Slab::new();
        }
    }
}
