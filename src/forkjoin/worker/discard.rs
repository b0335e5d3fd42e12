//! Dropping the results that a panic leaves unread. A destructor that panicked during the unwinding
//! would abort the process, so such a panic goes to the pool's handler.

use std::mem::needs_drop;

use crate::exhaustion;
use crate::forkjoin::worker::context::WorkerContext;
use crate::panic::{PanicHandler, Payload, catch};

/// A result that is kept while other user code runs.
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
    fn contain<T>(unread: T) {
        catch(|| drop(unread)).unwrap_or_else(|payload| panic_handler().report(payload));
    }
    if needs_drop::<T>() {
        contain(unread);
    }
}

#[cold]
pub(in crate::forkjoin) fn discard_and_resume<T>(unread: T, payload: Payload) -> ! {
    discard(unread);
    exhaustion::resume(payload)
}

/// That of the pool which the thread is in.
#[cold]
pub(in crate::forkjoin) fn panic_handler() -> PanicHandler {
    WorkerContext::with_current(|cx| cx.map(|cx| cx.desk.panic_handler.clone())).unwrap_or_default()
}
