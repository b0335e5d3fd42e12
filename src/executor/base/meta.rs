//! What travels with a task on a pool that propagates context or measures waits.

use std::mem;

use super::runnable::{Run, RunOutcome, Runnable};
use crate::sync::Instant;
use crate::task::{CancelToken, CapturedContext};

/// Empty in most pools, and then it costs a task nothing.
pub(crate) struct TaskMeta {
    pub context: CapturedContext,
    pub ready_since: Option<Instant>,
}

impl TaskMeta {
    #[inline]
    pub fn attach(self, task: Runnable) -> Runnable {
        if self.context.is_empty() && self.ready_since.is_none() {
            return task;
        }
        Runnable::new(WithMeta { task, meta: self })
    }
}

struct WithMeta {
    task: Runnable,
    meta: TaskMeta,
}

impl Run for WithMeta {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        mem::take(&mut self.meta.context).run(|| self.task.run_under(stop))
    }

    fn cancel(&self) {
        self.task.cancel_handle();
    }

    fn ready_since(&self) -> Option<Instant> {
        self.meta.ready_since
    }
}
