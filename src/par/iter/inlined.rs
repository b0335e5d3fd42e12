//! `Iterator::map`, for the innermost loop.

/// Like [`std::iter::Map`], whose `fold` is not marked `#[inline]`. Left out of line, that hides from
/// the compiler that no item changes the source or the closures, and the loop is not vectorised.
pub(super) struct InlinedMap<I, F>(pub(super) I, pub(super) F);

impl<T, I: Iterator, F: FnMut(I::Item) -> T> Iterator for InlinedMap<I, F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        Some((self.1)(self.0.next()?))
    }

    #[inline(always)]
    fn fold<A, G: FnMut(A, T) -> A>(self, init: A, mut step: G) -> A {
        let Self(items, mut map) = self;
        items.fold(
            init,
            #[inline(always)]
            move |total, item| step(total, map(item)),
        )
    }
}
