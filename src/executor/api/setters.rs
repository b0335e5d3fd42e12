//! The builder methods that both kinds of executor have.

/// Defines them, inside the `impl` of a builder that has a field `config`.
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

        /// Measures queue wait and run time for [`Stats`](crate::executor::Stats), at the price of
        /// three clock reads and an allocation for each task.
        pub fn track_latency(mut self, track: bool) -> Self {
            self.config.track_latency = track;
            self
        }

        /// Makes the system seem to refuse a thread whenever `refuses` says so.
        #[cfg(all(test, not(forkweave_loom)))]
        pub(crate) fn refuse_threads(
            mut self,
            refuses: std::sync::Arc<dyn Fn() -> bool + Send + Sync>,
        ) -> Self {
            self.config.threads.refuse_spawn = Some(refuses);
            self
        }
    };
}
pub(super) use setters;
