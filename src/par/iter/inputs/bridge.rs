//! Sharing out the items of an ordinary iterator.

use std::iter;

use crate::forkjoin::current_num_threads;
use crate::par::iter::consumer::Consumer;
use crate::par::iter::consumers::collect;
use crate::par::iter::drive::{Drive, Iter};
use crate::par::iter::parallel::ParallelIterator;
use crate::par::iter::source::Indices;
use crate::par::iter::storage::Owned;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// Gives `par_bridge` to ordinary iterators.
pub trait ParallelBridge: Sized {
    /// Makes a parallel iterator whose threads take turns to call `next`.
    ///
    /// The items lose their order, so results may vary between calls. To keep it, see
    /// [`map_ordered`](crate::par::map_ordered). Each item passes through a lock.
    ///
    /// ```
    /// # use forkweave::prelude::*;
    /// let lengths = "fork and join".split(' ').par_bridge().map(str::len);
    /// assert_eq!(lengths.sum::<usize>(), 11);
    /// ```
    fn par_bridge(self) -> Bridge<Self>;
}

impl<I: Iterator<Item: Send> + Send> ParallelBridge for I {
    fn par_bridge(self) -> Bridge<Self> {
        Bridge(self)
    }
}

/// A parallel iterator over the items of an ordinary one.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct Bridge<I>(I);

impl<I: Iterator<Item: Send> + Send> Drive for Bridge<I> {
    type Element = I::Item;
    type Source = Owned<I::Item>;

    const HAS_SOURCE: bool = false;

    /// Runs a loop with an item for each thread, and each item reads from the iterator until it ends.
    fn drive<C: Consumer<I::Item>>(self, consumer: C, partial: C::Partial) -> C::Partial {
        let shared = &SharedIterator {
            items: Mutex::new(self.0),
            is_closed: AtomicBool::new(false),
        };
        let readers = Iter(Indices(current_num_threads())).flat_map_iter(|_| shared.reader());
        readers.drive(consumer, partial)
    }

    fn into_source(self) -> Self::Source {
        collect::to_source(self)
    }
}

struct SharedIterator<I> {
    /// The lock guards nothing but the user's iterator, so its `next` may block or fork.
    items: Mutex<I>,
    /// Set under the lock if `next` ended or panicked, so that it is not called again. A reader that
    /// stops for another reason sets it without the lock, which a blocked `next` may be holding.
    is_closed: AtomicBool,
}

impl<I: Iterator> SharedIterator<I> {
    /// A reader stops only at the end, at a final result or by a panic. Then all the others stop too.
    fn reader(&self) -> impl Iterator<Item = I::Item> {
        let this = scopeguard::guard(self, |this| this.close());
        iter::from_fn(move || this.next())
    }

    fn next(&self) -> Option<I::Item> {
        let mut items = self.items.lock();
        if self.is_closed.load(Relaxed) {
            return None;
        }
        let close = scopeguard::guard((), |()| self.close());
        let item = items.next()?;
        scopeguard::ScopeGuard::into_inner(close);
        Some(item)
    }

    fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }
}
