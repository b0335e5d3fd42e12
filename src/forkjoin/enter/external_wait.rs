//! How a caller waits while a pool's workers do its work.

use std::ptr;
use std::sync::Arc;

use crate::exhaustion::{self, Cause, StackExhausted};
use crate::forkjoin::worker::context::WorkerContext;
use crate::sync::{Deadline, Parker};
use crate::task::{self, Outcome, RawHandle, StallWatch, TaskRef};

/// Returns once `part`, which another pool runs, has ended.
pub(in crate::forkjoin) fn wait_for_part(part: &TaskRef) {
    let parker = parker();
    part.set_waker(Arc::clone(&parker).into());
    wait(&parker, &|| part.has_ended(), &|| Some(part.clone()));
}

/// The value of a part that has ended, or the continuation of its panic.
pub(in crate::forkjoin) fn result_of<T>(ended: RawHandle<T>) -> T {
    match ended.into_outcome() {
        Outcome::Returned(value) => value,
        Outcome::Panicked(payload) => exhaustion::resume(payload),
        // Nothing else skips a part.
        Outcome::Cancelled | Outcome::Discarded => StackExhausted::new(Cause::Sibling).raise(),
    }
}

/// What must be unparked to end [`wait`] on this thread.
pub(in crate::forkjoin) fn parker() -> Arc<Parker> {
    WorkerContext::with_current(|cx| cx?.working_parker().cloned()).unwrap_or_else(Parker::current)
}

/// Waits for work that this thread cannot help with, in a way that does not starve its own pool.
///
/// `queued` gives the task, if any, that must start before the wait can end. Whoever makes `done`
/// true, or queues such a task, must then unpark `parker`.
pub(in crate::forkjoin) fn wait(
    parker: &Parker,
    done: &dyn Fn() -> bool,
    queued: &dyn Fn() -> Option<TaskRef>,
) {
    let watch = StallWatch::new();
    let sleep = || watch.park(parker, queued().as_ref(), Deadline::Never);
    WorkerContext::with_current(|cx| {
        match cx.filter(|cx| {
            cx.working_parker()
                .is_some_and(|own| ptr::eq(&**own, parker))
        }) {
            Some(worker) => worker.work_until(done, &sleep),
            None => task::block(done, &sleep),
        }
    });
}
