//! The cancellation that a task takes with it when it may outlive the code that made it.

use std::sync::Arc;

use super::node::CancelNode;
use super::source::CancelSource;
use crate::sync::Deadline;
use crate::task::flag::CancelFlag;
use crate::task::step_count::note_step;

/// A chain is compacted when it has doubled in length and gained this many nodes more. That makes
/// the cost for each node constant.
const SLACK: usize = 16;

/// An owned copy of a [`CancelScope`](super::CancelScope) chain. The default is empty, and is never
/// cancelled.
#[derive(Clone, Default)]
pub(crate) struct OwnedCancelScope(Option<Arc<CancelNode>>);

impl OwnedCancelScope {
    /// Adds a node inside `outer`. `deadline` is that of the whole new chain.
    pub(super) fn new(source: CancelSource, outer: Self, deadline: Deadline) -> Self {
        let (outer, room) = match outer.0 {
            None => (None, SLACK),
            Some(full) if full.room() == 0 => {
                let shorter = full.compacted(|| compact(&full));
                let room = shorter.map_or(full.len(), |shorter| shorter.len()) + SLACK;
                (Some(shorter.cloned().unwrap_or(full)), room)
            }
            Some(outer) => {
                let room = outer.room() - 1;
                (Some(outer), room)
            }
        };
        Self(Some(CancelNode::new(source, outer, deadline, room)))
    }

    /// A chain that is cancelled when this one or `other` is. This one has no shield.
    pub(super) fn merged_with(&self, other: Self) -> Self {
        let is_other = |node| other.0.as_ref().is_some_and(|it| Arc::ptr_eq(it, node));
        if other.is_empty() || self.nodes().any(is_other) {
            return Self::new(CancelSource::Nothing, self.clone(), self.deadline());
        }
        let deadline = self.deadline().min(other.deadline());
        self.nodes().fold(other, |chain, node| {
            Self::new(node.source().clone(), chain, deadline)
        })
    }

    fn nodes(&self) -> impl Iterator<Item = &Arc<CancelNode>> {
        self.0.iter().flat_map(CancelNode::chain)
    }

    /// See [`CancelToken::find_in_scope`](super::CancelToken::find_in_scope).
    pub(super) fn find(&self, flag: &CancelFlag) -> Option<(CancelFlag, bool)> {
        let (mut found, mut is_spawned) = (None, false);
        for node in self.nodes() {
            match node.source() {
                CancelSource::Flag(own) | CancelSource::Task(_, own) if own.is_same_as(flag) => {
                    found = found.or(Some(own));
                }
                CancelSource::Task(..) => is_spawned = true,
                _ => {}
            }
        }
        Some((found?.clone(), is_spawned))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[cfg(all(test, not(forkweave_loom)))]
    pub(super) fn len(&self) -> usize {
        self.nodes().count()
    }

    pub(super) fn is_shielded(&self) -> bool {
        self.0.as_ref().is_some_and(|node| node.is_shielded())
    }

    #[inline]
    pub(super) fn deadline(&self) -> Deadline {
        self.0
            .as_ref()
            .map_or(Deadline::Never, |node| node.deadline())
    }

    #[inline]
    pub(super) fn is_requested(&self) -> bool {
        self.0.as_ref().is_some_and(CancelNode::is_requested)
    }

    /// Makes [`is_requested`](Self::is_requested) one load, until something in the chain is
    /// cancelled.
    pub(in crate::task) fn subscribe(&self) {
        self.0.iter().for_each(CancelNode::subscribe);
    }
}

/// Rebuilds a chain without the sources that no longer matter, unless that would save less than
/// half of it. Otherwise a task that spawns its own successor would keep every ancestor alive.
#[cold]
fn compact(chain: &Arc<CancelNode>) -> Option<Arc<CancelNode>> {
    let mut sources = chain.chain().map(|node| node.source());
    let visible: Vec<_> = (sources.by_ref())
        .take_while(|source| !matches!(source, CancelSource::Shield))
        .collect();
    // Outermost first. Those behind a shield still count for `find`.
    let mut kept = distinct_active(sources);
    kept.push(if chain.is_shielded() {
        CancelSource::Shield
    } else {
        CancelSource::Nothing
    });
    kept.extend(distinct_active(visible.iter().copied()));
    // One cancelled source says as much as many. It is sought last, as a source may have been
    // cancelled just before it stopped being active.
    kept.extend(
        visible
            .into_iter()
            .find(|source| source.is_requested())
            .cloned(),
    );
    if kept.len() * 2 > chain.len() {
        return None;
    }
    kept.into_iter().fold(None, |outer, source| {
        Some(CancelNode::new(source, outer, chain.deadline(), SLACK))
    })
}

fn distinct_active<'a>(sources: impl Iterator<Item = &'a CancelSource>) -> Vec<CancelSource> {
    let mut active: Vec<_> = sources
        .inspect(|_| note_step())
        .filter(|source| source.is_active())
        .cloned()
        .collect();
    active.sort_unstable_by_key(CancelSource::address);
    active.dedup_by_key(|source| source.address());
    active
}
