//! The cancellation that a task takes with it when it may outlive the code that made it.

use std::sync::Arc;

use super::ambient::{self, Ambient, Verdict};
use super::{CancelToken, TaskRef};
use crate::sync::Deadline;

/// How many links a chain may gain, beyond doubling, before the spent ones are dropped.
const SLACK: usize = 16;

/// Something that can cancel the work below it.
#[derive(Clone)]
pub(super) enum Source {
    Token(CancelToken),
    /// A task, and the token that stops its pool.
    Task(TaskRef, CancelToken),
    /// Gives a thief a reference count of its own, so that its forks write no shared cache line.
    Nothing,
}

impl Source {
    fn is_requested(&self) -> bool {
        match self {
            Self::Token(token) => token.is_requested(),
            Self::Task(task, stop) => task.is_told_to_stop(stop),
            Self::Nothing => false,
        }
    }

    /// An identity, if this source has cancelled or still could.
    fn live_address(&self) -> Option<usize> {
        match self {
            Self::Token(token) => (!token.is_spent()).then(|| token.address()),
            Self::Task(task, _) => (!task.ended_undisturbed()).then(|| task.id().address()),
            Self::Nothing => None,
        }
    }
}

/// An owned copy of an [`Ambient`] chain. The default is empty, and is never cancelled.
#[derive(Clone, Default)]
pub(crate) struct Inherited(Option<Arc<Link>>);

struct Link {
    source: Source,
    outer: Inherited,
    /// The earliest in the chain.
    deadline: Deadline,
    /// How many more links may be added before the chain is compacted.
    room: usize,
    verdict: Verdict,
}

impl Inherited {
    /// What the running code is subject to.
    #[inline]
    pub(crate) fn capture() -> Self {
        Ambient::with_current(|current| match current {
            None => Self(None),
            Some(chain) => chain
                .existing_copy()
                .cloned()
                .unwrap_or_else(|| chain.make_copy()),
        })
    }

    /// Whether the running code is subject to exactly this chain.
    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        Ambient::with_current(|current| match (current, &self.0) {
            (None, None) => true,
            (Some(chain), Some(own)) => {
                matches!(chain.existing_copy(), Some(Self(Some(copy))) if Arc::ptr_eq(copy, own))
            }
            _ => false,
        })
    }

    pub(super) fn new(source: Source, outer: Self, deadline: Deadline) -> Self {
        match outer.0.as_deref().map_or(SLACK, |link| link.room) {
            0 => outer.compacted(source, deadline),
            room => outer.extended(source, deadline, room - 1),
        }
    }

    fn extended(self, source: Source, deadline: Deadline, room: usize) -> Self {
        Self(Some(Arc::new(Link {
            source,
            outer: self,
            deadline,
            room,
            verdict: Verdict::default(),
        })))
    }

    /// Rebuilds the chain without spent or repeated sources. Otherwise a task that spawns its own
    /// successor would keep every ancestor alive.
    #[cold]
    fn compacted(&self, innermost: Source, deadline: Deadline) -> Self {
        let mut live: Vec<_> = (self.links())
            .filter_map(|link| Some((link.source.live_address()?, &link.source)))
            .collect();
        live.sort_unstable_by_key(|&(address, _)| address);
        live.dedup_by_key(|&mut (address, _)| address);
        let room = live.len() + SLACK;
        // In a tree of tasks nearly every link is live, and many tasks get here with the same chain.
        if live.len() * 2 > self.links().count() {
            return self.clone().extended(innermost, deadline, room);
        }
        let sources = live.into_iter().map(|(_, source)| source.clone());
        sources
            .chain([innermost])
            .fold(Self(None), |chain, source| {
                chain.extended(source, deadline, room)
            })
    }

    /// Adds this chain's sources to `outer`.
    pub(super) fn merged_into(&self, outer: Self) -> Self {
        let deadline = self.deadline().min(outer.deadline());
        self.links().fold(outer, |chain, link| {
            Self::new(link.source.clone(), chain, deadline)
        })
    }

    /// Whether `token` is in the chain, on its own or as the stop token of a task that still runs.
    pub(super) fn is_under(&self, token: &CancelToken) -> bool {
        let is_it = |other: &CancelToken| other.origin().address() == token.origin().address();
        self.links().any(|link| match &link.source {
            Source::Token(other) => is_it(other),
            Source::Task(task, stop) => is_it(stop) && !task.has_ended(),
            Source::Nothing => false,
        })
    }

    fn links(&self) -> impl Iterator<Item = &Link> + Clone {
        std::iter::successors(self.0.as_deref(), |link| link.outer.0.as_deref())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(super) fn deadline(&self) -> Deadline {
        self.0
            .as_ref()
            .map_or(Deadline::Never, |link| link.deadline)
    }

    pub(super) fn is_requested(&self) -> bool {
        ambient::any_requested(
            self.links(),
            |link| &link.verdict,
            |link| link.source.is_requested(),
        )
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        !self.is_empty() && ambient::reason(self.is_requested(), self.deadline()).is_some()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A loop, because a chain can be a million links long.
        let mut outer = self.outer.0.take();
        while let Some(mut link) = outer.and_then(Arc::into_inner) {
            outer = link.outer.0.take();
        }
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_chain_keeps_only_the_sources_that_can_still_cancel() {
        let kept = CancelToken::new();
        let mut chain = Inherited::default();
        for round in 0..10_000 {
            let token = if round % 2 == 0 {
                kept.clone()
            } else {
                CancelToken::new()
            };
            chain = Inherited::new(Source::Token(token), chain, Deadline::Never);
        }
        assert!(chain.links().count() < 2 * SLACK);
        assert!(!chain.is_cancelled());
        kept.cancel();
        assert!(chain.is_cancelled());
    }
}
