//! How a call gets into a pool: on the caller's own thread if possible, and otherwise by the queue.
#![expect(unsafe_code)]

use super::current::with_runner;
use super::injector::Queue;
use super::job::Entry;
use super::places::{Tenure, Then};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::spawn::TaskOwner;
use super::{depth, global, standby};
use crate::activity::Activity;
use crate::erased::Erased;
use crate::panic::catch;
use crate::task::{self, Ambient, Inherited};

/// Runs `f` in the pool that this thread is in, or else the global one.
#[inline]
pub(super) fn in_current_pool<R: Send>(f: impl FnOnce(&Runner<'_>) -> R + Send) -> R {
    Runner::with_current(|runner| match runner {
        Some(runner) => f(runner),
        None if global::scheduler().config.dedicated => in_pool(global::scheduler(), f),
        None => beside(global::scheduler(), f),
    })
}

/// Runs `f` on this thread in another pool, in a free place or else without one.
#[cold]
pub(super) fn beside<R>(scheduler: &Scheduler, f: impl FnOnce(&Runner<'_>) -> R) -> R {
    let mut f = Erased::new(f);
    visit(scheduler, Crowded::RunAnyway, &mut |runner| f.call(runner));
    f.into_result()
}

/// Runs `f` in `scheduler`: on this thread if a place is free, and otherwise on a worker.
#[inline]
pub(super) fn in_pool<R: Send>(
    scheduler: &Scheduler,
    f: impl FnOnce(&Runner<'_>) -> R + Send,
) -> R {
    Runner::with_current(|runner| match runner {
        Some(runner) if runner.is_in(scheduler) => runner.with_headroom(|| f(runner)),
        _ => {
            let mut f = Erased::new(f);
            visit_or_queue(scheduler, &mut |runner| f.call(runner));
            f.into_result()
        }
    })
}

/// What a caller does when every place is held.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Crowded {
    RunAnyway,
    GiveUp,
}

fn visit_or_queue(scheduler: &Scheduler, body: &mut (dyn FnMut(&Runner<'_>) + Send)) {
    let done = Runner::with_current(|runner| match runner {
        // A dedicated worker cannot lend its place, so it must stay in its pool and keep working.
        Some(runner)
            if runner.working_parker().is_some()
                && scheduler.process.is_current()
                && Runner::find(scheduler, |_| ()).is_none() =>
        {
            false
        }
        _ => visit(scheduler, Crowded::GiveUp, body),
    });
    if !done {
        queue_and_wait(scheduler, body);
    }
}

/// Runs `body` on this thread in a borrowed seat. Returns false if it gave up.
fn visit(scheduler: &Scheduler, crowded: Crowded, body: &mut dyn FnMut(&Runner<'_>)) -> bool {
    // Work that this pool runs elsewhere may call back into the pool that we come from.
    task::lend_while(|| {
        let Some(running) = scheduler.stay_open() else {
            visit_stopped(scheduler, body);
            return true;
        };
        let Scheduler {
            config,
            places,
            pins,
            ..
        } = scheduler;
        let (place, worker) =
            match Runner::find(scheduler, |outer| (outer.place.get(), outer.worker)) {
                Some((lent, worker)) => (
                    lent.map(|place| (place, places.resume(place))),
                    worker.filter(|_| config.dedicated),
                ),
                None if !config.dedicated
                    && let Some(free) = places.take_any(pins.local_worker()) =>
                {
                    (Some((free, Tenure::Sole)), None)
                }
                None if crowded == Crowded::GiveUp => return false,
                None => (None, None),
            };
        running.until_end_of_shift();
        work_shift(scheduler, place, worker, body);
        true
    })
}

#[cold]
fn visit_stopped(scheduler: &Scheduler, body: &mut dyn FnMut(&Runner<'_>)) {
    let twin = scheduler.stopped_twin();
    twin.injector.start_running();
    work_shift(&twin, None, None, body);
}

/// The caller is counted as running, and holds `place`.
fn work_shift(
    scheduler: &Scheduler,
    place: Option<(usize, Tenure)>,
    worker: Option<usize>,
    body: &mut dyn FnMut(&Runner<'_>),
) {
    let seat = scheduler.borrow_seat(place.map_or(0, |(index, _)| index));
    Runner::occupy(scheduler, seat, worker, |runner| {
        runner.begin_shift(place);
        // We may have taken the last searcher's place.
        scheduler.keep_watch(Some(runner.seat));
        let mut run = || Activity::Running.during(|| runner.with_headroom(|| body(runner)));
        // The new frame stack has yet to hear of the caller's cancellation.
        let result = catch(|| {
            Ambient::with_current(|chain| match chain {
                None => run(),
                chain => Ambient::enter(chain, run),
            });
        });
        runner.end_shift(Then::Sleep);
        result
    })
    .unwrap_or_else(|payload| depth::resume(payload));
}

#[cold]
fn queue_and_wait(scheduler: &Scheduler, body: &mut (dyn FnMut(&Runner<'_>) + Send)) {
    let (carried, parent) = (scheduler.capture(), Inherited::capture());
    // The caller is blocked meanwhile, so these jobs bound themselves and need no capacity.
    let Ok(slot) = scheduler.injector.admit(usize::MAX) else {
        return task::lend_while(|| visit_stopped(scheduler, body));
    };
    let run = || carried.run(|| with_runner(body));
    // SAFETY: a part is never skipped or cancelled, so the wait, which cannot unwind, ends only
    // after the closure has.
    let (ticket, handle) = unsafe { task::new_borrowed(run, TaskOwner::new(scheduler), parent) };
    scheduler.inject(slot, Entry::Part(ticket), Queue::Normal);
    standby::wait_for_part(handle);
}
