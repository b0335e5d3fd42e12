//! Isolation: a thread that waits may start only what descends from the work that it waits for.

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;

thread_local! {
    static AWAITED: RefCell<Option<Lineage>> = const { RefCell::new(None) };
}

/// A job or an operation, in the tree of what forked what.
#[derive(Clone, Default)]
pub struct Lineage(Arc<Option<Lineage>>);

impl Lineage {
    pub fn child(&self) -> Self {
        Self(Arc::new(Some(self.clone())))
    }

    pub fn may_start_here(&self) -> bool {
        let mut ancestors = iter::successors(Some(self), |node| (*node.0).as_ref());
        AWAITED.with_borrow(|awaited| match awaited {
            Some(awaited) => ancestors.any(|node| Arc::ptr_eq(&node.0, &awaited.0)),
            None => true,
        })
    }

    /// Runs `body`, during which this thread may start only this node and its descendants.
    pub fn awaited<T>(&self, body: impl FnOnce() -> T) -> T {
        let _outer = Restore(AWAITED.replace(Some(self.clone())));
        body()
    }
}

/// Runs `body`, which is documented to run unrelated jobs.
pub fn without_isolation<T>(body: impl FnOnce() -> T) -> T {
    let _outer = Restore(AWAITED.take());
    body()
}

struct Restore(Option<Lineage>);

impl Drop for Restore {
    fn drop(&mut self) {
        AWAITED.set(self.0.take());
    }
}
