//! Growing the call stack, so that recursion through the library does not overflow it.
//!
//! Each thread knows its *floor*: the address below which its current stack is too low to go on.
//! Every path that nests user code passes through [`with_room`], which continues on a new *segment*
//! if it is below the floor. A `join` makes the same comparison as part of its push.
//!
//! Segments are charged to the [`Limit`] of the pool that the thread is in. If the limit or the
//! system refuses one, the call panics with [`StackExhausted`] before it has run anything.

mod limit;

use std::cell::Cell;

pub(crate) use limit::{DEFAULT_LIMIT, Limit};

use crate::erased::Erased;
use crate::exhaustion::{Cause, StackExhausted};
use crate::frames;
use crate::sync::const_thread_local;
use crate::sys::stack::{self as os, Segment};

/// How far the floor is above the end of the stack. Half of it is promised to the user's code
/// between two checks, and half is for our own frames.
const RED_ZONE: usize = 256 << 10;
/// How many copies of a closure and its result our frames may hold in an unoptimised build.
const COPIES: usize = 32;
/// Each segment doubles what the thread has added, within these bounds. Only the pages that are
/// used take memory.
const SMALLEST_SEGMENT: usize = 1 << 20;
const LARGEST_SEGMENT: usize = 32 << 20;

const UNMEASURED: usize = usize::MAX;

const_thread_local! {
    static FLOOR: Cell<usize> = Cell::new(UNMEASURED);
    /// The total size of the segments that this thread is using.
    static ADDED: Cell<usize> = Cell::new(0);
}

std::thread_local! {
    /// The segment that this thread left last. Without it, a loop that runs at the floor would map
    /// and unmap one at each fork.
    static SPARE: Cell<Option<Segment>> = const { Cell::new(None) };
}

/// The calling thread's floor, which is zero if the end of its stack is not known.
#[inline]
pub(crate) fn floor() -> usize {
    if FLOOR.with(Cell::get) == UNMEASURED {
        FLOOR.with(|floor| floor.set(os::thread_stack().map_or(0, |stack| stack.start + RED_ZONE)));
    }
    FLOOR.with(Cell::get)
}

/// Whether the red zone is too small for our copies of a `T`.
pub(crate) const fn is_large<T>() -> bool {
    size_of::<T>() > RED_ZONE / 2 / COPIES
}

/// Runs `f`, on a new segment if the stack is low.
///
/// # Panics
///
/// With [`StackExhausted`], in place of calling `f`, if no segment can be had.
#[inline(always)]
pub(crate) fn with_room<F: FnOnce() -> R, R>(f: F) -> R {
    with_room_for::<(F, R), R>(f)
}

/// Like [`with_room`], for an `f` that moves a `T` about.
#[inline(always)]
pub(crate) fn with_room_for<T, R>(f: impl FnOnce() -> R) -> R {
    // A large `f` must not be inlined, or its frame would be laid out ahead of the check.
    if !is_large::<T>() && os::pointer() >= FLOOR.with(Cell::get) {
        return f();
    }
    std::hint::cold_path();
    let mut f = Erased::new(|()| f());
    grow_if_low(size_of::<T>().saturating_mul(COPIES), &mut || f.call(()));
    f.into_result()
}

/// Like [`with_room_for`], on a path that has been checked already for a `T` of ordinary size.
#[inline(always)]
pub(crate) fn with_room_if_large<T, R>(f: impl FnOnce() -> R) -> R {
    if const { is_large::<T>() } {
        with_room_for::<T, R>(f)
    } else {
        f()
    }
}

/// Panics with [`StackExhausted`] if a call a little deeper than this one would.
#[inline]
pub(crate) fn check() {
    const MARGIN: usize = 16 << 10;
    if os::pointer().saturating_sub(MARGIN) < FLOOR.with(Cell::get) {
        grow_if_low(MARGIN, &mut || ());
    }
}

/// Panics with [`StackExhausted`] if plain recursion has used up most of the red zone. It is for calls
/// that return before the recursion goes on, and so cannot move it to a new segment.
#[inline]
pub(crate) fn check_not_overflowing() {
    #[cold]
    fn check_measured() {
        // Only a thread that has had room can have used it up. A tiny stack begins below its floor.
        let has_had_room = ADDED.with(Cell::get) > 0
            || os::thread_stack().is_some_and(|stack| stack.len() > 2 * RED_ZONE);
        if has_had_room && os::pointer() + USABLE < floor() && !std::thread::panicking() {
            StackExhausted::new(Cause::PlainRecursion).raise();
        }
    }
    const USABLE: usize = RED_ZONE / 4 * 3;
    if os::pointer() + USABLE < FLOOR.with(Cell::get) {
        check_measured();
    }
}

/// Calls `f` with at least `extra` bytes above the floor.
#[inline(never)]
fn grow_if_low(extra: usize, f: &mut dyn FnMut()) {
    if os::pointer().saturating_sub(extra) >= floor() {
        return f();
    }
    let added = ADDED.with(Cell::get);
    // Twice the room, so that the next level of a recursion does not need a segment too.
    let least = (RED_ZONE.saturating_add(extra).saturating_mul(2)).max(SMALLEST_SEGMENT);
    let wanted = added.min(LARGEST_SEGMENT).max(least);
    match added {
        // A thread with a small stack needs this one for any work at all, so it is free.
        0 => run_on_segment(wanted, f),
        _ => limit::charge(least..=wanted, |size| run_on_segment(size, f)),
    }
}

fn run_on_segment(size: usize, f: &mut dyn FnMut()) {
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let mut segment = match spare.filter(|spare| spare.size() == size) {
        Some(spare) => spare,
        None => Segment::map(size)
            .unwrap_or_else(|error| StackExhausted::new(Cause::System(error)).raise()),
    };
    let move_to = |(floor, added)| {
        FLOOR.with(|current| current.set(floor));
        ADDED.with(|current| current.set(added));
        frames::set_floor(floor);
    };
    let outer = (floor(), ADDED.with(Cell::get));
    move_to((segment.end() + RED_ZONE, outer.1 + size));
    let result = segment.run(f);
    move_to(outer);
    _ = SPARE.try_with(|spare| spare.set(Some(segment)));
    result.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
}
