//! Closing a pool to new work. The [injector's gate](super::injector) decides when it has terminated.

use std::iter;

use super::injector::Priority;
use super::shared::Registry;
use super::targeted::DedicatedPool;
use super::wake::requeue;
use crate::forkjoin::job::QueuedTask;

/// Work that has been accepted still runs.
pub(crate) fn shutdown(registry: &Registry) {
    registry.close();
    DedicatedPool::of(registry).inspect(|pool| pool.release_adopted());
}

/// Shuts down, and discards the spawned tasks that have not started.
pub(crate) fn shutdown_now(registry: &Registry) {
    registry.stop_token().cancel();
    shutdown(registry);
    let Some(alive) = registry.keep_alive() else {
        return;
    };
    let mut queued = Vec::new();
    for priority in [Priority::Urgent, Priority::Normal] {
        queued.extend(iter::from_fn(|| registry.injector().pop(priority)));
    }
    for queue in registry.queues().active(0) {
        queued.extend(iter::from_fn(|| queue.steal_task()));
    }
    // Required tasks go back first: a closure's destructor is user code, and may wait for one.
    let mut skipped = Vec::new();
    for task in queued {
        match task {
            QueuedTask::Spawned { pending, .. } => skipped.push(pending),
            required => requeue(registry, required),
        }
    }
    drop(alive);
    drop(skipped);
}
