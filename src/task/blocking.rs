//! Lets a wait anywhere in the crate tell the calling thread's pool, without importing that pool.
//!
//! A fork-join worker then hands its permit to another thread, and an executor's worker publishes
//! that its task is waiting.

use std::cell::Cell;

use crate::erased::Erased;
use crate::sync::{SpinBudget, const_thread_local};

/// Calls the wait that it is given, exactly once.
pub(crate) type BlockingHook = fn(&mut dyn FnMut());

const_thread_local! {
    static HOOK: Cell<Option<BlockingHook>> = Cell::new(None);
    static POLLING: SpinBudget = SpinBudget::new();
}

pub(crate) fn replace_blocking_hook(hook: Option<BlockingHook>) -> Option<BlockingHook> {
    HOOK.with(|current| current.replace(hook))
}

/// Runs `wait`, which blocks, inside this thread's hook.
pub(crate) fn while_blocked<R>(wait: impl FnOnce() -> R) -> R {
    let hook = HOOK.with(Cell::get).unwrap_or(|wait| wait());
    let mut wait = Erased::new(|()| wait());
    hook(&mut || wait.call(()));
    wait.into_result()
}

/// Returns once `done`. It polls briefly, and then calls `sleep` as often as needed, inside the
/// hook.
pub(crate) fn spin_then_block(done: &dyn Fn() -> bool, sleep: &dyn Fn()) {
    if !POLLING.with(|budget| budget.spin_until(done)) {
        while_blocked(|| {
            while !done() {
                sleep();
            }
        });
    }
}
