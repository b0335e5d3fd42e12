//! The queues for work from outside, and the gate that decides admission and termination.
//!
//! One word counts the queued entries and the threads that are running the pool's work, and holds
//! the `CLOSED` and `TERMINATED` flags. An entry is counted before it is pushed and uncounted by a
//! thread that is itself counted, and a thread's own deque is empty whenever it is not counted. So
//! once the word is exactly `CLOSED`, no work exists and none can arrive, and whoever brings it
//! there terminates the pool.

use crossbeam_utils::CachePadded;

use crate::forkjoin::queue::fifo::Fifo;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
use crate::sync::{Condvar, Deadline, Mutex};
use crate::task::RejectReason;

const CLOSED: u64 = 1;
const TERMINATED: u64 = 1 << 1;
const RUNNING: u64 = 1 << 2;
const QUEUED: u64 = 1 << 24;

/// The queues are purged once one entry in this many may be stale. That bounds both the slots that
/// stale entries hold and the work for each of them.
const PURGE_RATIO: usize = 8;

/// Which queue an entry goes in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Queue {
    Normal,
    Urgent,
    /// For one worker of a dedicated pool.
    Worker(usize),
}

/// What counts against a queue's capacity.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) enum Backlog {
    /// For a submitter that waits for room, since the jobs that have lent may be waiting for it.
    Queued,
    /// For one that sheds load.
    QueuedOrLent,
}

/// How far a pool has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Life {
    Open,
    Draining,
    Terminated,
}

/// The right to push one entry.
#[must_use]
pub(in crate::forkjoin) struct Slot(());

pub(in crate::forkjoin) struct Injector {
    normal: Fifo<QueuedTask>,
    urgent: Fifo<QueuedTask>,
    by_worker: Box<[Fifo<QueuedTask>]>,
    gate: CachePadded<AtomicU64>,
    /// How many jobs have lent their places.
    lent: CachePadded<AtomicUsize>,
    /// At least as many as the entries that were claimed in place since the last purge.
    stale: CachePadded<AtomicUsize>,
    /// Follows the gate's flag, on a line that searchers can poll without slowing callers down.
    terminated: AtomicBool,
    /// How many threads wait for room, which is what spares the others the lock.
    blocked: AtomicUsize,
    room_lock: Mutex<()>,
    room: Condvar,
}

fn depth(gate: u64) -> usize {
    (gate / QUEUED) as usize
}

impl Injector {
    pub(in crate::forkjoin) fn new(worker_queues: usize) -> Self {
        Self {
            by_worker: (0..worker_queues).map(|_| Fifo::new()).collect(),
            normal: Fifo::new(),
            urgent: Fifo::new(),
            gate: CachePadded::new(AtomicU64::new(0)),
            lent: CachePadded::default(),
            stale: CachePadded::default(),
            terminated: AtomicBool::new(false),
            blocked: AtomicUsize::new(0),
            room_lock: Mutex::new(()),
            room: Condvar::default(),
        }
    }

    fn gate(&self) -> u64 {
        self.gate.load(Ordering::Acquire)
    }

    pub(in crate::forkjoin) fn depth(&self) -> usize {
        depth(self.gate())
    }

    /// How many threads are running the pool's work, or are blocked inside it.
    pub(in crate::forkjoin) fn running(&self) -> usize {
        (self.gate() % QUEUED / RUNNING) as usize
    }

    pub(in crate::forkjoin) fn is_closed(&self) -> bool {
        self.gate() & CLOSED != 0
    }

    pub(in crate::forkjoin) fn is_terminated(&self) -> bool {
        self.terminated.load(Ordering::Acquire)
    }

    /// Whether there is nothing that any worker could take.
    pub(in crate::forkjoin) fn is_empty(&self) -> bool {
        self.normal.is_empty() && self.urgent.is_empty()
    }

    pub(in crate::forkjoin) fn has(&self, queue: Queue) -> bool {
        self.queue(queue).is_some_and(|queue| !queue.is_empty())
    }

    /// Counts a job that is about to lend its place.
    pub(in crate::forkjoin) fn note_loan(&self) {
        self.lent.fetch_add(1, Ordering::Relaxed);
    }

    pub(in crate::forkjoin) fn note_return(&self) {
        self.lent.fetch_sub(1, Ordering::Relaxed);
    }

