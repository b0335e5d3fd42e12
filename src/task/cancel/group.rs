//! Lets one part of a `try_join`, a `try_scope` or the like cancel the others.

use super::group_state::GroupState;
use super::scope::CancelScope;
use crate::panic::catch;

/// The cancellation that the parts of one call share. Making one does not allocate.
#[derive(Default)]
pub(crate) struct CancelGroup(GroupState);

impl CancelGroup {
    /// Runs `f` so that it, and all that it forks, sees [`cancel`](Self::cancel).
    #[inline]
    pub(crate) fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        CancelScope::with_group(&self.0, f)
    }

    pub(crate) fn cancel(&self) {
        self.0.cancel();
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    #[inline]
    pub(crate) fn cancel_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.cancel();
            std::panic::resume_unwind(payload)
        })
    }
}
