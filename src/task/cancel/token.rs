//! The public switch for cancelling a group of work.

use std::fmt;
use std::time::Duration;

use super::scope::CancelScope;
use crate::sync::{Deadline, Instant};
use crate::task::error::CancelReason;
use crate::task::flag::CancelFlag;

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
pub struct CancelToken(CancelFlag);

impl CancelToken {
    /// A token with no deadline.
    pub fn new() -> Self {
        Self(CancelFlag::new(Deadline::Never))
    }

    /// A token that cancels itself at `deadline`. No timer thread is involved.
    pub fn with_deadline(deadline: Instant) -> Self {
        Self(CancelFlag::new(Deadline::At(deadline)))
    }

    /// A token that cancels itself `timeout` from now. `Duration::MAX` means never.
    pub fn with_timeout(timeout: Duration) -> Self {
        Self(CancelFlag::new(Deadline::after(timeout)))
    }

    /// Cancels all work that runs under this token, now or later.
    pub fn cancel(&self) {
        self.0.request();
    }

    /// Whether the token is cancelled or overdue.
    pub fn is_cancelled(&self) -> bool {
        self.reason().is_some()
    }

    /// Why the token is cancelled, if it is.
    pub fn reason(&self) -> Option<CancelReason> {
        CancelReason::of(self.is_requested(), self.0.deadline())
    }

    /// Runs `f` so that it, and all that it forks or spawns, sees this token as well as any that
    /// the caller runs under.
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        CancelScope::with_flag(&self.0, f)
    }

    /// Like [`is_cancelled`](Self::is_cancelled), but ignores the deadline.
    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.0.is_requested()
    }

    #[inline]
    pub(crate) fn flag(&self) -> &CancelFlag {
        &self.0
    }

    /// The same token behind a new reference count, for a thread that clones it often.
    pub(crate) fn local_clone(&self) -> Self {
        self.labelled_clone(0)
    }

    /// A [local clone](Self::local_clone) that [`find_in_scope`](Self::find_in_scope) can tell from
    /// the others.
    pub(crate) fn labelled_clone(&self, label: u64) -> Self {
        Self(self.0.labelled_clone(label))
    }

    /// Zero, unless this comes from [`labelled_clone`](Self::labelled_clone).
    pub(crate) fn label(&self) -> u64 {
        self.0.label()
    }

    /// Whether another clone holds the same reference count.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// The clone of this token that the running code is under, by `run` or as a task's stop token,
    /// and whether the code is also part of a task of some other pool. A shield hides neither.
    ///
    /// A task that has ended may have been forgotten. This walks the whole chain, so it is slow.
    pub(crate) fn find_in_scope(&self) -> Option<(Self, bool)> {
        let (found, is_spawned) = CancelScope::capture().find(&self.0)?;
        Some((Self(found), is_spawned))
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken")
            .field("requested", &self.is_requested())
            .field("deadline", &self.0.deadline().instant())
            .finish()
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}
