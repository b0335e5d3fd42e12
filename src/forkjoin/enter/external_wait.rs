//! How a caller waits for work in a pool that it cannot help, without starving the pool that it is in.

use std::ptr;
use std::sync::Arc;

use crate::forkjoin::worker::WorkerContext;
use crate::forkjoin::worker::dedicated::BusyWorker;
use crate::sync::{Deadline, Parker};
use crate::task::{self, StallWatch, TaskRef};

/// Returns once `task` has ended.
pub(crate) fn wait_for_task(task: &TaskRef) {
    let parker = parker();
    task.set_waker(Arc::clone(&parker).into());
    wait(&parker, &|| task.has_ended(), &|| Some(task.clone()));
}

/// What must be unparked to end a [`wait`] on this thread.
pub(super) fn parker() -> Arc<Parker> {
    WorkerContext::with_current(|cx| Some(Arc::clone(BusyWorker::of(cx?)?.parker())))
        .unwrap_or_else(Parker::current)
}

/// Returns once `is_done`.
///
/// `queued` gives the task, if any, that must start before the wait can end. Whoever makes `is_done`
/// true, or queues such a task, must then unpark `parker`.
pub(super) fn wait(
    parker: &Parker,
    is_done: &dyn Fn() -> bool,
    queued: &dyn Fn() -> Option<TaskRef>,
) {
    let watch = StallWatch::new();
    let park = || watch.park(parker, queued().as_ref(), Deadline::Never);
    WorkerContext::with_current(|cx| {
        let worker = cx.and_then(BusyWorker::of);
        match worker.filter(|worker| ptr::eq(&**worker.parker(), parker)) {
            Some(worker) => worker.help_until(is_done, &park),
            None => task::spin_then_block(is_done, &park),
        }
    });
}
