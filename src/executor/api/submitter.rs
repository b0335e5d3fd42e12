//! Submitting with a priority or a key.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use crate::executor::pool::Pool;
use crate::executor::queue::Route;
use crate::executor::submit::{Detached, WithHandle, once};
use crate::sync::OnceLock;
use crate::task::{Rejected, Task};

/// Submits tasks to an [`Executor`](crate::executor::Executor) with a priority, a key, or both.
///
/// ```
/// let pool = forkweave::executor::Executor::fixed(4)?;
/// let task = pool.with_key("account 7").with_priority(10).submit(|| 42)?;
/// assert_eq!(task.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Submitter<'a> {
    pool: &'a Arc<Pool>,
    route: Route,
}

impl<'a> Submitter<'a> {
    #[inline]
    pub(super) fn new(pool: &'a Arc<Pool>) -> Self {
        let route = Route::default();
        Self { pool, route }
    }

    /// See [`Executor::with_priority`](crate::executor::Executor::with_priority).
    pub fn with_priority(mut self, priority: i32) -> Self {
        self.route.priority = priority;
        self
    }

    /// See [`Executor::with_key`](crate::executor::Executor::with_key).
    #[inline]
    pub fn with_key(mut self, key: impl Hash) -> Self {
        // Seeded at random, so that nobody can choose keys that collide.
        static HASHER: OnceLock<RandomState> = OnceLock::new();
        self.route
            .set_key(HASHER.get_or_init(RandomState::new).hash_one(key));
        self
    }

    /// See [`Executor::execute`](crate::executor::Executor::execute).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or is full and its policy refuses.
    #[inline]
    pub fn execute<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        once::submit(self.pool, self.route, f, Detached)
    }

    /// See [`Executor::submit`](crate::executor::Executor::submit).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or is full and its policy refuses.
    #[inline]
    pub fn submit<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool.check_stack();
        once::submit(self.pool, self.route, f, WithHandle)
    }

    /// See [`Executor::execute_async`](crate::executor::Executor::execute_async).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn execute_async<F>(self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        once::submit_async(self.pool, self.route, f, Detached).await
    }

    /// See [`Executor::submit_async`](crate::executor::Executor::submit_async).
    ///
    /// # Errors
    ///
    /// Hands `f` back if the pool is shut down, or has no thread and cannot start one.
    pub async fn submit_async<F, T>(self, f: F) -> Result<Task<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        once::submit_async(self.pool, self.route, f, WithHandle).await
    }
}

impl fmt::Debug for Submitter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submitter").field(&self.route).finish()
    }
}
