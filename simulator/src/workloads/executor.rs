//! An executor on half the cores, fed by a producer on each of the others.

use std::sync::Arc;
use std::time::Duration;

use forkweave::executor::Executor;

use super::bounds::{Bounds, leaf};
use super::{Round, Size, WORK_PER_CORE};
use crate::host::thread;

/// A round includes starting the producers, which do it as a tree so that it is a small part.
pub fn producers(size: Size) -> Round {
    let workers = (size.threads as u32 / 2).max(1);
    let tasks_each = (size.leaves(WORK_PER_CORE) / 2 / workers).max(1);
    let executor = Arc::new(Executor::fixed(workers as usize).expect("the executor starts"));
    Box::new(move || {
        produce(&executor, workers, tasks_each, size.leaf);
        // Only the workers compute, so one worker's share is as short as a round can be.
        Bounds::of_leaf(size.leaf * tasks_each).times(workers)
    })
}

fn produce(executor: &Arc<Executor>, producers: u32, tasks: u32, time: Duration) {
    if producers == 1 {
        let submit = |_| {
            executor
                .submit(move || leaf(time))
                .expect("it waits for room")
        };
        for task in (0..tasks).map(submit).collect::<Vec<_>>() {
            task.wait().expect("the task runs");
        }
    } else {
        let shared = Arc::clone(executor);
        let others = thread::spawn(move || produce(&shared, producers / 2, tasks, time));
        produce(executor, producers.div_ceil(2), tasks, time);
        others.join().expect("no producer panics");
    }
}
