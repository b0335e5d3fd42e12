//! How one frame offers all the items that its owner has yet to reach.
//!
//! The first half of a `join` works through a range of indices, and the second half stands for the
//! rest of them, however far the first has got. The owner *claims* each item before it starts it: it
//! stores the end of its claim and, with only [`barrier::light`] between, reads a poll word and the
//! frame's link. The claim is *granted* if that word does not divert and the frame is private.
//!
//! Whoever runs the second half sees every granted claim:
//!
//! - If the owner published the frame, the list's lock carries the earlier claims, and later ones
//!   see the mark.
//! - A thief that forces publication sets both poll words before its barrier. A claim is therefore
//!   visible to it, or sees one of them. The owner resets them only under the lock, which either ends
//!   the forced publication or shows the owner the mark.
//!
//! It may also see the one claim that was refused. So after a refusal each side proposes a split point
//! that is no earlier than the last claim that it knows of, and the first to write `agreed` decides.
//! Only indices pass through these atomics, so they are all relaxed.
#![expect(unsafe_code)]

use std::ops::Range;
use std::ptr::{self, NonNull};

use super::current::with_signals;
use super::frame::{BOTTOM, Node, PUBLISHED, unmarked};
use super::poll::DIVERT;
use super::signals::Signals;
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
        with_signals(|signals| {
            let unshared;
            let (poll_word, link) = if self.claimed.load(Relaxed) == self.end {
                unshared = (AtomicUsize::new(0), AtomicPtr::<Node>::new(ptr::null_mut()));
                (&unshared.0, &unshared.1)
            } else {
                let words = signals.expect("a join runs in a pool").poll_words();
                let newest = NonNull::new(unmarked(words.head()))
                    .filter(|node| node.as_ptr() != BOTTOM)
                    .expect("a join has a frame");
                // SAFETY: a node that is linked now stays in place until after this call.
                (words.push_word(), unsafe { newest.as_ref() }.link())
            };
            f(Claims {
                split: self,
                signals,
                poll_word,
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
    signals: Option<&'a Signals>,
    poll_word: &'a AtomicUsize,
    link: &'a AtomicPtr<Node>,
}

impl Claims<'_> {
    /// Asks for the indices below `end`. A refusal means that another thread wants work or has taken
    /// the rest, and no later claim may be shorter.
    #[inline]
    pub(crate) fn claim(&self, end: usize) -> bool {
        self.claim_quickly(end)
            || self.signals.and_then(Signals::fenced_flags) == Some(0) && self.is_private()
    }

    /// Like [`claim`](Self::claim), but it always fails where the system refuses the barrier. That
    /// keeps a call out of the caller's loop.
    #[inline(always)]
    pub(crate) fn claim_quickly(&self, end: usize) -> bool {
        self.split.claimed.store(end, Relaxed);
        barrier::light();
        self.poll_word.load(Relaxed) != DIVERT && self.is_private()
    }

    #[inline(always)]
    fn is_private(&self) -> bool {
        self.link.load(Relaxed).addr() & PUBLISHED == 0
    }

    /// Claims that a request does not stop. A forced publication still does.
    #[inline]
    pub(crate) fn despite_requests(self) -> Self {
        let poll_word = self
            .signals
            .map_or(self.poll_word, |signals| signals.poll_words().pop_word());
        Self { poll_word, ..self }
    }

    /// Ends the claims, and returns the split point. That is `wish`, unless a thief came first or more
    /// has been claimed.
    #[inline]
    pub(crate) fn settle(self, wish: usize) -> usize {
        let Self { split, .. } = self;
        split.agree(wish.clamp(split.claimed.load(Relaxed), split.end))
    }
}
