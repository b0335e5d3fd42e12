//! One thread's list of frames, and the protocol by which other threads get at them.
#![expect(unsafe_code)]

use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::frame::{BOTTOM, Node, PUBLISHED, PublicFrame, unmarked};
use super::shelf::{PublicFrames, Share};
use super::wires::{PollWords, TRIPPED};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering, fence};
use crate::sys::barrier;

/// In `signal`: somebody wants work.
const WANTED: u8 = 1;
/// In `signal`: a thief may walk the list, so the owner may unlink only under the lock.
const RESCUE: u8 = 2;
/// In `signal`: no frame is latent, and the next push will trip.
const WATCHED: u8 = 4;

/// A frame list, with what thieves need to reach it. One thread at a time is its owner.
pub(crate) struct FrameStack {
    pub(super) wires: CachePadded<PollWords>,
    /// Where pushes land while every `join` must take the slow path unseen.
    pub(super) decoy: PollWords,
    /// What thieves poll. It changes only when work is asked for or published.
    notices: CachePadded<Notices>,
    shelf: CachePadded<Mutex<PublicFrames>>,
    /// The newest published node, to compare with the head. Written under the lock.
    newest_published: AtomicPtr<Node>,
}

struct Notices {
    signal: AtomicU8,
    /// The serial of the oldest offer, or zero. Written under the lock.
    oldest_offer: AtomicU64,
}

/// A rescue that is waiting for its barrier.
struct Rescue<'a> {
    stack: &'a FrameStack,
    answers: u64,
    fenced: bool,
}

impl FrameStack {
    pub(crate) fn new() -> Self {
        let stack = Self {
            wires: CachePadded::new(PollWords::tripped()),
            decoy: PollWords::tripped(),
            notices: CachePadded::new(Notices {
                signal: AtomicU8::new(0),
                oldest_offer: AtomicU64::new(0),
            }),
            newest_published: AtomicPtr::new(BOTTOM),
            shelf: CachePadded::default(),
        };
        stack.reset_wires(&mut stack.shelf.lock(), 0);
        stack
    }

    #[inline]
    pub(crate) fn wires(&self) -> &PollWords {
        &self.wires
    }

    fn signal(&self) -> u8 {
        self.notices.signal.load(Ordering::Acquire)
    }

    /// Whether any node is unpublished. Exact for the owner, and a hint for others.
    pub(crate) fn has_latent(&self) -> bool {
        unmarked(self.wires.head()) != self.newest_published.load(Ordering::Acquire)
    }

    /// Identifies the oldest offer, if there is one.
    pub(crate) fn oldest_offer(&self) -> Option<u64> {
        Some(self.notices.oldest_offer.load(Ordering::Relaxed)).filter(|&serial| serial != 0)
    }

    /// Whether the stack hides no work, and its owner will announce any more.
    pub(crate) fn is_watched(&self) -> bool {
        self.signal() & WATCHED != 0
    }

    /// Whether a request is still unanswered.
    pub(crate) fn is_wanted(&self) -> bool {
        self.signal() & WANTED != 0
    }

    /// Asks the owner to publish at its next push.
    pub(crate) fn request(&self) {
        self.raise(WANTED);
    }

    /// Acquire pairs with the owner's clearing of the signal, which puts our trip after its reset.
    fn raise(&self, bits: u8) {
        self.notices.signal.fetch_or(bits, Ordering::AcqRel);
        self.wires.limit.store(TRIPPED, Ordering::Relaxed);
    }

    /// Steals the oldest offer of a level.
    pub(crate) fn take(&self, level: usize) -> Option<PublicFrame> {
        self.oldest_offer()?;
        let mut shelf = self.shelf.lock();
        let offer = shelf.take_oldest(level)?;
        self.note_offers(&shelf);
        Some(offer)
    }

    pub(crate) fn has_offers_in(&self, level: usize) -> bool {
        self.oldest_offer().is_some() && self.shelf.lock().has_offers_in(level)
    }

    /// Frames published from now on form a group of their own.
    pub(crate) fn open_level(&self) {
        self.shelf.lock().open_level();
    }

    pub(crate) fn close_level(&self) {
        self.shelf.lock().close_level();
    }

    fn note_offers(&self, shelf: &PublicFrames) {
        let serial = shelf.oldest_serial().unwrap_or(0);
        // Thieves poll this line, so a needless store would cost a cache miss.
        if self.notices.oldest_offer.load(Ordering::Relaxed) != serial {
            self.notices.oldest_offer.store(serial, Ordering::Relaxed);
        }
    }

    /// # Safety
    ///
    /// The owner cannot unlink a node meanwhile: it is the caller, or a rescue is in force.
    unsafe fn publish(&self, shelf: &mut PublicFrames, share: Share) {
        let head = unmarked(self.wires.head.load(Ordering::Acquire));
        // SAFETY: as the caller promises.
        let newest = unsafe { shelf.publish(head, share) };
        self.note_offers(shelf);
        // Last, so that an owner which finds nothing latent also finds the offers.
        if let Some(newest) = newest {
            self.newest_published
                .store(newest.as_ptr(), Ordering::Release);
        }
    }

    fn begin_rescue(&self) -> Rescue<'_> {
        let shelf = self.shelf.lock();
        self.raise(WANTED | RESCUE);
        self.wires.mask.store(TRIPPED, Ordering::Relaxed);
        Rescue {
            stack: self,
            answers: shelf.answers,
            fenced: shelf.fenced,
        }
    }
}

