//! Lets a wait anywhere in the crate give up a fork-join place, without importing the scheduler.

use std::cell::Cell;

use crate::sync::const_thread_local;

/// Runs a wait with the calling thread's place lent out.
pub(crate) type Lender = fn(&mut dyn FnMut());

const_thread_local! {
    static LENDER: Cell<Option<Lender>> = Cell::new(None);
}

pub(crate) fn replace_lender(lender: Option<Lender>) -> Option<Lender> {
    LENDER.with(|current| current.replace(lender))
}

/// Runs `wait`, which blocks, while another thread may use this one's place.
pub(crate) fn lend_while<R>(wait: impl FnOnce() -> R) -> R {
    let Some(lend) = LENDER.with(Cell::get) else {
        return wait();
    };
    let (mut wait, mut result) = (Some(wait), None);
    lend(&mut || result = wait.take().map(|wait| wait()));
    result.expect("a lender runs the wait once")
}
