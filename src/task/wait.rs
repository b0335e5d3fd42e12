//! Blocking a thread on one task.

use std::sync::Arc;
use std::task::Waker;

use super::blocking::spin_then_block;
use super::cell::{TaskRef, Until};
use super::stall::StallWatch;
use crate::sync::{Deadline, Parker};

/// Blocks, and runs nothing meanwhile.
pub(crate) fn block_on_task(task: &TaskRef, until: Until, deadline: Deadline) {
    let watch = StallWatch::new();
    let sleep = || {
        let parker = Parker::current();
        // Before each sleep, because cancelling a running task uses up the waker before the task
        // ends.
        task.set_waker(Waker::from(Arc::clone(&parker)));
        if !task.has_reached(until) {
            watch.park(&parker, Some(task), deadline);
        }
    };
    spin_then_block(&|| task.has_reached(until) || deadline.has_passed(), &sleep);
}
