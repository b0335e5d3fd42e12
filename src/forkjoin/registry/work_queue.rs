//! The work that one thread has forked or spawned, as thieves see it.
//!
//! Each worker has a work queue for life. Guests and spares borrow one.
//!
//! Forked work is kept in *levels*. A thread that steals while it waits opens a new level for what
//! the stolen work forks, so all of a level's frames and jobs share one [`Label`]. A waiter can then
//! tell whether it may run something before it takes it. One lock covers all the levels, so the label
//! that a thief checked is the label that it stole under.

use std::cell::OnceCell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::progress::Progress;
use super::runaways::Runaways;
use crate::forkjoin::base::StealBackoff;
use crate::forkjoin::job::{Addresses, Ancestry, Awaited, Job, Label, Origin, QueuedTask};
use crate::forkjoin::queue::{ChaseLev, ChaseLevStealer, TheDeque, TheStealer};
use crate::frames::{FrameList, IfLocked, Level, PublicFrame};
use crate::panic::PanicHandler;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, MutexGuard, Parker};
use crate::task::{CancelToken, Propagators};

pub(crate) struct WorkQueue {
    /// Among the pool's queues.
    index: usize,
    frames: FrameList<LevelData>,
    /// Whether the owner is running work. Only then can the queue hold any.
    is_active: CachePadded<AtomicBool>,
    /// The first level's jobs, and whether there are other levels, for looking without the lock.
    first_jobs: TheStealer<Job>,
    is_nested: AtomicBool,
    tasks: ChaseLevStealer<QueuedTask>,
    /// What the owner sleeps on.
    parker: Arc<Parker>,
    progress: CachePadded<Progress>,
    /// Locked for as long as the queue has an owner, and never waited for.
    owner_ends: CachePadded<Mutex<OwnerEnds>>,
}

/// What a level holds besides its public frames.
pub(crate) struct LevelData {
    label: Label,
    jobs: TheStealer<Job>,
}

impl LevelData {
    pub(crate) fn new(label: Label, jobs: &TheDeque<Job>) -> Self {
        let jobs = jobs.stealer();
        Self { label, jobs }
    }

    pub(crate) fn replace_label(&mut self, label: Label) -> Label {
        std::mem::replace(&mut self.label, label)
    }
}

/// The parts of a work queue that only its owner touches.
pub(crate) struct OwnerEnds {
    tasks: ChaseLev<QueuedTask>,
    first_jobs: TheDeque<Job>,
    backoff: StealBackoff,
    /// These three stand for the pool's, behind reference counts of their own, so that making a task
    /// writes no shared cache line. The owner makes the last two, so that they lie in its own memory.
    panic_handler: PanicHandler,
    stop: OnceCell<CancelToken>,
    propagators: OnceCell<Propagators>,
}

impl OwnerEnds {
    #[inline(always)]
    pub(crate) fn tasks(&self) -> &ChaseLev<QueuedTask> {
        &self.tasks
    }

    pub(crate) fn first_jobs(&self) -> &TheDeque<Job> {
        &self.first_jobs
    }

    pub(crate) fn backoff(&self) -> &StealBackoff {
        &self.backoff
    }

    #[inline]
    pub(crate) fn panic_handler(&self) -> &PanicHandler {
        &self.panic_handler
    }

    #[inline]
    pub(crate) fn stop_token(&self, pools: &CancelToken) -> &CancelToken {
        self.stop.get_or_init(|| pools.local_clone())
    }

    pub(crate) fn propagators(&self, pools: &Propagators) -> &Propagators {
        self.propagators.get_or_init(|| pools.local_clone())
    }
}

/// Decides which levels one thread may steal from.
#[derive(Clone, Copy)]
pub(crate) struct Thief<'a> {
    /// `None` if the thread is idle, and so may run tasks too.
    awaited: Option<Awaited>,
    /// The thread's own work queue, if its victims should record that.
    queue: Option<usize>,
    if_locked: IfLocked,
    runaways: &'a Runaways,
}

impl<'a> Thief<'a> {
    pub(super) fn new(awaited: Option<Awaited>, runaways: &'a Runaways) -> Self {
        Self {
            awaited,
            queue: None,
            if_locked: IfLocked::Wait,
            runaways,
        }
    }

