//! The queues for tasks from outside, and the gate that decides admission and termination.
//!
//! The gate is one word. It counts the queued tasks and the *active* threads, which are those that are
//! running the pool's work or are blocked inside it, and it holds the `CLOSED` and `TERMINATED` flags.
//! A task is counted before it is pushed and uncounted by an active thread, and a thread's own queues
//! are empty whenever it is not active. So once the word is exactly `CLOSED`, no work exists and none
//! can arrive, and whoever brings it there terminates the pool.

use crossbeam_utils::CachePadded;

use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::queue::Fifo;
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
use crate::sync::{Condvar, Deadline, Mutex};
use crate::task::RejectReason;

const CLOSED: u64 = 1;
const TERMINATED: u64 = 1 << 1;
const ACTIVE: u64 = 1 << 2;
const QUEUED: u64 = 1 << 24;

/// The queues are purged once one task in this many may be stale. That bounds both the capacity that
/// stale tasks take up and the work of removing each.
const PURGE_RATIO: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Normal,
    Urgent,
}

/// What counts against the queue's capacity.
#[derive(Clone, Copy)]
pub(crate) enum CapacityRule {
    /// For a submitter that would wait for room. Jobs that have lent their permits do not count, since
    /// they may be waiting for that submitter.
    Queued,
    /// For a submitter that sheds load.
    QueuedOrLent,
}

/// The right to push one task, which the gate has counted already.
#[must_use]
pub(crate) struct Admission(());

/// One count of an active thread, on its way from one thread to another.
#[must_use]
pub(crate) struct ActiveCount(pub(super) ());

pub(crate) struct Injector {
    normal: Fifo<QueuedTask>,
    urgent: Fifo<QueuedTask>,
    gate: CachePadded<AtomicU64>,
    /// How many jobs have lent their permits.
    lent: CachePadded<AtomicUsize>,
    /// At least as many as the tasks that were claimed in place since the last purge.
    stale: CachePadded<AtomicUsize>,
    /// Follows the gate's flag, on a line that searchers can poll without slowing submitters down.
    is_terminated: AtomicBool,
    /// How many threads wait for room. While it is zero, a pop need not take `room_lock`.
    blocked: AtomicUsize,
    room_lock: Mutex<()>,
    room: Condvar,
}

fn depth(gate: u64) -> usize {
    (gate / QUEUED) as usize
}

impl Injector {
    pub(super) fn new() -> Self {
        Self {
            normal: Fifo::new(),
            urgent: Fifo::new(),
            gate: CachePadded::default(),
            lent: CachePadded::default(),
            stale: CachePadded::default(),
            is_terminated: AtomicBool::new(false),
            blocked: AtomicUsize::new(0),
            room_lock: Mutex::new(()),
            room: Condvar::default(),
        }
    }

    fn gate(&self) -> u64 {
        self.gate.load(Ordering::Acquire)
    }

    /// How many tasks are queued.
    pub(crate) fn depth(&self) -> usize {
        depth(self.gate())
    }

    pub(super) fn active_threads(&self) -> usize {
        (self.gate() % QUEUED / ACTIVE) as usize
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.gate() & CLOSED != 0
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.is_terminated.load(Ordering::Acquire)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.normal.is_empty() && self.urgent.is_empty()
    }

