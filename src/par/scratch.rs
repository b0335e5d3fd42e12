//! Loops with mutable state that is built once for each thread taking part.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr, thread};

use crossbeam_utils::CachePadded;

use super::collect::collect;
use super::discard;
use super::divide::{Limit, divide};
use super::items::{IntoItems, Items};
use crate::panic::catch;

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
    let mut scratch = Scratch::new(init);
    let block = |block: I::Items| {
        let state = &mut *scratch.borrow();
        block.iter().for_each(|item| body(state, item));
    };
    divide(items.into_items(), &Limit::none(), block, |(), ()| ());
    scratch.take_states().collect()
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

thread_local! {
    /// Where this thread last found its state. The cell's address also identifies the thread, whose
    /// index in a pool may change or be absent.
    static LAST_INDEX: Cell<usize> = const { Cell::new(0) };
}

struct Entry<S> {
    owner: usize,
    /// A borrow flag that is `Sync`: only the owner tries it, and nobody waits for it.
    state: Box<CachePadded<Mutex<S>>>,
}

/// One loop's states.
pub(super) struct Scratch<S, F: Fn() -> S> {
    entries: boxcar::Vec<Entry<S>>,
    init: F,
}

impl<S, F: Fn() -> S> Scratch<S, F> {
    pub(super) fn new(init: F) -> Self {
        let entries = boxcar::Vec::new();
        Self { entries, init }
    }

    /// This thread's state. The thread gets a second only if it starts a block inside another,
    /// which takes a dedicated worker of an [embedded](crate::embed) pool.
    pub(super) fn borrow(&self) -> MutexGuard<'_, S> {
        LAST_INDEX.with(|last_index| {
            let owner = ptr::from_ref(last_index).addr();
            let try_borrow = |index| {
                let entry = self
                    .entries
                    .get(index)
                    .filter(|entry| entry.owner == owner)?;
                let state = entry.state.try_lock().ok()?;
                last_index.set(index);
                Some(state)
            };
            try_borrow(last_index.get())
                .or_else(|| self.entries.iter().find_map(|(index, _)| try_borrow(index)))
                .unwrap_or_else(|| {
                    let state = Box::new(CachePadded::new(Mutex::new((self.init)())));
                    try_borrow(self.entries.push(Entry { owner, state })).expect("it is new")
                })
        })
    }

    pub(super) fn take_states(&mut self) -> impl Iterator<Item = S> {
        mem::take(&mut self.entries).into_iter().map(|entry| {
            let state = CachePadded::into_inner(*entry.state).into_inner();
            state.unwrap_or_else(PoisonError::into_inner)
        })
    }
}

impl<S, F: Fn() -> S> Drop for Scratch<S, F> {
    /// Passes on the first panic among the states' destructors, unless one is under way already.
    fn drop(&mut self) {
        let mut states = self.take_states();
        let dropped = catch(|| states.by_ref().for_each(drop));
        states.for_each(discard);
        match dropped {
            Err(payload) if !thread::panicking() => resume_unwind(payload),
            other => discard(other),
        }
    }
}
