//! How one frame offers all the items that its owner has yet to reach.
//!
//! The first half of a `join` works through a range of indices, and the second half stands for the
//! rest of them, however far the first has got. The owner *claims* each item before it starts it: it
//! stores the end of its claim and, with only [`barrier::light`] between, reads a wire and the
//! frame's link. The claim is *granted* if the wire is not tripped and the frame is latent.
//!
//! Whoever runs the second half sees every granted claim:
//!
//! - If the owner published the frame, the shelf's lock carries the earlier claims, and later ones
//!   see the mark.
//! - A rescuer trips both wires before its barrier. A claim is therefore visible to it, or sees a
//!   wire. The owner resets them only under the lock, which either ends the rescue or shows the
//!   owner the mark.
//!
//! It may also see the one claim that was refused. So after a refusal each side proposes a split point
//! that is no earlier than the last claim that it knows of, and the first to write `agreed` decides.
//! Only indices pass through these atomics, so they are all relaxed.
#![expect(unsafe_code)]

use std::ops::Range;
use std::ptr::{self, NonNull};

use super::current::with_owned;
use super::frame::{BOTTOM, Node, PUBLISHED, unmarked};
use super::stack::FrameStack;
use super::wires::TRIPPED;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicPtr, AtomicUsize};
use crate::sys::barrier;

/// No split point is zero, because the first index is always the owner's.
const UNDECIDED: usize = 0;

/// Where a range of indices divides between the two halves of a `join`.
pub(crate) struct SplitPoint {
    /// The end of the owner's latest claim.
    claimed: AtomicUsize,
    agreed: AtomicUsize,
    end: usize,
}

impl SplitPoint {
    /// `indices` is not empty. The first of them is the owner's from the start.
    #[inline]
    pub(crate) fn new(indices: &Range<usize>) -> Self {
        Self {
            claimed: AtomicUsize::new(indices.start + 1),
            agreed: AtomicUsize::new(UNDECIDED),
            end: indices.end,
        }
    }

    /// Calls `f` with the owner's means of taking indices.
    ///
    /// # Safety
    ///
    /// This is called once. Unless there is a single index, the calling thread's newest frame is the
    /// one whose closure calls [`rest`](Self::rest). Otherwise both halves could get one index.
    #[inline]
    pub(crate) unsafe fn with_claims<R>(&self, f: impl FnOnce(Claims<'_>) -> R) -> R {
        with_owned(|stack| {
            let unshared;
            let (wire, link) = if self.claimed.load(Relaxed) == self.end {
                unshared = (AtomicUsize::new(0), AtomicPtr::<Node>::new(ptr::null_mut()));
                (&unshared.0, &unshared.1)
            } else {
                let wires = stack.expect("a join runs in a pool").wires();
                let newest = NonNull::new(unmarked(wires.head()))
                    .filter(|node| node.as_ptr() != BOTTOM)
                    .expect("a join has a frame");
                // SAFETY: a node that is linked now stays in place until after this call.
                (&wires.limit, &unsafe { newest.as_ref() }.link)
            };
            f(Claims {
                split: self,
                stack,
                wire,
                link,
            })
        })
    }

    /// The indices that fall to the second half.
    #[inline]
    pub(crate) fn rest(&self) -> Range<usize> {
        match self.claimed.load(Relaxed) {
            // Neither side can propose anything else, so a loop that nobody joins needs no exchange.
            claimed if claimed == self.end => claimed..claimed,
            claimed => self.agree(claimed)..self.end,
        }
    }

    #[inline]
    fn agree(&self, proposal: usize) -> usize {
        let earlier = self
            .agreed
            .compare_exchange(UNDECIDED, proposal, Relaxed, Relaxed);
        earlier.err().unwrap_or(proposal)
    }
}

/// The owner's means of taking indices, in ascending order.
#[derive(Clone, Copy)]
pub(crate) struct Claims<'a> {
    split: &'a SplitPoint,
    stack: Option<&'a FrameStack>,
    wire: &'a AtomicUsize,
    link: &'a AtomicPtr<Node>,
}

impl Claims<'_> {
    /// Asks for the indices below `end`. A refusal means that another thread wants work or has taken
    /// the rest, and no later claim may be shorter.
    #[inline]
    pub(crate) fn claim(&self, end: usize) -> bool {
        self.claim_quickly(end)
            || self.stack.and_then(FrameStack::fenced_signal) == Some(0) && self.is_latent()
    }

    /// Like [`claim`](Self::claim), but it always fails where the system refuses the barrier. That
    /// keeps a call out of the caller's loop.
    #[inline(always)]
    pub(crate) fn claim_quickly(&self, end: usize) -> bool {
        self.split.claimed.store(end, Relaxed);
        barrier::light();
        self.wire.load(Relaxed) != TRIPPED && self.is_latent()
    }

    #[inline(always)]
    fn is_latent(&self) -> bool {
        self.link.load(Relaxed).addr() & PUBLISHED == 0
    }

    /// Claims that a request does not stop. A rescue, which trips both wires, still does.
    #[inline]
    pub(crate) fn despite_requests(self) -> Self {
        let wire = self.stack.map_or(self.wire, |stack| &stack.wires().mask);
        Self { wire, ..self }
    }

    /// Ends the claims, and returns the split point. That is `wish`, unless a thief came first or more
    /// has been claimed.
    #[inline]
    pub(crate) fn settle(self, wish: usize) -> usize {
        let Self { split, .. } = self;
        split.agree(wish.clamp(split.claimed.load(Relaxed), split.end))
    }
}
