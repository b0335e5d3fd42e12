//! Making one item from each item, which keeps the indices.

use super::stage::{Stage, Staged};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::{Drive, Indexed};
use crate::par::iter::inlined::InlinedMap;
use crate::par::iter::mapper::Mapper;
use crate::par::iter::source::Mapped;

/// A parallel iterator that passes another's items through a mapper.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Map<I, M>(pub(crate) I, pub(crate) M);

impl<I: Drive, M: Mapper<I::Element> + Send> Drive for Map<I, M> {
    type Element = M::Output;
    type Source = Mapped<I::Source, M>;

    const HAS_SOURCE: bool = I::HAS_SOURCE;

    #[inline]
    fn drive<C: Consumer<M::Output>>(self, next: C, partial: C::Partial) -> C::Partial {
        let stage = MapStage(self.1);
        self.0.drive(Staged { stage, next }, partial)
    }

    fn into_source(self) -> Self::Source {
        Mapped(self.0.into_source(), self.1)
    }
}

impl<I: Indexed, M: Mapper<I::Element> + Send> Indexed for Map<I, M> {
    fn item_count(&self) -> usize {
        self.0.item_count()
    }
}

struct MapStage<M>(M);

impl<T, M: Mapper<T>> Stage<T> for MapStage<M> {
    type Output = M::Output;
    type Local<C: Consumer<M::Output>> = (M::Local, C::Local);

    #[inline]
    fn local<C: Consumer<M::Output>>(&self, next: &C) -> Self::Local<C> {
        (self.0.local(), next.local())
    }

    #[inline]
    fn feed<C: Consumer<M::Output>>(
        &self,
        next: &C,
        (own, nexts): &mut Self::Local<C>,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        let outputs = InlinedMap(
            items,
            #[inline(always)]
            move |item| self.0.apply(own, item),
        );
        next.consume(nexts, partial, outputs)
    }
}
