//! The kinds of task that a closure can become.

use crate::executor::base::Runnable;
use crate::executor::pool::{ExecutorOwner, Pool};
use crate::executor::queue::TaskLocation;
use crate::task::{self, OwnedCancelScope, PendingTask, Task};

/// Turns a closure into a task for the queue, and a handle for its submitter.
pub(crate) trait TaskFactory<F>: Copy {
    type Handle;

    /// Runs no user code, so it may be called under the pool's lock.
    fn make(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Self::Handle);
}

#[derive(Clone, Copy)]
pub(crate) struct Detached;

impl<F: FnOnce() + Send + 'static> TaskFactory<F> for Detached {
    type Handle = ();

    #[inline(always)]
    fn make(self, f: F, _: &Pool, _: TaskLocation) -> (Runnable, ()) {
        (Runnable::from_closure(f), ())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct WithHandle;

impl WithHandle {
    #[inline(always)]
    pub fn task<F, T>(f: F, pool: &Pool, location: TaskLocation) -> (PendingTask, Task<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        // As in Java, a submitted task does not inherit the cancellation of its submitter.
        task::new(
            f,
            ExecutorOwner::new(pool, location),
            OwnedCancelScope::default(),
        )
    }
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> TaskFactory<F> for WithHandle {
    type Handle = Task<T>;

    #[inline(always)]
    fn make(self, f: F, pool: &Pool, location: TaskLocation) -> (Runnable, Task<T>) {
        let (pending, handle) = Self::task(f, pool, location);
        (Runnable::from_pending(pending), handle)
    }
}
