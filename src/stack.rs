//! Adding pieces to a thread's call stack, within a limit.

use std::cell::Cell;

use crate::sync::const_thread_local;

/// Code that starts with less stack than this is moved to a new piece.
pub(crate) const RED_ZONE: usize = 256 << 10;
/// The size of each added piece. Only the pages that are used take memory.
const SEGMENT: usize = 32 << 20;

const_thread_local! {
    /// How much stack this thread has added.
    static GROWN: Cell<usize> = Cell::new(0);
}

/// How much of the current piece is left, if that is known.
pub(crate) fn remaining() -> Option<usize> {
    // loom's threads are coroutines, whose stacks stacker knows nothing of.
    stacker::remaining_stack().filter(|_| !cfg!(forkweave_loom))
}

/// The right to add one piece, which counts towards the thread's limit until it is dropped.
pub(crate) struct Segment {
    size: usize,
}

impl Segment {
    /// Fails if the thread has added `limit` bytes already.
    pub(crate) fn reserve(limit: usize) -> Option<Self> {
        let grown = GROWN.with(Cell::get);
        let left = limit.checked_sub(grown).filter(|&left| left > 0)?;
        let size = left.clamp(4 * RED_ZONE, SEGMENT);
        GROWN.with(|total| total.set(grown + size));
        Some(Self { size })
    }

    pub(crate) fn run<R>(self, f: impl FnOnce() -> R) -> R {
        stacker::grow(self.size, f)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        GROWN.with(|total| total.set(total.get() - self.size));
    }
}
