//! The public switch for cancelling a group of work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::ambient::{self, Ambient};
use super::{CancelReason, Inherited};
use crate::sync::Deadline;

/// Asks work to stop, on request or at a deadline. Clones share one state.
///
/// Cancellation is cooperative. It skips tasks that have not started, and otherwise shows only
/// through [`checkpoint`](crate::checkpoint): `join`, `scope` and plain loops do all their work.
///
/// ```
/// use forkweave::{CancelToken, Cancelled, checkpoint, join};
///
/// let token = CancelToken::new();
/// token.cancel();
/// assert_eq!(token.run(|| join(checkpoint, checkpoint)), (Err(Cancelled), Err(Cancelled)));
/// assert_eq!(checkpoint(), Ok(()));
/// ```
#[derive(Clone, Debug)]
pub struct CancelToken(Arc<State>);

#[derive(Debug)]
struct State {
    requested: AtomicBool,
    deadline: Deadline,
    /// In a [relay](CancelToken::relay), the token that it stands for.
    origin: Option<CancelToken>,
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
        Self(Arc::new(State {
            requested: AtomicBool::new(false),
            deadline,
            origin: None,
        }))
    }

    /// Follows this token behind a new reference count, for a thread that clones it often.
    pub(crate) fn relay(&self) -> Self {
        Self(Arc::new(State {
            requested: AtomicBool::new(false),
            deadline: self.deadline(),
            origin: Some(self.clone()),
        }))
    }

    /// Cancels all work that runs under this token, now or later.
    pub fn cancel(&self) {
        if !self.is_requested() {
            ambient::publish_cancellation(|| self.0.requested.store(true, Ordering::Release));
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
        Ambient::with_token(self, f)
    }

    /// Whether the running code is inside [`run`](Self::run), or is a task whose pool this token
    /// stops, or was forked or spawned from such code. It walks the whole chain.
    #[allow(dead_code)]
    pub(crate) fn is_in_scope(&self) -> bool {
        Inherited::capture().is_under(self)
    }

    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.origin().0.requested.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn origin(&self) -> &Self {
        self.0.origin.as_ref().unwrap_or(self)
    }

    pub(super) fn deadline(&self) -> Deadline {
        self.0.deadline
    }

    /// True if this is the last clone and it was not cancelled, so that now it never will be.
    pub(super) fn is_spent(&self) -> bool {
        let last = Arc::strong_count(&self.0) == 1;
        // Pairs with the release in the other clones' drop, so that their `cancel` is seen.
        std::sync::atomic::fence(Ordering::Acquire);
        last && !self.is_requested()
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}
