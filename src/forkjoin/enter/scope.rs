//! A scope whose owner is not in the scope's pool. Its closure always runs on the owner's thread.

use super::call::{call_here, substitute_with_thread};
use super::external_wait;
use super::guest::{keep_open, may_run_here};
use crate::erased::Erased;
use crate::forkjoin::job::RawScope;
use crate::forkjoin::registry::{Registry, stall};
use crate::forkjoin::worker::{WorkerContext, discard_and_resume, run_scope, scope_in};
use crate::panic::catch;
use crate::stack;

/// What the owner does if it has the choice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OwnerMode {
    /// It enters the pool, and runs jobs too.
    Helps,
    /// It stays outside, and leaves all the jobs to the pool.
    Waits,
}

#[cold]
pub(crate) fn scope_from_outside<R>(
    registry: &Registry,
    owner: OwnerMode,
    f: impl FnOnce(&RawScope) -> R,
) -> R {
    let mut f = Erased::new(f);
    match catch(|| open(registry, owner, &mut |scope| f.call(scope))) {
        Ok(()) => f.into_result(),
        Err(payload) => discard_and_resume(f, payload),
    }
}

fn open(registry: &Registry, owner: OwnerMode, f: &mut dyn FnMut(&RawScope)) {
    // One of the pool's own jobs must help, as there may be no spare thread to take over its permit.
    let should_help = owner == OwnerMode::Helps || WorkerContext::has_entered(registry);
    if should_help && may_run_here(registry) {
        call_here(registry, |cx| scope_in(cx, f));
    } else if let Some(_alive) = keep_open(registry) {
        stack::with_room(|| open_and_wait(registry, f));
    } else if let Some(substitute) = substitute_with_thread(registry) {
        open(&substitute, owner, f);
    } else {
        call_here(registry, |cx| scope_in(cx, f));
    }
}

fn open_and_wait(registry: &Registry, f: &mut dyn FnMut(&RawScope)) {
    stall::check_depth();
    let parker = external_wait::parker();
    run_scope(registry, None, &parker, f, |share, _| {
        share.prepare_to_wait();
        let drain_task = || share.scope().inbox().drain_task();
        external_wait::wait(&parker, &|| share.is_done(), &drain_task);
    });
}
