//! Waiting for stolen work by helping with it, and with nothing else.
//!
//! A waiter that finds nothing to help with registers itself, fences, and makes sure that every queue
//! which is forking for it will notify the pool of its next push. The owner of such a queue fences after
//! that push and then reads the register. So a waiter sleeps only while there is nothing for it to do.

use std::sync::Arc;

use super::context::WorkerContext;
use super::execute::{has_targeted_task, run_targeted_task};
use super::search::{Patience, Search, SearchResult, Victim};
use crate::activity::Activity;
use crate::forkjoin::job::Awaited;
use crate::panic::abort_on_unwind;
use crate::sync::Parker;
use crate::task;

/// Blocks on the parker that it is given.
type Park<'a> = &'a dyn Fn(&Arc<Parker>);

/// Returns once `is_done`, having run only work that descends from the work at `address`.
///
/// Whoever makes `is_done` true must then unpark the parker that `park` is given. `is_runaway` says that
/// the caller is ending a recursion which has run out of stack.
pub(crate) fn wait_for(
    cx: &WorkerContext<'_>,
    address: usize,
    is_runaway: bool,
    is_done: &dyn Fn() -> bool,
    park: Park<'_>,
) {
    let awaited = cx.local().awaited(address);
    let help = || help_until(cx, awaited, is_done, park);
    if !is_done() {
        // The awaited work is using the caller's stack frame.
        abort_on_unwind(|| match is_runaway {
            false => help(),
            true => cx.registry().end_runaway(awaited, help),
        });
    }
    // The thief has just come free, and our next fork should not wait for it to ask.
    cx.local().frames().request_next_push();
}

fn help_until(
    cx: &WorkerContext<'_>,
    awaited: Awaited,
    is_done: &dyn Fn() -> bool,
    park: Park<'_>,
) {
    let mut search = Search::new(cx, Some(awaited));
    let is_interrupted = || is_done() || has_targeted_task(cx);
    while !is_done() {
        if has_targeted_task(cx) {
            run_targeted_task(cx);
            continue;
        }
        let victim = search.look_once().or_else(|| {
            let find = || find_victim(cx, &mut search, awaited, &is_interrupted, park);
            cx.registry().waiters().while_idle(find)
        });
        if let Some(theft) = victim.as_ref().and_then(Victim::steal) {
            theft.run(cx, is_done);
        }
    }
}

/// Searches and sleeps by turns, until there is work for us or we are interrupted.
fn find_victim<'a>(
    cx: &WorkerContext<'_>,
    search: &mut Search<'_, 'a>,
    awaited: Awaited,
    is_interrupted: &dyn Fn() -> bool,
    park: Park<'_>,
) -> Option<Victim<'a>> {
    let parker = cx.local().queue().parker();
    let mut patience = Patience::Adaptive;
    loop {
        match search.run(patience, is_interrupted) {
            SearchResult::Found(victim) => return Some(victim),
            SearchResult::Interrupted => return None,
            SearchResult::TimedOut => {}
        }
        patience = cx
            .registry()
            .waiters()
            .while_registered(awaited, parker, || {
                if !search.confirm_no_work() || is_interrupted() {
                    return Patience::Full;
                }
                Activity::Parked.during(|| sleep(cx, &|| park(parker)));
                Patience::Adaptive
            });
    }
}

/// A sleeping waiter keeps its permit, unless sleeping waiters would then have them all. In that case
/// the thread that they wait for has lent its own or has none, and may be blocked on work that needs one.
fn sleep(cx: &WorkerContext<'_>, park: &dyn Fn()) {
    let registry = cx.registry();
    if cx.permit().get().is_none() {
        return park();
    }
    let must_lend = registry.waiters().while_keeping_permit(|sleepers| {
        let must_lend = sleepers >= registry.config().threads
            && registry.injector().active_threads() > sleepers;
        if !must_lend {
            park();
        }
        must_lend
    });
    if must_lend {
        task::while_blocked(park);
    }
}
