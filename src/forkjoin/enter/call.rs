//! How a call gets into a pool: on the caller's own thread if possible, and otherwise by the queue.
#![expect(unsafe_code)]

use crate::activity::Activity;
use crate::erased::Erased;
use crate::forkjoin::api::builder::Config;
use crate::forkjoin::api::current::with_runner;
use crate::forkjoin::api::pool::ForkJoinPool;
use crate::forkjoin::base::pinning::Plan;
use crate::forkjoin::enter::external_wait as standby;
use crate::forkjoin::enter::global;
use crate::forkjoin::registry::injector::{Backlog, Queue};
use crate::forkjoin::registry::permits::{Afterwards, Tenure};
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::forkjoin::worker::execute::QueuedTask;
use crate::forkjoin::worker::tasks::{Kind, TaskOwner};
use crate::panic::{abort_on_unwind, catch};
use crate::task::{self, Ambient, Inherited};
use crate::{exhaustion, stack};

/// Runs `f` in the pool that this thread is in, or else the global one.
#[inline]
pub(in crate::forkjoin) fn in_current_pool<R: Send>(
    f: impl FnOnce(&WorkerContext<'_>) -> R + Send,
) -> R {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => f(cx),
        None => at_once(global::scheduler(), f),
    })
}

/// Runs `f`, which may call user code and may recurse without forking, with room on the stack and on
/// a thread that the current pool's settings allow. It enters the global pool only if it has to.
#[inline(always)]
pub(crate) fn as_pool_work<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    let is_outside = WorkerContext::with_current(|cx| cx.is_none());
    match is_outside.then(global::started).flatten() {
        Some(global) if !global.config.admits_guests() => enter(global, |_| f()),
        _ => stack::with_room(f),
    }
}

/// Whether this thread, which is not in `scheduler` now, may run its work.
pub(in crate::forkjoin) fn may_run_here(scheduler: &Registry) -> bool {
    scheduler.config.admits_guests()
        || !scheduler.config.dedicated && WorkerContext::find(scheduler, |_| ()).is_some()
}

/// Runs `f` in another pool, without waiting for a place if the pool's settings allow that.
#[cold]
pub(in crate::forkjoin) fn at_once<R: Send>(
    scheduler: &Registry,
    f: impl FnOnce(&WorkerContext<'_>) -> R + Send,
) -> R {
    if scheduler.config.admits_guests() {
        beside(scheduler, f)
    } else {
        enter(scheduler, f)
    }
}

/// Runs `f` on this thread in another pool, in a free place or else without one.
#[cold]
pub(in crate::forkjoin) fn beside<F: FnOnce(&WorkerContext<'_>) -> R, R>(
    scheduler: &Registry,
    f: F,
) -> R {
    let mut f = Erased::new(f);
    let mut body = |cx: &WorkerContext<'_>| stack::with_room_for::<(F, R), _>(|| f.call(cx));
    if visit(scheduler, Crowded::RunAnyway, &mut body) == Visit::Stopped {
        visit_stopped(scheduler, &mut body);
    }
    f.into_result()
}

/// Runs `f` in `scheduler`: on this thread if it can have a place, and otherwise on a worker.
#[inline]
pub(in crate::forkjoin) fn in_pool<R: Send>(
    scheduler: &Registry,
    f: impl FnOnce(&WorkerContext<'_>) -> R + Send,
) -> R {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) if cx.is_in(scheduler) => stack::with_room(|| f(cx)),
        _ => enter(scheduler, f),
    })
}

/// Like [`in_pool`], for a thread that is not in `scheduler` now.
#[inline]
fn enter<F: FnOnce(&WorkerContext<'_>) -> R + Send, R: Send>(scheduler: &Registry, f: F) -> R {
    let mut f = Erased::new(f);
    visit_or_queue(scheduler, &mut |cx| {
        stack::with_room_for::<(F, R), _>(|| f.call(cx));
    });
    f.into_result()
}

/// What a caller does when it can have no place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Crowded {
    RunAnyway,
    GiveUp,
}

/// What came of trying to run a call on its own thread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Done,
    GaveUp,
    Stopped,
}

