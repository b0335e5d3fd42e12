//! A seat: the frame stack and deques that one thread fills, and that other threads steal from.
//!
//! Each worker has a seat for life. Callers from outside and spare threads borrow one.
//!
//! Forked work is kept in *levels*. A thread that steals while it waits opens a new level for what
//! that work forks, so all of a level's frames and jobs descend from one [`Label`]. A waiter can then
//! tell whether it may take something before it takes it.

use std::cell::OnceCell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::forkjoin::base::steal_backoff::StealBackoff;
use crate::forkjoin::job::ancestry::{Ancestry, Awaited, Label};
use crate::forkjoin::queue::chase_lev::{Deque, Stealer, batch, insist};
use crate::forkjoin::queue::the_deque::{TheDeque, TheStealer};
use crate::forkjoin::registry::stall::Holder;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::{Job, QueuedTask};
use crate::frames::{FrameStack, PublicFrame};
use crate::panic::PanicHandler;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, MutexGuard, Parker};
use crate::task::{CancelToken, Propagators};

/// The deque for one level's scope jobs and forks.
pub(in crate::forkjoin) struct Lane {
    pub(in crate::forkjoin) jobs: TheDeque<Job>,
    /// Kept for reuse. A list, so that lanes stay in place while deeper ones are added.
    deeper: OnceCell<Box<Lane>>,
}

impl Lane {
    fn new() -> Self {
        Self {
            jobs: TheDeque::new(),
            deeper: OnceCell::new(),
        }
    }

    pub(in crate::forkjoin) fn deeper(&self) -> &Self {
        self.deeper.get_or_init(|| Box::new(Self::new()))
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let mut deeper = self.deeper.take();
        while let Some(mut lane) = deeper {
            deeper = lane.deeper.take();
        }
    }
}

/// The parts of a seat that only its occupant touches.
pub(in crate::forkjoin) struct OwnerEnds {
    /// Work that no waiter may run: spawned tasks, and forks that outlived their level.
    pub(in crate::forkjoin) entries: Deque<QueuedTask>,
    pub(in crate::forkjoin) first_lane: Lane,
    /// With a reference count of its own, so that making a task writes no shared cache line.
    pub(in crate::forkjoin) panic_handler: PanicHandler,
    /// Likewise. The occupant makes these, so that they lie in its own memory.
    pub(in crate::forkjoin) stop: OnceCell<CancelToken>,
    pub(in crate::forkjoin) propagators: OnceCell<Propagators>,
    pub(in crate::forkjoin) appetite: StealBackoff,
}

struct Level {
    tag: Label,
    jobs: TheStealer<Job>,
}

impl Level {
    fn steal_jobs(&mut self, share: fn(usize) -> usize) -> Option<Stolen<'static>> {
        let (first, more) = self.jobs.steal(share)?;
        Some(if more.is_empty() {
            let ancestry = self.tag.bequeath(first.names());
            Stolen::Job(first, ancestry)
        } else {
            let ancestry = self.tag.bequeath(first.family());
            Stolen::Batch(first, more, ancestry)
        })
    }
}

/// What a thief got.
pub(in crate::forkjoin) enum Stolen<'a> {
    Frame {
        offer: PublicFrame,
        victim: &'a WorkQueue,
        ancestry: Ancestry,
    },
    Job(Job, Ancestry),
    /// A job, and newer ones that are akin to it.
    Batch(Job, Vec<Job>, Ancestry),
    QueuedTask(QueuedTask),
}

/// What a thief can see without taking anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Peek {
    /// Frames, the oldest of which has this serial.
    PublicFrame(u64),
    Queued,
}

pub(in crate::forkjoin) struct WorkQueue {
    /// Among the pool's seats.
    pub(in crate::forkjoin) index: usize,
    pub(in crate::forkjoin) frames: FrameStack,
    /// Thieves hold this while they steal, so that the tag they checked is the tag they stole under.
    /// It is taken before the shelf's lock.
    levels: CachePadded<Mutex<Vec<Level>>>,
    /// Whether the occupant is running work. Only then can the seat hold any.
    busy: CachePadded<AtomicBool>,
    /// Whether there is more than one level.
    nested: AtomicBool,
    first_lane: TheStealer<Job>,
    entries: Stealer<QueuedTask>,
    pub(in crate::forkjoin) parker: Arc<Parker>,
    pub(in crate::forkjoin) holder: CachePadded<Holder>,
    /// Locked for as long as the seat is occupied, and never waited for.
    desk: CachePadded<Mutex<OwnerEnds>>,
}

