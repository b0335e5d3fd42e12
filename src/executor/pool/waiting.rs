//! What a pool does when somebody waits for one of its tasks.
//!
//! A caller from outside only sleeps. One of the pool's own tasks, or work that it forked, would
//! keep a worker from the very task that it waits for. So while that task is queued, it is run in
//! the waiter's *place*, along with those before it in its key's lane, and nothing else. A worker
//! that waits for one task runs it itself. Other waiters lend the place to a [spare](super::spare).
//!
//! A place runs one task at a time. A waiter that can do nothing yet enters the pool's
//! [`Stalls`](super::stalls::Stalls), and is woken to look again:
//!
//! | When | By |
//! |---|---|
//! | the turn of its key comes free | [`State::offer_turn`] |
//! | its periodic task is rearmed | the worker that ran it |
//! | its place comes back | the spare |
//! | the task that forked it begins to wait | that task's worker |
//! | its task is taken away | `shutdown_now` |

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::caller::{Caller, Labelled};
use super::running::Work;
use super::stalls::{Cause, Signal, Stall};
use super::state::State;
use super::{Locked, Pool, PoolRef};
use crate::executor::queue::{Address, Key, Standing, WorkerId};
use crate::executor::timers::TimerId;
use crate::stack;
use crate::sync::Deadline;
use crate::task::RejectReason;

/// How soon to look again at something that should happen by itself, but may not, and would tell
/// nobody.
pub(super) const RECHECK: Duration = Duration::from_millis(1);

impl PoolRef {
    /// The running code, if it is part of one of this pool's tasks.
    ///
    /// Panics in a child of `fork()`, where no wait could end.
    #[inline]
    pub fn insider(&self) -> Option<Insider> {
        assert!(self.has_threads(), "{}", RejectReason::Forked);
        let (pool, caller) = self.caller()?;
        Some(Insider { pool, caller })
    }

    /// On a worker, panics if there is no stack left to wait for another task on.
    ///
    /// Called before a task is accepted. If only the wait panicked, the task would stay queued, and
    /// a runaway recursion would start again from there.
    #[inline]
    pub fn check_stack(&self) {
        if self.id.owns_thread() {
            stack::check();
        }
    }

    /// Sleeps once, whoever the caller is. `is_over` is as for [`Insider::wait_for`].
    pub fn sleep(&self, is_over: impl FnOnce(Waker) -> bool) {
        match self.insider() {
            Some(insider) => insider.sleep(Deadline::Never, is_over),
            None => Signal::new().block(Deadline::Never, is_over),
        }
    }
}

/// One of a pool's tasks, or work that it forked, about to wait for others.
pub(in crate::executor) struct Insider {
    pool: Arc<Pool>,
    caller: Caller,
}

/// Who should run a queued task that an [`Insider`] waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::executor) enum Runner {
    /// The waiter, if it is on a worker. For a wait that nothing but this task can end.
    Waiter,
    /// A spare, so that the waiter is free to see another task end first.
    Spare,
}

/// What came of [`Insider::wait_for`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::executor) enum Awaited {
    /// Something has happened, so the wait may be over.
    Progress,
    /// The task has started, or has left the pool.
    Gone,
    /// It has started, or else `shutdown_now` has taken it, and no worker will ever run it.
    Stopped,
}

/// What a waiter can do about its task now.
enum Prospect {
    Run,
    SleepUntil(Deadline),
    Over(Awaited),
    BehindOwnKey,
}

impl Insider {
    /// Takes one step towards the end of the task in `berth`: runs a task, lends the place, or
    /// sleeps. `is_over` is asked before a sleep, and if it says no, must keep the waker to end it.
    pub fn wait_for(
        &self,
        berth: Berth,
        runner: Runner,
        is_over: impl FnOnce(Waker) -> bool,
    ) -> Awaited {
        if self.caller.forked_by.is_some() {
            return self.step(berth, Runner::Spare, is_over);
        }
        stack::with_room(|| self.step(berth, runner, is_over))
    }

    /// Sleeps, and counts as blocked meanwhile. `is_over` is as for [`wait_for`](Self::wait_for).
    pub fn sleep(&self, deadline: Deadline, is_over: impl FnOnce(Waker) -> bool) {
        (self.pool).stall(
            self.pool.lock(),
            self.caller,
            Cause::Other,
            deadline,
            is_over,
        );
    }

