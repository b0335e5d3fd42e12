//! Growing the call stack, so that recursion through the library does not overflow it.

use std::cell::Cell;
use std::ptr;

use super::runner::Runner;
use super::{entry, global};
use crate::erased::Erased;
use crate::panic::{Payload, message_of};
use crate::stack::{self, RED_ZONE, Segment};
use crate::sync::const_thread_local;

/// Code between two forks can count on half the red zone, which shrinks to this on a small stack.
const SMALLEST_RED_ZONE: usize = 32 << 10;

const EXHAUSTED: &str = "forkweave: recursion exceeded max_stack_growth";

const_thread_local! {
    /// Whether this thread has met the limit, or continued that panic, and not calmed down since.
    static RAN_AWAY: Cell<bool> = Cell::new(false);
}

#[inline(always)]
fn stack_address() -> usize {
    let local = std::mem::MaybeUninit::<u8>::uninit();
    ptr::from_ref(&local).addr()
}

/// Where the current piece of stack runs low.
pub(super) struct Headroom {
    floor: Cell<usize>,
    red_zone: usize,
    /// How many eighths of the red zone are given up for now.
    concession: Cell<usize>,
}

impl Headroom {
    pub(super) fn measure() -> Self {
        let quarter = stack::remaining().unwrap_or(0) / 4;
        let headroom = Self {
            floor: Cell::new(0),
            concession: Cell::new(0),
            red_zone: quarter.clamp(SMALLEST_RED_ZONE, RED_ZONE),
        };
        headroom.remeasure();
        headroom
    }

    /// Returns true if the stack is low. The user's code may have switched stacks too.
    fn remeasure(&self) -> bool {
        let Some(remaining) = stack::remaining() else {
            return false;
        };
        let red_zone = self.red_zone / 8 * (8 - self.concession.get());
        self.floor
            .set(stack_address().saturating_sub(remaining) + red_zone);
        remaining < red_zone
    }

    /// Moves the floor after each return from a segment. Code that hovers around a fixed one would
    /// map and unmap a segment at every fork.
    fn shift(&self) {
        self.concession.set((self.concession.get() + 1) % 5);
    }

    pub(super) fn floor(&self) -> usize {
        self.floor.get()
    }

    #[inline(always)]
    fn may_be_low(&self) -> bool {
        stack_address() < self.floor.get()
    }
}

/// Whether a panic came from the limit, after which running more of the same recursion is futile.
pub(super) fn is_exhaustion(payload: &Payload) -> bool {
    message_of(payload).is_some_and(|message| message.starts_with(EXHAUSTED))
}

/// Continues a panic, which may have come from another thread.
#[cold]
pub(super) fn resume(payload: Payload) -> ! {
    let in_pool = Runner::with_current(|runner| runner.is_some());
    RAN_AWAY.with(|flag| flag.set(in_pool && is_exhaustion(&payload)));
    std::panic::resume_unwind(payload)
}

/// Whatever panic there was is over: the thread is making a task, or has finished a job.
#[inline]
pub(super) fn calm_down() {
    RAN_AWAY.with(|flag| flag.set(false));
}

/// Whether the limit's panic is unwinding this thread. A task whose handle it drops is part of the
/// runaway recursion, and if left to run detached would start that all over again.
pub(super) fn is_running_away() -> bool {
    RAN_AWAY.with(Cell::get) && std::thread::panicking()
}

/// For recursive code that may not fork at every level: see [`Runner::with_headroom`].
#[inline(always)]
pub(crate) fn with_headroom<R>(f: impl FnOnce() -> R) -> R {
    let is_low = Runner::with_current(|runner| match runner {
        Some(runner) => runner.headroom.may_be_low(),
        // Outside a pool there is no cached floor.
        None => stack::remaining().is_some_and(|remaining| remaining < 2 * SMALLEST_RED_ZONE),
    });
    unless_low(is_low, f, |f| {
        Runner::with_current(|runner| match runner {
            Some(runner) => runner.grow_if_low(f),
            None => entry::beside(global::scheduler(), |runner| runner.grow(f)),
        });
    })
}

/// Calls `f` directly, or has `grow` call it, which is then compiled once for every `f`.
#[inline(always)]
fn unless_low<R>(is_low: bool, f: impl FnOnce() -> R, grow: impl FnOnce(&mut dyn FnMut())) -> R {
    if !is_low {
        return f();
    }
    std::hint::cold_path();
    let mut f = Erased::new(|()| f());
    grow(&mut || f.call(()));
    f.into_result()
}

impl Runner<'_> {
    /// Runs `f`, on a new piece of stack if this one is low. Panics instead if that is over the limit.
    #[inline(always)]
    pub(super) fn with_headroom<R>(&self, f: impl FnOnce() -> R) -> R {
        unless_low(self.headroom.may_be_low(), f, |f| self.grow_if_low(f))
    }

    #[cold]
    fn grow_if_low(&self, f: &mut dyn FnMut()) {
        if self.refresh_floor() {
            self.grow(f)
        } else {
            f()
        }
    }

    fn grow(&self, f: &mut dyn FnMut()) {
        struct Return<'r, 'a>(&'r Runner<'a>);
        impl Drop for Return<'_, '_> {
            fn drop(&mut self) {
                self.0.headroom.shift();
                self.0.refresh_floor();
            }
        }

        let limit = self.scheduler.config.max_stack_growth;
        let segment = Segment::reserve(limit);
        RAN_AWAY.with(|flag| flag.set(segment.is_none()));
        let segment = segment.unwrap_or_else(|| panic!("{EXHAUSTED} = {limit} bytes"));
        let _return = Return(self);
        segment.run(|| {
            self.refresh_floor();
            f();
        });
    }

    fn refresh_floor(&self) -> bool {
        let low = self.headroom.remeasure();
        self.seat.frames.set_floor(self.headroom.floor());
        low
    }
}
