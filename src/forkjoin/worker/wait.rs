//! Waiting for stolen work by helping with it, and with nothing else. The one exception is a task that a
//! dedicated pool has targeted at the waiter, which no other thread could run.
//!
//! A waiter that finds nothing to help with registers itself, fences, and makes sure that every queue
//! which is forking for it will notify the pool of its next push. The owner of such a queue fences after
//! that push and then looks for sleepers. So a waiter that keeps its permit sleeps only while there is
//! nothing for it to do. One that gives it up leaves that duty to the pool, which wakes a spare for any
//! permit that sleeps beside work: see [`waiters`](crate::forkjoin::registry::waiters).

use std::sync::Arc;

use super::context::WorkerContext;
use super::execute::run_targeted_task;
use super::search::{LastLook, Patience, Search, SearchResult, Victim};
use super::targeted::has_targeted_task;
use crate::activity::Activity;
use crate::forkjoin::registry::{Awakening, Registration, wake};
use crate::panic::abort_on_unwind;
use crate::sync::{Deadline, Parker};
use crate::task::{StallWatch, TaskRef};

/// A frame, a scope or a fork that other threads are running.
pub(crate) trait Waitable {
    /// As in the labels of the work that descends from it.
    fn address(&self) -> usize;

    /// Whoever makes this true then unparks the waiter.
    fn is_done(&self) -> bool;

    /// Whether the waiter is ending a recursion that has run out of stack.
    fn is_runaway(&self) -> bool {
        false
    }

    /// A part that has not started, and that the waiter may claim. Whoever makes one unparks the waiter.
    fn queued_part(&self) -> Option<TaskRef> {
        None
    }

    /// Comes before each sleep, and before the last test of `is_done`.
    fn will_park(&self, _parker: &Arc<Parker>) {}
}

/// Returns once `work` is done, having run nothing but what descends from it.
pub(crate) fn wait_for(cx: &WorkerContext<'_>, work: &dyn Waitable) {
    if !work.is_done() {
        let help = || help_until_done(cx, work);
        // The work may be using the caller's stack frame.
        abort_on_unwind(|| match work.is_runaway() {
            false => help(),
            true => wake::while_runaway(cx.registry(), cx.local().awaited(work.address()), help),
        });
    }
    if cx.registry().is_large() {
        cx.local().queue().forget_thieves_of(work.address());
    }
    // The thief has just come free, and our next fork should not wait for it to ask.
    cx.local().frames().request_next_push();
}

fn help_until_done(cx: &WorkerContext<'_>, work: &dyn Waitable) {
    let mut search = Search::new(cx, Some(cx.local().awaited(work.address())));
    while !work.is_done() {
        if cx.permit().is_promised() {
            sleep_without_permit(cx, work, &register(cx, work, false));
        } else if has_targeted_task(cx) {
            run_targeted_task(cx);
        } else if let Some(part) = work.queued_part() {
            part.run_part();
            wake::note_stale_task(cx.registry());
        } else {
            let victim = search.look_once().or_else(|| {
                (cx.registry().waiters()).while_idle(|| find_victim(cx, work, &mut search))
            });
            if let Some(theft) = victim.as_ref().and_then(Victim::steal) {
                theft.run(cx, &|| work.is_done());
            }
        }
    }
    // A promise can still be open only if `work` is a fork, which may end before its unjoined forks do.
    cx.keep_promise_and_go_on();
}

/// Searches and sleeps by turns, until there is something to steal or another reason to stop.
fn find_victim<'a>(
    cx: &WorkerContext<'_>,
    work: &dyn Waitable,
    search: &mut Search<'_, 'a>,
) -> Option<Victim<'a>> {
    let is_interrupted = || work.is_done() || has_targeted_task(cx) || work.queued_part().is_some();
    let park =
        |deadline| Activity::Parked.during(|| cx.local().queue().parker().park_until(deadline));
    // Without spares, a worker that came back on another permit would leave its own unserved.
    let gives_up_permit = cx.permit().can_lend() && cx.registry().config().max_spares > 0;
    let mut patience = Patience::Adaptive;
    loop {
        match search.run(patience, &is_interrupted) {
            SearchResult::Found(victim) => return Some(victim),
            SearchResult::Interrupted => return None,
            SearchResult::TimedOut => {}
        }
        // Visiting every queue of a large pool costs more than it would save in calls for spares.
        let watches = !(gives_up_permit && cx.registry().is_large());
        let registration = register(cx, work, watches);
        let last_look = match watches {
            true => search.last_look(),
            false => LastLook::Nothing,
        };
        patience = Patience::Adaptive;
        match last_look {
            LastLook::Work => patience = Patience::Full,
            _ if is_interrupted() => return None,
            LastLook::Nothing if gives_up_permit => sleep_without_permit(cx, work, &registration),
            LastLook::Nothing => park(Deadline::Never),
            LastLook::Unsure(pause) => park(Deadline::after(pause)),
        }
    }
}

fn register<'a>(cx: &WorkerContext<'a>, work: &dyn Waitable, watches: bool) -> Registration<'a> {
    let parker = cx.local().queue().parker();
    work.will_park(parker);
    cx.registry()
        .waiters()
        .register(work.address(), parker, watches)
}

/// Gives up the thread's permit, and returns with one once the work is done or there is a part to run.
fn sleep_without_permit(
    cx: &WorkerContext<'_>,
    work: &dyn Waitable,
    registration: &Registration<'_>,
) {
    let (permit, parker) = (cx.permit(), cx.local().queue().parker());
    let preferred = permit.preferred().expect("the thread holds a permit");
    cx.local().publish_all();
    if !registration.ask_for_permit(preferred, || work.is_done(), || permit.lend_quietly()) {
        return;
    }
    // A promised permit is handed over only now, since that takes another bucket's lock.
    permit.lend();
    wake::ensure_searcher(cx.registry(), None);
    let watch = StallWatch::new();
    loop {
        // If no permit is free for a queued part, it waits for a worker like a task from outside.
        let part = work.queued_part();
        let take_permit = |index| {
            part.as_ref()
                .and_then(|_| cx.registry().permits().take_any(Some(index)))
        };
        match registration.check(|| work.is_done(), take_permit) {
            Awakening::Given(given) => return permit.resume_with(given),
            Awakening::DoneWithoutPermit => {
                let permits = cx.registry().permits();
                let any = permits.take_any(Some(preferred));
                return permit.resume_with(any.unwrap_or_else(|| permits.resume(preferred)));
            }
            Awakening::TooSoon => {}
        }
        Activity::Parked.during(|| watch.park(parker, part.as_ref(), Deadline::Never));
    }
}
