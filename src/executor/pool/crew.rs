//! A pool's threads, and what each is doing.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::caller::{Caller, Waiting};
use super::running::Work;
use crate::executor::queue::WorkerId;
use crate::executor::shrink;
use crate::sync::unmodelled::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Deadline, Parker};
use crate::thread::JoinHandle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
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
pub(super) struct Post {
    pub parker: Parker,
    pub waiting: Waiting,
    /// Only the worker writes this.
    completed: CachePadded<AtomicU64>,
}

impl Post {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            parker: Parker::new(),
            waiting: Waiting::default(),
            completed: CachePadded::default(),
        })
    }

    #[inline]
    pub fn count_completed(&self) {
        (self.completed).store(self.completed.load(Relaxed) + 1, Relaxed);
    }
}

struct Member {
    activity: Activity,
    post: Arc<Post>,
    /// Given to it by name: a worker's first task, or a spare's next.
    assigned: Option<Work>,
    /// A spare is using this member's place.
    has_lent: bool,
    /// The member whose place this spare is using.
    lender: Option<WorkerId>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct Crew {
    /// How many members have each [`Activity`].
    census: [usize; 7],
    /// The last to fall asleep is the first to be woken, so that a surplus stays idle and times out.
    sleepers: VecDeque<WorkerId>,
    /// The sleeper that will wake for a timer, and when.
    timekeeper: Option<(WorkerId, Deadline)>,
    /// Spares with no task, the most recent last.
    reserve: Vec<WorkerId>,
    members: Slab<Member>,
    largest: usize,
    completed_by_departed: u64,
    /// Each thread joins the one that ended before it, so joining this one joins them all.
    last_departed: Option<JoinHandle<()>>,
}

impl Crew {
    #[inline]
    pub fn count(&self, activity: Activity) -> usize {
        self.census[activity as usize]
    }

    #[inline]
    pub fn idle(&self) -> usize {
        use Activity::{Asleep, Searching, Starting};
        self.count(Starting) + self.count(Searching) + self.count(Asleep)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.idle() + self.count(Activity::Busy)
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    pub fn has_threads(&self) -> bool {
        !self.members.is_empty()
    }

    pub fn completed(&self) -> u64 {
        let present = self.members.iter();
        let by_present = present.map(|(_, member)| member.post.completed.load(Relaxed));
        self.completed_by_departed + by_present.sum::<u64>()
    }

    /// The id that the next `enrol` will use.
    pub fn next_id(&self) -> WorkerId {
        self.members.vacant_key()
    }

    /// Adds a worker that is `Starting`, or a spare that is `InReserve`.
    pub fn enrol(&mut self, activity: Activity, post: Arc<Post>, thread: JoinHandle<()>) {
        let id = self.members.insert(Member {
            activity,
            post,
            assigned: None,
            has_lent: false,
            lender: None,
            thread,
        });
        self.census[activity as usize] += 1;
        self.reserve
            .extend((activity == Activity::InReserve).then_some(id));
        self.largest = self.largest.max(self.size());
    }

    pub fn give_first_task(&mut self, id: WorkerId, work: Work) {
        self.members[id].assigned = Some(work);
        self.set(id, Activity::Busy);
    }

    pub fn take_assigned(&mut self, id: WorkerId) -> Option<Work> {
        self.members[id].assigned.take()
    }

    /// Whether the worker can go no further until `caller` does.
    pub fn is_held_up_by(&self, caller: Caller) -> bool {
        caller.forked_by.is_none_or(|task| {
            (self.members.get(caller.worker)).is_some_and(|member| member.post.waiting.is(task))
        })
    }

    #[inline]
    pub fn has_lent(&self, id: WorkerId) -> bool {
        self.count(Activity::StandingIn) > 0 && self.members[id].has_lent
    }

    /// Whether a task could run now in the place of the one that `caller` is part of.
    pub fn has_place_for(&self, caller: Caller) -> bool {
        self.is_held_up_by(caller) && !self.has_lent(caller.worker)
    }

    pub fn spare_in_reserve(&self) -> Option<WorkerId> {
        self.reserve.last().copied()
    }

    /// Has `spare` run `work` in the place of `lender`.
    pub fn lend(&mut self, lender: WorkerId, spare: WorkerId, work: Work) {
        self.members[lender].has_lent = true;
        self.set(spare, Activity::StandingIn);
        let spare = &mut self.members[spare];
        (spare.assigned, spare.lender) = (Some(work), Some(lender));
        spare.post.parker.unpark();
    }

    /// Puts `spare` back in reserve, and gives the member that has its place back.
    pub fn give_back(&mut self, spare: WorkerId) -> WorkerId {
        let lender = self.members[spare].lender.take().expect("it stands in");
        // A hook or a callback may have lent the place of a thread that has since retired.
        if let Some(lender) = self.members.get_mut(lender) {
            lender.has_lent = false;
        }
        self.set(spare, Activity::InReserve);
        lender
    }

    #[inline]
    pub fn set(&mut self, id: WorkerId, activity: Activity) {
        let previous = mem::replace(&mut self.members[id].activity, activity);
        self.census[previous as usize] -= 1;
        self.census[activity as usize] += 1;
        match previous {
            Activity::Asleep => self.unlist_sleeper(id),
            Activity::InReserve => self.unlist_spare(id),
            _ => {}
        }
        match activity {
            Activity::Asleep => self.sleepers.push_back(id),
            Activity::InReserve => self.reserve.push(id),
            _ => {}
        }
    }

    fn unlist_spare(&mut self, id: WorkerId) {
        if let Some(index) = self.reserve.iter().rposition(|&spare| spare == id) {
            self.reserve.remove(index);
        }
    }

    fn unlist_sleeper(&mut self, id: WorkerId) {
        self.timekeeper.take_if(|(keeper, _)| *keeper == id);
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
        self.timekeeper.map_or(Deadline::Never, |(_, due)| due)
    }

    pub fn watch_timer(&mut self, sleeper: WorkerId, due: Deadline) {
        self.timekeeper = Some((sleeper, due));
    }

    #[inline]
    pub fn can_rouse(&self) -> bool {
        self.count(Activity::Searching) == 0 && self.count(Activity::Asleep) > 0
    }

    /// Makes a sleeper search, unless somebody is searching already. The caller unparks it.
    #[inline]
    pub fn rouse(&mut self) -> Option<Arc<Post>> {
        if !self.can_rouse() {
            return None;
        }
        let newest = self.sleepers.back().copied();
        let id = self.timekeeper.map(|(keeper, _)| keeper).or(newest)?;
        self.set(id, Activity::Searching);
        Some(Arc::clone(&self.members[id].post))
    }

    /// Makes every sleeper look at the state again.
    pub fn rouse_all(&mut self) {
        for &spare in &self.reserve {
            self.members[spare].post.parker.unpark();
        }
        while let Some(&id) = self.sleepers.back() {
            self.set(id, Activity::Searching);
            self.members[id].post.parker.unpark();
        }
    }

    /// Forgets a retired worker, and gives the thread that it must join.
    pub fn depart(&mut self, id: WorkerId) -> Option<JoinHandle<()>> {
        let member = self.members.remove(id);
        self.census[member.activity as usize] -= 1;
        self.completed_by_departed += member.post.completed.load(Relaxed);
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