fn visit_or_queue(scheduler: &Registry, body: &mut (dyn FnMut(&WorkerContext<'_>) + Send)) {
    // A dedicated worker cannot lend its place, so it must stay in its pool and keep working.
    let must_stay =
        WorkerContext::with_current(|cx| cx.is_some_and(|cx| cx.working_parker().is_some()));
    let must_queue = (must_stay || !scheduler.config.admits_guests())
        && scheduler.process.is_current()
        && WorkerContext::find(scheduler, |_| ()).is_none();
    let visited = match must_queue {
        true => Visit::GaveUp,
        false => visit(scheduler, Crowded::GiveUp, body),
    };
    // A dedicated worker runs other jobs while it waits, and each of those may wait in turn.
    if visited == Visit::Done
        || visited == Visit::GaveUp && stack::with_room(|| queue_and_wait(scheduler, body))
    {
        return;
    }
    match substitute_for(scheduler) {
        Some(substitute) => visit_or_queue(substitute.scheduler(), body),
        None => visit_stopped(scheduler, body),
    }
}

/// Runs `body` on this thread.
fn visit(
    scheduler: &Registry,
    crowded: Crowded,
    body: &mut dyn FnMut(&WorkerContext<'_>),
) -> Visit {
    // Work that this pool runs elsewhere may call back into the pool that we come from.
    task::lend_while(|| {
        let Some(running) = scheduler.stay_open() else {
            return Visit::Stopped;
        };
        if WorkerContext::find(scheduler, |earlier| come_back(earlier, body)).is_some() {
            return Visit::Done;
        }
        let free = (!scheduler.config.dedicated)
            .then(|| scheduler.places.take_any(scheduler.pins.local_worker()))
            .flatten();
        if free.is_none() && crowded == Crowded::GiveUp {
            return Visit::GaveUp;
        }
        running.until_end_of_shift();
        work_shift(scheduler, free, body);
        Visit::Done
    })
}

/// Runs `body` in the seat and the place that this thread left for another pool.
fn come_back(cx: &WorkerContext<'_>, body: &mut dyn FnMut(&WorkerContext<'_>)) {
    cx.make_current(|| {
        let was_lent = cx.resume_place();
        scopeguard::defer! { _ = was_lent && cx.lend_place(); }
        Ambient::with_current(|chain| {
            Ambient::enter(chain, || Activity::Running.during(|| body(cx)));
        });
    });
}

/// A pool of one thread for a call on `stopped`, if its settings keep the call off the caller's own.
///
/// # Panics
///
/// If the system refuses to start the thread.
#[cold]
pub(in crate::forkjoin) fn substitute_for(stopped: &Registry) -> Option<ForkJoinPool> {
    (!stopped.config.dedicated && !stopped.config.admits_guests()).then(|| {
        ForkJoinPool::start(Config {
            threads: 1,
            pinning: Plan::default(),
            ..stopped.config.clone()
        })
        .unwrap_or_else(|error| panic!("forkweave: cannot run a call on a stopped pool: {error}"))
    })
}

#[cold]
fn visit_stopped(scheduler: &Registry, body: &mut dyn FnMut(&WorkerContext<'_>)) {
    let twin = scheduler.stopped_twin();
    twin.injector.start_running();
    task::lend_while(|| work_shift(&twin, None, body));
}

/// The caller is counted as running, and holds `place`.
fn work_shift(
    scheduler: &Registry,
    place: Option<usize>,
    body: &mut dyn FnMut(&WorkerContext<'_>),
) {
    WorkerContext::visit(scheduler, place.unwrap_or(0), None, |cx| {
        cx.begin_shift(place.map(|place| (place, Tenure::Sole)));
        // We may have taken the last searcher's place.
        scheduler.ensure_searcher(Some(cx.seat));
        let mut run = || Activity::Running.during(|| body(cx));
        // The new frame stack has yet to hear of the caller's cancellation.
        let result = catch(|| {
            Ambient::with_current(|chain| match chain {
                None => run(),
                chain => Ambient::enter(chain, run),
            });
        });
        cx.end_shift(Afterwards::Sleep);
        result
    })
    .unwrap_or_else(|payload| exhaustion::resume(payload));
}

/// Has a worker run `body`. Returns false if the pool has been shut down.
#[cold]
fn queue_and_wait(scheduler: &Registry, body: &mut (dyn FnMut(&WorkerContext<'_>) + Send)) -> bool {
    let (carried, parent) = (scheduler.capture(), Inherited::capture());
    // The caller is blocked meanwhile, so these jobs bound themselves and need no capacity.
    let Ok(slot) = scheduler.injector.admit(usize::MAX, Backlog::Queued) else {
        return false;
    };
    let run = || carried.run(|| with_runner(body));
    let owner = TaskOwner::new(scheduler, Kind::Part);
    // SAFETY: a part is never skipped or cancelled, so the wait, which cannot unwind, ends only
    // after the closure has.
    let (ticket, handle) = unsafe { task::new_borrowed(run, owner, parent) };
    abort_on_unwind(|| {
        scheduler.inject(slot, QueuedTask::Part(ticket), Queue::Normal);
        standby::wait_for_part(handle.task());
    });
    standby::result_of(handle);
    true
}
