//! How a call gets into a pool: on the caller's own thread if possible, and otherwise by the queue.
#![expect(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::injector::{Life, Queue};
use super::job::Entry;
use super::places::{Tenure, Then};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::spawn::TaskOwner;
use super::{depth, global, standby};
use crate::activity::Activity;
use crate::erased::Erased;
use crate::panic::catch;
use crate::sync::Parker;
use crate::task::{self, Ambient, Inherited, RawHandle};

/// How many threads the current pool runs at once. Outside any pool, this starts the global one.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(3)?;
/// assert_eq!(pool.install(forkweave::current_num_threads), 3);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_num_threads() -> usize {
    Runner::with_current(|runner| scheduler_of(runner).config.threads.max(1))
}

/// The index of the place that this thread holds, below [`current_num_threads`], if it holds one.
///
/// No two threads have the same index at once. A thread can lose its index across
/// [`blocking`](crate::blocking) or a wait, so keep scratch state by thread and not by index.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(1)?;
/// assert_eq!(pool.install(forkweave::current_thread_index), Some(0));
/// assert_eq!(forkweave::current_thread_index(), None);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Runner::with_current(|runner| {
        let runner = runner?;
        match runner.scheduler.config.dedicated {
            true => runner.worker,
            false => runner
                .place
                .get()
                .filter(|_| runner.tenure.get() == Some(Tenure::Sole)),
        }
    })
}

/// Whether a fork made now is likely to be taken by another thread.
#[inline]
pub(crate) fn has_idle_worker() -> bool {
    Runner::with_current(|runner| match runner {
        Some(runner) => {
            runner.scheduler.places.counts().any_free() || runner.scheduler.waiters.any()
        }
        None => global::scheduler().config.threads > 1,
    })
}

/// The pool that the free functions use.
#[inline]
pub(super) fn scheduler_of<'a>(runner: Option<&Runner<'a>>) -> &'a Scheduler {
    match runner {
        Some(runner) => runner.scheduler,
        None => global::scheduler(),
    }
}

/// For code that can only be reached inside a pool.
#[inline]
pub(super) fn with_runner<R>(f: impl FnOnce(&Runner<'_>) -> R) -> R {
    Runner::with_current(|runner| f(runner.expect("the thread is in a pool")))
}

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
        if !scheduler.process.is_current() {
            return visit_stopped(scheduler, body);
        }
        let open = scheduler.injector.start_running() == Life::Open;
        let outer = Runner::find(scheduler, |outer| (outer.place.get(), outer.worker));
        let place = match outer {
            Some((lent, _)) => lent.map(|place| (place, scheduler.places.resume(place))),
            None if !open => {
                scheduler.stop_running();
                return visit_stopped(scheduler, body);
            }
            None => {
                let free = (!scheduler.config.dedicated)
                    .then(|| scheduler.places.take_any(scheduler.pins.local_worker()));
                if free.flatten().is_none() && crowded == Crowded::GiveUp {
                    scheduler.stop_running();
                    return false;
                }
                free.flatten().map(|place| (place, Tenure::Sole))
            }
        };
        let worker = outer
            .and_then(|(_, worker)| worker)
            .filter(|_| scheduler.config.dedicated);
        work_shift(scheduler, place, worker, body);
        true
    })
}

#[cold]
fn visit_stopped(scheduler: &Scheduler, body: &mut dyn FnMut(&Runner<'_>)) -> bool {
    let twin = scheduler.stopped_twin();
    twin.injector.start_running();
    work_shift(&twin, None, None, body);
    true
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
        task::lend_while(|| visit_stopped(scheduler, body));
        return;
    };
    let run = || carried.run(|| with_runner(body));
    // SAFETY: a part is never skipped or cancelled, so the wait, which cannot unwind, ends only
    // after the closure has.
    let (ticket, handle) = unsafe { task::new_borrowed(run, TaskOwner::new(scheduler), parent) };
    scheduler.inject(slot, Entry::Part(ticket), Queue::Normal);
    wait_for_part(handle);
}

/// Waits for work that another pool runs, and continues its panic. Nothing unwinds before that.
pub(super) fn wait_for_part<T>(handle: RawHandle<T>) -> T {
    let parker = parker_for_elsewhere();
    handle.task().set_waker(Arc::clone(&parker).into());
    wait_elsewhere(&parker, &|| handle.task().has_ended());
    handle
        .into_result()
        .unwrap_or_else(|payload| depth::resume(payload))
}

/// What must be unparked to end [`wait_elsewhere`] on this thread.
pub(super) fn parker_for_elsewhere() -> Arc<Parker> {
    Runner::with_current(|runner| runner?.working_parker().cloned()).unwrap_or_else(Parker::current)
}

/// Waits for work that this thread cannot help with, in a way that does not starve its own pool.
pub(super) fn wait_elsewhere(parker: &Parker, done: &dyn Fn() -> bool) {
    Runner::with_current(|runner| {
        match runner.filter(|runner| {
            runner
                .working_parker()
                .is_some_and(|own| ptr::eq(&**own, parker))
        }) {
            Some(worker) => worker.work_until(done),
            None => standby::wait(parker, done),
        }
    });
}
