//! The threads that a pool starts: its workers, and the spares that it keeps on call.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use super::injector::ActiveCount;
use super::permits::Permit;
use crate::forkjoin::base::Config;
use crate::forkjoin::job::QueuedTaskRef;
use crate::sync::{Condvar, Deadline, Mutex};
use crate::thread::JoinHandle;

/// What a spare thread is called for.
pub(crate) enum Assignment {
    /// To search on the permit with this index, whose worker is blocked.
    StandIn(usize),
    /// To run urgent tasks. One thread at a time does.
    Urgent,
    /// To run one task that the pool has [stalled](super::stall) on. `max_spares` does not count
    /// these: each waiting thread has one at most.
    Stalled(StalledTask),
}

/// Its waiter has taken the permit, and has counted the spare as active.
pub(crate) struct StalledTask {
    pub(super) task: QueuedTaskRef,
    pub(super) permit: Permit,
    pub(super) active: ActiveCount,
    /// How many such tasks wait for one another, down to this one.
    pub(super) depth: usize,
}

/// An [`Assignment`] without its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AssignmentKind {
    StandIn,
    Urgent,
    Stalled,
}

impl Assignment {
    pub(crate) fn kind(&self) -> AssignmentKind {
        match self {
            Self::StandIn(_) => AssignmentKind::StandIn,
            Self::Urgent => AssignmentKind::Urgent,
            Self::Stalled(..) => AssignmentKind::Stalled,
        }
    }
}

pub(crate) struct Threads {
    workers: usize,
    max_stand_ins: usize,
    state: Mutex<ThreadsState>,
    assigned: Condvar,
}

#[derive(Default)]
struct ThreadsState {
    /// By index. Workers come first, and a spare takes the lowest index that is free.
    handles: BTreeMap<usize, JoinHandle<()>>,
    /// The last spare to exit before the pool's end. The next one to do so joins it.
    retired: Option<JoinHandle<()>>,
    stand_ins: usize,
    has_urgent_thread: bool,
    /// The spares that wait for an assignment. Never fewer than `assignments`.
    on_call: usize,
    assignments: VecDeque<Assignment>,
    is_dismissed: bool,
}

impl Threads {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            workers: config.threads,
            max_stand_ins: config.max_spares,
            state: Mutex::default(),
            assigned: Condvar::default(),
        }
    }

    pub(super) fn add_worker(
        &self,
        index: usize,
        start: impl FnOnce() -> io::Result<JoinHandle<()>>,
    ) -> io::Result<()> {
        self.state.lock().handles.insert(index, start()?);
        Ok(())
    }

    /// Gives `assignment` to a spare on call, or has `start` start one with the index that it is given.
    /// Returns false at the limit, or if no thread can be started.
    pub(super) fn assign(
        &self,
        assignment: Assignment,
        start: impl FnOnce(usize, Assignment) -> io::Result<JoinHandle<()>>,
    ) -> bool {
        let (mut state, kind) = (self.state.lock(), assignment.kind());
        match kind {
            AssignmentKind::Urgent if state.has_urgent_thread => return true,
            AssignmentKind::StandIn if state.stand_ins >= self.max_stand_ins => return false,
            _ => {}
        }
        if state.on_call > state.assignments.len() {
            state.assignments.push_back(assignment);
            self.assigned.notify_one();
        } else if !state.is_dismissed
            && let Some(index) = (self.workers..).find(|index| !state.handles.contains_key(index))
            && let Ok(handle) = start(index, assignment)
        {
            state.handles.insert(index, handle);
        } else {
            return false;
        }
        state.stand_ins += usize::from(kind == AssignmentKind::StandIn);
        state.has_urgent_thread |= kind == AssignmentKind::Urgent;
        true
    }

    /// Notes that a spare has finished. Returns true if it is now on call, and false if it should exit.
    pub(super) fn finish(&self, kind: AssignmentKind) -> bool {
        let mut state = self.state.lock();
        state.stand_ins -= usize::from(kind == AssignmentKind::StandIn);
        state.has_urgent_thread &= kind != AssignmentKind::Urgent;
        // A few stay for good, because exiting after a timeout would mean waking an idle pool.
        let stays = state.on_call <= self.workers;
        state.on_call += usize::from(stays);
        stays
    }

    /// Blocks a spare that is on call until it has an assignment, or the pool has terminated.
    pub(super) fn await_assignment(&self) -> Option<Assignment> {
        let is_called =
            |state: &mut ThreadsState| state.is_dismissed || !state.assignments.is_empty();
        let mut state = (self.assigned).wait_until(self.state.lock(), Deadline::Never, is_called);
        state.on_call -= 1;
        state.assignments.pop_front()
    }

    /// Whether a spare is on call, and may stand in.
    pub(super) fn has_free_stand_in(&self) -> bool {
        let state = self.state.lock();
        state.on_call > state.assignments.len() && state.stand_ins < self.max_stand_ins
    }

    /// Lets the spares on call exit, once the pool has terminated.
    pub(super) fn dismiss(&self) {
        self.state.lock().is_dismissed = true;
        self.assigned.notify_all();
    }

    /// For a thread that is about to exit. Before the pool's end, it frees its index and joins the
    /// previous thread to do so, so that handles do not pile up.
    pub(super) fn retire(&self, index: usize) {
        let mut state = self.state.lock();
        if !state.is_dismissed
            && let Some(own) = state.handles.remove(&index)
        {
            let previous = state.retired.replace(own);
            drop(state);
            previous.into_iter().for_each(join);
        }
    }

    /// Every thread has finished its work and its exit hook.
    pub(super) fn join_all(&self) {
        let mut state = self.state.lock();
        let (handles, retired) = (std::mem::take(&mut state.handles), state.retired.take());
        drop(state);
        handles.into_values().chain(retired).for_each(join);
    }
}

fn join(thread: JoinHandle<()>) {
    (thread.join()).expect("user code cannot unwind a pool's thread");
}

/// Counts the threads of a pool that have yet to finish their exit hooks, whoever started them.
#[derive(Default)]
pub(crate) struct LiveThreads {
    count: Mutex<usize>,
    all_gone: Condvar,
}

impl LiveThreads {
    pub(super) fn add(&self, threads: usize) {
        *self.count.lock() += threads;
    }

    pub(super) fn remove_one(&self) {
        let mut count = self.count.lock();
        *count -= 1;
        if *count == 0 {
            self.all_gone.notify_all();
        }
    }

    /// Returns false if `deadline` comes first.
    pub(super) fn await_none(&self, deadline: Deadline) -> bool {
        *(self.all_gone).wait_until(self.count.lock(), deadline, |count| *count == 0) == 0
    }

    pub(super) fn is_none(&self) -> bool {
        *self.count.lock() == 0
    }
}
