//! The public switch for cancelling a group of work.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::CancelReason;
use super::ambient::{self, CancelScope};
use super::dependents::Dependents;
use super::link::{self, CancelNode};
use crate::sync::atomic::{AtomicBool, Ordering, fence};
use crate::sync::{Deadline, Instant};

/// Asks work to stop, on request or at a deadline. Clones share one state.
///
/// Cancellation is cooperative, and shows only through [`checkpoint`](crate::checkpoint). A token
/// skips nothing: `join`, `scope` and plain loops do all their work, and every spawned task runs.
///
/// ```
/// use forkweave::{CancelToken, Cancelled, checkpoint, join};
///
/// let token = CancelToken::new();
/// token.cancel();
/// assert_eq!(token.run(|| join(checkpoint, checkpoint)), (Err(Cancelled), Err(Cancelled)));
/// assert_eq!(checkpoint(), Ok(()));
/// ```
#[derive(Clone)]
pub struct CancelToken(Arc<FlagState>);

struct FlagState {
    requested: AtomicBool,
    deadline: Deadline,
    /// In a [relay](CancelToken::local_clone), the token that it stands for.
    origin: Option<CancelToken>,
    /// Means something only to whoever made the relay.
    label: u64,
    dependents: Dependents<CancelNode>,
}

impl CancelToken {
    /// A token with no deadline.
    pub fn new() -> Self {
        Self::until(Deadline::Never)
    }

    /// A token that cancels itself at `deadline`. No timer thread is involved.
    pub fn with_deadline(deadline: Instant) -> Self {
        Self::until(Deadline::At(deadline))
    }

    /// A token that cancels itself `timeout` from now. `Duration::MAX` means never.
    pub fn with_timeout(timeout: Duration) -> Self {
        Self::until(Deadline::after(timeout))
    }

    fn until(deadline: Deadline) -> Self {
        Self(Arc::new(FlagState {
            requested: AtomicBool::new(false),
            deadline,
            origin: None,
            label: 0,
            dependents: Dependents::new(),
        }))
    }

    /// Follows this token behind a new reference count, for a thread that clones it often.
    pub(crate) fn local_clone(&self) -> Self {
        self.labelled_clone(0)
    }

    /// A [relay](Self::local_clone) that can be told apart from the token's others.
    pub(crate) fn labelled_clone(&self, label: u64) -> Self {
        Self(Arc::new(FlagState {
            requested: AtomicBool::new(false),
            deadline: self.deadline(),
            origin: Some(self.origin().clone()),
            label,
            dependents: Dependents::new(),
        }))
    }

    /// Cancels all work that runs under this token, now or later.
    pub fn cancel(&self) {
        if !self.is_requested() {
            link::invalidate(self.dependents());
            self.origin().0.requested.store(true, Ordering::Release);
        }
    }

    /// Whether the token is cancelled or overdue.
    pub fn is_cancelled(&self) -> bool {
        self.reason().is_some()
    }

    /// Why the token is cancelled, if it is.
    pub fn reason(&self) -> Option<CancelReason> {
        ambient::reason(self.is_requested(), self.deadline())
    }

    /// Runs `f` so that it, and all that it forks or spawns, sees this token as well as any that
    /// the caller runs under.
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        CancelScope::with_token(self, f)
    }

    /// The clone or relay of this token that the running code is under, by `run` or as a task's stop
    /// token, and whether the code is also part of a task of some other pool. A shield hides neither.
    ///
    /// A task that has ended may have been forgotten. This walks the whole chain, so it is slow.
    pub(crate) fn find_in_scope(&self) -> Option<(Self, bool)> {
        CancelScope::capture().find(self)
    }

    pub(crate) fn label(&self) -> u64 {
        self.0.label
    }

    /// Whether this token or relay has another clone.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin().0, &other.origin().0)
    }

    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.origin().0.requested.load(Ordering::Acquire)
    }

    #[inline]
    fn origin(&self) -> &Self {
        self.0.origin.as_ref().unwrap_or(self)
    }

    pub(super) fn deadline(&self) -> Deadline {
        self.0.deadline
    }

    pub(super) fn dependents(&self) -> &Dependents<CancelNode> {
        &self.origin().0.dependents
    }

    /// Whether anybody but the holder of this clone could still cancel the token.
    pub(super) fn has_other_holders(&self) -> bool {
        let has_others = self.0.origin.is_some() || self.is_shared();
        // Pairs with the release in the other clones' drop, so that their `cancel` is seen.
        fence(Ordering::Acquire);
        has_others
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken")
            .field("requested", &self.is_requested())
            .field("deadline", &self.deadline().instant())
            .finish()
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}
