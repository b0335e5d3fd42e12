//! A pool's threads, and what each is doing.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use slab::Slab;

use crate::executor::queue::{Taken, WorkerId};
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
    /// No longer a worker, though its thread has not ended.
    Retired,
}

/// The part of a worker that is used without the lock.
pub(super) struct Post {
    pub parker: Parker,
    /// Only the worker writes this.
    completed: CachePadded<AtomicU64>,
}

impl Post {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            parker: Parker::new(),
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
    first_task: Option<Taken>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct Crew {
    /// How many members have each [`Activity`].
    census: [usize; 5],
    /// The last to fall asleep is the first to be woken, so that a surplus stays idle and times out.
    sleepers: VecDeque<WorkerId>,
    /// The sleeper that will wake for a timer, and when.
    timekeeper: Option<(WorkerId, Deadline)>,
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

    pub fn enrol(&mut self, post: Arc<Post>, thread: JoinHandle<()>) {
        self.members.insert(Member {
            activity: Activity::Starting,
            post,
            first_task: None,
            thread,
        });
        self.census[Activity::Starting as usize] += 1;
        self.largest = self.largest.max(self.size());
    }

    pub fn give_first_task(&mut self, id: WorkerId, task: Taken) {
        self.members[id].first_task = Some(task);
        self.set(id, Activity::Busy);
    }

    pub fn take_first_task(&mut self, id: WorkerId) -> Option<Taken> {
        self.members[id].first_task.take()
    }

    #[inline]
    pub fn set(&mut self, id: WorkerId, activity: Activity) {
        let previous = mem::replace(&mut self.members[id].activity, activity);
        self.census[previous as usize] -= 1;
        self.census[activity as usize] += 1;
        if previous == Activity::Asleep {
            self.unlist_sleeper(id);
        }
        if activity == Activity::Asleep {
            self.sleepers.push_back(id);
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
        self.last_departed.replace(member.thread)
    }

    pub fn take_last_departed(&mut self) -> Option<JoinHandle<()>> {
        self.last_departed.take()
    }
}
