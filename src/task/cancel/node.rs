//! One node of a cancellation chain on the heap, and the answer that it caches.
//!
//! Work is cancelled if any node between it and the nearest shield is. A walk along the chain
//! always gives the right answer and writes nothing that other chains share, so that is what a
//! check does at first. A node that has been walked through often *subscribes*, and from then on a
//! walk ends there. A cancellation touches only the nodes that have subscribed to it, directly or
//! not.
//!
//! # The protocol
//!
//! A node's status only ever rises:
//!
//! | Status | Means | Set by |
//! |---|---|---|
//! | `UNKNOWN` | walk on | |
//! | `CLEAR` | nothing from here outwards is cancelled | a subscriber |
//! | `STALE` | walk on, and never subscribe | a canceller, or a subscriber that came too late |
//! | `CANCELLED` | something from here outwards is cancelled | a walk that found it |
//!
//! - **To subscribe**, a node whose outer node is `CLEAR` joins the [`Dependents`] of that node and
//!   of its own source. It becomes `CLEAR` if neither set was closed.
//! - **To cancel**, a thread first calls [`Dependents::invalidate`]. That closes the source's set,
//!   makes each member `STALE`, and does the same to the members' own sets, to any depth. Only then
//!   does the thread set the source's flag, with release.
//!
//! So whoever has seen a flag, by any route, finds no node below it `CLEAR`. Joining and closing a
//! set take the same lock: a node that joined first is made `STALE` before the flag is set, which
//! its subscriber's `CLEAR` cannot undo, and a node that came second never becomes `CLEAR`. Nor is
//! a check ever early, since `CANCELLED` comes only from reading a flag.
//!
//! Cancellers never wait for each other. Each visits all that it can reach, and empties the sets
//! only when it has finished, so a closed set that is empty has nothing `CLEAR` below it.
//!
//! # Cost
//!
//! A node is walked through [`WALKS_BEFORE_CACHING`] times, subscribes once and is invalidated
//! once, so a check takes amortized constant time at any depth. The exception is a task that ends
//! just as it is cancelled: the nodes below it stay `STALE`, and are walked each time.

use std::iter::successors;
use std::sync::{Arc, Weak};

use super::source::CancelSource;
use crate::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use crate::sync::{Deadline, OnceLock, unmodelled};
use crate::task::dependents::{Dependent, Dependents};
use crate::task::step_count::note_step;

const UNKNOWN: u8 = 0;
const CLEAR: u8 = 1;
const STALE: u8 = 2;
const CANCELLED: u8 = 3;

/// About what a subscription costs, in steps of a walk. Most nodes end before they are worth one.
const WALKS_BEFORE_CACHING: u8 = if cfg!(forkweave_loom) { 1 } else { 32 };

/// Counts the walks through a node. Threads may lose each other's counts, which only delays
/// caching. It orders nothing, so it is hidden from loom, which cannot model stores that race.
#[derive(Default)]
pub(super) struct Walks(unmodelled::AtomicU8);

impl Walks {
    /// Counts one, and says whether the node is now worth caching.
    #[inline]
    pub(super) fn count(&self) -> bool {
        let walks = self.0.load(Ordering::Relaxed);
        if walks < WALKS_BEFORE_CACHING {
            self.0.store(walks + 1, Ordering::Relaxed);
        }
        walks == WALKS_BEFORE_CACHING
    }
}

pub(super) struct CancelNode {
    source: CancelSource,
    outer: Option<Arc<CancelNode>>,
    /// The earliest from here to the nearest shield.
    deadline: Deadline,
    /// Whether there is a shield here or further out.
    is_shielded: bool,
    /// How many nodes the chain has, from here outwards.
    len: usize,
    /// How many more nodes may be added before the chain is compacted.
    room: usize,
    /// Once `room` has run out: a shorter chain that means the same, if there is a much shorter
    /// one.
    compacted: OnceLock<Option<Arc<CancelNode>>>,
    status: AtomicU8,
    walks: Walks,
    /// The address that it subscribed under, or zero. Its own address will not do, since `drop`
    /// moves it.
    subscribed_as: AtomicUsize,
    dependents: Dependents,
}

