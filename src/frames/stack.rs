//! One thread's list of frames, and the protocol by which other threads get at them.
#![expect(unsafe_code)]

use std::collections::VecDeque;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::frame::{BOTTOM, Context, Marker, Node, Offer, PUBLISHED, unmarked};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize, Ordering, fence};
use crate::sys::barrier;

/// A wire's value when it diverts every push or pop.
pub(super) const TRIPPED: usize = usize::MAX;

/// In `signal`: somebody wants work.
const WANTED: u8 = 1;
/// In `signal`: a thief may walk the list, so the owner may unlink only under the lock.
const RESCUE: u8 = 2;
/// In `signal`: no frame is latent, and the next push will trip.
const WATCHED: u8 = 4;

/// All that an unstolen `join` touches, apart from its own frame.
pub(crate) struct Wires {
    /// The newest node. Only the owner stores it.
    head: AtomicPtr<Node>,
    pub(super) limit: AtomicUsize,
    mask: AtomicUsize,
}

macro_rules! tripped_wires {
    () => {
        Wires {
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
pub(super) struct OwnLine(pub(super) Wires);

impl Wires {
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

    /// Unlinks `node`. If this returns false, [`FrameStack::reclaim`] must finish the job.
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

/// The published part of a stack.
struct Shelf {
    /// The offers, oldest first, in the groups that [`FrameStack::open_level`] makes.
    levels: Vec<VecDeque<Offer>>,
    /// Those of the published markers, oldest first.
    contexts: Vec<Context>,
    /// Scratch space for reversing the list.
    latent: Vec<NonNull<Node>>,
    last_serial: u64,
    /// How many times the owner has reset the wires, which ends any rescue.
    answers: u64,
    /// The wires stay tripped, and the owner runs real fences.
    fenced: bool,
}

impl Shelf {
    fn offers(&mut self) -> &mut VecDeque<Offer> {
        self.levels
            .last_mut()
            .expect("the first level is never closed")
    }

    fn offer(&mut self, node: NonNull<Node>) {
        self.last_serial += 1;
        let context = self.contexts.last().copied().unwrap_or(Context::NONE);
        let offer = Offer {
            node,
            context,
            serial: self.last_serial,
        };
        self.offers().push_back(offer);
    }
}

/// How many of the latent frames to publish.
#[derive(Clone, Copy)]
enum Share {
    OlderHalf,
    All,
}

// SAFETY: `latent` is empty whenever the lock is free, and the rest is `Send`.
unsafe impl Send for Shelf {}

/// A frame list, with what thieves need to reach it. One thread at a time is its owner.
pub(crate) struct FrameStack {
    pub(super) wires: CachePadded<Wires>,
    /// Where pushes land while every `join` must take the slow path unseen.
    pub(super) decoy: Wires,
    /// What thieves poll. It changes only when work is asked for or published.
    notices: CachePadded<Notices>,
    shelf: Mutex<Shelf>,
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
            wires: CachePadded::new(Wires::tripped()),
            decoy: Wires::tripped(),
            notices: CachePadded::new(Notices {
                signal: AtomicU8::new(0),
                oldest_offer: AtomicU64::new(0),
            }),
            newest_published: AtomicPtr::new(BOTTOM),
            shelf: Mutex::new(Shelf {
                levels: vec![VecDeque::new()],
                contexts: Vec::new(),
                latent: Vec::new(),
                last_serial: 0,
                answers: 0,
                fenced: true,
            }),
        };
        stack.reset_wires(&mut stack.shelf.lock(), 0);
        stack
    }

    #[inline]
    pub(crate) fn wires(&self) -> &Wires {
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
    pub(crate) fn take(&self, level: usize) -> Option<Offer> {
        self.oldest_offer()?;
        let mut shelf = self.shelf.lock();
        let offer = shelf.levels.get_mut(level)?.pop_front()?;
        self.note_offers(&shelf);
        Some(offer)
    }

    pub(crate) fn has_offers_in(&self, level: usize) -> bool {
        self.oldest_offer().is_some()
            && self
                .shelf
                .lock()
                .levels
                .get(level)
                .is_some_and(|offers| !offers.is_empty())
    }

    /// Frames published from now on form a group of their own.
    pub(crate) fn open_level(&self) {
        self.shelf.lock().levels.push(VecDeque::new());
    }

    pub(crate) fn close_level(&self) {
        self.shelf.lock().levels.pop();
    }

    fn note_offers(&self, shelf: &Shelf) {
        let oldest = shelf.levels.iter().find_map(VecDeque::front);
        let serial = oldest.map_or(0, |offer| offer.serial);
        // Thieves poll this line, so a needless store would cost a cache miss.
        if self.notices.oldest_offer.load(Ordering::Relaxed) != serial {
            self.notices.oldest_offer.store(serial, Ordering::Relaxed);
        }
    }

    /// # Safety
    ///
    /// The owner cannot unlink a node meanwhile: it is the caller, or a rescue is in force.
    unsafe fn publish(&self, shelf: &mut Shelf, share: Share) {
        let mut frames = 0_usize;
        let mut next = unmarked(self.wires.head.load(Ordering::Acquire));
        while let Some(node) = NonNull::new(next).filter(|_| next != BOTTOM) {
            // SAFETY: linked nodes are alive, and the caller keeps them linked.
            let header = unsafe { node.as_ref() };
            if header.is_published() {
                break;
            }
            frames += usize::from(header.run.is_some());
            shelf.latent.push(node);
            next = header.older();
        }
        let mut quota = match share {
            Share::OlderHalf => frames.div_ceil(2),
            Share::All => usize::MAX,
        };
        let mut newest = None;
        while quota > 0
            && let Some(node) = shelf.latent.pop()
        {
            // SAFETY: as above.
            let header = unsafe { node.as_ref() };
            header.mark_published();
            newest = Some(node);
            if header.run.is_some() {
                quota -= 1;
                shelf.offer(node);
            } else {
                // SAFETY: a node without a function starts a marker.
                shelf
                    .contexts
                    .push(unsafe { node.cast::<Marker>().as_ref() }.context);
            }
        }
        shelf.latent.clear();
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
        self.raise(if self.has_latent() {
            WANTED
        } else {
            WANTED | WATCHED
        });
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
            if header.run.is_some() {
                ours = shelf
                    .offers()
                    .pop_back_if(|offer| offer.node == node)
                    .is_some();
                self.note_offers(&shelf);
            } else {
                shelf.contexts.pop();
            }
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

    fn reset_wires(&self, shelf: &mut Shelf, limit: usize) {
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