/// The owner's side. The calling thread must be the owner for any of these to mean anything, and
/// for the `unsafe` ones to be sound.
impl FrameStack {
    /// Makes pushes trip below this stack address.
    pub(crate) fn set_floor(&self, floor: usize) {
        let unless_tripped = |limit| (limit != TRIPPED && limit != floor).then_some(floor);
        let _ = self
            .wires
            .limit
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, unless_tripped);
    }

    /// Asks for work on behalf of a thread that is about to want it.
    pub(crate) fn arm(&self) {
        let bits = if self.has_latent() {
            WANTED
        } else {
            WANTED | WATCHED
        };
        if self.signal() & bits == bits {
            // Only we clear them, and thieves poll their line.
            self.wires.limit.store(TRIPPED, Ordering::Relaxed);
        } else {
            self.raise(bits);
        }
    }

    /// The check that follows a push, for work that was pushed elsewhere.
    #[inline]
    pub(crate) fn is_tripped(&self) -> bool {
        barrier::light();
        self.wires.limit.load(Ordering::Relaxed) == TRIPPED
    }

    /// Deals with a tripped push. Returns true if work was wanted, which the caller must announce.
    ///
    /// # Safety
    ///
    /// The caller is the owner.
    pub(crate) unsafe fn answer(&self, floor: usize) -> bool {
        if self.fenced_signal() == Some(0) {
            return false;
        }
        let mut shelf = self.shelf.lock();
        self.reset_wires(&mut shelf, floor);
        let wanted = self.notices.signal.swap(0, Ordering::AcqRel) & WANTED != 0;
        if wanted {
            // SAFETY: the caller is the owner.
            unsafe { self.publish(&mut shelf, Share::OlderHalf) };
        }
        wanted
    }

    /// Publishes every frame. None needs announcing: a stack with latent frames is not watched,
    /// so nobody went to sleep on it.
    ///
    /// # Safety
    ///
    /// The caller is the owner.
    pub(crate) unsafe fn publish_all(&self) {
        if self.has_latent() {
            // SAFETY: the caller is the owner.
            unsafe { self.publish(&mut self.shelf.lock(), Share::All) };
        }
    }

    /// Finishes a tripped pop. Returns false if the frame was stolen.
    ///
    /// # Safety
    ///
    /// The caller is the owner, and has just popped `node`.
    pub(crate) unsafe fn reclaim(&self, node: NonNull<Node>) -> bool {
        // SAFETY: the node is the caller's.
        let header = unsafe { node.as_ref() };
        if self
            .fenced_signal()
            .is_some_and(|signal| signal & RESCUE == 0)
            && !header.is_published()
        {
            return true;
        }
        let mut shelf = self.shelf.lock();
        self.wires.head.store(header.older(), Ordering::Release);
        let mut ours = true;
        if header.is_published() {
            self.newest_published
                .store(header.older(), Ordering::Relaxed);
            ours = shelf.withdraw(header);
            self.note_offers(&shelf);
        }
        if self.signal() & RESCUE != 0 {
            // We do the rescuer's work, and leave the request standing. It looks at the shelf next.
            // SAFETY: the caller is the owner.
            unsafe { self.publish(&mut shelf, Share::All) };
            self.reset_wires(&mut shelf, TRIPPED);
            self.notices.signal.swap(WANTED | WATCHED, Ordering::AcqRel);
        }
        ours
    }

    /// Where the wires stay tripped: the fence that replaces `light`, and the signal behind it.
    pub(super) fn fenced_signal(&self) -> Option<u8> {
        let fenced =
            !barrier::is_asymmetric() && self.wires.mask.load(Ordering::Relaxed) == TRIPPED;
        fenced.then(|| {
            fence(Ordering::SeqCst);
            self.signal()
        })
    }

    fn reset_wires(&self, shelf: &mut PublicFrames, limit: usize) {
        shelf.answers += 1;
        shelf.fenced = !barrier::is_asymmetric();
        let (limit, mask) = if shelf.fenced {
            (TRIPPED, TRIPPED)
        } else {
            (limit, PUBLISHED)
        };
        self.wires.limit.store(limit, Ordering::Relaxed);
        self.wires.mask.store(mask, Ordering::Relaxed);
    }
}

/// Publishes all the frames of other threads' stacks, for the price of one barrier.
///
/// A stack is watched afterwards, unless its owner answered or the system refused the barrier.
/// Returns false if there were no stacks.
pub(crate) fn rescue<'a>(stacks: impl Iterator<Item = &'a FrameStack>) -> bool {
    let rescues: Vec<_> = stacks.map(FrameStack::begin_rescue).collect();
    if rescues.is_empty() {
        return false;
    }
    fence(Ordering::SeqCst);
    let barrier_ran = rescues.iter().any(|rescue| !rescue.fenced) && barrier::heavy();
    for Rescue {
        stack,
        answers,
        fenced,
    } in rescues
    {
        let mut shelf = stack.shelf.lock();
        if (fenced || barrier_ran) && shelf.answers == answers {
            // SAFETY: `RESCUE` has been set since before the barrier, so every pop now waits for
            // the lock that we hold.
            unsafe { stack.publish(&mut shelf, Share::All) };
            stack.notices.signal.fetch_or(WATCHED, Ordering::AcqRel);
        }
    }
    true
}
