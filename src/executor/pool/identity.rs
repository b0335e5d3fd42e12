//! Which pool, if any, the calling thread belongs to.

use std::cell::Cell;

use crate::executor::queue::WorkerId;
use crate::sync::const_thread_local;
use crate::sync::unmodelled::{AtomicU64, Ordering};

const_thread_local! {
    /// Has no destructor, so that other thread-locals' destructors can still use a pool.
    static ROLE: Cell<Option<ThreadRole>> = Cell::new(None);
}

/// Unlike an address, this is never reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ExecutorId(u64);

/// A thread with a role must not wait for its pool to terminate, since termination waits for it.
#[derive(Clone, Copy)]
struct ThreadRole {
    pool: ExecutorId,
    /// `None` if the thread takes no tasks: it is exiting, or runs the termination hook.
    worker: Option<WorkerId>,
}

/// Whether the calling thread belongs to any executor.
#[inline]
pub(super) fn is_executor_thread() -> bool {
    ROLE.with(Cell::get).is_some()
}

impl ExecutorId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Makes the calling thread this pool's for the rest of its life.
    pub fn adopt_thread(self, worker: Option<WorkerId>) {
        ROLE.with(|role| role.set(Some(ThreadRole { pool: self, worker })));
    }

    /// Makes the calling thread this pool's during `hook`, which must not unwind.
    pub fn borrow_thread(self, hook: impl FnOnce()) {
        let previous = ROLE.with(Cell::get);
        self.adopt_thread(None);
        hook();
        ROLE.with(|role| role.set(previous));
    }

    #[inline]
    pub fn owns_thread(self) -> bool {
        self.role().is_some()
    }

    pub fn current_worker(self) -> Option<WorkerId> {
        self.role()?.worker
    }

    #[inline]
    fn role(self) -> Option<ThreadRole> {
        ROLE.with(Cell::get).filter(|role| role.pool == self)
    }
}