    /// The same thief, for waiters to follow to `queue`.
    pub(crate) fn traceable_to(self, queue: &WorkQueue) -> Self {
        let queue = Some(queue.index);
        Self { queue, ..self }
    }

    /// The same thief, passing over a queue that is locked. It may then miss work.
    pub(crate) fn without_waiting(self) -> Self {
        let if_locked = IfLocked::GiveUp;
        Self { if_locked, ..self }
    }

    /// Records a theft from under `label`, and returns the ancestry of what was stolen.
    fn take_from(self, label: &mut Label, stolen: Addresses) -> Ancestry {
        self.queue.inspect(|&queue| label.note_thief(queue, stolen));
        label.child(stolen)
    }

    pub(crate) fn awaited(self) -> Option<Awaited> {
        self.awaited
    }

    fn may_steal_anything(self) -> bool {
        self.awaited.is_none() && !self.runaways.any()
    }

    fn may_steal_under(self, label: &Label) -> bool {
        self.awaited
            .is_none_or(|awaited| label.descends_from(awaited))
            && !self.runaways.any_in_computation_of(label.origin())
    }
}

/// What a thief can see without taking anything.
#[derive(Clone, Copy)]
pub(crate) enum Peek {
    /// Public frames, the oldest of which has this serial number.
    Frame(u64),
    JobOrTask,
}

/// What a thief got.
pub(crate) enum Stolen<'a> {
    Frame {
        frame: PublicFrame,
        ancestry: Ancestry,
        /// To be unparked once the frame is done.
        victim: &'a Parker,
    },
    /// A job, and newer ones that came with it.
    Jobs(Job, Vec<Job>, Ancestry),
    /// Likewise.
    Tasks(QueuedTask, Vec<QueuedTask>),
}

impl WorkQueue {
    pub(super) fn new(index: usize, panic_handler: &PanicHandler) -> Self {
        let ends = OwnerEnds {
            tasks: ChaseLev::new(),
            first_jobs: TheDeque::new(),
            backoff: StealBackoff::default(),
            panic_handler: panic_handler.local_clone(),
            stop: OnceCell::new(),
            propagators: OnceCell::new(),
        };
        let first_level = LevelData::new(Label::root(Origin::root(index)), &ends.first_jobs);
        Self {
            index,
            frames: FrameList::new(first_level),
            is_active: CachePadded::new(AtomicBool::new(false)),
            first_jobs: ends.first_jobs.stealer(),
            is_nested: AtomicBool::new(false),
            tasks: ends.tasks.stealer(),
            parker: Arc::new(Parker::new()),
            progress: CachePadded::new(Progress::new()),
            owner_ends: CachePadded::new(Mutex::new(ends)),
        }
    }

