//! rayon's rule for a panic that nobody waits for: call the pool's handler, or else abort.
//!
//! forkweave's own handler cannot serve, because it also receives the second panic of a `join` or a
//! `scope`, which rayon drops.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process;
use std::sync::Arc;

use forkweave::embed::PoolId;

use crate::current::with_pool;

pub(crate) type Payload = Box<dyn Any + Send>;

thread_local! {
    /// The pool that this thread is a worker of, and its handler. Jobs look here once they have
    /// panicked, which saves each of them carrying a reference count.
    static HANDLER: RefCell<Option<(PoolId, PanicHandler)>> = const { RefCell::new(None) };
}

#[derive(Clone, Default)]
pub(crate) struct PanicHandler(Option<Arc<dyn Fn(Payload) + Send + Sync>>);

impl PanicHandler {
    pub(crate) fn new(handler: impl Fn(Payload) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(handler)))
    }

    /// Makes this the handler of `pool`'s jobs on the calling thread, until the guard is dropped.
    pub(crate) fn install(self, pool: PoolId) -> Installed {
        Installed(HANDLER.replace(Some((pool, self))))
    }

    fn handle(&self, payload: Payload) {
        let Some(handler) = &self.0 else {
            abort("a detached job panicked, and its pool has no panic handler");
        };
        if let Err(_never_dropped) = catch_unwind(AssertUnwindSafe(|| handler(payload))) {
            abort("the pool's panic handler panicked");
        }
    }
}

/// Puts back what [`PanicHandler::install`] replaced.
pub(crate) struct Installed(Option<(PoolId, PanicHandler)>);

impl Drop for Installed {
    fn drop(&mut self) {
        // Not `set`: the handler's destructor is user code, and must run outside the borrow.
        drop(HANDLER.replace(self.0.take()));
    }
}

/// Runs, on one of a pool's threads, user code that nobody waits for.
#[inline]
pub(crate) fn run_detached(f: impl FnOnce()) {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(report);
}

#[cold]
fn report(payload: Payload) {
    let current = with_pool(|pool| pool.id());
    match HANDLER.try_with(|installed| installed.borrow().clone()) {
        Ok(Some((pool, handler))) if pool == current => handler.handle(payload),
        // The pool was built through forkweave's API, and has a handler of its own.
        _ => resume_unwind(payload),
    }
}

fn abort(reason: &str) -> ! {
    // Printing panics if standard error is closed, which must not avert the abort.
    _ = catch_unwind(|| eprintln!("rayon-core on forkweave: aborting, because {reason}"));
    process::abort()
}
