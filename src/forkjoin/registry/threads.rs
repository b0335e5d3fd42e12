//! A pool's threads: starting them, keeping spare ones on call, and seeing them out.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::io;

use crate::forkjoin::base::directory::PoolId;
use crate::forkjoin::registry::injector::Queue;
use crate::forkjoin::registry::permits::Tenure;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::execute::Awaitable;
use crate::forkjoin::worker::main_loop as worker;
use crate::panic::abort_on_unwind;
use crate::sync::{Condvar, Deadline, Mutex, const_thread_local};
use crate::thread::JoinHandle;

const_thread_local! {
    static STARTED_BY: Cell<Option<PoolId>> = Cell::new(None);
}

/// What a spare thread is called for.
pub(in crate::forkjoin) enum Assignment {
    /// To search in a place whose worker is blocked.
    Place(usize),
    /// To run urgent jobs. One thread at a time does.
    Urgent,
    /// To run one job that its waiter needs, in a [stalled](crate::forkjoin::registry::stall) place. The waiter has
    /// taken the place, and counted the spare as running. It needs no limit: there is one at most for
    /// each waiting thread.
    Awaited(Awaitable, usize, Tenure),
}

/// What a spare has finished.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) enum Served {
    Place,
    Urgent,
    Awaited,
}

#[derive(Default)]
pub(in crate::forkjoin) struct Threads {
    roster: Mutex<Roster>,
    called: Condvar,
    all_gone: Condvar,
}

#[derive(Default)]
struct Roster {
    /// By index. Workers come first, and spares take the lowest that is free.
    threads: BTreeMap<usize, JoinHandle<()>>,
    /// The last spare to retire early. The next one to do so joins it.
    retired: Option<JoinHandle<()>>,
    /// The threads that have not finished their exit hook.
    alive: usize,
    /// The spares that are assigned to a place.
    standing_in: usize,
    /// The spares that wait for an assignment. Never fewer than `assignments`.
    on_call: usize,
    assignments: VecDeque<Assignment>,
    urgent_assigned: bool,
    dismissed: bool,
}

impl Threads {
    pub(in crate::forkjoin) fn start_worker(
        &self,
        scheduler: &Registry,
        index: usize,
    ) -> io::Result<()> {
        Self::start(
            &mut self.roster.lock(),
            scheduler,
            index,
            move |scheduler| worker::run_worker(scheduler, index),
        )
    }

    fn start(
        roster: &mut Roster,
        scheduler: &Registry,
        index: usize,
        run: impl FnOnce(&Registry) + Send + 'static,
    ) -> io::Result<()> {
        let shared = scheduler
            .this
            .upgrade()
            .expect("the caller has a reference");
        let thread = scheduler.config.thread.spawn(index, move || {
            STARTED_BY.with(|pool| pool.set(Some(shared.id)));
            // A thread that died would leave its waiters to hang, or their frames to dangle.
            abort_on_unwind(|| run(&shared));
            shared.crew.sign_off(index);
        })?;
        roster.threads.insert(index, thread);
        roster.alive += 1;
        Ok(())
    }

    /// Gives `assignment` to a spare. Returns false at the limit, or if no thread can be started.
    pub(in crate::forkjoin) fn assign(&self, scheduler: &Registry, assignment: Assignment) -> bool {
        let mut roster = self.roster.lock();
        let urgent = matches!(assignment, Assignment::Urgent);
        let stands_in = matches!(assignment, Assignment::Place(_));
        if urgent && roster.urgent_assigned {
            return true;
        }
        if stands_in && roster.standing_in >= scheduler.config.max_spares {
            return false;
        }
        if roster.on_call > roster.assignments.len() {
            roster.assignments.push_back(assignment);
            self.called.notify_one();
        } else {
            if roster.dismissed {
                return false;
            }
            let mut index = scheduler.config.threads;
            while roster.threads.contains_key(&index) {
                index += 1;
            }
            let run = move |scheduler: &Registry| worker::run_spare(scheduler, index, assignment);
            if Self::start(&mut roster, scheduler, index, run).is_err() {
                return false;
            }
        }
        roster.standing_in += usize::from(stands_in);
        roster.urgent_assigned |= urgent;
        true
    }

    /// A spare has finished `done`. Blocks until it has something else to do, or should retire.
    pub(in crate::forkjoin) fn report_back(
        &self,
        scheduler: &Registry,
        done: Served,
    ) -> Option<Assignment> {
        let mut roster = self.roster.lock();
        match done {
            Served::Place => roster.standing_in -= 1,
            Served::Urgent => roster.urgent_assigned = false,
            Served::Awaited => {}
        }
        // Those that stay do so without a timeout, which would wake an idle pool.
        let stay = roster.on_call <= scheduler.config.threads;
        roster.on_call += usize::from(stay);
        drop(roster);

        // A call may have been turned down while we were still counted as busy.
        if scheduler.injector.has(Queue::Urgent) {
            self.assign(scheduler, Assignment::Urgent);
        }
        scheduler.ensure_searcher(None);
        if !stay {
            return None;
        }
        let called = |roster: &mut Roster| roster.dismissed || !roster.assignments.is_empty();
        let mut roster = self
            .called
            .wait_until(self.roster.lock(), Deadline::Never, called);
        roster.on_call -= 1;
        roster.assignments.pop_front()
    }

    /// Whether a spare has come free since a call for one was turned down at the limit.
    pub(in crate::forkjoin) fn has_spare_on_call(&self, scheduler: &Registry) -> bool {
        let roster = self.roster.lock();
        roster.on_call > roster.assignments.len()
            && roster.standing_in < scheduler.config.max_spares
    }

    /// The pool has terminated.
    pub(in crate::forkjoin) fn dismiss(&self) {
        self.roster.lock().dismissed = true;
        self.called.notify_all();
    }

    /// Counts workers whose threads somebody else starts. Each must sign off.
    pub(in crate::forkjoin) fn expect_arrivals(&self, workers: usize) {
        self.roster.lock().alive += workers;
    }

    pub(in crate::forkjoin) fn sign_off(&self, index: usize) {
        let mut roster = self.roster.lock();
        if !roster.dismissed
            && let Some(own) = roster.threads.remove(&index)
        {
            let predecessor = roster.retired.replace(own);
            drop(roster);
            predecessor.into_iter().for_each(join);
            roster = self.roster.lock();
        }
        roster.alive -= 1;
        if roster.alive == 0 {
            self.all_gone.notify_all();
        }
    }

    pub(in crate::forkjoin) fn is_gone(&self) -> bool {
        self.roster.lock().alive == 0
    }

    /// Waits until every thread has exited, and returns false if `deadline` comes first.
    pub(in crate::forkjoin) fn join_all(&self, deadline: Deadline) -> bool {
        let mut roster = self
            .all_gone
            .wait_until(self.roster.lock(), deadline, |roster| roster.alive == 0);
        if roster.alive > 0 {
            return false;
        }
        let (threads, retired) = (std::mem::take(&mut roster.threads), roster.retired.take());
        drop(roster);
        threads.into_values().chain(retired).for_each(join);
        true
    }
}

/// Whether `scheduler` started the calling thread. That outlasts the thread's cx, and so covers
/// its thread-locals' destructors, which must not wait for the crew that waits for them.
pub(in crate::forkjoin) fn is_on_own_thread(scheduler: &Registry) -> bool {
    STARTED_BY.with(Cell::get) == Some(scheduler.id)
}

fn join(thread: JoinHandle<()>) {
    thread
        .join()
        .expect("user code cannot unwind a pool's thread");
}
