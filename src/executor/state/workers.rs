//! A pool's threads, and what each is doing.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::caller::{Caller, WaitingTask};
use super::task_to_run::TaskToRun;
use crate::executor::base::shrink;
use crate::executor::queue::WorkerId;
use crate::sync::unmodelled::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Deadline, Parker};
use crate::thread::JoinHandle;

#[derive(Clone, Copy)]
pub(crate) enum ThreadKind {
    /// Takes tasks from the queue and the timers.
    Worker,
    /// Runs only the tasks that it is given, each on the permit of a worker that waits for it. It
    /// does not count towards the pool's size.
    Spare,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkerStatus {
    /// Idle, but not to be relied on soon: its start hook may take any time.
    Starting,
    /// Idle, awake, and about to look at the state.
    Searching,
    Asleep,
    /// Has a task, or is on its way back from one.
    Busy,

    BusySpare,

    IdleSpare,
    /// No longer a worker, though its thread has not ended.
    Retired,
}

/// The part of a worker that is used without the lock.
pub(crate) struct WorkerShared {
    parker: Parker,
    waiting: WaitingTask,
    /// Only the worker writes this.
    completed: CachePadded<AtomicU64>,
}

impl WorkerShared {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            parker: Parker::new(),
            waiting: WaitingTask::default(),
            completed: CachePadded::default(),
        })
    }

    pub fn parker(&self) -> &Parker {
        &self.parker
    }

    pub fn waiting(&self) -> &WaitingTask {
        &self.waiting
    }

    #[inline]
    pub fn count_completed(&self) {
        (self.completed).store(self.completed.load(Relaxed) + 1, Relaxed);
    }
}

struct WorkerRecord {
    status: WorkerStatus,
    shared: Arc<WorkerShared>,
    /// A task that only this thread may run: a worker's first, or a spare's next.
    assigned: Option<TaskToRun>,
    /// A spare is using this thread's permit.
    has_lent: bool,
    /// The thread whose permit this spare is using.
    lender: Option<WorkerId>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct WorkerSet {
    /// How many threads have each [`WorkerStatus`].
    counts: [usize; 7],
    /// The last to fall asleep is the first to be woken, so that a surplus stays idle and times
    /// out.
    sleepers: VecDeque<WorkerId>,
    /// The one sleeper whose timeout is that of the earliest timer, and that timeout.
    timer_leader: Option<(WorkerId, Deadline)>,
    /// The most recently used is last.
    idle_spares: Vec<WorkerId>,
    records: Slab<WorkerRecord>,
    largest: usize,
    completed_by_exited: u64,
    /// Each thread joins the one that ended before it, so joining this one joins them all.
    last_exited: Option<JoinHandle<()>>,
}

impl WorkerSet {
    #[inline]
    pub fn count(&self, status: WorkerStatus) -> usize {
        self.counts[status as usize]
    }

