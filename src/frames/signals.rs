//! The part of a frame list that its owner and thieves use without the lock.

use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::frame::{BOTTOM, Node, unmarked};
use super::poll::{DIVERT, PollWords};
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering, fence};
use crate::sys::barrier;

/// A thief wants work.
pub(super) const REQUESTED: u8 = 1;
/// A thief may walk the list, so the owner may unlink only under the lock.
pub(super) const FORCING: u8 = 2;
/// No frame is private, and the next push is diverted.
pub(super) const NOTIFY_ON_PUSH: u8 = 4;

pub(crate) struct Signals {
    poll: CachePadded<PollWords>,
    /// Where pushes land while every `join` must take the slow path without being seen.
    sentinel: PollWords,
    status: CachePadded<Status>,
    /// The newest published node, to compare with the head. Written under the lock.
    newest_public: AtomicPtr<Node>,
}

/// What searching thieves keep reading. It changes only when work is requested or published.
struct Status {
    flags: AtomicU8,
    /// The serial number of the oldest public frame, or zero. Written under the lock.
    oldest_public: AtomicU64,
}

impl Signals {
    pub(super) fn new() -> Self {
        Self {
            poll: CachePadded::new(PollWords::diverting()),
            sentinel: PollWords::diverting(),
            status: CachePadded::new(Status {
                flags: AtomicU8::new(0),
                oldest_public: AtomicU64::new(0),
            }),
            newest_public: AtomicPtr::new(BOTTOM),
        }
    }

    #[inline(always)]
    pub(crate) fn poll_words(&self) -> &PollWords {
        &self.poll
    }

    #[inline]
    pub(super) fn sentinel(&self) -> &PollWords {
        &self.sentinel
    }

    /// Whether any node is unpublished. Exact for the owner, and a hint for others.
    pub(crate) fn has_private(&self) -> bool {
        unmarked(self.poll.head()) != self.newest_public.load(Ordering::Acquire)
    }

    /// Identifies the oldest public frame, if there is one.
    pub(crate) fn oldest_public(&self) -> Option<u64> {
        Some(self.status.oldest_public.load(Ordering::Relaxed)).filter(|&serial| serial != 0)
    }

    /// Whether no frame is private, and the owner will notify the pool of its next push.
    pub(crate) fn notifies_on_push(&self) -> bool {
        self.flags() & NOTIFY_ON_PUSH != 0
    }

    /// Whether the owner has yet to handle a steal request.
    pub(crate) fn is_requested(&self) -> bool {
        self.flags() & REQUESTED != 0
    }

    /// Asks the owner to publish at its next push.
    pub(crate) fn request(&self) {
        self.raise(REQUESTED);
    }

    pub(super) fn flags(&self) -> u8 {
        self.status.flags.load(Ordering::Acquire)
    }

    /// Sets flags, and diverts the next push. Acquire pairs with the owner's
    /// [`replace_flags`](Self::replace_flags), so that its reset cannot overwrite our diversion.
    pub(super) fn raise(&self, flags: u8) {
        self.add_flags(flags);
        self.poll.divert_pushes();
    }

    pub(super) fn add_flags(&self, flags: u8) {
        self.status.flags.fetch_or(flags, Ordering::AcqRel);
    }

    /// For the owner, once it has reset the poll words. Returns the earlier flags.
    pub(super) fn replace_flags(&self, flags: u8) -> u8 {
        self.status.flags.swap(flags, Ordering::AcqRel)
    }

    /// If the system refuses the barrier, runs the fence that replaces it and reads the flags.
    pub(super) fn fenced_flags(&self) -> Option<u8> {
        let is_fenced =
            !barrier::is_asymmetric() && self.poll.pop_word().load(Ordering::Relaxed) == DIVERT;
        is_fenced.then(|| {
            fence(Ordering::SeqCst);
            self.flags()
        })
    }

    pub(super) fn set_oldest_public(&self, serial: Option<u64>) {
        // Thieves keep reading this line, so a needless store would cost each of them a cache miss.
        if self.oldest_public() != serial {
            (self.status.oldest_public).store(serial.unwrap_or(0), Ordering::Relaxed);
        }
    }

    /// Comes after `set_oldest_public`, so that an owner which finds no private frame also finds the
    /// public ones.
    pub(super) fn set_newest_public(&self, node: Option<NonNull<Node>>) {
        if let Some(node) = node {
            self.newest_public.store(node.as_ptr(), Ordering::Release);
        }
    }
}
