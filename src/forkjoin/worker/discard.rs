//! Dropping the results that a panic leaves unread. A destructor that panicked during the unwinding
//! would abort the process, so such a panic goes to the current pool's handler.

use std::mem::needs_drop;

use super::context::WorkerContext;
use crate::exhaustion;
use crate::panic::{PanicHandler, Payload};

/// A result that is kept while other user code runs, and is [discarded](discard) if that panics.
pub(crate) struct DiscardOnDrop<T>(Option<T>);

impl<T> DiscardOnDrop<T> {
    #[inline(always)]
    pub(crate) fn new(result: T) -> Self {
        Self(Some(result))
    }

    #[inline(always)]
    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect("it is taken once")
    }
}

impl<T> Drop for DiscardOnDrop<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(unread) = self.0.take() {
            discard(unread);
        }
    }
}

/// Drops a value that the caller will never see. It costs nothing if there is no destructor.
#[inline(always)]
pub(crate) fn discard<T>(unread: T) {
    #[cold]
    #[inline(never)]
    fn out_of_line<T>(unread: T) {
        with_panic_handler(|handler| handler.discard(unread));
    }
    if needs_drop::<T>() {
        out_of_line(unread);
    }
}

#[cold]
pub(crate) fn discard_and_resume<T>(unread: T, payload: Payload) -> ! {
    discard(unread);
    exhaustion::resume(payload)
}

/// Passes on a panic that another has displaced.
#[cold]
pub(crate) fn report_panic(payload: Payload) {
    with_panic_handler(|handler| handler.report(payload));
}

fn with_panic_handler(f: impl FnOnce(&PanicHandler)) {
    WorkerContext::with_current(|cx| match cx {
        Some(cx) => f(cx.panic_handler()),
        None => f(&PanicHandler::default()),
    });
}
