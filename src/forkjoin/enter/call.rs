//! Running a closure in a pool, and returning its result.
//!
//! A pool that has been shut down still answers calls. They run in a *substitute*, a new pool with the
//! same settings that lasts for the one call. It has no threads, or one if the settings admit no guests.

use super::guest::{self, Call, IfFull, Refusal};
use super::handle::PoolHandle;
use super::{external_wait, global};
use crate::erased::Erased;
use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::registry::{CapacityRule, Priority, Registry, shutdown, stall, wake};
use crate::forkjoin::worker::dedicated::BusyWorker;
use crate::forkjoin::worker::{TaskKind, TaskOwner, WorkerContext, capture_context};
use crate::stack;
use crate::task::{self, CancelScope};

/// A [`Call`] that may be run on another thread.
type SendCall<'a> = dyn FnMut(&WorkerContext<'_>) + Send + 'a;

/// Runs `f` in `registry`'s pool: on this thread if it can have a permit, and otherwise on a worker.
#[inline]
pub(crate) fn in_pool<R: Send>(
    registry: &Registry,
    f: impl FnOnce(&WorkerContext<'_>) -> R + Send,
) -> R {
    WorkerContext::with_current_in(registry, |cx| match cx {
        Some(cx) => stack::with_room(|| f(cx)),
        None => call_here_or_queue(registry, f),
    })
}

/// Runs `f` in the pool that this thread is in, or else [at once](call_here_if_allowed) in the global one.
#[inline]
pub(crate) fn in_current_pool<R: Send>(f: impl FnOnce(&WorkerContext<'_>) -> R + Send) -> R {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => f(cx),
        None => call_here_if_allowed(global::registry(), f),
    })
}

/// Runs `f`, which may call user code and may recurse without forking, with room on the stack and on a
/// thread that the current pool's settings allow. It enters the global pool only if it has to.
#[inline(always)]
pub(crate) fn as_pool_work<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    let is_outside = WorkerContext::with_current(|cx| cx.is_none());
    match is_outside.then(global::if_started).flatten() {
        Some(global) if !global.rules().admits_guests() => call_here_or_queue(global, |_| f()),
        _ => stack::with_room(f),
    }
}

/// Runs `f` in another pool, without waiting for a permit if the pool admits guests.
#[cold]
pub(crate) fn call_here_if_allowed<R: Send>(
    registry: &Registry,
    f: impl FnOnce(&WorkerContext<'_>) -> R + Send,
) -> R {
    match registry.rules().admits_guests() {
        true => call_here(registry, f),
        false => call_here_or_queue(registry, f),
    }
}

/// Runs `f` in another pool on this thread, with a permit if one is free.
#[cold]
pub(crate) fn call_here<F: FnOnce(&WorkerContext<'_>) -> R, R>(registry: &Registry, f: F) -> R {
    let mut f = Erased::new(f);
    let mut call = |cx: &WorkerContext<'_>| stack::with_room_for::<(F, R), _>(|| f.call(cx));
    if guest::run_as_guest(registry, IfFull::RunWithoutPermit, &mut call).is_err() {
        run_here_in_substitute(registry, &mut call);
    }
    f.into_result()
}

#[inline]
fn call_here_or_queue<F, R>(registry: &Registry, f: F) -> R
where
    F: FnOnce(&WorkerContext<'_>) -> R + Send,
    R: Send,
{
    let mut f = Erased::new(f);
    run_here_or_queue(registry, &mut |cx| {
        stack::with_room_for::<(F, R), _>(|| f.call(cx));
    });
    f.into_result()
}

fn run_here_or_queue(registry: &Registry, call: &mut SendCall<'_>) {
    let outcome = match must_queue(registry) {
        true => Err(Refusal::MustQueue),
        false => guest::run_as_guest(registry, IfFull::Refuse, call),
    };
    let outcome = outcome.or_else(|refusal| match refusal {
        // A dedicated worker runs other jobs while it waits, and each of those may wait in turn.
        Refusal::MustQueue => stack::with_room(|| queue_and_wait(registry, call)),
        Refusal::ShutDown => Err(refusal),
    });
    if outcome.is_err() {
        match substitute_with_thread(registry) {
            Some(substitute) => run_here_or_queue(&substitute, call),
            None => run_here_in_substitute(registry, call),
        }
    }
}

fn must_queue(registry: &Registry) -> bool {
    // A dedicated worker cannot lend its permit, so it stays in its own pool and keeps working there.
    let must_stay = WorkerContext::with_current(|cx| cx.and_then(BusyWorker::of).is_some());
    (must_stay || !registry.rules().admits_guests())
        && registry.process().is_current()
        && !WorkerContext::has_entered(registry)
}

#[cold]
fn queue_and_wait(registry: &Registry, call: &mut SendCall<'_>) -> Result<(), Refusal> {
    stall::check_depth();
    let (captured, parent) = (capture_context(registry), CancelScope::capture());
    // The caller is blocked meanwhile, so these tasks bound themselves and need no capacity.
    let admission = registry.injector().admit(usize::MAX, CapacityRule::Queued);
    let admission = admission.map_err(|_| Refusal::ShutDown)?;
    let run = || captured.run(|| WorkerContext::expect_current(call));
    let owner = TaskOwner::new(registry, TaskKind::Required);
    let outcome = task::run_borrowed(run, owner, parent, |pending, task| {
        wake::inject(
            registry,
            admission,
            QueuedTask::Required(pending),
            Priority::Normal,
        );
        external_wait::wait_for_task(task);
    });
    outcome.unwrap_required();
    Ok(())
}

/// A substitute for `original` that has a thread, if this one may not run the pool's work.
///
/// # Panics
///
/// If the system refuses to start the thread.
#[cold]
pub(super) fn substitute_with_thread(original: &Registry) -> Option<PoolHandle> {
    let is_in_substitute = WorkerContext::find(|pool| pool.substitutes_for(original), |_| ());
    let needs_thread = original.rules().has_spares() && !original.rules().admits_guests();
    (needs_thread && is_in_substitute.is_none()).then(|| {
        PoolHandle::start(original.config().for_substitute(original.id(), 1)).unwrap_or_else(
            |error| panic!("forkweave: cannot run a call on a stopped pool: {error}"),
        )
    })
}

#[cold]
fn run_here_in_substitute(original: &Registry, call: &mut Call<'_>) {
    task::while_blocked(|| {
        // Nested calls share one substitute, and so one limit on the stack.
        if !guest::reenter(|pool| pool.substitutes_for(original), call) {
            let config = original.config().for_substitute(original.id(), 0);
            let substitute = PoolHandle::without_workers(config);
            shutdown::shutdown(&substitute);
            guest::run_in_new_context(&substitute, substitute.count_as_active(), None, call);
        }
    });
}
