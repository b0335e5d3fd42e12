//! How a caller waits while a pool's workers do its work.
//!
//! Polling saves a short call the cost of being woken. But the caller is one thread more than the
//! pool was sized for, and a worker that is woken while it polls finds no idle core. The kernel then
//! queues that worker behind another, where it can stay for many calls. So a caller whose last call
//! was long polls only briefly.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::sync::{Parker, const_thread_local, spin_until};
use crate::task;

/// About what sleeping and being woken would cost.
const SHORT_CALL: Duration = Duration::from_micros(20);
/// Less than it takes a worker to pick the call up and wake another.
const GLANCE: Duration = Duration::from_micros(3);

const_thread_local! {
    static LAST_WAS_LONG: Cell<bool> = Cell::new(false);
}

/// Returns once `done`. Whoever makes that true must then unpark `parker`.
pub(super) fn wait(parker: &Parker, done: &dyn Fn() -> bool) {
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
