//! A scope job's closure, without its type or its lifetime.
#![expect(unsafe_code)]

use std::mem;

use smallbox::{SmallBox, smallbox, space::S4};

use super::Scope;
use crate::stack;
use crate::task::Recycled;

/// It is called once.
type Borrowing<'scope> = SmallBox<dyn FnMut(&Scope<'scope>) + Send + 'scope, S4>;

pub(in crate::forkjoin) struct Body(Borrowing<'static>);

impl Body {
    /// # Safety
    ///
    /// The result is run or dropped within `'scope`.
    #[inline(always)]
    pub(super) unsafe fn new<'scope, F: FnOnce(&Scope<'scope>) + Send + 'scope>(f: F) -> Self {
        let body = if const { size_of::<Option<F>>() <= size_of::<S4>() } {
            erase(f)
        } else {
            let f = Recycled::new_with(|| f);
            erase(|scope| stack::with_room_if_large::<F, _>(|| f.into_inner()(scope)))
        };
        // SAFETY: only the lifetime changes, as the caller allows.
        Self(unsafe { mem::transmute::<Borrowing<'scope>, Borrowing<'static>>(body) })
    }

    /// # Safety
    ///
    /// `scope` is a handle of the scope that the body was made for.
    #[inline(always)]
    pub(super) unsafe fn run(mut self, scope: &Scope<'_>) {
        // SAFETY: the closure sees the handle under the lifetime that it was made for, which is
        // that of the scope.
        (self.0)(unsafe { scope.for_any_lifetime() });
    }
}

#[inline(always)]
fn erase<'scope>(f: impl FnOnce(&Scope<'scope>) + Send + 'scope) -> Borrowing<'scope> {
    let mut f = Some(f);
    smallbox!(move |scope: &Scope<'scope>| {
        if let Some(f) = f.take() {
            f(scope);
        }
    })
}
