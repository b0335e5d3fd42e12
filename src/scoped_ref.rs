//! A cell that holds a reference, which can be replaced by a shorter-lived one for one call.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

pub(crate) struct ScopedRef<'a, T> {
    /// Lives for `'a`, or is borrowed by the innermost `replace_during` that is still running.
    target: Cell<NonNull<T>>,
    lifetime: PhantomData<Cell<&'a T>>,
}

impl<'a, T> ScopedRef<'a, T> {
    pub(crate) const fn new(target: &'a T) -> Self {
        Self {
            target: Cell::new(NonNull::from_ref(target)),
            lifetime: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        // SAFETY: the cell is not `Sync`, so a `replace_during` that set the target is below us on
        // this thread's stack, and outlasts this call. `f` cannot keep the reference.
        f(unsafe { self.target.get().as_ref() })
    }

    pub(crate) fn set(&self, target: &'a T) {
        self.target.set(target.into());
    }

    /// Holds `target` until `f` returns or unwinds.
    #[inline]
    pub(crate) fn replace_during<R>(&self, target: &T, f: impl FnOnce() -> R) -> R {
        let outer = self.target.replace(target.into());
        scopeguard::defer! { self.target.set(outer); }
        f()
    }
}
