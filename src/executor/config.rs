//! What both kinds of executor are configured with, and the builder methods that set it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Backlog, RejectionPolicy};
use crate::error::BuildError;
use crate::panic::Panic;
use crate::task::Propagators;
use crate::thread::{MAX_THREADS, ThreadConfig};

pub(super) const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);

type Callback = Arc<dyn Fn() + Send + Sync>;
type AfterTaskCallback = Arc<dyn Fn(Option<&Panic>) + Send + Sync>;

/// The settings that never change, which include all of the user's callbacks.
#[derive(Clone)]
pub(super) struct ExecutorConfig {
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

/// How far a pool and its queue may grow.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub core: usize,
    pub max: usize,
    /// `None` is unbounded, and zero is a hand-off.
    pub capacity: Option<usize>,
    pub per_key: usize,
    pub keep_alive: Duration,
    pub core_timeout: bool,
    /// Core threads beyond this many time out in any case.
    pub max_resident: usize,
}

impl Limits {
    pub fn validate(&self) -> Result<(), BuildError> {
        let Self { core, max, .. } = *self;
        let too_many = || format!("must be at most {MAX_THREADS}");
        let bad_max = |reason: String| Err(BuildError::invalid("max_threads", max, reason));
        if core > MAX_THREADS {
            Err(BuildError::invalid("core_threads", core, too_many()))
        } else if max > MAX_THREADS {
            bad_max(too_many())
        } else if max == 0 {
            bad_max("must be at least 1".into())
        } else if max < core {
            bad_max(format!("must be at least core_threads = {core}"))
        } else if max > core && self.capacity.is_none() {
            bad_max(format!(
                "an unbounded_queue is never full, so the pool would not grow past \
                 core_threads = {core}"
            ))
        } else if self.core_timeout && self.keep_alive.is_zero() {
            let reason = "must be above zero when core_timeout is set";
            Err(BuildError::invalid("keep_alive", self.keep_alive, reason))
        } else if self.per_key == 0 {
            let reason = "must be at least 1";
            Err(BuildError::invalid("max_queued_per_key", 0, reason))
        } else {
            Ok(())
        }
    }

    /// The size below which idle workers stay.
    pub fn resident(&self) -> usize {
        if self.core_timeout {
            0
        } else {
            self.core.min(self.max_resident)
        }
    }
}

/// The methods of a builder that has a field `settings`.
macro_rules! setters {
    () => {
        /// Names the threads `name-0`, `name-1` and so on. Linux shows the first 15 bytes.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.config.threads.name = name.into();
            self
        }

        /// Each thread's stack, in bytes. The default is the standard library's.
        pub fn stack_size(mut self, bytes: usize) -> Self {
            self.config.threads.stack_size = Some(bytes);
            self
        }

        /// Starts the core threads in `build`, which then fails if the system refuses one.
        pub fn prestart(mut self, prestart: bool) -> Self {
            self.config.prestart = prestart;
            self
        }

        /// Runs on each thread before its first task, with the number in the thread's name.
        pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.config.threads.on_start = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs on each thread after its last task, and before the pool counts as terminated.
        pub fn on_thread_exit(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.config.threads.on_exit = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs on the worker before each task. The task runs even if this panics.
        pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
            self.config.before_task = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs on the worker after each task, which makes it the place to clear thread-locals.
        ///
        /// It is shown the task's panic, unless that went to a handle.
        pub fn after_task(
            mut self,
            hook: impl Fn(Option<&$crate::panic::Panic>) + Send + Sync + 'static,
        ) -> Self {
            self.config.after_task = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs once, when the pool has shut down and its work is done, before any waiter wakes.
        pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
            self.config.on_terminated = Some(std::sync::Arc::new(hook));
            self
        }

        /// Receives every panic that no handle gives to a reader: those of detached tasks, periodic
        /// tasks, hooks, wakers and destructors. Without one, the process's panic hook prints them.
        pub fn panic_handler(
            mut self,
            handler: impl Fn($crate::panic::Panic) + Send + Sync + 'static,
        ) -> Self {
            self.config.threads.panic_handler = $crate::panic::PanicHandler::new(handler);
            self
        }

        /// Carries a thread-local value, such as a request id, from the submitter to the task.
        ///
        /// `capture` runs on the submitting thread. `enter` runs with its result just before the
        /// task, and the closure that it returns runs just after, even if the task panics.
        pub fn propagate<C, X>(
            mut self,
            capture: impl Fn() -> C + Send + Sync + 'static,
            enter: impl Fn(C) -> X + Send + Sync + 'static,
        ) -> Self
        where
            C: Send + 'static,
            X: FnOnce() + 'static,
        {
            self.config.propagators.add(capture, enter);
            self
        }

        /// Whether tasks run in the submitter's `tracing` span. They do by default.
        #[cfg(feature = "tracing")]
        pub fn follow_spans(mut self, follow: bool) -> Self {
            self.config.propagators.follow_spans = follow;
            self
        }

        /// Measures queue wait and run time for [`Stats`](super::Stats), at the price of three
        /// clock reads and an allocation for each task.
        pub fn track_latency(mut self, track: bool) -> Self {
            self.config.track_latency = track;
            self
        }
    };
}
pub(super) use setters;
