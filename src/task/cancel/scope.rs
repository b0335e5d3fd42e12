//! The chain of cancellation scopes on the stack.
//!
//! A check walks outwards until it meets a scope that has a heap copy, and asks that. A scope is
//! copied at most once: when work captures it, or when it has been walked through often, because
//! only copies [cache their answer](super::node).
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;

use super::group_state::GroupState;
use super::node::Walks;
use super::owned::OwnedCancelScope;
use super::source::CancelSource;
use crate::frames::{self, CancelPtr, FinishedFrame, PublicFrame};
use crate::sync::{Deadline, OnceLock, const_thread_local};
use crate::task::cell::{ParentScope, TaskRef};
use crate::task::error::CancelReason;
use crate::task::flag::CancelFlag;
use crate::task::step_count::note_step;

const_thread_local! {
    /// Null, or a scope that outlives the innermost `enter` on this thread.
    static CURRENT: Cell<*const CancelScope<'static>> = Cell::new(ptr::null());
}

#[derive(Clone, Copy)]
enum ScopeKind<'a> {
    Flag(&'a CancelFlag),
    Group {
        own: &'a GroupState,
        /// The nearest scope outside that is not a peer of `own`. A check jumps there while no peer
        /// is cancelled.
        past_peers: Option<&'a CancelScope<'a>>,
    },
    Owned(&'a OwnedCancelScope),
    Shield,
    /// The outermost scope of a task: what it inherited, and its own handle and pool if it has
    /// them.
    Root(&'a OwnedCancelScope, Option<(&'a TaskRef, &'a CancelFlag)>),
}

/// One scope in the chain of reasons for which the running code may be asked to stop.
pub(crate) struct CancelScope<'a> {
    kind: ScopeKind<'a>,
    outer: Option<&'a CancelScope<'a>>,
    /// The earliest from here to the nearest shield.
    deadline: Deadline,
    walks: Walks,
    copy: OnceLock<OwnedCancelScope>,
}

impl ParentScope for OwnedCancelScope {
    #[inline]
    fn run<R>(&self, own: Option<(&TaskRef, &CancelFlag)>, body: impl FnOnce() -> R) -> R {
        CancelScope::with_root(self, own, body)
    }

    #[inline]
    fn is_current(&self) -> bool {
        CancelScope::with_current(|current| match current {
            None => self.is_empty(),
            Some(scope) => scope
                .existing_copy()
                .is_some_and(|copy| copy.is_same_as(self)),
        })
    }
}

impl<'a> CancelScope<'a> {
    /// What the running code is subject to.
    #[inline]
    pub(crate) fn capture() -> OwnedCancelScope {
        CancelScope::with_current(|current| match current {
            None => OwnedCancelScope::default(),
            Some(scope) => scope
                .existing_copy()
                .unwrap_or_else(|| scope.make_copy())
                .clone(),
        })
    }

    #[inline]
    fn new(kind: ScopeKind<'a>, outer: Option<&'a Self>, deadline: Deadline) -> Self {
        let deadline = match (kind, outer) {
            (ScopeKind::Shield, _) | (_, None) => deadline,
            (_, Some(outer)) => outer.deadline.min(deadline),
        };
        Self {
            kind,
            outer,
            deadline,
            walks: Walks::default(),
            copy: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn with_current<R>(f: impl FnOnce(Option<&CancelScope<'_>>) -> R) -> R {
        // SAFETY: `CURRENT` is null or outlives the innermost `enter`, which outlives this call.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// The current chain as the frame list records it.
    #[inline]
    pub(crate) fn current_ptr() -> CancelPtr {
        CancelPtr::of(CURRENT.with(Cell::get))
    }

    /// Runs `f` under `chain` alone.
    #[inline]
    pub(crate) fn enter<R>(chain: Option<&CancelScope<'_>>, f: impl FnOnce() -> R) -> R {
        let cancellation = CancelPtr::of(chain.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: `chain` is borrowed for the whole call.
        unsafe { Self::enter_ptr(cancellation, f) }
    }

    /// Runs `f` under a chain that was recorded earlier, perhaps by another thread.
    ///
    /// # Safety
    ///
    /// `cancellation` came from this module, and the call that entered it outlives this one.
    #[inline]
    pub(crate) unsafe fn enter_ptr<R>(cancellation: CancelPtr, f: impl FnOnce() -> R) -> R {
        let outer = CURRENT.with(|current| current.replace(cancellation.as_ptr()));
        scopeguard::defer! { CURRENT.with(|current| current.set(outer)); }
        // SAFETY: as the caller promises.
        unsafe { frames::with_cancellation(cancellation, f) }
    }

    /// Runs a stolen frame under the chain that it was forked under.
    pub(crate) fn run_stolen(frame: PublicFrame) -> FinishedFrame {
        // SAFETY: only `enter_ptr` gives frames a cancellation, and the frame's owner stays inside
        // that call until the frame is released.
        unsafe { Self::enter_ptr(frame.cancellation(), || frame.run()) }
    }

    #[inline]
    fn nest<R>(kind: ScopeKind<'_>, deadline: Deadline, f: impl FnOnce() -> R) -> R {
        CancelScope::with_current(|outer| {
            CancelScope::enter(Some(&CancelScope::new(kind, outer, deadline)), f)
        })
    }

    #[inline]
    pub(super) fn with_flag<R>(flag: &CancelFlag, f: impl FnOnce() -> R) -> R {
        Self::nest(ScopeKind::Flag(flag), flag.deadline(), f)
    }

    pub(super) fn with_shield<R>(f: impl FnOnce() -> R) -> R {
        Self::nest(ScopeKind::Shield, Deadline::Never, f)
    }

    #[inline]
    pub(super) fn with_group<R>(group: &GroupState, f: impl FnOnce() -> R) -> R {
        CancelScope::with_current(|outer| {
            let past_peers = match outer.map(|outer| outer.kind) {
                Some(ScopeKind::Group { own, past_peers }) if own.is_peer_of(group) => past_peers,
                _ => outer,
            };
            let kind = ScopeKind::Group {
                own: group,
                past_peers,
            };
            CancelScope::enter(Some(&CancelScope::new(kind, outer, Deadline::Never)), f)
        })
    }

    /// Runs `f` under `also` as well as the current chain, or alone if it was captured in a shield.
    pub(crate) fn with_owned<R>(also: &OwnedCancelScope, f: impl FnOnce() -> R) -> R {
        if also.is_shielded() {
            return Self::with_root(also, None, f);
        }
        Self::nest(ScopeKind::Owned(also), also.deadline(), f)
    }

    /// Runs a task's body under its own chain, whatever the thread was doing before.
    #[inline]
    pub(super) fn with_root<R>(
        parent: &OwnedCancelScope,
        own: Option<(&TaskRef, &CancelFlag)>,
        f: impl FnOnce() -> R,
    ) -> R {
        if own.is_none() && parent.is_empty() {
            return Self::enter(None, f);
        }
        Self::enter(
            Some(&CancelScope::new(
                ScopeKind::Root(parent, own),
                None,
                parent.deadline(),
            )),
            f,
        )
    }

    #[inline]
    pub(super) fn reason(&self) -> Option<CancelReason> {
        CancelReason::of(self.is_requested(), self.deadline)
    }

    #[inline]
    fn is_requested(&self) -> bool {
        match self.existing_copy() {
            Some(copy) => copy.is_requested(),
            None => self.ask_uncopied(),
        }
    }

    /// Separate from `walk`, so that the common chain of one step does not pay for its set-up.
    #[inline(never)]
    fn ask_uncopied(&self) -> bool {
        match self.step() {
            Break(is_requested) => is_requested,
            Continue(next) => self.walk(next),
        }
    }

    /// Asks this scope, and gives the answer for the whole chain or else the next scope to ask.
    #[inline(always)]
    fn step(&self) -> ControlFlow<bool, &Self> {
        note_step();
        let (is_requested, next) = match self.kind {
            ScopeKind::Group { own, past_peers } if own.has_no_cancelled_peer() => {
                (false, past_peers)
            }
            ScopeKind::Group { own, .. } => (own.is_cancelled(), self.outer),
            ScopeKind::Flag(flag) => (flag.is_requested(), self.outer),
            ScopeKind::Owned(chain) => (chain.is_requested(), self.outer),
            ScopeKind::Shield => (false, None),
            ScopeKind::Root(parent, own) => {
                let is_told = own.is_some_and(|(task, stop)| task.is_told_to_stop(stop));
                (is_told || parent.is_requested(), None)
            }
        };
        match next {
            Some(next) if !is_requested => Continue(next),
            _ => Break(is_requested),
        }
    }

    /// Goes on from this scope to `next`, and caches the innermost scope that is worth it.
    #[inline(never)]
    fn walk<'s>(&'s self, mut next: &'s Self) -> bool {
        let (mut passed, mut worth_caching) = (self, None);
        let is_requested = loop {
            if passed.walks.count() {
                worth_caching = worth_caching.or(Some(passed));
            }
            if let Some(copy) = next.existing_copy() {
                break copy.is_requested();
            }
            match next.step() {
                Break(is_requested) => break is_requested,
                Continue(outer) => (passed, next) = (next, outer),
            }
        };
        if let Some(scope) = worth_caching {
            scope.make_copy().subscribe();
        }
        is_requested
    }

    /// The heap copy of this chain, if one has been made.
    #[inline]
    fn existing_copy(&self) -> Option<&OwnedCancelScope> {
        self.copy.get()
    }

    /// Copies the scopes that have no copy yet, outermost first: the chain may be too deep to
    /// recurse.
    #[cold]
    fn make_copy(&self) -> &OwnedCancelScope {
        let outers = std::iter::successors(self.outer, |scope| scope.outer);
        let uncopied: Vec<_> = outers
            .take_while(|scope| scope.copy.get().is_none())
            .collect();
        for scope in uncopied.into_iter().rev() {
            scope.copy_one();
        }
        self.copy_one()
    }

    /// The outer scope has been copied already.
    fn copy_one(&self) -> &OwnedCancelScope {
        let outer = self.outer.and_then(Self::existing_copy);
        let outer = outer.cloned().unwrap_or_default();
        let add = |source, outer| OwnedCancelScope::new(source, outer, self.deadline);
        let copy = match self.kind {
            ScopeKind::Flag(flag) => add(CancelSource::Flag(flag.clone()), outer),
            ScopeKind::Group { own, .. } => add(CancelSource::Flag(own.flag().clone()), outer),
            ScopeKind::Shield => add(CancelSource::Shield, outer),
            ScopeKind::Owned(chain) => chain.merged_with(outer),
            ScopeKind::Root(parent, Some((task, stop))) => add(
                CancelSource::Task(task.clone(), stop.clone()),
                parent.clone(),
            ),
            ScopeKind::Root(parent, None) => add(CancelSource::Nothing, parent.clone()),
        };
        // Made beforehand, so that threads which race to copy a scope do not block each other.
        self.copy.get_or_init(|| copy)
    }
}
