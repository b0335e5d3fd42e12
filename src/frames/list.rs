//! One thread's list of frames, and the protocol by which other threads get at them.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::frame::Node;
use super::poll::{DIVERT, PollWords};
use super::public::{Level, Portion, PublicFrames};
use super::signals::{FORCING, NOTIFY_ON_PUSH, REQUESTED, Signals};
use crate::sync::Mutex;
use crate::sync::atomic::{Ordering, fence};
use crate::sys::barrier;

/// A frame list as any thread sees it. Its public frames are grouped in levels, each with an `L`.
pub(crate) struct FrameList<L> {
    signals: Signals,
    locked: CachePadded<Mutex<Locked<L>>>,
}

/// What a thief does if another thread has a list's lock.
#[derive(Clone, Copy)]
pub(crate) enum IfLocked {
    Wait,
    GiveUp,
}

#[repr(C)]
struct Locked<L> {
    public: PublicFrames<L>,
    /// How many times the owner has reset the poll words, which ends any forced publication.
    responses: u64,
    /// Whether pushes and pops stay diverted, and run real fences.
    is_fenced: bool,
}

impl<L> FrameList<L> {
    pub(crate) fn new(first_level: L) -> Self {
        let list = Self {
            signals: Signals::new(),
            locked: CachePadded::new(Mutex::new(Locked {
                public: PublicFrames::new(first_level),
                responses: 0,
                is_fenced: false,
            })),
        };
        list.reset_poll_words(&mut list.locked.lock(), 0);
        list
    }

    /// # Safety
    ///
    /// For as long as the result or a copy of it is in use, no other thread acts as the owner.
    pub(crate) unsafe fn owner(&self) -> FrameOwner<'_, L> {
        FrameOwner {
            list: self,
            not_send: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn signals(&self) -> &Signals {
        &self.signals
    }

    /// Calls `f` on each level, oldest first and all under the lock, until it gives a result.
    pub(crate) fn find_in_levels<R>(
        &self,
        if_locked: IfLocked,
        f: impl FnMut(&mut Level<L>) -> Option<R>,
    ) -> Option<R> {
        let public = &mut match if_locked {
            IfLocked::Wait => self.locked.lock(),
            IfLocked::GiveUp => self.locked.try_lock()?,
        }
        .public;
        let found = public.levels().find_map(f);
        self.signals.set_oldest_public(public.oldest_serial());
        found
    }

    /// Calls `f` under the lock with the newest level's data, and whether that level has frames.
    pub(crate) fn with_newest_level<R>(&self, f: impl FnOnce(&mut L, bool) -> R) -> R {
        let mut locked = self.locked.lock();
        let level = locked.public.newest_level();
        let has_frames = level.has_frames();
        f(level.data(), has_frames)
    }

    /// # Safety
    ///
    /// The owner cannot unlink a node meanwhile: it is the caller, or its pops wait for the lock.
    unsafe fn publish(&self, locked: &mut Locked<L>, portion: Portion) {
        let head = self.signals.poll_words().acquire_head();
        // SAFETY: as the caller promises.
        let newest = unsafe { locked.public.publish(head, portion) };
        self.signals
            .set_oldest_public(locked.public.oldest_serial());
        self.signals.set_newest_public(newest);
    }

    fn reset_poll_words(&self, locked: &mut Locked<L>, floor: usize) {
        let words = self.signals.poll_words();
        locked.responses += 1;
        locked.is_fenced = !barrier::is_asymmetric();
        if locked.is_fenced {
            words.divert_pushes();
            words.divert_pops();
        } else {
            words.reset(floor);
        }
    }
}

/// The owner's side of a [`FrameList`].
pub(crate) struct FrameOwner<'a, L> {
    list: &'a FrameList<L>,
    not_send: PhantomData<*const ()>,
}

impl<L> Copy for FrameOwner<'_, L> {}

