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

/// Below the oldest node. It is not null, so that a mask of all ones diverts every pop.
pub(super) const BOTTOM: *mut Node = ptr::dangling_mut();

/// What a frame was forked under: the address of a value that this module never looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CancelPtr(*const ());

// SAFETY: it stands for a shared reference, and `of` takes only what is `Sync`.
unsafe impl Send for CancelPtr {}
// SAFETY: as above.
unsafe impl Sync for CancelPtr {}

impl CancelPtr {
    pub(crate) const NONE: Self = Self(ptr::null());

    #[inline]
    pub(crate) fn of<T: Sync>(value: *const T) -> Self {
        Self(value.cast())
    }

    #[inline]
    pub(crate) fn as_ptr<T>(self) -> *const T {
        self.0.cast()
    }
}

/// The start of a [`Frame`] or a [`Marker`].
#[repr(C, align(4))]
pub(crate) struct Node {
    /// The next older node, and the two marks.
    link: AtomicPtr<Node>,
    /// `None` in a marker.
    run: Option<unsafe fn(NonNull<Node>)>,
}

impl Node {
    #[inline(always)]
    pub(super) fn link(&self) -> &AtomicPtr<Self> {
        &self.link
    }

    pub(super) fn is_marker(&self) -> bool {
        self.run.is_none()
    }

    /// # Safety
    ///
    /// `node` is alive, and came from [`Frame::node`] or [`Marker::node`].
    pub(super) unsafe fn marker_cancellation(node: NonNull<Self>) -> Option<CancelPtr> {
        // SAFETY: as the caller promises, and only a marker's node has no function.
        unsafe { (node.as_ref().is_marker()).then(|| node.cast::<Marker>().as_ref().cancellation) }
    }

    /// In a model, the end of the frame's life, which every other use must happen before.
    #[cfg(all(test, forkweave_loom))]
    pub(super) fn assert_unshared(&mut self) {
        self.link.with_mut(|_| ());
    }

    pub(super) fn is_published(&self) -> bool {
        self.link.load(Ordering::Relaxed).addr() & PUBLISHED != 0
    }

    /// Acquire pairs with [`FinishedFrame::release`].
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.link.load(Ordering::Acquire).addr() & DONE != 0
    }

    pub(super) fn older(&self) -> *mut Node {
        unmarked(self.link.load(Ordering::Relaxed))
    }

    /// The caller holds the list's lock, so the link has no other writer.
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

/// Says that the frames above it run under `cancellation`.
#[repr(C)]
pub(super) struct Marker {
    node: Node,
    cancellation: CancelPtr,
}

impl Marker {
    /// A marker to go above `head`.
    #[inline]
    pub(super) fn new(head: *mut Node, cancellation: CancelPtr) -> Self {
        let link = AtomicPtr::new(head);
        let node = Node { link, run: None };
        Self { node, cancellation }
    }

    /// The node, with the right to reach the whole marker.
    #[inline]
    pub(super) fn node(&self) -> NonNull<Node> {
        NonNull::from(self).cast()
    }
}

/// The second half of a `join`. It has no destructor.
#[repr(C)]
pub(crate) struct Frame<F, R> {
    node: Node,
    slot: UnsafeCell<ClosureOrResult<F, R>>,
}

union ClosureOrResult<F, R> {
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
            slot: UnsafeCell::new(ClosureOrResult {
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

/// A published frame. Whoever takes it from its queue owns the closure. Its `join` returns only once the
/// owner has taken it back, or a thief has [released](FinishedFrame::release) it.
pub(crate) struct PublicFrame {
    node: NonNull<Node>,
    cancellation: CancelPtr,
    /// Unique within one list, and never zero.
    serial: u64,
}

// SAFETY: a frame's closure and result are `Send`.
unsafe impl Send for PublicFrame {}

impl PublicFrame {
    /// # Safety
    ///
    /// `node` is a frame's, and this is the only value made for it. The frame stays in place, with its
    /// closure untouched, until the returned value has been dropped by its owner or released.
    pub(super) unsafe fn new(node: NonNull<Node>, cancellation: CancelPtr, serial: u64) -> Self {
        Self {
            node,
            cancellation,
            serial,
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.node.addr().get()
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    /// Valid until the frame is released: the marker that it came from lies below the frame.
    pub(crate) fn cancellation(&self) -> CancelPtr {
        self.cancellation
    }

    /// Runs the closure and stores the result. Never unwinds.
    pub(crate) fn run(self) -> FinishedFrame {
        // SAFETY: the frame is alive, as its owner waits for us, and `run` is its own function.
        // Taking `self` makes this the only call.
        unsafe { self.node.as_ref().run.expect("markers are never queued")(self.node) };
        FinishedFrame(self.node)
    }
}

/// A stolen frame that holds its result, and whose owner is still waiting.
#[must_use]
pub(crate) struct FinishedFrame(NonNull<Node>);

impl FinishedFrame {
    /// Lets the owner go on, after which the frame may be gone at any moment.
    pub(crate) fn release(self) {
        // SAFETY: the frame is alive up to the store, which borrows nothing but the atomic.
        let link = unsafe { &(*self.0.as_ptr()).link };
        let done = link
            .load(Ordering::Relaxed)
            .map_addr(|address| address | DONE);
        link.store(done, Ordering::Release);
    }
}
