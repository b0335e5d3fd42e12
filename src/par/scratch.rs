//! Loops with mutable state that is built once for each thread taking part.

use std::cell::{RefCell, RefMut};

use crossbeam_utils::CachePadded;
use thread_local::ThreadLocal;

use super::collect::collect;
use super::divide::{Limit, divide};
use super::items::{IntoItems, Items};

/// Like [`for_each`](super::for_each), but lends `body` its thread's scratch state.
///
/// `init` runs once on each thread that takes part. The states are returned, in no particular
/// order, so they can also serve as accumulators. `body` may fork while it holds one.
///
/// ```
/// use forkweave::par;
///
/// let histograms = par::for_each_with(0..1000, || [0; 10], |counts, n| counts[n % 10] += 1);
/// let sevens: u32 = histograms.iter().map(|counts| counts[7]).sum();
/// assert_eq!(sevens, 100);
/// ```
pub fn for_each_with<I: IntoItems, S: Send>(
    items: I,
    init: impl Fn() -> S + Sync,
    body: impl Fn(&mut S, I::Item) + Sync,
) -> Vec<S> {
    let scratch = Scratch::new(init);
    let block = |block: I::Items| {
        let state = &mut *scratch.borrow();
        block.iter().for_each(|item| body(state, item));
    };
    divide(items.into_items(), &Limit::none(), block, |(), ()| ());
    scratch.into_states().collect()
}

/// Like [`map`](super::map()), but lends `map` its thread's scratch state.
///
/// `init` runs once on each thread that takes part, and the states are dropped at the end.
///
/// ```
/// let medians = forkweave::par::map_with(&[[3, 1, 2], [9, 7, 8]], Vec::new, |sorted, row| {
///     sorted.clear();
///     sorted.extend_from_slice(row);
///     sorted.sort();
///     sorted[1]
/// });
/// assert_eq!(medians, [2, 8]);
/// ```
pub fn map_with<I: IntoItems, S: Send, U: Send>(
    items: I,
    init: impl Fn() -> S + Sync,
    map: impl Fn(&mut S, I::Item) -> U + Sync,
) -> Vec<U> {
    let scratch = Scratch::new(init);
    collect(items.into_items(), &Limit::none(), |block, slots| {
        let state = &mut *scratch.borrow();
        slots.fill(block.iter().map(|item| map(state, item)))
    })
}

/// One loop's states. They belong to threads, because a thread's index may change or be absent.
pub(super) struct Scratch<S: Send, F> {
    states: ThreadLocal<CachePadded<RefCell<S>>>,
    init: F,
}

impl<S: Send, F: Fn() -> S> Scratch<S, F> {
    pub(super) fn new(init: F) -> Self {
        let states = ThreadLocal::new();
        Self { states, init }
    }

    /// This thread's state. It is always free when a block starts: a thread that waits inside one
    /// block runs only what that block forked, never another block of the same loop.
    pub(super) fn borrow(&self) -> RefMut<'_, S> {
        let init = || CachePadded::new(RefCell::new((self.init)()));
        self.states.get_or(init).borrow_mut()
    }

    pub(super) fn into_states(self) -> impl Iterator<Item = S> {
        (self.states.into_iter()).map(|state| state.into_inner().into_inner())
    }
}
