//! Running a call in a pool on the caller's own thread.

use std::ptr;

use crate::activity::Activity;
use crate::exhaustion;
use crate::forkjoin::registry::{Afterwards, KeepAlive, Permit, Registry, wake};
use crate::forkjoin::worker::{Role, WorkerContext, activate};
use crate::panic::catch;
use crate::task::{self, CancelScope};

/// A call's closure, without its type, so that the ways into a pool are compiled only once.
pub(super) type Call<'a> = dyn FnMut(&WorkerContext<'_>) + 'a;

/// What a caller does when no permit is free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfFull {
    RunWithoutPermit,
    Refuse,
}

/// Why a call was not run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    /// A worker must run it.
    MustQueue,
    ShutDown,
}

/// Whether the pool's settings let this thread run its work.
pub(crate) fn may_run_here(registry: &Registry) -> bool {
    registry.rules().admits_guests()
        || registry.rules().has_spares() && WorkerContext::has_entered(registry)
}

/// Keeps the pool from terminating, unless it has been shut down and the caller is not one of its jobs.
pub(super) fn keep_open(registry: &Registry) -> Option<KeepAlive<'_>> {
    let is_open = || !registry.injector().is_closed() || WorkerContext::has_entered(registry);
    registry.keep_alive().filter(|_| is_open())
}

pub(super) fn run_as_guest(
    registry: &Registry,
    if_full: IfFull,
    call: &mut Call<'_>,
) -> Result<(), Refusal> {
    // We lend our permit in the pool that we come from, since the call's forks may call back into it.
    task::while_blocked(|| {
        let alive = keep_open(registry).ok_or(Refusal::ShutDown)?;
        if reenter(|entered| ptr::eq(entered, registry), call) {
            return Ok(());
        }
        let permit = registry.take_free_permit();
        if permit.is_none() && if_full == IfFull::Refuse {
            return Err(Refusal::MustQueue);
        }
        run_in_new_context(registry, alive, permit, call);
        Ok(())
    })
}

/// If this thread has left a pool that `is_wanted` for another, runs `call` in the context that it left,
/// and returns true. The caller has lent its permit in the current pool.
pub(super) fn reenter(is_wanted: impl Fn(&Registry) -> bool, call: &mut Call<'_>) -> bool {
    let run = |cx: &WorkerContext<'_>| {
        cx.make_current(|| {
            let was_lent = cx.resume_permit();
            scopeguard::defer! { _ = was_lent && cx.lend_permit(); }
            // The frame list must hear of any cancellation that was entered since it was left.
            CancelScope::with_current(|chain| {
                CancelScope::enter(chain, || Activity::Running.during(|| call(cx)));
            });
        });
    };
    WorkerContext::find(is_wanted, run).is_some()
}

pub(super) fn run_in_new_context(
    registry: &Registry,
    alive: KeepAlive<'_>,
    permit: Option<Permit>,
    call: &mut Call<'_>,
) {
    let run = |cx: &WorkerContext<'_>| {
        let active = activate(cx, alive, permit);
        // We may have taken the permit from the last searcher.
        wake::ensure_searcher(registry, Some(cx.local().queue()));
        let mut run = || Activity::Running.during(|| call(cx));
        // The frame list must hear of the caller's cancellation.
        let result = catch(|| {
            CancelScope::with_current(|chain| match chain {
                None => run(),
                chain => CancelScope::enter(chain, run),
            });
        });
        active.deactivate(Afterwards::Sleep);
        result
    };
    (registry.queues())
        .borrow(permit.map_or(0, Permit::index), |queue| {
            WorkerContext::enter(registry, queue, Role::GuestOrSpare, run)
        })
        .unwrap_or_else(|payload| exhaustion::resume(payload));
}
