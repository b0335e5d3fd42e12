//! How a caller waits while a pool's workers do its work.
//!
//! Polling saves a short call the cost of being woken. But the caller is one thread more than the
//! pool was sized for, and a worker that is woken while it polls finds no idle core. The kernel then
//! queues that worker behind another, where it can stay for many calls. So a caller whose last call
//! was long polls only briefly.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::depth;
use super::runner::Runner;
use crate::sync::{Parker, const_thread_local, spin_until};
use crate::task::{self, RawHandle};

/// About what sleeping and being woken would cost.
const SHORT_CALL: Duration = Duration::from_micros(20);
/// Less than it takes a worker to pick the call up and wake another.
const GLANCE: Duration = Duration::from_micros(3);

const_thread_local! {
    static LAST_WAS_LONG: Cell<bool> = Cell::new(false);
}

/// Waits for work that another pool runs, and continues its panic. Nothing unwinds before that.
pub(super) fn wait_for_part<T>(handle: RawHandle<T>) -> T {
    let parker = parker();
    handle.task().set_waker(Arc::clone(&parker).into());
    wait(&parker, &|| handle.task().has_ended());
    result_of(handle)
}

/// The value of a part that has ended, or the continuation of its panic.
pub(super) fn result_of<T>(ended: RawHandle<T>) -> T {
    ended
        .into_result()
        .unwrap_or_else(|payload| depth::resume(payload))
}

/// What must be unparked to end [`wait`] on this thread.
pub(super) fn parker() -> Arc<Parker> {
    Runner::with_current(|runner| runner?.working_parker().cloned()).unwrap_or_else(Parker::current)
}

/// Waits for work that this thread cannot help with, in a way that does not starve its own pool.
/// Whoever makes `done` true must then unpark `parker`.
pub(super) fn wait(parker: &Parker, done: &dyn Fn() -> bool) {
    Runner::with_current(|runner| {
        match runner.filter(|runner| {
            runner
                .working_parker()
                .is_some_and(|own| ptr::eq(&**own, parker))
        }) {
            Some(worker) => worker.work_until(done),
            None => poll_and_park(parker, done),
        }
    });
}

fn poll_and_park(parker: &Parker, done: &dyn Fn() -> bool) {
    let was_long = LAST_WAS_LONG.with(|long| long.replace(false));
    let polling = if was_long { GLANCE } else { SHORT_CALL };
    if spin_until(polling, done) {
        return;
    }
    let asleep = Instant::now();
    task::lend_while(|| {
        while !done() {
            parker.park();
        }
    });
    LAST_WAS_LONG.with(|long| long.set(polling + asleep.elapsed() > SHORT_CALL));
}
