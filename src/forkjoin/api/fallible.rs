//! Forks in which the first error cancels the rest.

use std::fmt;

use super::join::join;
use super::scope::ScopeWith;
use crate::forkjoin::worker::{discard, discard_and_resume};
use crate::panic::catch;
use crate::sync::Mutex;
use crate::task::CancelGroup;

const ONLY_FAILURE_SKIPS: &str = "nothing is skipped unless something has failed";

/// Like [`join`], but the first `Err` cancels the other half, and is the one returned.
///
/// A half that has not started is then skipped, and one that has sees
/// [`checkpoint`](crate::checkpoint) fail. A panic cancels the other half too.
///
/// ```
/// use forkweave::try_join;
///
/// assert_eq!(try_join(|| "4".parse::<u8>(), || "2".parse::<u8>()), Ok((4, 2)));
/// assert!(try_join(|| "4".parse::<u8>(), || "x".parse::<u8>()).is_err());
/// ```
///
/// # Errors
///
/// The first in time that either half returns.
///
/// # Panics
///
/// As [`join`] does.
pub fn try_join<A, B, RA, RB, E>(a: A, b: B) -> Result<(RA, RB), E>
where
    A: FnOnce() -> Result<RA, E> + Send,
    B: FnOnce() -> Result<RB, E> + Send,
    RA: Send,
    RB: Send,
    E: Send,
{
    let first = FirstError::new();
    let (a, b) = first.supervise(|| join(|| first.attempt(a), || first.attempt(b)))?;
    Ok(a.zip(b).expect(ONLY_FAILURE_SKIPS))
}

/// Like [`scope`](crate::scope()), but the first `Err` cancels the other jobs, and is the one returned.
///
/// Jobs that have not started are then dropped, and those that have see
/// [`checkpoint`](crate::checkpoint) fail. The call returns once they have ended.
///
/// ```
/// let mut numbers = [0_u8; 3];
/// let parsed = forkweave::try_scope(|s| {
///     for (text, number) in ["1", "x", "3"].into_iter().zip(&mut numbers) {
///         s.spawn(move |_| text.parse().map(|value| *number = value));
///     }
///     Ok(())
/// });
/// assert!(parsed.is_err());
/// ```
///
/// # Errors
///
/// The first in time that `f` or a job returns.
///
/// # Panics
///
/// As [`scope`](crate::scope()) does.
pub fn try_scope<'scope, R, E>(
    f: impl FnOnce(&TryScope<'_, 'scope, E>) -> Result<R, E>,
) -> Result<R, E>
where
    E: Send + 'scope,
{
    let first = FirstError::new();
    let value = first
        .supervise(|| ScopeWith::open(&first, |scope| first.attempt(|| f(&TryScope(scope)))))?;
    Ok(value.expect(ONLY_FAILURE_SKIPS))
}

/// Spawns fallible jobs that may borrow anything that outlives `'scope`. See [`try_scope`].
pub struct TryScope<'a, 'scope, E>(ScopeWith<'a, 'scope, FirstError<E>>);

impl<'scope, E: Send + 'scope> TryScope<'_, 'scope, E> {
    /// Spawns a job, which gets a handle of its own for spawning more.
    pub fn spawn(&self, f: impl FnOnce(&TryScope<'_, 'scope, E>) -> Result<(), E> + Send + 'scope) {
        self.0
            .spawn(|scope| _ = scope.value().attempt(|| f(&TryScope(scope))));
    }
}

impl<E> fmt::Debug for TryScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TryScope")
            .field("failed", &self.0.value().siblings.is_cancelled())
            .finish()
    }
}

/// The first error among some forks, and the means of cancelling the others.
struct FirstError<E> {
    error: Mutex<Option<E>>,
    siblings: CancelGroup,
}

impl<E> FirstError<E> {
    #[inline]
    fn new() -> Self {
        Self {
            error: Mutex::new(None),
            siblings: CancelGroup::default(),
        }
    }

    /// Runs the forks. If one panics, an error from another is dropped before the unwinding goes on.
    #[inline]
    fn supervise<R>(&self, forks: impl FnOnce() -> R) -> Result<R, E> {
        let result = catch(|| self.siblings.run(forks))
            .unwrap_or_else(|payload| discard_and_resume(self.take(), payload));
        if !self.siblings.is_cancelled() {
            return Ok(result);
        }
        discard(result);
        Err(self.take().expect("only an error or a panic cancels"))
    }

    /// Gives `None` if `f` fails, or is skipped because something else has.
    #[inline]
    fn attempt<R>(&self, f: impl FnOnce() -> Result<R, E>) -> Option<R> {
        if self.siblings.is_cancelled() {
            return None;
        }
        self.siblings
            .cancel_on_panic(f)
            .map_err(|error| self.record(error))
            .ok()
    }

    /// The error is stored before the others are cancelled, so it is never a mere consequence.
    #[cold]
    fn record(&self, error: E) {
        let mut first = self.error.lock();
        let later = if first.is_some() {
            Some(error)
        } else {
            first.replace(error)
        };
        drop(first);
        self.siblings.cancel();
        discard(later);
    }

    #[cold]
    fn take(&self) -> Option<E> {
        self.error.lock().take()
    }
}
