//! One parallel iterator after another.

use crate::forkjoin::join;
use crate::par::engine::{Start, Stop};
use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::{Drive, Indexed};
use crate::par::iter::source::Chained;

/// A parallel iterator over the items of two others.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Chain<A, B>(pub(crate) A, pub(crate) B);

impl<A: Drive, B: Drive<Element = A::Element>> Drive for Chain<A, B> {
    type Element = A::Element;
    type Source = Chained<A::Source, B::Source>;

    const HAS_SOURCE: bool = A::HAS_SOURCE && B::HAS_SOURCE;

    fn drive<C: Consumer<A::Element>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        let (Self(a, b), consumer) = (self, &consumer);
        let earlier = move || a.drive(consumer, partial);
        let later = move || b.drive(consumer, consumer.start(Start::FIRST));
        // One loop cannot stop another, so the second waits if the first may make it needless.
        let (earlier, later) =
            if const { matches!(C::POLICY.stop, Stop::AtFirstMatch | Stop::AtFirstError) } {
                match earlier() {
                    earlier if consumer.is_done(&earlier) => return earlier,
                    earlier => (earlier, later()),
                }
            } else {
                join(earlier, later)
            };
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
