//! Room on the stack for tasks that run inside the tasks that wait for them.

use std::cell::Cell;

use crate::sync::const_thread_local;

/// Runaway recursion ends here, in a panic, before it has used up memory.
const MAX_DEPTH: usize = 100_000;
/// The stack that a task run in this way can count on.
const RED_ZONE: usize = 256 << 10;
/// The size of each added piece of stack. Only the pages that are used take memory.
const SEGMENT: usize = 8 << 20;

const_thread_local! {
    static DEPTH: Cell<usize> = Cell::new(0);
}

struct Level(usize);

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.with(|depth| depth.set(self.0));
    }
}

/// Runs `help` one level deeper, on a new piece of stack if this one is low.
pub(super) fn descend<R>(help: impl FnOnce() -> R) -> R {
    let level = Level(DEPTH.with(|depth| depth.replace(depth.get() + 1)));
    assert!(
        level.0 < MAX_DEPTH,
        "forkweave: {MAX_DEPTH} tasks are waiting for each other on one executor thread"
    );
    if cfg!(forkweave_loom) {
        // loom's threads are coroutines, whose stacks stacker knows nothing of.
        return help();
    }
    stacker::maybe_grow(RED_ZONE, SEGMENT, help)
}
