//! The published part of a frame list, which is always reached under a lock.
#![expect(unsafe_code)]

use std::collections::VecDeque;
use std::mem;
use std::ptr::NonNull;

use super::frame::{BOTTOM, CancelPtr, Node, PublicFrame};

/// What a list keeps for reuse, after a deep recursion has made it longer.
const KEPT_CAPACITY: usize = 1024;

/// How many of the private frames to publish.
#[derive(Clone, Copy)]
pub(super) enum Portion {
    OlderHalf,
    All,
}

/// The frames that were published during one stretch of the owner's work, with whatever else the
/// scheduler keeps about that stretch.
pub(crate) struct Level<L> {
    /// Oldest first.
    frames: VecDeque<PublicFrame>,
    data: L,
}

impl<L> Level<L> {
    fn new(data: L) -> Self {
        Self {
            frames: VecDeque::new(),
            data,
        }
    }

    pub(crate) fn data(&mut self) -> &mut L {
        &mut self.data
    }

    pub(crate) fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Takes the oldest frame.
    pub(crate) fn steal_frame(&mut self) -> Option<PublicFrame> {
        self.frames.pop_front()
    }
}

/// A theft usually needs only the first two fields, which lie beside the lock.
#[repr(C)]
pub(super) struct PublicFrames<L> {
    older_levels: Vec<Level<L>>,
    newest_level: Level<L>,
    /// Those of the published markers, oldest first.
    cancellations: Vec<CancelPtr>,
    /// Scratch space for reversing the list.
    private: Vec<NonNull<Node>>,
    last_serial: u64,
}

// SAFETY: `private` is empty between calls, and the rest is `Send`.
unsafe impl<L: Send> Send for PublicFrames<L> {}

impl<L> PublicFrames<L> {
    pub(super) fn new(first_level: L) -> Self {
        Self {
            older_levels: Vec::new(),
            newest_level: Level::new(first_level),
            cancellations: Vec::new(),
            private: Vec::new(),
            last_serial: 0,
        }
    }

    pub(super) fn open_level(&mut self, data: L) {
        let outer = mem::replace(&mut self.newest_level, Level::new(data));
        self.older_levels.push(outer);
    }

    pub(super) fn close_level(&mut self) {
        self.newest_level = (self.older_levels.pop()).expect("the first level is never closed");
        if self.older_levels.is_empty() {
            self.older_levels.shrink_to(KEPT_CAPACITY);
        }
    }

    /// Oldest first.
    pub(super) fn levels(&mut self) -> impl Iterator<Item = &mut Level<L>> {
        self.older_levels.iter_mut().chain([&mut self.newest_level])
    }

    pub(super) fn newest_level(&mut self) -> &mut Level<L> {
        &mut self.newest_level
    }

    pub(super) fn oldest_serial(&mut self) -> Option<u64> {
        (self.levels()).find_map(|level| level.frames.front().map(PublicFrame::serial))
    }

    /// Publishes private nodes from the list at `head`, oldest first, and returns the last of them.
    ///
    /// # Safety
    ///
    /// These are that list's public frames, and none of its nodes can be unlinked meanwhile.
    pub(super) unsafe fn publish(
        &mut self,
        head: *mut Node,
        portion: Portion,
    ) -> Option<NonNull<Node>> {
        let (mut next, mut frames) = (head, 0_usize);
        while let Some(node) = NonNull::new(next).filter(|_| next != BOTTOM) {
            // SAFETY: linked nodes are alive, and the caller keeps them linked.
            let header = unsafe { node.as_ref() };
            if header.is_published() {
                break;
            }
            frames += usize::from(!header.is_marker());
            self.private.push(node);
            next = header.older();
        }
        let mut quota = match portion {
            Portion::OlderHalf => frames.div_ceil(2),
            Portion::All => usize::MAX,
        };
        let mut newest = None;
        while quota > 0
            && let Some(node) = self.private.pop()
        {
            newest = Some(node);
            // SAFETY: as above. Once a frame is marked, its owner's pop takes the lock, and waits for
            // a thief that has taken the frame. The mark also keeps it from being published twice.
            unsafe {
                node.as_ref().mark_published();
                if let Some(cancellation) = Node::marker_cancellation(node) {
                    self.cancellations.push(cancellation);
                    continue;
                }
                let cancellation = self
                    .cancellations
                    .last()
                    .copied()
                    .unwrap_or(CancelPtr::NONE);
                self.last_serial += 1;
                let frame = PublicFrame::new(node, cancellation, self.last_serial);
                self.newest_level.frames.push_back(frame);
            }
            quota -= 1;
        }
        self.private.clear();
        self.private.shrink_to(KEPT_CAPACITY);
        newest
    }

    /// Takes back the newest published node. Returns false if it was stolen.
    pub(super) fn withdraw(&mut self, node: &Node) -> bool {
        if node.is_marker() {
            self.cancellations.pop();
            if self.cancellations.is_empty() {
                self.cancellations.shrink_to(KEPT_CAPACITY);
            }
            return true;
        }
        let frames = &mut self.newest_level.frames;
        let is_node = |frame: &mut PublicFrame| frame.address() == std::ptr::from_ref(node).addr();
        let withdrawn = frames.pop_back_if(is_node).is_some();
        if frames.is_empty() {
            frames.shrink_to(KEPT_CAPACITY);
        }
        withdrawn
    }
}
