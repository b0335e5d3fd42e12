//! Calling a function on every item.

use crate::par::engine::{Policy, Start};
use crate::par::iter::consumer::Consumer;

pub(crate) struct ForEach<F>(pub(crate) F);

impl<T, F: Fn(T) + Sync> Consumer<T> for ForEach<F> {
    type Partial = ();
    type Local = ();

    const POLICY: Policy = Policy::EXHAUSTIVE;

    fn start(&self, _: Start) {}

    fn local(&self) {}

    #[inline]
    fn consume(&self, (): &mut (), (): (), items: impl Iterator<Item = T>) {
        items.for_each(&self.0);
    }

    fn combine(&self, (): (), (): ()) {}
}
