//! The cancellation that the running code is subject to, and how forked work inherits it.
//!
//! Each reason to stop is an [`CancelScope`] on the stack of the thread that introduced it, linked to
//! the one outside. Borrowed work points at that chain, at no cost to the fork. Work that may
//! outlive the stack takes an [`OwnedCancelScope`], a heap copy made at most once for each link.
//!
//! A check walks outwards until it meets a link that has a copy, and asks that. A link that is
//! walked through often is given one, because only copies cache their answer: see [`link`](super::link).
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;

use super::link::{Walks, note_step};
use super::source::CancelSource;
use super::{CancelGroup, CancelReason, CancelToken, Cancelled, OwnedCancelScope, TaskRef};
use crate::frames::{self, Context, FinishedFrame, PublicFrame};
use crate::sync::{Deadline, OnceLock, const_thread_local};

const_thread_local! {
    /// Null, or a link that outlives the innermost `enter` on this thread.
    static CURRENT: Cell<*const CancelScope<'static>> = Cell::new(ptr::null());
}

pub(super) fn reason(requested: bool, deadline: Deadline) -> Option<CancelReason> {
    if requested {
        Some(CancelReason::Requested)
    } else {
        deadline
            .has_passed()
            .then_some(CancelReason::DeadlineExceeded)
    }
}

/// Returns `Err` once the current task, or any work that it was forked from, is cancelled or
/// overdue. It costs a few loads, amortized, and a clock read if there is a deadline.
///
/// ```
/// use forkweave::{Cancelled, checkpoint, spawn};
///
/// let search = spawn(|| -> Result<(), Cancelled> {
///     loop {
///         checkpoint()?;
///     }
/// });
/// assert!(search.cancel());
/// ```
///
/// # Errors
///
/// Once the running work is cancelled or overdue. [`cancel_reason`] says which.
#[inline]
pub fn checkpoint() -> Result<(), Cancelled> {
    cancel_reason().map_or(Ok(()), |_| Err(Cancelled))
}

/// Why [`checkpoint`] fails here, if it does.
///
/// ```
/// use forkweave::{CancelReason, CancelToken, cancel_reason};
///
/// let overdue = CancelToken::with_timeout(std::time::Duration::ZERO);
/// assert_eq!(overdue.run(cancel_reason), Some(CancelReason::DeadlineExceeded));
/// ```
#[inline]
pub fn cancel_reason() -> Option<CancelReason> {
    CancelScope::with_current(|current| {
        let current = current?;
        reason(current.is_requested(), current.deadline)
    })
}

/// Runs `f` so that no cancellation or deadline from outside reaches it, or what it forks or spawns.
///
/// It is for work that must finish although its caller has been told to stop, such as a commit or
/// a clean-up that calls code which uses [`checkpoint`]. Tokens and `try_` calls inside `f` work as
/// usual. A task spawned inside can still be stopped by its own handle, or its pool's `shutdown_now`.
///
/// ```
/// use forkweave::{CancelToken, Cancelled, checkpoint, shielded, spawn};
///
/// let token = CancelToken::new();
/// token.cancel();
/// token.run(|| {
///     assert_eq!(checkpoint(), Err(Cancelled));
///     let audit = shielded(|| spawn(checkpoint));
///     assert_eq!(audit.wait().unwrap(), Ok(()));
/// });
/// ```
pub fn shielded<R>(f: impl FnOnce() -> R) -> R {
    CancelScope::nest(ScopeKind::Shield, Deadline::Never, f)
}

impl CancelGroup {
    /// Runs `f` so that it, and all that it forks, sees [`cancel`](Self::cancel).
    #[inline]
    pub(crate) fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        CancelScope::with_current(|outer| {
            let past_peers = match outer.map(|outer| outer.kind) {
                Some(ScopeKind::Group { own, past_peers }) if own.is_peer_of(self) => past_peers,
                _ => outer,
            };
            let kind = ScopeKind::Group {
                own: self,
                past_peers,
            };
            CancelScope::enter(Some(&CancelScope::new(kind, outer, Deadline::Never)), f)
        })
    }
}

