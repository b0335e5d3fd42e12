//! Which frame stack the calling thread pushes on.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::frame::{Context, Marker, Node};
use super::stack::FrameStack;
use super::wires::PollWords;
use crate::sync::atomic::AtomicPtr;
use crate::sync::const_thread_local;

#[cfg(not(forkweave_loom))]
const OUTSIDE: *const PollWords = &raw const super::wires::OUTSIDE.0;
#[cfg(forkweave_loom)]
const OUTSIDE: *const PollWords = ptr::null();

const_thread_local! {
    /// Where `join` pushes. A thread in no pool gets a decoy, which saves `join` a test for null.
    static WIRES: Cell<*const PollWords> = Cell::new(OUTSIDE);
    /// The stack that this thread owns, or null.
    static OWNED: Cell<*const FrameStack> = Cell::new(ptr::null());
}

/// Calls `f` with the wires that a `join` on this thread must use.
#[inline(always)]
pub(crate) fn with_wires<R>(f: impl FnOnce(&PollWords) -> R) -> R {
    let wires = WIRES.with(Cell::get);
    #[cfg(forkweave_loom)]
    if wires.is_null() {
        return f(&PollWords::tripped());
    }
    // SAFETY: the pointer is to a static, or into the stack that a live `Attachment` borrows.
    f(unsafe { &*wires })
}

/// Calls `f` with the stack that this thread owns, if it is in a pool.
#[inline(always)]
pub(super) fn with_owned<R>(f: impl FnOnce(Option<&FrameStack>) -> R) -> R {
    // SAFETY: `OWNED` is null, or borrowed by an attachment that outlives this call.
    f(unsafe { OWNED.with(Cell::get).as_ref() })
}

/// Makes the calling thread the owner of a stack, until it is dropped.
pub(crate) struct Attachment<'a> {
    outer: (*const PollWords, *const FrameStack),
    stack: PhantomData<&'a FrameStack>,
}

impl<'a> Attachment<'a> {
    /// # Safety
    ///
    /// No other thread owns `stack`. The attachment is dropped, after any that are made later.
    #[inline]
    pub(crate) unsafe fn new(stack: &'a FrameStack) -> Self {
        let outer = (
            WIRES.with(|wires| wires.replace(stack.wires())),
            OWNED.with(|owned| owned.replace(stack)),
        );
        Self {
            outer,
            stack: PhantomData,
        }
    }
}

impl Drop for Attachment<'_> {
    #[inline]
    fn drop(&mut self) {
        WIRES.with(|wires| wires.set(self.outer.0));
        OWNED.with(|owned| owned.set(self.outer.1));
    }
}

/// Sends this thread's every `join` down its slow path before anybody can see its frame, or stops
/// doing so. It lasts until the attachment ends.
#[inline]
pub(crate) fn divert_joins(divert: bool) {
    with_owned(|stack| {
        if let Some(stack) = stack {
            let target = if divert { &stack.decoy } else { stack.wires() };
            WIRES.with(|wires| wires.set(target));
        }
    });
}

/// Makes this thread's pushes trip below a stack address.
#[inline]
pub(crate) fn set_floor(floor: usize) {
    with_owned(|stack| stack.into_iter().for_each(|stack| stack.set_floor(floor)));
}

/// Runs `f` so that the frames which it pushes are published with `context`.
#[inline]
pub(crate) fn with_context<R>(context: Context, f: impl FnOnce() -> R) -> R {
    struct Unlink<'a>(&'a FrameStack, NonNull<Node>);
    impl Drop for Unlink<'_> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: we own the stack, and whatever was pushed above the marker has been popped.
            unsafe {
                if !self.0.wires().pop(self.1) {
                    self.0.reclaim(self.1);
                }
            }
        }
    }

    let marker;
    // SAFETY: `OWNED` is null, or borrowed by an attachment that outlives this call.
    let _unlink = match unsafe { OWNED.with(Cell::get).as_ref() } {
        None => None,
        Some(stack) => {
            marker = Marker {
                node: Node {
                    link: AtomicPtr::new(stack.wires().head()),
                    run: None,
                },
                context,
            };
            let node = NonNull::from(&marker).cast();
            // SAFETY: `Unlink` pops the marker before it goes, even in a panic. A marker is no
            // work, so a tripped wire can wait for the next frame.
            unsafe { stack.wires().push(node) };
            Some(Unlink(stack, node))
        }
    };
    f()
}
