//! A pool's threads, and what each is doing.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::caller::{Caller, WaitingTask};
use super::running::Assignment;
use crate::executor::queue::WorkerId;
use crate::executor::shrink;
use crate::sync::unmodelled::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Deadline, Parker};
use crate::thread::JoinHandle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkerStatus {
    /// Idle, but not to be relied on soon: its start hook may take any time.
    Starting,
    /// Idle, awake, and about to look at the state.
    Searching,
    Asleep,
    /// Has a task, or is on its way back from one.
    Busy,
    /// A spare that has a task, in the place of a worker that waits for it.
    StandingIn,
    /// A spare that has none.
    InReserve,
    /// No longer a worker, though its thread has not ended.
    Retired,
}

/// The part of a worker that is used without the lock.
pub(super) struct WorkerShared {
    pub parker: Parker,
    pub waiting: WaitingTask,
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

    #[inline]
    pub fn count_completed(&self) {
        (self.completed).store(self.completed.load(Relaxed) + 1, Relaxed);
    }
}

struct WorkerRecord {
    status: WorkerStatus,
    shared: Arc<WorkerShared>,
    /// Given to it by name: a worker's first task, or a spare's next.
    assigned: Option<Assignment>,
    /// A spare is using this member's place.
    has_lent: bool,
    /// The member whose place this spare is using.
    lender: Option<WorkerId>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct WorkerSet {
    /// How many members have each [`WorkerStatus`].
    census: [usize; 7],
    /// The last to fall asleep is the first to be woken, so that a surplus stays idle and times out.
    sleepers: VecDeque<WorkerId>,
    /// The sleeper that will wake for a timer, and when.
    timer_leader: Option<(WorkerId, Deadline)>,
    /// Spares with no task, the most recent last.
    reserve: Vec<WorkerId>,
    members: Slab<WorkerRecord>,
    largest: usize,
    completed_by_departed: u64,
    /// Each thread joins the one that ended before it, so joining this one joins them all.
    last_departed: Option<JoinHandle<()>>,
}

impl WorkerSet {
    #[inline]
    pub fn count(&self, status: WorkerStatus) -> usize {
        self.census[status as usize]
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
        !self.members.is_empty()
    }

    pub fn completed(&self) -> u64 {
        let present = self.members.iter();
        let by_present = present.map(|(_, member)| member.shared.completed.load(Relaxed));
        self.completed_by_departed + by_present.sum::<u64>()
    }

    /// The id that the next `insert` will use.
    pub fn next_id(&self) -> WorkerId {
        self.members.vacant_key()
    }

    /// Adds a worker that is `Starting`, or a spare that is `InReserve`.
    pub fn insert(
        &mut self,
        status: WorkerStatus,
        shared: Arc<WorkerShared>,
        thread: JoinHandle<()>,
    ) {
        let id = self.members.insert(WorkerRecord {
            status,
            shared,
            assigned: None,
            has_lent: false,
            lender: None,
            thread,
        });
        self.census[status as usize] += 1;
        self.reserve
            .extend((status == WorkerStatus::InReserve).then_some(id));
        self.largest = self.largest.max(self.size());
    }

    pub fn give_first_task(&mut self, id: WorkerId, work: Assignment) {
        self.members[id].assigned = Some(work);
        self.set(id, WorkerStatus::Busy);
    }

    pub fn take_assigned(&mut self, id: WorkerId) -> Option<Assignment> {
        self.members[id].assigned.take()
    }

    /// Whether the worker can go no further until `caller` does.
    pub fn is_held_up_by(&self, caller: Caller) -> bool {
        caller.forked_by.is_none_or(|task| {
            (self.members.get(caller.worker)).is_some_and(|member| member.shared.waiting.is(task))
        })
    }

    #[inline]
    pub fn has_lent(&self, id: WorkerId) -> bool {
        self.count(WorkerStatus::StandingIn) > 0 && self.members[id].has_lent
    }

    /// Whether a task could run now in the place of the one that `caller` is part of.
    pub fn has_permit_for(&self, caller: Caller) -> bool {
        self.is_held_up_by(caller) && !self.has_lent(caller.worker)
    }

    pub fn spare_in_reserve(&self) -> Option<WorkerId> {
        self.reserve.last().copied()
    }

