//! Lets a scope's handle check, with one comparison, that it is being used on the thread and in the level
//! that it was made for, and so may push on that deque.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::sync::const_thread_local;
use crate::sync::unmodelled::{AtomicU64, Ordering};

/// How many ids a thread reserves at a time.
const BLOCK: u64 = 1 << 20;

const_thread_local! {
    static NEXT: Cell<u64> = Cell::new(0);
}

/// Identifies one thread's run of one stolen piece of work, or of one call from outside.
///
/// No two in a process are equal, and one cannot leave its thread. So code that holds a `StealId`
/// which equals a recorded [`number`](Self::number) is on the thread that recorded it.
#[derive(Clone, Copy)]
pub(crate) struct StealId(u64, PhantomData<*const ()>);

impl StealId {
    #[inline]
    pub(crate) fn new() -> Self {
        static RESERVED: AtomicU64 = AtomicU64::new(BLOCK);
        let mut number = NEXT.with(Cell::get);
        if number.is_multiple_of(BLOCK) {
            number = RESERVED.fetch_add(BLOCK, Ordering::Relaxed);
        }
        NEXT.with(|next| next.set(number + 1));
        Self(number, PhantomData)
    }

    /// It is never zero.
    #[inline(always)]
    pub(crate) fn number(self) -> u64 {
        self.0
    }
}
