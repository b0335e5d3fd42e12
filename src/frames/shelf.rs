//! The published part of a frame list, which is always reached under a lock.
#![expect(unsafe_code)]

use std::collections::VecDeque;
use std::mem;
use std::ptr::NonNull;

use super::frame::{BOTTOM, Context, Marker, Node, PublicFrame};

/// What a list keeps for reuse, after a deep recursion has made it longer.
const KEPT_CAPACITY: usize = 1024;

/// How many of the latent frames to publish.
#[derive(Clone, Copy)]
pub(super) enum Share {
    OlderHalf,
    All,
}

/// Offers are kept in *levels*, oldest first. A theft needs only the first two fields, which share
/// the lock's cache line.
#[derive(Default)]
#[repr(C)]
pub(super) struct PublicFrames {
    newest_level: VecDeque<PublicFrame>,
    older_levels: Vec<VecDeque<PublicFrame>>,
    /// Those of the published markers, oldest first.
    contexts: Vec<Context>,
    /// Scratch space for reversing the list.
    latent: Vec<NonNull<Node>>,
    last_serial: u64,
    /// How many times the owner has reset the wires, which ends any rescue.
    pub(super) answers: u64,
    /// The wires stay tripped, and the owner runs real fences.
    pub(super) fenced: bool,
}

// SAFETY: `latent` is empty between calls, and the rest is `Send`.
unsafe impl Send for PublicFrames {}

impl PublicFrames {
    pub(super) fn open_level(&mut self) {
        self.older_levels.push(mem::take(&mut self.newest_level));
    }

    pub(super) fn close_level(&mut self) {
        self.newest_level = self
            .older_levels
            .pop()
            .expect("the first level is never closed");
    }

    fn level(&mut self, index: usize) -> Option<&mut VecDeque<PublicFrame>> {
        self.older_levels
            .iter_mut()
            .chain([&mut self.newest_level])
            .nth(index)
    }

    pub(super) fn has_offers_in(&mut self, level: usize) -> bool {
        self.level(level).is_some_and(|offers| !offers.is_empty())
    }

    pub(super) fn take_oldest(&mut self, level: usize) -> Option<PublicFrame> {
        self.level(level)?.pop_front()
    }

    pub(super) fn oldest_serial(&self) -> Option<u64> {
        let mut levels = self.older_levels.iter().chain([&self.newest_level]);
        levels.find_map(VecDeque::front).map(|offer| offer.serial)
    }

    /// Publishes latent nodes from the list at `head`, oldest first, and returns the last of them.
    ///
    /// # Safety
    ///
    /// The list is this shelf's, and none of its nodes can be unlinked meanwhile.
    pub(super) unsafe fn publish(
        &mut self,
        head: *mut Node,
        share: Share,
    ) -> Option<NonNull<Node>> {
        let (mut next, mut frames) = (head, 0_usize);
        while let Some(node) = NonNull::new(next).filter(|_| next != BOTTOM) {
            // SAFETY: linked nodes are alive, and the caller keeps them linked.
            let header = unsafe { node.as_ref() };
            if header.is_published() {
                break;
            }
            frames += usize::from(header.run.is_some());
            self.latent.push(node);
            next = header.older();
        }
        let mut quota = match share {
            Share::OlderHalf => frames.div_ceil(2),
            Share::All => usize::MAX,
        };
        let mut newest = None;
        while quota > 0
            && let Some(node) = self.latent.pop()
        {
            // SAFETY: as above.
            let header = unsafe { node.as_ref() };
            header.mark_published();
            newest = Some(node);
            if header.run.is_some() {
                quota -= 1;
                self.offer(node);
            } else {
                // SAFETY: a node without a function starts a marker.
                self.contexts
                    .push(unsafe { node.cast::<Marker>().as_ref() }.context);
            }
        }
        self.latent.clear();
        self.latent.shrink_to(KEPT_CAPACITY);
        newest
    }

    fn offer(&mut self, node: NonNull<Node>) {
        self.last_serial += 1;
        self.newest_level.push_back(PublicFrame {
            node,
            context: self.contexts.last().copied().unwrap_or(Context::NONE),
            serial: self.last_serial,
        });
    }

    /// Takes back the newest published node. Returns false if it was stolen.
    pub(super) fn withdraw(&mut self, node: &Node) -> bool {
        if node.run.is_none() {
            self.contexts.pop();
            if self.contexts.is_empty() {
                self.contexts.shrink_to(KEPT_CAPACITY);
            }
            return true;
        }
        let is_node = |offer: &mut PublicFrame| offer.node == NonNull::from(node);
        let withdrawn = self.newest_level.pop_back_if(is_node).is_some();
        if self.newest_level.is_empty() {
            self.newest_level.shrink_to(KEPT_CAPACITY);
        }
        withdrawn
    }
}