impl WorkQueue {
    pub(in crate::forkjoin) fn new(index: usize, panic_handler: &PanicHandler) -> Self {
        let desk = OwnerEnds {
            entries: Deque::new(),
            first_lane: Lane::new(),
            panic_handler: panic_handler.relay(),
            stop: OnceCell::new(),
            propagators: OnceCell::new(),
            appetite: StealBackoff::default(),
        };
        let first_level = Level {
            tag: Label::default(),
            jobs: desk.first_lane.jobs.stealer(),
        };
        Self {
            index,
            frames: FrameStack::new(),
            levels: CachePadded::new(Mutex::new(vec![first_level])),
            busy: CachePadded::new(AtomicBool::new(false)),
            nested: AtomicBool::new(false),
            first_lane: desk.first_lane.jobs.stealer(),
            entries: desk.entries.stealer(),
            parker: Arc::new(Parker::new()),
            holder: CachePadded::new(Holder::new()),
            desk: CachePadded::new(Mutex::new(desk)),
        }
    }

    pub(in crate::forkjoin) fn try_occupy(&self) -> Option<(&Self, MutexGuard<'_, OwnerEnds>)> {
        Some((self, self.desk.try_lock()?))
    }

    pub(in crate::forkjoin) fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Relaxed)
    }

    pub(in crate::forkjoin) fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Ordering::Relaxed);
    }

    /// Gives the newest level a different tag, which the occupant may do while the level is empty.
    pub(in crate::forkjoin) fn retag(&self, tag: Label) -> Label {
        let mut levels = self.levels.lock();
        std::mem::replace(
            &mut levels
                .last_mut()
                .expect("the first level is never closed")
                .tag,
            tag,
        )
    }

    pub(in crate::forkjoin) fn open_level(&self, tag: Label, lane: &Lane) {
        let mut levels = self.levels.lock();
        levels.push(Level {
            tag,
            jobs: lane.jobs.stealer(),
        });
        self.frames.open_level();
        self.nested.store(true, Ordering::Relaxed);
    }

    pub(in crate::forkjoin) fn close_level(&self) {
        let mut levels = self.levels.lock();
        levels.pop();
        self.frames.close_level();
        self.nested.store(levels.len() > 1, Ordering::Relaxed);
    }

    /// Whether what the occupant forks now is part of `awaited`.
    pub(in crate::forkjoin) fn serves(&self, awaited: Awaited) -> bool {
        self.levels
            .lock()
            .last()
            .is_some_and(|level| level.tag.serves(awaited))
    }

    /// Whether any level holds work that is part of `awaited`.
    pub(in crate::forkjoin) fn has_work_for(&self, awaited: Awaited) -> bool {
        self.levels.lock().iter().enumerate().any(|(index, level)| {
            (self.frames.has_offers_in(index) || !level.jobs.is_empty())
                && level.tag.serves(awaited)
        })
    }

    /// What an idle thread could take, or with `awaited`, a waiter.
    pub(in crate::forkjoin) fn prospect(&self, awaited: Option<Awaited>) -> Option<Peek> {
        let has_jobs = || {
            !self.first_lane.is_empty()
                || self.nested.load(Ordering::Relaxed)
                    && self
                        .levels
                        .lock()
                        .iter()
                        .any(|level| !level.jobs.is_empty())
        };
        let forked = self
            .frames
            .oldest_offer()
            .map(Peek::PublicFrame)
            .or_else(|| has_jobs().then_some(Peek::Queued));
        match awaited {
            Some(awaited) => forked.filter(|_| self.has_work_for(awaited)),
            None => forked.or_else(|| (!self.entries.is_empty()).then_some(Peek::Queued)),
        }
    }

    /// Takes the oldest work that an idle thread may run, or with `awaited`, a waiter. A job comes
    /// with a `share` of those behind it.
    pub(in crate::forkjoin) fn steal(
        &self,
        thief: &WorkerContext<'_>,
        awaited: Option<Awaited>,
        share: fn(usize) -> usize,
    ) -> Option<Stolen<'_>> {
        let levels = if thief.scheduler.forks_may_be_stolen() {
            usize::MAX
        } else {
            0
        };
        let forked = self
            .levels
            .lock()
            .iter_mut()
            .take(levels)
            .enumerate()
            .find_map(|(index, level)| {
                if awaited.is_some_and(|awaited| !level.tag.serves(awaited)) {
                    return None;
                }
                if let Some(offer) = self.frames.take(index) {
                    let ancestry = level.tag.bequeath([offer.address(), 0]);
                    return Some(Stolen::Frame {
                        offer,
                        victim: self,
                        ancestry,
                    });
                }
                level.steal_jobs(share)
            });
        forked.or_else(|| {
            awaited
                .is_none()
                .then(|| self.steal_entries(thief).map(Stolen::QueuedTask))?
        })
    }

    /// Takes one entry, and if many wait, moves some more to the thief's own deque.
    fn steal_entries(&self, thief: &WorkerContext<'_>) -> Option<QueuedTask> {
        let first = self.steal_entry()?;
        let more: Vec<_> = batch(&self.entries).collect();
        more.into_iter()
            .rev()
            .for_each(|entry| thief.push_entry(entry));
        Some(first)
    }

    pub(in crate::forkjoin) fn steal_entry(&self) -> Option<QueuedTask> {
        insist(|| self.entries.steal())
    }
}