    pub(super) fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    /// Counts a job that is about to lend its permit.
    pub(crate) fn note_lent(&self) {
        self.lent.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn note_resumed(&self) {
        self.lent.fetch_sub(1, Ordering::Relaxed);
    }

    /// Admits a task from outside if what `rule` counts is below `capacity`. A refusal comes with the depth.
    pub(crate) fn admit(
        &self,
        capacity: usize,
        rule: CapacityRule,
    ) -> Result<Admission, (RejectReason, usize)> {
        // Read after the gate. A spare pops only once the job that it stands in for is counted here,
        // so we never see the shorter queue without the lent permit.
        let lent = || match rule {
            CapacityRule::QueuedOrLent if capacity < usize::MAX => {
                self.lent.load(Ordering::Relaxed)
            }
            _ => 0,
        };
        let admit =
            |gate| (gate & CLOSED == 0 && depth(gate) + lent() < capacity).then_some(gate + QUEUED);
        match (self.gate).fetch_update(Ordering::AcqRel, Ordering::Acquire, admit) {
            Ok(_) => Ok(Admission(())),
            Err(gate) if gate & CLOSED != 0 => Err((RejectReason::ShutDown, depth(gate))),
            Err(gate) => Err((RejectReason::Full, depth(gate))),
        }
    }

    /// Admits a task that is part of work already accepted. Fails only if the pool has terminated.
    pub(crate) fn admit_continuation(&self) -> Option<Admission> {
        let admit = |gate| (gate & TERMINATED == 0).then_some(gate + QUEUED);
        let before = (self.gate).fetch_update(Ordering::AcqRel, Ordering::Acquire, admit);
        before.ok().map(|_| Admission(()))
    }

    /// Blocks until [`admit`](Self::admit) might not say that the queue is full, or until `deadline`.
    pub(crate) fn wait_for_room(&self, capacity: usize, deadline: Deadline) {
        self.blocked.fetch_add(1, Ordering::Relaxed);
        // Pairs with the fence in `notify_blocked`: we see the room, or whoever made it sees us.
        fence(Ordering::SeqCst);
        let has_room = |(): &mut ()| self.is_closed() || self.depth() < capacity;
        drop((self.room).wait_until(self.room_lock.lock(), deadline, has_room));
        self.blocked.fetch_sub(1, Ordering::Relaxed);
    }

    fn notify_blocked(&self, notify: fn(&Condvar)) {
        fence(Ordering::SeqCst);
        if self.blocked.load(Ordering::Relaxed) > 0 {
            drop(self.room_lock.lock());
            notify(&self.room);
        }
    }

    fn queue(&self, priority: Priority) -> &Fifo<QueuedTask> {
        match priority {
            Priority::Normal => &self.normal,
            Priority::Urgent => &self.urgent,
        }
    }

    pub(super) fn push(&self, Admission(()): Admission, task: QueuedTask, priority: Priority) {
        self.queue(priority).push(task);
    }

    /// The caller is active, so this never terminates the pool.
    pub(crate) fn pop(&self, priority: Priority) -> Option<QueuedTask> {
        self.pop_from(self.queue(priority))
    }

    /// Like [`pop`](Self::pop), for any queue whose tasks the gate has admitted.
    pub(super) fn pop_from(&self, queue: &Fifo<QueuedTask>) -> Option<QueuedTask> {
        let task = queue.pop()?;
        self.gate.fetch_sub(QUEUED, Ordering::AcqRel);
        self.notify_blocked(Condvar::notify_one);
        Some(task)
    }

    /// Notes that a queued task may have been claimed in place. Returns true if it is time to purge.
    pub(super) fn note_stale(&self) -> bool {
        let depth = self.depth();
        depth > 0 && (self.stale.fetch_add(1, Ordering::Relaxed) + 1) * PURGE_RATIO > depth
    }

    /// Frees the tasks that have been claimed. The caller is active, and treats this as a push.
    pub(super) fn purge(&self) {
        self.stale.store(0, Ordering::Relaxed);
        let mut removed = Vec::new();
        for queue in [&self.urgent, &self.normal] {
            queue.purge(QueuedTask::is_stale, &mut removed);
        }
        (self.gate).fetch_sub(QUEUED * removed.len() as u64, Ordering::AcqRel);
        self.notify_blocked(Condvar::notify_all);
    }

    /// Counts the caller as active. Returns false if the pool had terminated.
    pub(super) fn activate(&self) -> bool {
        self.gate.fetch_add(ACTIVE, Ordering::AcqRel) & TERMINATED == 0
    }

    /// Returns true if this terminated the pool.
    #[must_use]
    pub(super) fn deactivate(&self) -> bool {
        self.gate.fetch_sub(ACTIVE, Ordering::AcqRel) == CLOSED | ACTIVE && self.terminate()
    }

    /// Returns true if this terminated the pool.
    #[must_use]
    pub(super) fn close(&self) -> bool {
        self.gate.fetch_or(CLOSED, Ordering::AcqRel);
        self.notify_blocked(Condvar::notify_all);
        self.terminate()
    }

    /// If this fails because a thread has just become active, that thread will try in its turn.
    fn terminate(&self) -> bool {
        let (closed, terminated) = (CLOSED, CLOSED | TERMINATED);
        (self.gate)
            .compare_exchange(closed, terminated, Ordering::AcqRel, Ordering::Acquire)
            .inspect(|_| self.is_terminated.store(true, Ordering::Release))
            .is_ok()
    }
}
