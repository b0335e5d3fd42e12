//! The plumbing of adaptors that change the items and leave the result to the next consumer.

use crate::par::engine::{Policy, Start};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::consumers::collect;
use crate::par::iter::drive::Drive;
use crate::par::iter::storage::Owned;
use crate::stack;

/// Makes any number of items from each item.
pub trait Stage<T>: Sync {
    type Output: Send;

    /// What it keeps on one thread, including the state of the consumer `C` that follows it.
    type Local<C: Consumer<Self::Output>>;

    fn local<C: Consumer<Self::Output>>(&self, next: &C) -> Self::Local<C>;

    /// Has `next` add what is made from `items` to `partial`.
    fn feed<C: Consumer<Self::Output>>(
        &self,
        next: &C,
        local: &mut Self::Local<C>,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial;
}

/// A stage in front of a consumer, which is a consumer too.
pub(super) struct Staged<S, C> {
    pub(super) stage: S,
    pub(super) next: C,
}

impl<T, S: Stage<T>, C: Consumer<S::Output>> Consumer<T> for Staged<S, C> {
    type Partial = C::Partial;
    type Local = S::Local<C>;

    const POLICY: Policy = C::POLICY;

    #[inline]
    fn start(&self, start: Start) -> C::Partial {
        self.next.start(start)
    }

    #[inline]
    fn local(&self) -> Self::Local {
        self.stage.local(&self.next)
    }

    #[inline]
    fn consume(
        &self,
        local: &mut Self::Local,
        partial: C::Partial,
        items: impl Iterator<Item = T>,
    ) -> C::Partial {
        if const { stack::is_large::<S::Output>() } {
            let feed = || self.stage.feed(&self.next, local, partial, items);
            stack::with_room_for::<S::Output, _>(feed)
        } else {
            self.stage.feed(&self.next, local, partial, items)
        }
    }

    #[inline]
    fn combine(&self, earlier: C::Partial, later: C::Partial) -> C::Partial {
        self.next.combine(earlier, later)
    }

    #[inline]
    fn is_done(&self, partial: &C::Partial) -> bool {
        self.next.is_done(partial)
    }
}

/// A parallel iterator that passes another's items through a stage, and so loses their indices.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Adapt<I, S>(pub(crate) I, pub(crate) S);

impl<I: Drive, S: Stage<I::Element> + Send> Drive for Adapt<I, S> {
    type Element = S::Output;
    type Source = Owned<S::Output>;

    const HAS_SOURCE: bool = false;

    #[inline]
    fn drive<C: Consumer<S::Output>>(self, next: C, partial: C::Partial) -> C::Partial {
        let Self(base, stage) = self;
        base.drive(Staged { stage, next }, partial)
    }

    fn into_source(self) -> Self::Source {
        collect::to_source(self)
    }
}
