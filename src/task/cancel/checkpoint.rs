//! How running code asks whether it should stop, or opts out.

use super::scope::CancelScope;
use crate::task::error::{CancelReason, Cancelled};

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
    CancelScope::with_current(|current| current?.reason())
}

/// Runs `f` so that no cancellation or deadline from outside reaches it, or what it forks or
/// spawns.
///
/// It is for work that must finish although its caller has been told to stop, such as a commit or
/// a clean-up that calls code which uses [`checkpoint`]. Tokens and `try_` calls inside `f` work as
/// usual. A task spawned inside can still be stopped by its own handle, or its pool's
/// `shutdown_now`.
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
    CancelScope::with_shield(f)
}
