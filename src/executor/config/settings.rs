//! The settings that never change once a pool is built, which include all of the user's callbacks.

use std::fmt;
use std::sync::Arc;

use super::policy::RejectionPolicy;
use crate::executor::monitoring::Backlog;
use crate::panic::Panic;
use crate::task::Propagators;
use crate::thread::ThreadConfig;

type Callback = Arc<dyn Fn() + Send + Sync>;
type AfterTaskCallback = Arc<dyn Fn(Option<&Panic>) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct ExecutorConfig {
    pub threads: ThreadConfig,
    pub propagators: Propagators,
    pub rejection: RejectionPolicy,
    pub before_task: Option<Callback>,
    pub after_task: Option<AfterTaskCallback>,
    pub on_terminated: Option<Callback>,
    pub on_backlog: Option<Arc<dyn Fn(Backlog) + Send + Sync>>,
    pub track_latency: bool,
    pub prestart: bool,
}

impl ExecutorConfig {
    pub fn named(name: &str) -> Self {
        Self {
            threads: ThreadConfig::named(name),
            propagators: Propagators::default(),
            rejection: RejectionPolicy::default(),
            before_task: None,
            after_task: None,
            on_terminated: None,
            on_backlog: None,
            track_latency: false,
            prestart: false,
        }
    }
}

impl Drop for ExecutorConfig {
    fn drop(&mut self) {
        // The last reference to a pool can go on any thread, in the middle of anything.
        let handler = &self.threads.panic_handler;
        handler.discard(std::mem::take(&mut self.rejection));
        handler.discard(self.before_task.take());
        handler.discard(self.after_task.take());
        handler.discard(self.on_terminated.take());
        handler.discard(self.on_backlog.take());
    }
}

impl fmt::Debug for ExecutorConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutorConfig")
            .field("threads", &self.threads)
            .field("rejection", &self.rejection)
            .finish_non_exhaustive()
    }
}
