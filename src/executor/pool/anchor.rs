//! A way back to a pool that does not keep it alive.

use std::sync::{Arc, Weak};

use super::Pool;
use super::identity::ExecutorId;
use crate::sys::Process;

/// Names a pool, which may have ended.
#[derive(Clone)]
pub(in crate::executor) struct PoolRef {
    pool: Weak<Pool>,
    process: Process,
    pub(super) id: ExecutorId,
}

impl PoolRef {
    pub(super) fn new(pool: &Weak<Pool>) -> Self {
        Self {
            pool: Weak::clone(pool),
            process: Process::current(),
            id: ExecutorId::unique(),
        }
    }

    /// False in a child of `fork()`.
    #[inline]
    pub fn has_threads(&self) -> bool {
        self.process.is_current()
    }

    /// The pool, unless it has been dropped or has no threads.
    pub fn upgrade(&self) -> Option<Arc<Pool>> {
        self.has_threads().then(|| self.pool.upgrade())?
    }
}