impl<L> Clone for FrameOwner<'_, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, L> FrameOwner<'a, L> {
    #[inline(always)]
    pub(crate) fn poll_words(self) -> &'a PollWords {
        self.list.signals.poll_words()
    }

    #[inline(always)]
    pub(super) fn list(self) -> &'a FrameList<L> {
        self.list
    }

    /// Frames that are published from now on go in a new level. No frame may be private.
    pub(crate) fn open_level(self, data: L) {
        self.list.locked.lock().public.open_level(data);
    }

    /// Ends the newest level, whose frames have all been popped.
    pub(crate) fn close_level(self) {
        self.list.locked.lock().public.close_level();
    }

    /// Makes a steal request of ourselves, on behalf of a thread that is about to want work.
    pub(crate) fn request_next_push(self) {
        let signals = &self.list.signals;
        let flags = if signals.has_private() {
            REQUESTED
        } else {
            REQUESTED | NOTIFY_ON_PUSH
        };
        if signals.flags() & flags == flags {
            // Only we clear the flags, and writing them again would cost thieves a cache miss.
            signals.poll_words().divert_pushes();
        } else {
            signals.raise(flags);
        }
    }

    /// The poll that follows a push, for work that was pushed on some other queue.
    #[inline]
    pub(crate) fn is_push_diverted(self) -> bool {
        barrier::light();
        (self.list.signals.poll_words().push_word()).load(Ordering::Relaxed) == DIVERT
    }

    /// Follows a diverted push. Returns true if work was requested, in which case the caller must
    /// notify the pool. Later pushes are diverted below the stack address `floor`.
    pub(crate) fn handle_steal_request(self, floor: usize) -> bool {
        let Self { list, .. } = self;
        if list.signals.fenced_flags() == Some(0) {
            return false;
        }
        let mut locked = list.locked.lock();
        list.reset_poll_words(&mut locked, floor);
        let is_requested = list.signals.replace_flags(0) & REQUESTED != 0;
        if is_requested {
            // SAFETY: we are the owner.
            unsafe { list.publish(&mut locked, Portion::OlderHalf) };
        }
        is_requested
    }

    /// Publishes every frame. Nobody needs to be notified: the last searcher stays awake while a list has
    /// private frames.
    pub(crate) fn publish_all(self) {
        if self.list.signals.has_private() {
            // SAFETY: we are the owner.
            unsafe { (self.list).publish(&mut self.list.locked.lock(), Portion::All) };
        }
    }

    /// Follows a diverted pop. Returns false if the frame was stolen.
    ///
    /// # Safety
    ///
    /// `node` is the one that was popped.
    pub(crate) unsafe fn finish_pop(self, node: NonNull<Node>) -> bool {
        let (list, signals) = (self.list, &self.list.signals);
        // SAFETY: the node is the caller's.
        let header = unsafe { node.as_ref() };
        let is_unforced = |flags| flags & FORCING == 0;
        if signals.fenced_flags().is_some_and(is_unforced) && !header.is_published() {
            return true;
        }
        let mut locked = list.locked.lock();
        signals.poll_words().set_head(header.older());
        let mut is_ours = true;
        if header.is_published() {
            is_ours = locked.public.withdraw(header);
            signals.set_oldest_public(locked.public.oldest_serial());
            signals.set_newest_public(NonNull::new(header.older()));
        }
        if signals.flags() & FORCING != 0 {
            // A thief is between its barrier and its walk. We publish for it, and it looks at the
            // public frames next. Its request stays, so that it hears of our next push.
            // SAFETY: we are the owner.
            unsafe { list.publish(&mut locked, Portion::All) };
            list.reset_poll_words(&mut locked, DIVERT);
            signals.replace_flags(REQUESTED | NOTIFY_ON_PUSH);
        }
        is_ours
    }
}

/// [`FrameOwner::finish_pop`], for code that does not know the type of the levels.
pub(super) trait FinishPop {
    /// # Safety
    ///
    /// The calling thread is the owner, and has just popped `node`.
    unsafe fn finish_pop(&self, node: NonNull<Node>);
}

impl<L> FinishPop for FrameList<L> {
    unsafe fn finish_pop(&self, node: NonNull<Node>) {
        // SAFETY: as the caller promises.
        unsafe { self.owner().finish_pop(node) };
    }
}

/// Publishes all the frames of other threads' lists, for the price of one barrier.
///
/// Each list then notifies on its next push, unless its owner responded meanwhile or the system
/// refused the barrier. Returns false if there were no lists.
pub(crate) fn force_publish<'a, L: 'a>(lists: impl Iterator<Item = &'a FrameList<L>>) -> bool {
    let begin = |list: &'a FrameList<L>| {
        let locked = list.locked.lock();
        list.signals.raise(REQUESTED | FORCING);
        list.signals.poll_words().divert_pops();
        (list, locked.responses, locked.is_fenced)
    };
    let begun: Vec<_> = lists.map(begin).collect();
    if begun.is_empty() {
        return false;
    }
    // Pairs with the fence of an owner that has no asymmetric barrier.
    fence(Ordering::SeqCst);
    let barrier_ran = begun.iter().any(|&(.., is_fenced)| !is_fenced) && barrier::heavy();
    for (list, responses, is_fenced) in begun {
        let mut locked = list.locked.lock();
        if (is_fenced || barrier_ran) && locked.responses == responses {
            // SAFETY: `FORCING` has been set since before the barrier, so every pop now waits for
            // the lock that we hold.
            unsafe { list.publish(&mut locked, Portion::All) };
            list.signals.add_flags(NOTIFY_ON_PUSH);
        }
    }
    true
}