    /// Makes the calling thread the owner, unless there is one.
    pub(super) fn try_own(&self) -> Option<OwnedQueue<'_>> {
        let ends = self.owner_ends.try_lock()?;
        Some(OwnedQueue { queue: self, ends })
    }

    pub(crate) fn index(&self) -> usize {
        self.index
    }

    /// That of a task or a call that the owner starts.
    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        Origin::root(self.index)
    }

    #[inline(always)]
    pub(crate) fn frames(&self) -> &FrameList<LevelData> {
        &self.frames
    }

    #[inline]
    pub(crate) fn parker(&self) -> &Arc<Parker> {
        &self.parker
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn is_active(&self) -> bool {
        self.is_active.load(Ordering::Relaxed)
    }

    pub(crate) fn set_active(&self, is_active: bool) {
        self.is_active.store(is_active, Ordering::Relaxed);
    }

    /// Says whether there is more than one level, and returns what was said before. The owner sets it
    /// before it pushes in a second level.
    pub(crate) fn replace_nested(&self, is_nested: bool) -> bool {
        let before = self.is_nested.load(Ordering::Relaxed);
        self.is_nested.store(is_nested, Ordering::Relaxed);
        before
    }

    /// Whether what the owner forks now is part of `awaited`.
    pub(crate) fn is_forking_for(&self, awaited: Awaited) -> bool {
        (self.frames).with_newest_level(|level, _| level.label.descends_from(awaited))
    }

    /// The addresses of all the work that the owner's forks are now part of, innermost first.
    pub(super) fn forking_for(&self) -> Vec<usize> {
        (self.frames).with_newest_level(|level, _| level.label.addresses().collect())
    }

    /// Adds to `queues` those whose owners have stolen part of `awaited` from this one.
    pub(crate) fn trace_thieves(&self, awaited: Awaited, queues: &mut Vec<usize>) {
        self.frames.find_in_levels(IfLocked::GiveUp, |level| {
            queues.extend(level.data().label.thieves_of(awaited));
            None::<()>
        });
    }

    /// For the owner, once its wait for the work at `address` is over.
    pub(crate) fn forget_thieves_of(&self, address: usize) {
        (self.frames).with_newest_level(|level, _| level.label.forget_thieves_of(address));
    }

    fn any_level(&self, thief: Thief<'_>, test: impl Fn(&mut Level<LevelData>) -> bool) -> bool {
        (self
            .frames
            .find_in_levels(thief.if_locked, |level| test(level).then_some(())))
        .is_some()
    }

    /// A hint, which takes no lock, that some thief could steal a frame or a job.
    pub(crate) fn shows_forks(&self) -> bool {
        self.frames.signals().oldest_public().is_some() || !self.first_jobs.is_empty()
    }

    /// What `thief` could steal.
    pub(crate) fn peek(&self, thief: Thief<'_>) -> Option<Peek> {
        let has_jobs = |level: &mut Level<LevelData>| !level.data().jobs.is_empty();
        let any_jobs = || {
            !self.first_jobs.is_empty()
                || self.is_nested.load(Ordering::Relaxed) && self.any_level(thief, has_jobs)
        };
        let forked = (self.frames.signals().oldest_public().map(Peek::Frame))
            .or_else(|| any_jobs().then_some(Peek::JobOrTask));
        let is_open = |level: &mut Level<LevelData>| {
            (level.has_frames() || has_jobs(level)) && thief.may_steal_under(&level.data().label)
        };
        let any_tasks = || thief.awaited.is_none() && !self.tasks.is_empty();
        (forked.filter(|_| thief.may_steal_anything() || self.any_level(thief, is_open)))
            .or_else(|| any_tasks().then_some(Peek::JobOrTask))
    }

    /// Takes the oldest frame or job that `thief` may run, or else the oldest task. A job or a task
    /// comes with as many more as `batch_size` gives for the length of its deque.
    pub(crate) fn steal(
        &self,
        thief: Thief<'_>,
        batch_size: fn(usize) -> usize,
    ) -> Option<Stolen<'_>> {
        self.steal_forked(thief, batch_size).or_else(|| {
            let first = thief.awaited.is_none().then(|| self.steal_task())??;
            Some(Stolen::Tasks(first, self.tasks.steal_batch(batch_size)))
        })
    }

    fn steal_forked(&self, thief: Thief<'_>, batch_size: fn(usize) -> usize) -> Option<Stolen<'_>> {
        self.frames.find_in_levels(thief.if_locked, |level| {
            if !thief.may_steal_under(&level.data().label) {
                return None;
            }
            if let Some(frame) = level.steal_frame() {
                return Some(Stolen::Frame {
                    ancestry: thief.take_from(&mut level.data().label, [frame.address(), 0]),
                    frame,
                    victim: &self.parker,
                });
            }
            let LevelData { label, jobs } = level.data();
            let (first, more) = jobs.steal(batch_size)?;
            let ancestry = thief.take_from(
                label,
                match more.is_empty() {
                    true => first.addresses(),
                    false => first.batch_addresses(),
                },
            );
            Some(Stolen::Jobs(first, more, ancestry))
        })
    }

    pub(crate) fn steal_task(&self) -> Option<QueuedTask> {
        self.tasks.steal()
    }
}

/// A work queue that the calling thread owns until this is dropped.
pub(crate) struct OwnedQueue<'a> {
    queue: &'a WorkQueue,
    ends: MutexGuard<'a, OwnerEnds>,
}

impl OwnedQueue<'_> {
    pub(crate) fn queue(&self) -> &WorkQueue {
        self.queue
    }

    pub(crate) fn ends(&self) -> &OwnerEnds {
        &self.ends
    }
}