    #[inline]
    pub fn idle(&self) -> usize {
        use WorkerStatus::{Asleep, Searching, Starting};
        self.count(Starting) + self.count(Searching) + self.count(Asleep)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.idle() + self.count(WorkerStatus::Busy)
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    pub fn has_threads(&self) -> bool {
        !self.records.is_empty()
    }

    pub fn completed(&self) -> u64 {
        let present = self.records.iter();
        let by_present = present.map(|(_, record)| record.shared.completed.load(Relaxed));
        self.completed_by_exited + by_present.sum::<u64>()
    }

    /// The id that the next `insert` will use.
    pub fn next_id(&self) -> WorkerId {
        self.records.vacant_key()
    }

    pub fn insert(&mut self, kind: ThreadKind, shared: Arc<WorkerShared>, thread: JoinHandle<()>) {
        let status = match kind {
            ThreadKind::Worker => WorkerStatus::Starting,
            ThreadKind::Spare => WorkerStatus::IdleSpare,
        };
        let id = self.records.insert(WorkerRecord {
            status,
            shared,
            assigned: None,
            has_lent: false,
            lender: None,
            thread,
        });
        self.counts[status as usize] += 1;
        self.idle_spares
            .extend((status == WorkerStatus::IdleSpare).then_some(id));
        self.largest = self.largest.max(self.size());
    }

    pub fn give_first_task(&mut self, id: WorkerId, to_run: TaskToRun) {
        self.records[id].assigned = Some(to_run);
        self.set(id, WorkerStatus::Busy);
    }

    pub fn take_assigned(&mut self, id: WorkerId) -> Option<TaskToRun> {
        self.records[id].assigned.take()
    }

    /// Whether the worker can go no further until `caller` does.
    pub fn is_held_up_by(&self, caller: Caller) -> bool {
        caller.forked_by.is_none_or(|task| {
            (self.records.get(caller.worker)).is_some_and(|record| record.shared.waiting.is(task))
        })
    }

    #[inline]
    pub fn has_lent(&self, id: WorkerId) -> bool {
        self.count(WorkerStatus::BusySpare) > 0 && self.records[id].has_lent
    }

    /// Whether a task could run now on the permit of the one that `caller` is part of.
    pub fn has_permit_for(&self, caller: Caller) -> bool {
        self.is_held_up_by(caller) && !self.has_lent(caller.worker)
    }

    pub fn idle_spare(&self) -> Option<WorkerId> {
        self.idle_spares.last().copied()
    }

    /// Has `spare` run `to_run` on the permit of `lender`.
    pub fn lend_permit(&mut self, lender: WorkerId, spare: WorkerId, to_run: TaskToRun) {
        self.records[lender].has_lent = true;
        self.set(spare, WorkerStatus::BusySpare);
        let spare = &mut self.records[spare];
        (spare.assigned, spare.lender) = (Some(to_run), Some(lender));
        spare.shared.parker.unpark();
    }

    /// Makes `spare` idle, and gives the thread whose permit it had.
    pub fn return_permit(&mut self, spare: WorkerId) -> WorkerId {
        let lender = self.records[spare]
            .lender
            .take()
            .expect("a busy spare has a lender");
        // A hook or a callback may have lent the permit of a thread that has since retired.
        if let Some(lender) = self.records.get_mut(lender) {
            lender.has_lent = false;
        }
        self.set(spare, WorkerStatus::IdleSpare);
        lender
    }

    #[inline]
    pub fn set(&mut self, id: WorkerId, status: WorkerStatus) {
        let previous = mem::replace(&mut self.records[id].status, status);
        self.counts[previous as usize] -= 1;
        self.counts[status as usize] += 1;
        match previous {
            WorkerStatus::Asleep => self.unlist_sleeper(id),
            WorkerStatus::IdleSpare => self.unlist_spare(id),
            _ => {}
        }
        match status {
            WorkerStatus::Asleep => self.sleepers.push_back(id),
            WorkerStatus::IdleSpare => self.idle_spares.push(id),
            _ => {}
        }
    }

    fn unlist_spare(&mut self, id: WorkerId) {
        if let Some(index) = self.idle_spares.iter().rposition(|&spare| spare == id) {
            self.idle_spares.remove(index);
        }
    }

    fn unlist_sleeper(&mut self, id: WorkerId) {
        self.timer_leader.take_if(|(leader, _)| *leader == id);
        // It is usually at an end: the newest is woken for work, and the oldest times out.
        if self.sleepers.pop_back_if(|last| *last == id).is_none()
            && let Some(index) = self.sleepers.iter().position(|&sleeper| sleeper == id)
        {
            self.sleepers.remove(index);
        }
    }

    /// When a sleeper will next look at the timers.
    #[inline]
    pub fn timer_deadline(&self) -> Deadline {
        self.timer_leader.map_or(Deadline::Never, |(_, due)| due)
    }

    pub fn set_timer_leader(&mut self, sleeper: WorkerId, due: Deadline) {
        self.timer_leader = Some((sleeper, due));
    }

    /// Whether a new task would have to wake a worker.
    #[inline]
    pub fn needs_wake_up(&self) -> bool {
        self.count(WorkerStatus::Searching) == 0 && self.count(WorkerStatus::Asleep) > 0
    }

    /// Makes a sleeper search, unless `enough` workers are searching. The caller unparks it.
    #[inline]
    pub fn wake_one(&mut self, enough: usize) -> Option<Arc<WorkerShared>> {
        if self.count(WorkerStatus::Searching) >= enough || self.sleepers.is_empty() {
            return None;
        }
        let newest = self.sleepers.back().copied();
        let id = self.timer_leader.map(|(leader, _)| leader).or(newest)?;
        self.set(id, WorkerStatus::Searching);
        Some(Arc::clone(&self.records[id].shared))
    }

    /// Makes every sleeper look at the state again.
    pub fn wake_all(&mut self) {
        for &spare in &self.idle_spares {
            self.records[spare].shared.parker.unpark();
        }
        while let Some(&id) = self.sleepers.back() {
            self.set(id, WorkerStatus::Searching);
            self.records[id].shared.parker.unpark();
        }
    }

    /// Forgets a retired worker, and gives the thread that it must join.
    pub fn remove(&mut self, id: WorkerId) -> Option<JoinHandle<()>> {
        let record = self.records.remove(id);
        self.counts[record.status as usize] -= 1;
        self.completed_by_exited += record.shared.completed.load(Relaxed);
        if shrink::target(self.records.len(), self.records.capacity()).is_some() {
            self.records.shrink_to_fit();
            self.sleepers.shrink_to_fit();
            self.idle_spares.shrink_to_fit();
        }
        self.last_exited.replace(record.thread)
    }

    pub fn take_last_exited(&mut self) -> Option<JoinHandle<()>> {
        self.last_exited.take()
    }
}