#[derive(Clone, Copy)]
enum ScopeKind<'a> {
    Token(&'a CancelToken),
    Group {
        own: &'a CancelGroup,
        /// The nearest link outside that is not a peer of `own`.
        past_peers: Option<&'a CancelScope<'a>>,
    },
    Owned(&'a OwnedCancelScope),
    Shield,
    /// The outermost link of a task: what it inherited, and its own handle and pool if it has them.
    Root(&'a OwnedCancelScope, Option<(&'a TaskRef, &'a CancelToken)>),
}

/// One link in the chain of reasons for which the running code may be asked to stop.
pub(crate) struct CancelScope<'a> {
    kind: ScopeKind<'a>,
    outer: Option<&'a CancelScope<'a>>,
    /// The earliest from here to the nearest shield.
    deadline: Deadline,
    walks: Walks,
    copy: OnceLock<OwnedCancelScope>,
}

impl OwnedCancelScope {
    /// Whether the running code is subject to exactly this chain.
    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        CancelScope::with_current(|current| match current {
            None => self.is_empty(),
            Some(link) => link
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
            Some(link) => link
                .existing_copy()
                .unwrap_or_else(|| link.make_copy())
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

    /// The current chain as the frame stack records it.
    #[inline]
    pub(crate) fn current_context() -> Context {
        Context::of(CURRENT.with(Cell::get))
    }

    /// Runs `f` under `chain` alone.
    #[inline]
    pub(crate) fn enter<R>(chain: Option<&CancelScope<'_>>, f: impl FnOnce() -> R) -> R {
        let context = Context::of(chain.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: `chain` is borrowed for the whole call.
        unsafe { Self::enter_context(context, f) }
    }

    /// Runs `f` under a chain that was recorded earlier, perhaps by another thread.
    ///
    /// # Safety
    ///
    /// `context` came from this module, and the call that entered it outlives this one.
    #[inline]
    pub(crate) unsafe fn enter_context<R>(context: Context, f: impl FnOnce() -> R) -> R {
        struct Restore(*const CancelScope<'static>);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let _restore = Restore(CURRENT.with(|current| current.replace(context.as_ptr())));
        // SAFETY: as the caller promises.
        unsafe { frames::with_context(context, f) }
    }

    /// Runs a stolen frame under the chain that it was forked under.
    pub(crate) fn run_stolen(frame: PublicFrame) -> FinishedFrame {
        // SAFETY: only `enter_context` gives frames a context, and the frame's owner stays inside that
        // call until the frame is released.
        unsafe { Self::enter_context(frame.context(), || frame.run()) }
    }

    #[inline]
    fn nest<R>(kind: ScopeKind<'_>, deadline: Deadline, f: impl FnOnce() -> R) -> R {
        CancelScope::with_current(|outer| {
            CancelScope::enter(Some(&CancelScope::new(kind, outer, deadline)), f)
        })
    }

    #[inline]
    pub(super) fn with_token<R>(token: &CancelToken, f: impl FnOnce() -> R) -> R {
        Self::nest(ScopeKind::Token(token), token.deadline(), f)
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
    pub(crate) fn with_root<R>(
        parent: &OwnedCancelScope,
        own: Option<(&TaskRef, &CancelToken)>,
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
    fn is_requested(&self) -> bool {
        match self.existing_copy() {
            Some(copy) => copy.is_requested(),
            None => self.ask_uncopied(),
        }
    }

    /// Apart from `walk`, so that a chain which one step covers pays for no loop.
    #[inline(never)]
    fn ask_uncopied(&self) -> bool {
        match self.step() {
            Break(is_requested) => is_requested,
            Continue(next) => self.walk(next),
        }
    }

    /// Asks this link, and gives the answer for the whole chain or else the next link to ask.
    #[inline(always)]
    fn step(&self) -> ControlFlow<bool, &Self> {
        note_step();
        let (is_requested, next) = match self.kind {
            ScopeKind::Group { own, past_peers } if own.has_no_cancelled_peer() => {
                (false, past_peers)
            }
            ScopeKind::Group { own, .. } => (own.is_cancelled(), self.outer),
            ScopeKind::Token(token) => (token.is_requested(), self.outer),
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

    /// Goes on from this link to `next`, and caches the innermost link that is worth it.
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
        if let Some(link) = worth_caching {
            link.make_copy().subscribe();
        }
        is_requested
    }

    /// The heap copy of this chain, if one has been made.
    #[inline]
    fn existing_copy(&self) -> Option<&OwnedCancelScope> {
        self.copy.get()
    }

    /// Copies the links that have no copy yet, outermost first: the chain may be too deep to recurse.
    #[cold]
    fn make_copy(&self) -> &OwnedCancelScope {
        let outers = std::iter::successors(self.outer, |link| link.outer);
        let uncopied: Vec<_> = outers
            .take_while(|link| link.copy.get().is_none())
            .collect();
        for link in uncopied.into_iter().rev() {
            link.copy_link();
        }
        self.copy_link()
    }

    /// The outer link has been copied already.
    fn copy_link(&self) -> &OwnedCancelScope {
        let outer = self.outer.and_then(Self::existing_copy);
        let outer = outer.cloned().unwrap_or_default();
        let add = |source, outer| OwnedCancelScope::new(source, outer, self.deadline);
        let copy = match self.kind {
            ScopeKind::Token(token) => add(CancelSource::Token(token.clone()), outer),
            ScopeKind::Group { own, .. } => add(CancelSource::Token(own.token().clone()), outer),
            ScopeKind::Shield => add(CancelSource::Shield, outer),
            ScopeKind::Owned(chain) => chain.merged_with(outer),
            ScopeKind::Root(parent, Some((task, stop))) => add(
                CancelSource::Task(task.clone(), stop.clone()),
                parent.clone(),
            ),
            ScopeKind::Root(parent, None) => add(CancelSource::Nothing, parent.clone()),
        };
        // Made beforehand, so that threads which race to copy a link do not block each other.
        self.copy.get_or_init(|| copy)
    }
}
