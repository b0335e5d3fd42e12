//! Lets a wait anywhere in the crate give up a fork-join place, without importing the scheduler.

use std::cell::Cell;

use crate::erased::Erased;
use crate::sync::{SpinBudget, const_thread_local};

/// Runs a wait with the calling thread's place lent out.
pub(crate) type BlockingHook = fn(&mut dyn FnMut());

const_thread_local! {
    static LENDER: Cell<Option<BlockingHook>> = Cell::new(None);
    static POLLING: SpinBudget = SpinBudget::new();
}

pub(crate) fn replace_blocking_hook(lender: Option<BlockingHook>) -> Option<BlockingHook> {
    LENDER.with(|current| current.replace(lender))
}

/// Runs `wait`, which blocks, while another thread may use this one's place.
pub(crate) fn while_blocked<R>(wait: impl FnOnce() -> R) -> R {
    let lend = LENDER.with(Cell::get).unwrap_or(|wait| wait());
    let mut wait = Erased::new(|()| wait());
    lend(&mut || wait.call(()));
    wait.into_result()
}

/// Returns once `done`: polls briefly, and then lends the place and calls `sleep` as often as needed.
pub(crate) fn spin_then_block(done: &dyn Fn() -> bool, sleep: &dyn Fn()) {
    if !POLLING.with(|budget| budget.spin_until(done)) {
        while_blocked(|| {
            while !done() {
                sleep();
            }
        });
    }
}
