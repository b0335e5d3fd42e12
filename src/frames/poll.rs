//! The head of a frame list and its two poll words: the whole of a fork's fast path.
#![expect(unsafe_code)]

use std::ptr::NonNull;

use super::frame::{BOTTOM, Node, PUBLISHED, unmarked};
use crate::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use crate::sys::barrier;

/// A poll word's value when it sends every push or pop down its slow path.
pub(super) const DIVERT: usize = usize::MAX;

/// All that an unstolen `join` touches, apart from its own frame.
pub(crate) struct PollWords {
    /// The newest node. Only the owner stores it.
    head: AtomicPtr<Node>,
    push_word: AtomicUsize,
    pop_word: AtomicUsize,
}

/// A macro, because loom's atomics cannot be made in a `const fn`.
macro_rules! diverting {
    () => {
        PollWords {
            head: AtomicPtr::new(BOTTOM),
            push_word: AtomicUsize::new(DIVERT),
            pop_word: AtomicUsize::new(DIVERT),
        }
    };
}

/// The sentinel for threads that are in no pool. Nobody follows its head, and it always diverts.
#[cfg(not(forkweave_loom))]
pub(super) const OUTSIDE: *const PollWords = {
    /// `CachePadded` cannot be looked into in a constant.
    #[repr(align(128))]
    struct OwnLine(PollWords);
    static SENTINEL: OwnLine = OwnLine(diverting!());
    &raw const SENTINEL.0
};
#[cfg(forkweave_loom)]
pub(super) const OUTSIDE: *const PollWords = std::ptr::null();

impl PollWords {
    pub(super) fn diverting() -> Self {
        diverting!()
    }

    /// The head as a new node links to it.
    #[inline(always)]
    pub(crate) fn head(&self) -> *mut Node {
        self.head.load(Ordering::Relaxed)
    }

    /// The head for walking the list. Acquire pairs with the release in `push` and `pop`.
    pub(super) fn acquire_head(&self) -> *mut Node {
        unmarked(self.head.load(Ordering::Acquire))
    }

    pub(super) fn set_head(&self, head: *mut Node) {
        self.head.store(head, Ordering::Release);
    }

    /// The word that a push polls.
    #[inline(always)]
    pub(super) fn push_word(&self) -> &AtomicUsize {
        &self.push_word
    }

    /// The word that a pop polls.
    #[inline(always)]
    pub(super) fn pop_word(&self) -> &AtomicUsize {
        &self.pop_word
    }

    pub(super) fn divert_pushes(&self) {
        self.push_word.store(DIVERT, Ordering::Relaxed);
    }

    pub(super) fn divert_pops(&self) {
        self.pop_word.store(DIVERT, Ordering::Relaxed);
    }

    /// From now on, diverts only pushes below `floor` and pops of published frames.
    pub(super) fn reset(&self, floor: usize) {
        self.push_word.store(floor, Ordering::Relaxed);
        self.pop_word.store(PUBLISHED, Ordering::Relaxed);
    }

    /// Diverts pushes below this stack address, unless all pushes are diverted already.
    #[inline]
    pub(super) fn set_floor(&self, floor: usize) {
        let update = |word| (word != DIVERT && word != floor).then_some(floor);
        _ = (self.push_word).fetch_update(Ordering::Relaxed, Ordering::Relaxed, update);
    }

    /// Links `node`, and returns false if the push is diverted.
    ///
    /// # Safety
    ///
    /// These are the calling thread's poll words, and `node` was made above their head. Unless they
    /// are a sentinel, it stays in place until it has been popped and, if it was stolen, is done.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, node: NonNull<Node>) -> bool {
        self.head.store(node.as_ptr(), Ordering::Release);
        barrier::light();
        node.addr().get() >= self.push_word.load(Ordering::Relaxed)
    }

    /// Unlinks `node`, and returns false if the pop is diverted.
    /// [`finish_pop`](super::FrameOwner::finish_pop) must then follow.
    ///
    /// # Safety
    ///
    /// These are the calling thread's poll words, and `node` is their head.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, node: NonNull<Node>) -> bool {
        // SAFETY: a linked node is alive.
        let link = unsafe { node.as_ref() }.link().load(Ordering::Relaxed);
        self.head.store(link, Ordering::Release);
        barrier::light();
        link.addr() & self.pop_word.load(Ordering::Relaxed) == 0
    }
}
