//! The entries of a frame list, which live on their owner's call stack.
#![expect(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};

use crate::panic::{Payload, catch};
use crate::sync::UnsafeCell;
use crate::sync::atomic::{AtomicPtr, Ordering};

/// In a link: this node has been published.
pub(super) const PUBLISHED: usize = 1;
/// In a link: the thief has stored the result, and will not touch the frame again.
const DONE: usize = 2;

/// Below the oldest node. It is not null, so that a mask of all ones trips every pop.
pub(super) const BOTTOM: *mut Node = ptr::dangling_mut();

/// What a frame was forked under. Opaque here, and valid for as long as the frame is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Context(pub(crate) *const ());

// SAFETY: it is only an address. Whoever dereferences it argues for that.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) const NONE: Self = Self(ptr::null());
}

/// The start of a [`Frame`] or a [`Marker`].
#[repr(C, align(4))]
pub(crate) struct Node {
    /// The next older node, and the two marks.
    pub(super) link: AtomicPtr<Node>,
    /// `None` in a marker.
    pub(super) run: Option<unsafe fn(NonNull<Node>)>,
}

impl Node {
    pub(super) fn is_published(&self) -> bool {
        self.link.load(Ordering::Relaxed).addr() & PUBLISHED != 0
    }

    /// Acquire pairs with [`PublicFrame::finish`].
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.link.load(Ordering::Acquire).addr() & DONE != 0
    }

    pub(super) fn older(&self) -> *mut Node {
        unmarked(self.link.load(Ordering::Relaxed))
    }

    /// The caller holds the shelf's lock, so the link has no other writer.
    pub(super) fn mark_published(&self) {
        self.link.store(
            self.older().map_addr(|address| address | PUBLISHED),
            Ordering::Relaxed,
        );
    }
}

pub(super) fn unmarked(link: *mut Node) -> *mut Node {
    link.map_addr(|address| address & !(PUBLISHED | DONE))
}

/// Says that the frames above it run under `context`.
#[repr(C)]
pub(super) struct Marker {
    pub(super) node: Node,
    pub(super) context: Context,
}

/// The second half of a `join`. It has no destructor.
#[repr(C)]
pub(crate) struct Frame<F, R> {
    node: Node,
    slot: UnsafeCell<Slot<F, R>>,
}

union Slot<F, R> {
    closure: ManuallyDrop<MaybeUninit<F>>,
    result: ManuallyDrop<Result<R, Payload>>,
}

impl<F: FnOnce() -> R + Send, R: Send> Frame<F, R> {
    /// A frame to go above `head`, with a bitwise copy of `closure`. At most one of the two is used.
    #[inline(always)]
    pub(crate) fn new(head: *mut Node, closure: &MaybeUninit<F>) -> Self {
        // SAFETY: any bytes may be copied as a `MaybeUninit`.
        let closure = unsafe { ptr::read(closure) };
        Self {
            node: Node {
                link: AtomicPtr::new(head),
                run: Some(Self::run),
            },
            slot: UnsafeCell::new(Slot {
                closure: ManuallyDrop::new(closure),
            }),
        }
    }

    /// The node, with the right to reach the whole frame.
    #[inline(always)]
    pub(crate) fn node(&self) -> NonNull<Node> {
        NonNull::from(self).cast()
    }

    /// # Safety
    ///
    /// The closure was initialised, no other thread can take it, and neither copy has been taken.
    #[inline(always)]
    pub(crate) unsafe fn take_closure(&self) -> F {
        // SAFETY: as the caller promises.
        self.slot
            .with_mut(|slot| unsafe { (*slot).closure.assume_init_read() })
    }

    /// # Safety
    ///
    /// [`Node::is_done`] has returned true, and the result has not been taken.
    #[inline]
    pub(crate) unsafe fn take_result(&self) -> Result<R, Payload> {
        // SAFETY: as the caller promises.
        self.slot
            .with_mut(|slot| unsafe { ManuallyDrop::take(&mut (*slot).result) })
    }

    /// # Safety
    ///
    /// `node` is a live frame of this type, which the caller has stolen and not yet run.
    unsafe fn run(node: NonNull<Node>) {
        // SAFETY: the theft gives us the slot until we set `DONE`, and both types are `Send`.
        unsafe {
            let frame = node.cast::<Self>().as_ref();
            let result = catch(frame.take_closure());
            frame
                .slot
                .with_mut(|slot| (*slot).result = ManuallyDrop::new(result));
        }
    }
}

/// A published frame. Whoever removes it from the shelf owns the closure, and the frame's `join`
/// cannot return until that is itself or the thief has called [`finish`](Self::finish).
pub(crate) struct PublicFrame {
    pub(super) node: NonNull<Node>,
    pub(super) context: Context,
    /// Unique within one stack, and never zero.
    pub(super) serial: u64,
}

// SAFETY: a frame's closure and result are `Send`.
unsafe impl Send for PublicFrame {}

impl PublicFrame {
    pub(crate) fn address(&self) -> usize {
        self.node.addr().get()
    }

    /// Valid until [`finish`](Self::finish): the marker that it came from lies below the frame.
    pub(crate) fn context(&self) -> Context {
        self.context
    }

    /// Runs the closure and stores the result. Never unwinds.
    ///
    /// # Safety
    ///
    /// Called once.
    pub(crate) unsafe fn run(&self) {
        // SAFETY: the frame is alive, as its owner waits for us, and `run` is its own function.
        unsafe { self.node.as_ref().run.expect("markers are never offered")(self.node) }
    }

    /// Lets the owner go on, after which the frame may be gone at any moment.
    ///
    /// # Safety
    ///
    /// [`run`](Self::run) has been called.
    pub(crate) unsafe fn finish(self) {
        // SAFETY: the frame is alive up to the store, which borrows nothing but the atomic.
        let link = unsafe { &(*self.node.as_ptr()).link };
        let done = link
            .load(Ordering::Relaxed)
            .map_addr(|address| address | DONE);
        link.store(done, Ordering::Release);
    }
}
