//! Beginning and ending a stretch of work.
//!
//! A thread is *active* from when it takes a permit to run something until it has nothing left, even if
//! it blocks in between. Only an active thread's queue can hold work, so thieves skip the others, and a
//! pool terminates only when no thread is active.

use super::context::WorkerContext;
use super::execute::{run_task, set_aside_unjoined};
use crate::forkjoin::registry::{Afterwards, KeepAlive, Permit, wake};
use crate::sync::atomic::{Ordering, fence};

/// Shows the thread's queue to thieves. `alive` is kept until the thread deactivates.
pub(crate) fn activate<'a, 'r>(
    cx: &'a WorkerContext<'r>,
    alive: KeepAlive<'a>,
    permit: Option<Permit>,
) -> Active<'a, 'r> {
    permit.inspect(|&permit| cx.permit().set(permit));
    cx.local().queue().set_active(true);
    // Pairs with the fence after a permit goes to sleep: its worker sees that we are active and asks
    // for our frames, or we see that the permit is free and ask on its behalf.
    fence(Ordering::SeqCst);
    if cx.registry().permits().idle_counts().any_free() {
        cx.local().frames().request_next_push();
    }
    cx.refresh_propagation();
    Active { cx, alive }
}

#[must_use]
pub(crate) struct Active<'a, 'r> {
    cx: &'a WorkerContext<'r>,
    alive: KeepAlive<'a>,
}

impl<'a> Active<'a, '_> {
    /// For a thread that will never deactivate.
    pub(super) fn for_good(self) -> KeepAlive<'a> {
        self.alive
    }

    /// Hands on any work that is left, and releases the permit. Returns true if the caller must now
    /// search on it.
    pub(crate) fn deactivate(self, afterwards: Afterwards) -> bool {
        let (cx, queue) = (self.cx, self.cx.local().queue());
        set_aside_unjoined(cx);
        hand_on_tasks(cx);
        queue.set_active(false);
        let is_searching = cx.permit().release(afterwards) && afterwards == Afterwards::Search;
        if !is_searching {
            wake::ensure_searcher(cx.registry(), Some(queue));
        }
        is_searching
    }
}

/// Moves the thread's tasks to the injector, oldest first, or runs them if no worker is left.
fn hand_on_tasks(cx: &WorkerContext<'_>) {
    while cx.local().has_tasks()
        && let Some(task) = cx.local().queue().steal_task()
    {
        if !task.is_stale()
            && let Err(task) = wake::try_requeue(cx.registry(), task)
        {
            run_task(cx, task);
            set_aside_unjoined(cx);
        }
    }
}