    fn step(&self, berth: Berth, runner: Runner, is_over: impl FnOnce(Waker) -> bool) -> Awaited {
        let Self { pool, caller } = self;
        let mut state = pool.lock();
        let deadline = match state.prospect(*caller, berth) {
            Prospect::Over(awaited) => return awaited,
            Prospect::BehindOwnKey => {
                drop(state);
                panic!("a task cannot wait for a later one of its own key")
            }
            Prospect::SleepUntil(deadline) => deadline,
            Prospect::Run if runner == Runner::Waiter => return self.run_here(state, berth),
            // It is about to start, unless something more urgent comes first.
            Prospect::Run if state.has_worker_for_each_task() => Deadline::after(RECHECK),
            Prospect::Run => match pool.find_spare(&mut state) {
                Some(spare) => {
                    if let Some(work) = state.take_for(berth, spare) {
                        state.crew.lend(caller.worker, spare, work);
                    }
                    return Awaited::Progress;
                }
                None if caller.forked_by.is_none() => return self.run_here(state, berth),
                None => Deadline::after(RECHECK),
            },
        };
        pool.stall(state, *caller, berth.cause(), deadline, is_over);
        Awaited::Progress
    }

    /// Runs a task inside the one that waits for it, but not under that one's cancellation.
    fn run_here(&self, mut state: Locked<'_>, berth: Berth) -> Awaited {
        let Self { pool, caller } = self;
        if let Some(work) = state.take_for(berth, caller.worker) {
            // Before the release, so that forked work cannot lend the same place.
            let label = Labelled::new(pool, caller.worker);
            drop(state);
            let completed = || pool.count(|counts| &mut counts.completed);
            label.run(|stop| drop(pool.perform(work, stop, completed, Pool::lock)));
        }
        Awaited::Progress
    }
}

impl Pool {
    /// Releases the lock, and sleeps until `deadline` or a wake-up.
    pub(super) fn stall(
        &self,
        mut state: Locked<'_>,
        caller: Caller,
        cause: Cause,
        deadline: Deadline,
        is_over: impl FnOnce(Waker) -> bool,
    ) {
        let signal = Signal::new();
        let id = state.stalls.enter(Stall {
            caller,
            cause,
            signal: Arc::clone(&signal),
        });
        drop(state);
        signal.block(deadline, is_over);
        let mut state = self.lock();
        state.stalls.leave(id);
        if let Cause::Lane(key, _) = cause {
            // This waiter may have been offered the turn, and have no more use for it.
            state.offer_turn(key);
        }
    }
}

impl State {
    fn prospect(&self, caller: Caller, berth: Berth) -> Prospect {
        let until_woken = Prospect::SleepUntil(Deadline::Never);
        if !self.crew.is_held_up_by(caller) {
            return until_woken;
        }
        match berth {
            Berth::Outside => return Prospect::Over(Awaited::Gone),
            _ if self.is_stopped => return Prospect::Over(Awaited::Stopped),
            Berth::Queue(address) => match self.queue.standing(address) {
                None => return Prospect::Over(Awaited::Gone),
                Some(Standing::Behind(runner)) => {
                    let is_own = runner == caller.worker && !caller.may_be_detached;
                    return if is_own {
                        Prospect::BehindOwnKey
                    } else {
                        until_woken
                    };
                }
                Some(Standing::Ready) => {}
            },
            Berth::Timer(timer) => match self.timers.due(timer) {
                None => return until_woken,
                Some(due) if !due.has_passed() => return Prospect::SleepUntil(due),
                Some(_) => {}
            },
        }
        if self.crew.has_lent(caller.worker) {
            until_woken
        } else {
            Prospect::Run
        }
    }

    fn has_worker_for_each_task(&mut self) -> bool {
        self.queue.recount();
        self.queue.ready_at_most().max(1) <= self.crew.idle()
    }

    fn take_for(&mut self, berth: Berth, worker: WorkerId) -> Option<Work> {
        match berth {
            Berth::Queue(address) => self.queue.take_for(address, worker).map(Work::from),
            Berth::Timer(timer) => self.timers.fire(timer).map(Work::from),
            Berth::Outside => None,
        }
    }

    /// If the turn of `key` is free, wakes the first waiter in its lane that has a place to run it in.
    #[inline]
    pub(super) fn offer_turn(&self, key: Key) {
        if self.stalls.len() > 0 && self.queue.runner_of(key).is_none() {
            let (first, last) = (Cause::Lane(key, 0), Cause::Lane(key, u64::MAX));
            let mut waiters = self.stalls.between(first, last);
            let able = waiters.find(|stall| self.crew.has_place_for(stall.caller));
            able.into_iter().for_each(Stall::wake);
        }
    }
}

/// Where a task waits until it starts.
#[derive(Clone, Copy)]
pub(in crate::executor) enum Berth {
    Queue(Address),
    Timer(TimerId),
    /// The task overflowed, and the pool does not hold it.
    Outside,
}

impl Berth {
    fn cause(self) -> Cause {
        match self {
            Self::Queue(address) => {
                (address.key()).map_or(Cause::Other, |key| Cause::Lane(key, address.id))
            }
            Self::Timer(timer) => Cause::Timer(timer.serial),
            Self::Outside => Cause::Other,
        }
    }
}
