//! The methods with which both kinds of executor are watched and ended.

/// Implements them, and `Debug`, for a type that has a field `pool`. `lifecycle` must be in scope.
macro_rules! control_methods {
    ($executor:ident) => {
        impl $executor {
            /// Starts any core threads that are missing, and says how many it started.
            pub fn prestart_core_threads(&self) -> usize {
                lifecycle::prestart(&self.pool).0
            }

            /// Refuses new tasks, asks running ones to stop through
            /// [`checkpoint`](crate::checkpoint), and returns the waiting ones in the order that
            /// they would have run. It does not wait.
            ///
            /// A running task that waits for one of those gets an error, and that one is dropped.
            pub fn shutdown_now(&self) -> Vec<$crate::executor::base::Runnable> {
                lifecycle::shutdown_now(&self.pool)
            }

            /// Waits until the pool has terminated, for at most `timeout`, and says whether it has.
            /// `Duration::MAX` means never. It does not begin a shutdown.
            ///
            /// On one of the pool's own threads, or in forked work that one is waiting for, it
            /// could never succeed, so it does not wait.
            pub fn await_termination(&self, timeout: std::time::Duration) -> bool {
                lifecycle::await_termination(&self.pool, timeout)
            }

            /// Whether the pool refuses new tasks.
            pub fn is_shutdown(&self) -> bool {
                lifecycle::is_shutdown(&self.pool)
            }

            /// Whether the pool is shut down, and its tasks and hooks have all ended.
            pub fn is_terminated(&self) -> bool {
                lifecycle::is_terminated(&self.pool)
            }

            /// The pool's figures now.
            pub fn stats(&self) -> $crate::executor::monitoring::Stats {
                self.pool.stats()
            }

            /// Publishes [`stats`](Self::stats) to the `metrics` crate's recorder, as
            /// `forkweave_executor_*` with the pool's name in the label `pool`.
            ///
            /// Call it before each scrape, or on a timer.
            #[cfg(feature = "metrics")]
            pub fn publish_metrics(&self) {
                self.stats().publish(&self.pool.config().threads.name);
            }
        }

        // User code never runs while a pool's state is half changed.
        impl std::panic::UnwindSafe for $executor {}
        impl std::panic::RefUnwindSafe for $executor {}

        impl std::fmt::Debug for $executor {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($executor))
                    .field("name", &self.pool.config().threads.name)
                    .field("stats", &self.stats())
                    .finish()
            }
        }
    };
}
pub(super) use control_methods;
