//! A scope as its owner sees it: open it, run the user's closure, and wait for the jobs.

use std::sync::Arc;

use super::context::WorkerContext;
use super::discard::discard_and_resume;
use super::execute::run_queued_jobs;
use super::wait::wait_for;
use crate::forkjoin::job::{Origin, RawScope, ScopeShare, StealId};
use crate::forkjoin::registry::Registry;
use crate::panic::catch;
use crate::stack;
use crate::sync::Parker;

/// Runs `f` in a new scope, and then runs or helps with the scope's jobs.
#[inline]
pub(crate) fn scope_in<R>(cx: &WorkerContext<'_>, f: impl FnOnce(&RawScope) -> R) -> R {
    stack::with_room(|| {
        let local = cx.local();
        let home = Some((local.steal_id(), local.origin()));
        run_scope(
            cx.registry(),
            home,
            local.queue().parker(),
            f,
            |share, handle| {
                run_queued_jobs(cx, share, handle, || false);
                if !share.is_done() {
                    wait_for_jobs(cx, share);
                }
            },
        )
    })
}

/// Runs `f` in a new scope, and then `finish`, which returns once the scope is done. The first panic of
/// `f` or of a job continues from here.
///
/// `home` is where the owner is in the pool, if it is there. `parker` is what `finish` sleeps on.
#[inline]
pub(crate) fn run_scope<R>(
    registry: &Registry,
    home: Option<(StealId, Origin)>,
    parker: &Arc<Parker>,
    f: impl FnOnce(&RawScope) -> R,
    finish: impl FnOnce(&ScopeShare<'_>, &RawScope),
) -> R {
    let (steal_id, origin) = home.unzip();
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

#[cold]
fn wait_for_jobs(cx: &WorkerContext<'_>, share: &ScopeShare<'_>) {
    share.prepare_to_wait();
    let scope = share.scope();
    let is_interrupted = || share.is_done() || scope.inbox().has_drain_task();
    while !share.is_done() {
        let (address, is_runaway) = (scope.address(), scope.is_exhausted());
        wait_for(cx, address, is_runaway, &is_interrupted, &|parker| {
            parker.park()
        });
        if let Some(drain_task) = scope.inbox().take_drain_task() {
            drain_task.task().run_part();
            cx.registry().note_stale_task();
        }
    }
}
