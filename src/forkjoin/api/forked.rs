//! Joining a fork, in any order.
//!
//! A fork that is still in the joiner's lane is taken out, wherever it lies, and becomes a plain
//! call. Any other is claimed in place, which leaves a stale job behind, or else waited for.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use crate::forkjoin::api::scope::Scope;
use crate::forkjoin::base::directory::PoolId;
use crate::forkjoin::enter::call as entry;
use crate::forkjoin::enter::external_wait as standby;
use crate::forkjoin::enter::global;
use crate::forkjoin::queue::the_deque::Position;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::Job;
use crate::stack;
use crate::task::{self, Ran, RawHandle, TaskRef};

/// What a fork was made in.
#[derive(Clone, Copy)]
pub(in crate::forkjoin) enum Home<'a> {
    Pool(PoolId),
    Scope(&'a Scope<'static>),
}

/// A forked [`RecursiveTask`](crate::RecursiveTask).
///
/// If it is dropped, the task still runs. A panic then leaves the task's scope if it has one, and
/// otherwise goes to the pool's panic handler.
#[must_use = "a fork is usually joined"]
pub struct Forked<'a, T> {
    handle: RawHandle<T>,
    /// In the lane that it was pushed on.
    position: Position,
    home: Home<'a>,
}

impl<'a, T> Forked<'a, T> {
    #[inline]
    pub(in crate::forkjoin) fn new(
        handle: RawHandle<T>,
        position: Position,
        home: Home<'a>,
    ) -> Self {
        Self {
            handle,
            position,
            home,
        }
    }

    /// Returns the task's result, running it here if no other thread has started it.
    ///
    /// Otherwise this helps with what the task forked, and lends the thread's place if there is
    /// nothing to help with. Forks may be joined in any order, even on a pool of one thread.
    ///
    /// # Panics
    ///
    /// If the task panicked.
    #[inline]
    pub fn join(self) -> T {
        let pool = match self.home {
            Home::Pool(pool) => pool,
            Home::Scope(scope) => scope.shared().scheduler().id,
        };
        WorkerContext::with_current(
            #[inline(always)]
            |cx| match cx {
                Some(cx) if cx.scheduler.id == pool => stack::with_room(
                    #[inline(always)]
                    || self.join_in(cx),
                ),
                _ => Self::join_from_outside(self.handle, self.home),
            },
        )
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.handle.task().has_ended()
    }

    #[inline(always)]
    fn join_in(self, cx: &WorkerContext<'_>) -> T {
        let Self {
            handle,
            position,
            home,
        } = self;
        let id = handle.task().id();
        let is_ours =
            |job: &Job| matches!(job, Job::Forked { ticket, .. } if ticket.task().id() == id);
        let job = cx.activation().lane.jobs.take_if(position, is_ours);
        let Some(Job::Forked { ticket, credit }) = job else {
            cx.pushed();
            return Self::join_in_place(cx, handle);
        };
        cx.pushed();
        if let (Home::Scope(scope), Some(credit)) = (home, credit) {
            scope.redeem(cx, credit);
        }
        match handle.run_if_sole(ticket) {
            Ok(value) => value,
            Err((handle, _ticket)) => Self::join_in_place(cx, handle),
        }
    }

    #[cold]
    fn join_in_place(cx: &WorkerContext<'_>, handle: RawHandle<T>) -> T {
        run_or_wait(cx, handle.task());
        standby::result_of(handle)
    }

    #[cold]
    fn join_from_outside(handle: RawHandle<T>, home: Home<'_>) -> T {
        let scheduler = match home {
            Home::Scope(scope) => Some(scope.shared().scheduler()),
            Home::Pool(pool) => global::started().filter(|global| global.id == pool),
        };
        if handle.task().has_ended() {
            return standby::result_of(handle);
        }
        if let Some(scheduler) = scheduler.filter(|scheduler| entry::may_run_here(scheduler)) {
            return entry::beside(scheduler, |cx| Self::join_in_place(cx, handle));
        }
        // A stopped pool has no thread that could run it.
        if matches!(home, Home::Pool(PoolId::STOPPED)) {
            handle.task().run_part();
        }
        stack::with_room(|| standby::wait_for_part(handle.task()));
        standby::result_of(handle)
    }
}

/// Returns once `fork` has ended.
fn run_or_wait(cx: &WorkerContext<'_>, fork: &TaskRef) {
    if fork.run_part() != Ran::Stale {
        return cx.note_stale_entry();
    }
    if fork.has_ended() {
        return;
    }
    cx.wait_for(Some(fork.id().address()), &|| fork.has_ended(), &|parker| {
        fork.set_waker(Waker::from(Arc::clone(parker)));
        // We may not run the fork's siblings, so let a spare do so.
        if !fork.has_ended() {
            task::lend_while(|| parker.park());
        }
    });
}

impl<T> fmt::Debug for Forked<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forked")
            .field("finished", &self.is_finished())
            .finish()
    }
}
