//! Scopes: any number of jobs that borrow, all of which end before the scope does.
//!
//! This file decides who takes part in a scope. A job goes in the lane of the activation that its
//! [`handle`] was made for, and from anywhere else in the scope's [`inbox`].

mod body;
mod handle;
mod inbox;
mod lending;
mod shared;

pub(in crate::forkjoin) use body::Body;
pub use handle::Scope;
pub(in crate::forkjoin) use handle::take_part;
pub(in crate::forkjoin) use lending::{ScopeWith, scope_lending};
pub(in crate::forkjoin) use shared::{ScopeToken, Shared};

use crate::erased::Erased;
use crate::forkjoin::enter::call as entry;
use crate::forkjoin::enter::external_wait as standby;
use crate::forkjoin::enter::global;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::discard::discard_and_resume;
use crate::panic::catch;
use crate::stack;

/// Runs `f` with a [`Scope`] to spawn borrowing jobs in, and returns once they have all ended.
///
/// `f` runs on the calling thread, which then runs or helps with the scope's jobs and nothing else.
/// Inside a pool this uses that pool, and otherwise the global one. If that has a start hook or a
/// stack size, a caller from outside leaves all the jobs to its workers.
///
/// ```
/// let mut squares = [0; 8];
/// forkweave::scope(|s| {
///     for (n, square) in squares.iter_mut().enumerate() {
///         s.spawn(move |_| *square = n * n);
///     }
/// });
/// assert_eq!(squares[7], 49);
/// ```
///
/// # Panics
///
/// Every job runs even if some panic. The first panic continues once all have ended, and the others
/// go to the pool's panic handler.
#[inline]
pub fn scope<'scope, R>(f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => scope_in(cx, f),
        None => scope_from_outside(global::scheduler(), Role::Helper, f),
    })
}

#[inline]
fn scope_in<'scope, R>(cx: &WorkerContext<'_>, f: impl FnOnce(&Scope<'scope>) -> R) -> R {
    stack::with_room(|| Scope::open(cx.scheduler, Some(cx), &cx.seat.parker, f))
}

/// What a scope's owner would rather do, when it is not in the scope's pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forkjoin) enum Role {
    /// Enter the pool, and run jobs too.
    Helper,
    /// Stay where it is, and leave all the jobs to the pool.
    Bystander,
}

#[cold]
pub(in crate::forkjoin) fn scope_from_outside<'scope, R>(
    scheduler: &Registry,
    role: Role,
    f: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    let mut f = Erased::new(f);
    match catch(|| open_from_outside(scheduler, role, &mut |scope| f.call(scope))) {
        Ok(()) => f.into_result(),
        Err(payload) => discard_and_resume(f, payload),
    }
}

fn open_from_outside<'scope>(scheduler: &Registry, role: Role, f: &mut dyn FnMut(&Scope<'scope>)) {
    // A dedicated pool's workers serve it while they stand by. Any other pool's own thread must
    // help: there may be no spare to stand in for it.
    let is_inside = WorkerContext::find(scheduler, |_| ()).is_some();
    if entry::may_run_here(scheduler) && (role == Role::Helper || is_inside) {
        entry::beside(scheduler, |cx| scope_in(cx, f));
    } else if let Some(_running) = scheduler.stay_open() {
        // Being counted as running keeps the workers there for as long as the scope is.
        stack::with_room(|| Scope::open(scheduler, None, &standby::parker(), f));
    } else if let Some(substitute) = entry::substitute_for(scheduler) {
        open_from_outside(substitute.scheduler(), role, f);
    } else {
        entry::beside(scheduler, |cx| scope_in(cx, f));
    }
}
