//! Leaving items out.

use super::stage::Stage;
use crate::par::iter::consumer::Consumer;

#[derive(Clone, Debug)]
pub struct Filter<F>(pub(crate) F);

impl<T: Send, F: Fn(&T) -> bool + Sync> Stage<T> for Filter<F> {
    type Output = T;
    type Local<C: Consumer<T>> = C::Local;

    #[inline]
    fn local<C: Consumer<T>>(&self, next: &C) -> C::Local {
        next.local()
    }

    #[inline]
    fn feed<C: Consumer<T>>(
        &self,
        next: &C,
        local: &mut C::Local,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        next.consume(local, partial, items.filter(&self.0))
    }
}

#[derive(Clone, Debug)]
pub struct FilterMap<F>(pub(crate) F);

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync> Stage<T> for FilterMap<F> {
    type Output = R;
    type Local<C: Consumer<R>> = C::Local;

    #[inline]
    fn local<C: Consumer<R>>(&self, next: &C) -> C::Local {
        next.local()
    }

    #[inline]
    fn feed<C: Consumer<R>>(
        &self,
        next: &C,
        local: &mut C::Local,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        next.consume(local, partial, items.filter_map(&self.0))
    }
}
