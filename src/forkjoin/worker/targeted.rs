//! A worker's view of the tasks that are meant for it alone, which only a dedicated pool has.

use super::context::WorkerContext;
use crate::forkjoin::job::QueuedTask;
use crate::forkjoin::registry::DedicatedPool;

#[inline]
pub(super) fn has_targeted_task(cx: &WorkerContext<'_>) -> bool {
    own_queue(cx).is_some_and(|(pool, index)| pool.has_task_for(index))
}

#[inline]
pub(super) fn pop_targeted_task(cx: &WorkerContext<'_>) -> Option<QueuedTask> {
    own_queue(cx).and_then(|(pool, index)| pool.pop_task_for(index))
}

#[inline]
fn own_queue<'a>(cx: &WorkerContext<'a>) -> Option<(DedicatedPool<'a>, usize)> {
    let index = cx.role().dedicated_index()?;
    Some((DedicatedPool::of(cx.registry())?, index))
}
