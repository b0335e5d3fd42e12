//! One parallel iterator after another.

use crate::forkjoin::join;
use crate::par::engine::{Start, Stop};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::{Drive, Indexed};
use crate::par::iter::source::{self, Chained};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// A parallel iterator over the items of two others.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Chain<A, B>(pub(crate) A, pub(crate) B);

impl<A: Drive, B: Drive<Element = A::Element>> Drive for Chain<A, B> {
    type Element = A::Element;
    type Source = Chained<A::Source, B::Source>;

    const HAS_SOURCE: bool = A::HAS_SOURCE && B::HAS_SOURCE;

    fn drive<C: Consumer<A::Element>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        // Only within one loop can a failure or a match stop the items that follow it.
        if const { Self::HAS_SOURCE && matches!(C::POLICY.stop, Stop::AtFirstMatch | Stop::AtFirstError) }
        {
            return source::drive(self.into_source(), consumer, partial);
        }
        let (Self(a, b), consumer) = (self, &consumer);
        // Only a hint, which saves starting a loop whose result would be ignored.
        let is_done = &AtomicBool::new(false);
        let (earlier, later) = join(
            move || {
                let earlier = a.drive(consumer, partial);
                is_done.store(consumer.is_done(&earlier), Relaxed);
                earlier
            },
            move || match (consumer.start(Start::FIRST), is_done.load(Relaxed)) {
                (empty, true) => empty,
                (empty, false) => b.drive(consumer, empty),
            },
        );
        consumer.combine(earlier, later)
    }

    fn into_source(self) -> Self::Source {
        Chained(self.0.into_source(), self.1.into_source())
    }
}

impl<A: Indexed, B: Indexed<Element = A::Element>> Indexed for Chain<A, B> {
    fn item_count(&self) -> usize {
        let len = self.0.item_count().checked_add(self.1.item_count());
        len.expect("the chain has more than usize::MAX items")
    }
}
