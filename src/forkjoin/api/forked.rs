//! Joining a fork, in any order.
//!
//! A fork that is still in the joiner's deque is taken out, wherever it lies, and becomes a plain call.
//! Any other is claimed in place, which leaves a stale job behind, or else waited for.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use crate::forkjoin::base::PoolId;
use crate::forkjoin::enter::{self, external_wait, global};
use crate::forkjoin::job::{Job, RawScope};
use crate::forkjoin::queue::Position;
use crate::forkjoin::worker::{Waitable, WorkerContext, note_stale_task, wait_for};
use crate::panic::abort_on_unwind;
use crate::stack;
use crate::sync::Parker;
use crate::task::{Ran, RawHandle, TaskRef};

/// A forked [`RecursiveTask`](crate::RecursiveTask).
///
/// If it is dropped, the task still runs. A panic then leaves the task's scope if it has one, and
/// otherwise goes to the pool's panic handler.
#[must_use = "a fork is usually joined"]
pub struct Forked<'a, T> {
    handle: RawHandle<T>,
    /// In the deque that it was pushed on.
    position: Position,
    pool: PoolId,
    scope: Option<&'a RawScope>,
}

impl<'a, T> Forked<'a, T> {
    #[inline]
    pub(super) fn new(
        handle: RawHandle<T>,
        position: Position,
        pool: PoolId,
        scope: Option<&'a RawScope>,
    ) -> Self {
        Self {
            handle,
            position,
            pool,
            scope,
        }
    }

    /// Returns the task's result, running it here if no other thread has started it.
    ///
    /// Otherwise this helps with what the task forked, and lends the thread's permit if there is
    /// nothing to help with. Forks may be joined in any order, even on a pool of one thread.
    ///
    /// # Panics
    ///
    /// If the task panicked.
    #[inline]
    pub fn join(self) -> T {
        WorkerContext::with_current(
            #[inline(always)]
            |cx| match cx {
                Some(cx) if cx.registry().id() == self.pool => stack::with_room(
                    #[inline(always)]
                    || self.join_in(cx),
                ),
                _ => Self::join_from_outside(self.handle, self.pool, self.scope),
            },
        )
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.handle.task().has_ended()
    }

    #[inline(always)]
    fn join_in(self, cx: &WorkerContext<'_>) -> T {
        let id = self.handle.task().id().address();
        let Some(Job::Fork(fork)) = cx.local().take_job(self.position, id) else {
            return Self::join_in_place(cx, self.handle);
        };
        let pending = fork.take_back(self.scope, cx.local().steal_id());
        match self.handle.run_if_sole(pending) {
            Ok(value) => value,
            Err((handle, _pending)) => Self::join_in_place(cx, handle),
        }
    }

    #[cold]
    fn join_in_place(cx: &WorkerContext<'_>, handle: RawHandle<T>) -> T {
        run_or_wait(cx, handle.task());
        handle.into_outcome().unwrap_required()
    }

    #[cold]
    fn join_from_outside(handle: RawHandle<T>, pool: PoolId, scope: Option<&RawScope>) -> T {
        // Any other pool may be dropped at any moment, so we must not enter it.
        let lasting = match scope {
            Some(scope) => Some(scope.pool()),
            None => global::if_started().filter(|global| global.id() == pool),
        };
        let fork = handle.task();
        if !fork.has_ended() {
            if let Some(registry) = lasting.filter(|registry| enter::may_run_here(registry)) {
                return enter::call_here(registry, |cx| Self::join_in_place(cx, handle));
            }
            if pool == PoolId::NO_THREADS {
                fork.run_part();
            }
            let wait = || external_wait::wait_for_task(fork);
            // If the pool stalls, a spare runs the fork, and only this wait keeps its scope open.
            stack::with_room(|| {
                if scope.is_some() {
                    abort_on_unwind(wait)
                } else {
                    wait()
                }
            });
        }
        handle.into_outcome().unwrap_required()
    }
}

/// Returns once `fork` has ended.
fn run_or_wait(cx: &WorkerContext<'_>, fork: &TaskRef) {
    if fork.run_part() != Ran::Stale {
        return note_stale_task(cx);
    }
    wait_for(cx, &StolenFork(fork));
}

struct StolenFork<'a>(&'a TaskRef);

impl Waitable for StolenFork<'_> {
    fn address(&self) -> usize {
        self.0.id().address()
    }

    fn is_done(&self) -> bool {
        self.0.has_ended()
    }

    fn will_park(&self, parker: &Arc<Parker>) {
        self.0.set_waker(Waker::from(Arc::clone(parker)));
    }
}

impl<T> fmt::Debug for Forked<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forked")
            .field("finished", &self.is_finished())
            .finish()
    }
}