impl CancelNode {
    pub(super) fn new(
        source: CancelSource,
        outer: Option<Arc<Self>>,
        deadline: Deadline,
        room: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            is_shielded: matches!(source, CancelSource::Shield)
                || outer.as_ref().is_some_and(|outer| outer.is_shielded),
            len: outer.as_ref().map_or(0, |outer| outer.len) + 1,
            source,
            outer,
            deadline,
            room,
            compacted: OnceLock::new(),
            status: AtomicU8::new(UNKNOWN),
            walks: Walks::default(),
            subscribed_as: AtomicUsize::new(0),
            dependents: Dependents::default(),
        })
    }

    pub(super) fn source(&self) -> &CancelSource {
        &self.source
    }

    #[inline]
    pub(super) fn deadline(&self) -> Deadline {
        self.deadline
    }

    pub(super) fn is_shielded(&self) -> bool {
        self.is_shielded
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    /// Calls `compact` at most once, however many chains grow from this node.
    pub(super) fn compacted(
        &self,
        compact: impl FnOnce() -> Option<Arc<Self>>,
    ) -> Option<&Arc<Self>> {
        self.compacted.get_or_init(compact).as_ref()
    }

    /// The whole chain, from this node outwards.
    pub(super) fn chain(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        successors(Some(self), |node| node.outer.as_ref())
    }

    /// The chain as far as the nearest shield.
    fn visible_chain(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        successors(Some(self), |node| node.visible_outer())
    }

    fn visible_outer(&self) -> Option<&Arc<Self>> {
        match self.source {
            CancelSource::Shield => None,
            _ => self.outer.as_ref(),
        }
    }

    /// Acquire pairs with `raise`, so that a cached cancellation shows what came before the flag.
    #[inline]
    fn status(&self) -> u8 {
        self.status.load(Ordering::Acquire)
    }

    fn raise(&self, status: u8) {
        self.status.fetch_max(status, Ordering::AcqRel);
    }

    #[inline]
    pub(super) fn is_requested(self: &Arc<Self>) -> bool {
        self.status() != CLEAR && self.walk()
    }

    #[inline(never)]
    fn walk(self: &Arc<Self>) -> bool {
        let mut worth_caching = None;
        for (passed, node) in self.visible_chain().enumerate() {
            note_step();
            let status = node.status();
            if status == CLEAR {
                break;
            }
            if status == CANCELLED || node.source.is_requested() {
                (self.chain().take(passed)).for_each(|node| node.raise(CANCELLED));
                return true;
            }
            // The outermost node is as quick to ask as a cache is.
            if node.visible_outer().is_some() && node.walks.count() {
                worth_caching = worth_caching.or(Some(node));
            }
        }
        if let Some(node) = worth_caching {
            node.subscribe();
        }
        false
    }

    /// Subscribes this node and those outside it, outermost first.
    #[cold]
    pub(super) fn subscribe(self: &Arc<Self>) {
        let unknown = (self.visible_chain()).take_while(|node| node.status() == UNKNOWN);
        for node in unknown.collect::<Vec<_>>().into_iter().rev() {
            let weak = Arc::downgrade(node) as Weak<dyn Dependent>;
            (node.subscribed_as).store(weak.as_ptr().addr(), Ordering::Relaxed);
            let join = |outer: &Arc<Self>| outer.status() == CLEAR && outer.dependents.add(&weak);
            let is_in_time = node.visible_outer().is_none_or(join) && node.source.subscribe(&weak);
            node.raise(if is_in_time { CLEAR } else { STALE });
        }
    }

    /// Unsubscribes a node that is being dropped, and gives up its outer node.
    fn detach(&mut self) -> Option<Arc<Self>> {
        let address = self.subscribed_as.load(Ordering::Relaxed);
        if address != 0 {
            self.subscribed_as.store(0, Ordering::Relaxed);
            self.source.unsubscribe(address);
            if let Some(outer) = self.visible_outer() {
                outer.dependents.remove(address);
            }
        }
        self.outer.take()
    }
}

impl Drop for CancelNode {
    fn drop(&mut self) {
        // A loop, because a chain can be a million nodes long.
        let mut outer = self.detach();
        while let Some(mut node) = outer.and_then(Arc::into_inner) {
            outer = node.detach();
        }
    }
}

impl Dependent for CancelNode {
    fn is_spent(&self) -> bool {
        self.source.is_spent()
    }

    fn mark_stale(&self) {
        self.raise(STALE);
    }

    fn dependents(&self) -> &Dependents {
        &self.dependents
    }
}
