//! `join`: the fast path, and the slow paths that a [diverted](crate::frames) push or pop leads to.
#![expect(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::resume_unwind;
use std::ptr::{self, NonNull};

use crate::erased::Erased;
use crate::exhaustion::{self, StackExhausted};
use crate::forkjoin::enter;
use crate::forkjoin::worker::{DiscardOnDrop, discard, discard_and_resume, report_panic};
use crate::forkjoin::worker::{Waitable, WorkerContext, wait_for};
use crate::frames::{self, Frame, Node, PollWords};
use crate::panic::{Payload, abort_on_unwind, catch};
use crate::stack;

/// Runs `a` and `b`, in parallel if another worker is free, and returns both results.
///
/// The calling thread runs `a`, and then `b` unless a thief has taken it. That costs about as much
/// as a function call, so recursion needs no cut-off. While it waits for a stolen `b`, the thread
/// runs only work that `b` forked, so it is safe to hold a lock across the call.
///
/// Inside a pool this uses that pool, and otherwise the global one.
///
/// ```
/// fn sum(values: &[u64]) -> u64 {
///     if let [] | [_] = values {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (left, right) = forkweave::join(|| sum(left), || sum(right));
///     left + right
/// }
/// assert_eq!(sum(&[1, 2, 3, 4, 5]), 15);
/// ```
///
/// # Panics
///
/// Both closures run even if one panics, and the panic continues once both have ended. If both
/// panic, that of `a` continues and the other goes to the pool's panic handler. The exception is
/// [`StackExhausted`] in `a`, after which `b` is not started.
#[inline(always)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    if const { stack::is_large::<(A, B, RA, RB)>() } {
        join_large(a, b)
    } else if const { fits_in_registers::<A>() && fits_in_registers::<B>() } {
        join_out_of_line(a, b)
    } else {
        join_inline(a, b)
    }
}

const fn fits_in_registers<T>() -> bool {
    size_of::<T>() <= 2 * size_of::<usize>()
}

/// Keeps closures and results of many kilobytes out of the frames that come before a check for room,
/// on this thread and on a thief's.
#[inline(always)]
fn join_large<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    stack::with_room(|| {
        join_erased(a, b, |a, b| {
            join_out_of_line(a, || stack::with_room_for::<(B, RB), _>(b));
        })
    })
}

type Half<'a> = &'a mut (dyn FnMut() + Send);

/// Has `join` call both closures, which stay in this frame along with their results.
#[inline(always)]
fn join_erased<A, B, RA, RB>(a: A, b: B, join: impl FnOnce(Half<'_>, Half<'_>)) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    let (mut a, mut b) = (Erased::new(|()| a()), Erased::new(|()| b()));
    if let Err(payload) = catch(|| join(&mut || a.call(()), &mut || b.call(()))) {
        discard(b);
        discard_and_resume(a, payload)
    }
    (a.into_result(), b.into_result())
}

/// A function that catches panics sets up its whole stack frame first, even for a base case that
/// never forks. With the catch in here, the caller is small enough to be inlined in its turn, and
/// base cases cost no call at all. That pays unless the closures would have to pass through memory.
#[inline(never)]
fn join_out_of_line<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_inline(a, b)
}

#[inline(always)]
fn join_inline<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    frames::with_poll_words(
        #[inline(always)]
        // SAFETY: they are the calling thread's.
        |words| unsafe { join_on(words, a, b) },
    )
}

/// # Safety
///
/// `words` are the calling thread's: those of its current frame list, or a sentinel.
#[inline(always)]
unsafe fn join_on<A, B, RA, RB>(words: &PollWords, a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    // The fast path runs this copy, which the compiler can see through, and all others the frame's.
    let b = MaybeUninit::new(b);
    let frame = Frame::new(words.head(), &b);
    // SAFETY: the frame stays here until this call ends, and neither callee returns or unwinds
    // while another thread can reach it.
    unsafe {
        if words.push(frame.node()) {
            run_halves(words, a, &frame, || b.assume_init())
        } else {
            // Passed by value, `a` and the results would have to be in memory on the fast path too.
            let mut results = MaybeUninit::uninit();
            join_diverted(words, &mut ManuallyDrop::new(a), &frame, &mut results);
            results.assume_init()
        }
    }
}

