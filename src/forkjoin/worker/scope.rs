//! A scope as its owner sees it: open it, run the user's closure, and wait for the jobs.

use std::sync::Arc;

use super::context::WorkerContext;
use super::discard::discard_and_resume;
use super::execute::run_queued_jobs;
use super::wait::{Waitable, wait_for};
use crate::forkjoin::job::{Origin, RawScope, ScopeShare, StealId};
use crate::forkjoin::registry::Registry;
use crate::panic::catch;
use crate::stack;
use crate::sync::Parker;
use crate::task::TaskRef;

/// Runs `f` in a new scope, and then runs or helps with the scope's jobs.
#[inline]
pub(crate) fn scope_in<R>(cx: &WorkerContext<'_>, f: impl FnOnce(&RawScope) -> R) -> R {
    stack::with_room(|| {
        let local = cx.local();
        let position_in_pool = Some((local.steal_id(), local.origin()));
        run_scope(
            cx.registry(),
            position_in_pool,
            local.queue().parker(),
            f,
            |share, handle| {
                run_queued_jobs(cx, share, handle, || false);
                if !share.is_done() {
                    share.prepare_to_wait();
                    wait_for(cx, share);
                }
            },
        )
    })
}

/// Runs `f` in a new scope, and then `finish`, which returns once the scope is done. The first panic of
/// `f` or of a job continues from here.
///
/// `position_in_pool` is where the owner is in the pool, if it is there. `parker` is what `finish` sleeps on.
#[inline]
pub(crate) fn run_scope<R>(
    registry: &Registry,
    position_in_pool: Option<(StealId, Origin)>,
    parker: &Arc<Parker>,
    f: impl FnOnce(&RawScope) -> R,
    finish: impl FnOnce(&ScopeShare<'_>, &RawScope),
) -> R {
    let (steal_id, origin) = position_in_pool.unzip();
    let (result, panic) = ScopeShare::open(origin.unwrap_or(Origin::OUTSIDE), parker, |share| {
        share.with_handle(registry, steal_id, |handle| {
            let result = catch(|| f(handle))
                .map_err(|payload| share.record_panic(payload, registry.panic_handler()));
            finish(share, handle);
            (result, share.scope().take_panic())
        })
    });
    match panic {
        None => result.expect("a panic is recorded"),
        Some(payload) => discard_and_resume(result, payload),
    }
}

impl Waitable for ScopeShare<'_> {
    fn address(&self) -> usize {
        self.scope().address()
    }

    fn is_done(&self) -> bool {
        ScopeShare::is_done(self)
    }

    fn is_runaway(&self) -> bool {
        self.scope().is_exhausted()
    }

    fn queued_part(&self) -> Option<TaskRef> {
        self.scope().inbox().drain_task()
    }
}