    /// Has `spare` run `work` in the place of `lender`.
    pub fn lend(&mut self, lender: WorkerId, spare: WorkerId, work: Assignment) {
        self.members[lender].has_lent = true;
        self.set(spare, WorkerStatus::StandingIn);
        let spare = &mut self.members[spare];
        (spare.assigned, spare.lender) = (Some(work), Some(lender));
        spare.shared.parker.unpark();
    }

    /// Puts `spare` back in reserve, and gives the member that has its place back.
    pub fn give_back(&mut self, spare: WorkerId) -> WorkerId {
        let lender = self.members[spare].lender.take().expect("it stands in");
        // A hook or a callback may have lent the place of a thread that has since retired.
        if let Some(lender) = self.members.get_mut(lender) {
            lender.has_lent = false;
        }
        self.set(spare, WorkerStatus::InReserve);
        lender
    }

    #[inline]
    pub fn set(&mut self, id: WorkerId, status: WorkerStatus) {
        let previous = mem::replace(&mut self.members[id].status, status);
        self.census[previous as usize] -= 1;
        self.census[status as usize] += 1;
        match previous {
            WorkerStatus::Asleep => self.unlist_sleeper(id),
            WorkerStatus::InReserve => self.unlist_spare(id),
            _ => {}
        }
        match status {
            WorkerStatus::Asleep => self.sleepers.push_back(id),
            WorkerStatus::InReserve => self.reserve.push(id),
            _ => {}
        }
    }

    fn unlist_spare(&mut self, id: WorkerId) {
        if let Some(index) = self.reserve.iter().rposition(|&spare| spare == id) {
            self.reserve.remove(index);
        }
    }

    fn unlist_sleeper(&mut self, id: WorkerId) {
        self.timer_leader.take_if(|(keeper, _)| *keeper == id);
        // The newest is woken for work, and the oldest time out.
        if self.sleepers.pop_back_if(|last| *last == id).is_none()
            && let Some(index) = self.sleepers.iter().position(|&sleeper| sleeper == id)
        {
            self.sleepers.remove(index);
        }
    }

    /// When a sleeper will next look at the timers.
    #[inline]
    pub fn timer_watch(&self) -> Deadline {
        self.timer_leader.map_or(Deadline::Never, |(_, due)| due)
    }

    pub fn watch_timer(&mut self, sleeper: WorkerId, due: Deadline) {
        self.timer_leader = Some((sleeper, due));
    }

    #[inline]
    pub fn needs_wake_up(&self) -> bool {
        self.count(WorkerStatus::Searching) == 0 && self.count(WorkerStatus::Asleep) > 0
    }

    /// Makes a sleeper search, unless somebody is searching already. The caller unparks it.
    #[inline]
    pub fn wake_one(&mut self) -> Option<Arc<WorkerShared>> {
        if !self.needs_wake_up() {
            return None;
        }
        let newest = self.sleepers.back().copied();
        let id = self.timer_leader.map(|(keeper, _)| keeper).or(newest)?;
        self.set(id, WorkerStatus::Searching);
        Some(Arc::clone(&self.members[id].shared))
    }

    /// Makes every sleeper look at the state again.
    pub fn wake_all(&mut self) {
        for &spare in &self.reserve {
            self.members[spare].shared.parker.unpark();
        }
        while let Some(&id) = self.sleepers.back() {
            self.set(id, WorkerStatus::Searching);
            self.members[id].shared.parker.unpark();
        }
    }

    /// Forgets a retired worker, and gives the thread that it must join.
    pub fn remove(&mut self, id: WorkerId) -> Option<JoinHandle<()>> {
        let member = self.members.remove(id);
        self.census[member.status as usize] -= 1;
        self.completed_by_departed += member.shared.completed.load(Relaxed);
        if shrink::target(self.members.len(), self.members.capacity()).is_some() {
            self.members.shrink_to_fit();
            self.sleepers.shrink_to_fit();
            self.reserve.shrink_to_fit();
        }
        self.last_departed.replace(member.thread)
    }

    pub fn take_last_departed(&mut self) -> Option<JoinHandle<()>> {
        self.last_departed.take()
    }
}
