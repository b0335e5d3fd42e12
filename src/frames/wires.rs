//! The head of a frame list and its two tripwires: the whole of a fork's fast path.
#![expect(unsafe_code)]

use std::ptr::NonNull;

use super::frame::{BOTTOM, Node};
use crate::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use crate::sys::barrier;

/// A wire's value when it diverts every push or pop.
pub(super) const TRIPPED: usize = usize::MAX;

/// All that an unstolen `join` touches, apart from its own frame.
pub(crate) struct PollWords {
    /// The newest node. Only the owner stores it.
    pub(super) head: AtomicPtr<Node>,
    pub(super) limit: AtomicUsize,
    pub(super) mask: AtomicUsize,
}

macro_rules! tripped_wires {
    () => {
        PollWords {
            head: AtomicPtr::new(BOTTOM),
            limit: AtomicUsize::new(TRIPPED),
            mask: AtomicUsize::new(TRIPPED),
        }
    };
}

/// The decoy for threads that are in no pool. Nobody follows its head, and its wires stay tripped.
#[cfg(not(forkweave_loom))]
pub(super) static OUTSIDE: OwnLine = OwnLine(tripped_wires!());

/// `CachePadded` cannot be looked into in a constant.
#[cfg(not(forkweave_loom))]
#[repr(align(128))]
pub(super) struct OwnLine(pub(super) PollWords);

impl PollWords {
    pub(super) fn tripped() -> Self {
        tripped_wires!()
    }

    #[inline(always)]
    pub(crate) fn head(&self) -> *mut Node {
        self.head.load(Ordering::Relaxed)
    }

    /// Links `node`, and returns false if the owner has something to attend to.
    ///
    /// # Safety
    ///
    /// These are the calling thread's wires, and `node` was made above their head. Unless they are a
    /// decoy, it stays in place until it has been popped and, if it was stolen, is done.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, node: NonNull<Node>) -> bool {
        self.head.store(node.as_ptr(), Ordering::Release);
        barrier::light();
        node.addr().get() >= self.limit.load(Ordering::Relaxed)
    }

    /// Unlinks `node`. If this returns false, [`reclaim`](super::FrameStack::reclaim) must finish the job.
    ///
    /// # Safety
    ///
    /// These are the calling thread's wires, and `node` is their head.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, node: NonNull<Node>) -> bool {
        // SAFETY: a linked node is alive.
        let link = unsafe { node.as_ref() }.link.load(Ordering::Relaxed);
        self.head.store(link, Ordering::Release);
        barrier::light();
        link.addr() & self.mask.load(Ordering::Relaxed) == 0
    }
}
