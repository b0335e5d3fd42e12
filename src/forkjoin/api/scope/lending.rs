//! A scope that lends all its jobs one value, which need not outlive `'scope`. Sharing it by `Arc`
//! would have every job write one cache line.
#![expect(unsafe_code)]

use std::ptr::NonNull;

use super::{Scope, scope};

/// Like [`scope`], with `value` in reach of every job.
#[inline]
pub(in crate::forkjoin) fn scope_lending<'scope, T: Sync + 'scope, R>(
    value: &T,
    f: impl FnOnce(ScopeWith<'_, 'scope, T>) -> R,
) -> R {
    scope(|scope| f(ScopeWith { scope, value }))
}

pub(in crate::forkjoin) struct ScopeWith<'a, 'scope, T> {
    scope: &'a Scope<'scope>,
    value: &'a T,
}

impl<'a, 'scope, T> ScopeWith<'a, 'scope, T> {
    #[inline]
    pub(in crate::forkjoin) fn value(&self) -> &'a T {
        self.value
    }

    #[inline]
    pub(in crate::forkjoin) fn spawn(
        &self,
        f: impl FnOnce(ScopeWith<'_, 'scope, T>) + Send + 'scope,
    ) where
        T: Sync + 'scope,
    {
        let loan = Loan(self.value.into());
        self.scope.spawn(move |scope| {
            // SAFETY: `scope_lending` borrows the value until all of the scope's jobs have ended.
            let value = unsafe { { loan }.0.as_ref() };
            f(ScopeWith { scope, value });
        });
    }
}

struct Loan<T>(NonNull<T>);

// SAFETY: as for `&T`.
unsafe impl<T: Sync> Send for Loan<T> {}