/// # Safety
///
/// `frame` has just been pushed on `words`, which belong to the calling thread's frame list.
/// `take_b` gives the frame's closure, and is called only once no thief can.
#[inline(always)]
unsafe fn run_halves<A, B, RA, RB>(
    words: &PollWords,
    a: A,
    frame: &Frame<B, RB>,
    take_b: impl FnOnce() -> B,
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    // Both pass by reference, or `catch` would copy a large closure or result several times.
    let (mut a, mut first) = (ManuallyDrop::new(a), MaybeUninit::uninit());
    // SAFETY: `a` is taken once, and unless it panics it sets `first`. Either way it has popped all
    // that it pushed.
    let first = unsafe {
        if let Err(payload) = catch(|| _ = first.write(ManuallyDrop::take(&mut a)())) {
            first_panicked(frame, payload)
        }
        first.assume_init()
    };
    let first = DiscardOnDrop::new(first);
    // SAFETY: likewise, so the frame is the head. The closure is ours unless a thief has run it.
    unsafe {
        if words.pop(frame.node()) || reclaim_or_wait(frame.node(), false) {
            // Each arm makes its own pair, so that `b` can return a large result in place.
            let second = take_b()();
            (first.into_inner(), second)
        } else {
            let second = frame
                .take_result()
                .unwrap_or_else(|payload| exhaustion::resume(payload));
            (first.into_inner(), second)
        }
    }
}

struct StolenFrame<'a> {
    header: &'a Node,
    is_runaway: bool,
}

impl Waitable for StolenFrame<'_> {
    fn address(&self) -> usize {
        ptr::from_ref(self.header).addr()
    }

    fn is_done(&self) -> bool {
        self.header.is_done()
    }

    fn is_runaway(&self) -> bool {
        self.is_runaway
    }
}

/// Returns true if the closure is ours, and false once a thief has stored the result.
///
/// # Safety
///
/// The calling thread's pop of `node` has just been diverted.
#[cold]
#[inline(never)]
unsafe fn reclaim_or_wait(node: NonNull<Node>, is_runaway: bool) -> bool {
    let reclaim_or_wait = |cx: &WorkerContext<'_>| {
        // SAFETY: as our caller promises, and the node is on our own call stack.
        let (is_ours, header) = unsafe { (cx.local().frames().finish_pop(node), node.as_ref()) };
        if !is_ours {
            wait_for(cx, &StolenFrame { header, is_runaway });
        }
        is_ours
    };
    abort_on_unwind(|| WorkerContext::expect_current(reclaim_or_wait))
}

/// # Safety
///
/// `frame` is the head of the calling thread's frame list.
#[cold]
#[inline(never)]
unsafe fn first_panicked<B, RB>(frame: &Frame<B, RB>, payload: Payload) -> !
where
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    let is_runaway = payload.is::<StackExhausted>();
    // SAFETY: as in `run_halves`.
    let second = unsafe {
        let pop = |cx: &WorkerContext<'_>| cx.local().frames().poll_words().pop(frame.node());
        let popped = abort_on_unwind(|| WorkerContext::expect_current(pop));
        if popped || reclaim_or_wait(frame.node(), is_runaway) {
            let b = frame.take_closure();
            catch(|| (!is_runaway).then(b))
        } else {
            frame.take_result().map(Some)
        }
    };
    discard_and_resume(second.map_err(report_panic), payload)
}

/// Follows a diverted push: somebody wants work, the stack is low, or `words` are a sentinel. Sets
/// `results` unless it unwinds.
///
/// # Safety
///
/// `frame` has just been pushed on `words`, which are the calling thread's. `a` is not used again.
#[cold]
#[inline(never)]
unsafe fn join_diverted<A, B, RA, RB>(
    words: &PollWords,
    a: &mut ManuallyDrop<A>,
    frame: &Frame<B, RB>,
    results: &mut MaybeUninit<(RA, RB)>,
) where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    // SAFETY: as our caller promises.
    let a = unsafe { ManuallyDrop::take(a) };
    let is_sentinel = WorkerContext::with_current(|cx| {
        cx.is_none_or(|cx| !ptr::eq(words, cx.local().frames().poll_words()))
    });
    if is_sentinel {
        // SAFETY: nobody follows a sentinel's head.
        let b = unsafe { frame.take_closure() };
        results.write(join_erased(a, b, join_anew));
        return;
    }
    // SAFETY: as our caller promises, and the frame is on a real stack.
    let mut halves =
        Erased::new(|()| unsafe { run_halves(words, a, frame, || frame.take_closure()) });
    match run_after_diversion(&mut || halves.call(())) {
        Ok(()) => _ = results.write(halves.into_result()),
        Err(payload) if halves.was_called() => resume_unwind(payload),
        Err(payload) => {
            discard(halves);
            // SAFETY: there was no room to run `a`, so the frame is still the head.
            unsafe { first_panicked(frame, payload) }
        }
    }
}

fn run_after_diversion(halves: &mut dyn FnMut()) -> Result<(), Payload> {
    abort_on_unwind(|| WorkerContext::expect_current(|cx| cx.local().handle_steal_request()));
    catch(|| stack::with_room(halves))
}

/// Joins on a real frame list, having entered the global pool or captured the user's context.
fn join_anew(a: Half<'_>, b: Half<'_>) {
    enter::in_current_pool(|cx| {
        let captured = cx.capture();
        // SAFETY: they are those of the thread's current frame list.
        unsafe { join_on(cx.local().frames().poll_words(), a, || captured.run(b)) };
    });
}