    /// Admits an entry from outside, if the backlog is below `capacity`.
    pub(in crate::forkjoin) fn admit(
        &self,
        capacity: usize,
        backlog: Backlog,
    ) -> Result<Slot, (RejectReason, usize)> {
        // Read after the gate: a pop that a loan made possible is then never seen without the loan.
        let lent = || match backlog {
            Backlog::QueuedOrLent if capacity < usize::MAX => self.lent.load(Ordering::Relaxed),
            _ => 0,
        };
        let admit =
            |gate| (gate & CLOSED == 0 && depth(gate) + lent() < capacity).then_some(gate + QUEUED);
        match self
            .gate
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, admit)
        {
            Ok(_) => Ok(Slot(())),
            Err(gate) if gate & CLOSED != 0 => Err((RejectReason::ShutDown, depth(gate))),
            Err(gate) => Err((RejectReason::Full, depth(gate))),
        }
    }

    /// Admits an entry that is part of work already accepted. Fails only if no worker is left.
    pub(in crate::forkjoin) fn admit_continuation(&self) -> Option<Slot> {
        let admit = |gate| (gate & TERMINATED == 0).then_some(gate + QUEUED);
        self.gate
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, admit)
            .ok()
            .map(|_| Slot(()))
    }

    /// Blocks until [`admit`](Self::admit) might not say that the queue is full, or until `deadline`.
    pub(in crate::forkjoin) fn wait_for_room(&self, capacity: usize, deadline: Deadline) {
        self.blocked.fetch_add(1, Ordering::Relaxed);
        // Pairs with the fence in `tell_blocked`: we see the room, or its maker sees us.
        fence(Ordering::SeqCst);
        let has_room = |(): &mut ()| self.is_closed() || self.depth() < capacity;
        drop(
            self.room
                .wait_until(self.room_lock.lock(), deadline, has_room),
        );
        self.blocked.fetch_sub(1, Ordering::Relaxed);
    }

    fn tell_blocked(&self, notify: fn(&Condvar)) {
        fence(Ordering::SeqCst);
        if self.blocked.load(Ordering::Relaxed) > 0 {
            drop(self.room_lock.lock());
            notify(&self.room);
        }
    }

    fn queue(&self, queue: Queue) -> Option<&Fifo<QueuedTask>> {
        match queue {
            Queue::Normal => Some(&self.normal),
            Queue::Urgent => Some(&self.urgent),
            Queue::Worker(index) => self.by_worker.get(index),
        }
    }

    pub(in crate::forkjoin) fn push(&self, Slot(()): Slot, entry: QueuedTask, queue: Queue) {
        self.queue(queue).unwrap_or(&self.normal).push(entry);
    }

    /// The caller is counted as running, so this never terminates the pool.
    pub(in crate::forkjoin) fn pop(&self, queue: Queue) -> Option<QueuedTask> {
        let entry = self.queue(queue)?.pop()?;
        self.gate.fetch_sub(QUEUED, Ordering::AcqRel);
        self.tell_blocked(Condvar::notify_one);
        Some(entry)
    }

    /// Notes that an entry may have been claimed where it lies. Returns true if it is time to purge.
    pub(in crate::forkjoin) fn note_stale(&self) -> bool {
        let depth = self.depth();
        depth > 0 && (self.stale.fetch_add(1, Ordering::Relaxed) + 1) * PURGE_RATIO > depth
    }

    /// Frees the entries that have been claimed. The caller is counted as running, and treats this
    /// as a push.
    pub(in crate::forkjoin) fn purge(&self) {
        self.stale.store(0, Ordering::Relaxed);
        let mut removed = Vec::new();
        for queue in [&self.urgent, &self.normal] {
            queue.purge(QueuedTask::is_stale, &mut removed);
        }
        (self.gate).fetch_sub(QUEUED * removed.len() as u64, Ordering::AcqRel);
        self.tell_blocked(Condvar::notify_all);
    }

    /// Counts the caller as running.
    pub(in crate::forkjoin) fn start_running(&self) -> Life {
        match self.gate.fetch_add(RUNNING, Ordering::AcqRel) & (CLOSED | TERMINATED) {
            0 => Life::Open,
            CLOSED => Life::Draining,
            _ => Life::Terminated,
        }
    }

    /// Returns true if this terminated the pool.
    #[must_use]
    pub(in crate::forkjoin) fn stop_running(&self) -> bool {
        self.gate.fetch_sub(RUNNING, Ordering::AcqRel) == CLOSED | RUNNING && self.terminate()
    }

    /// Returns true if this terminated the pool.
    #[must_use]
    pub(in crate::forkjoin) fn close(&self) -> bool {
        self.gate.fetch_or(CLOSED, Ordering::AcqRel);
        self.tell_blocked(Condvar::notify_all);
        self.terminate()
    }

    /// If it fails because a thread has just started running, that thread will try in its turn.
    fn terminate(&self) -> bool {
        let ended = self.gate.compare_exchange(
            CLOSED,
            CLOSED | TERMINATED,
            Ordering::AcqRel,
            Ordering::Acquire,
        );
        ended
            .inspect(|_| self.terminated.store(true, Ordering::Release))
            .is_ok()
    }
}
