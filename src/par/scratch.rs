//! Loops with mutable state that is built once for each thread taking part.

use std::panic::resume_unwind;
use std::{mem, ptr};

use super::items::IntoItems;
use super::iter::consumers::collect::source_to_vec;
use super::iter::consumers::for_each::ForEach;
use super::iter::mapper::CallWith;
use super::iter::source::{Mapped, Source, consume};
use crate::forkjoin::discard;
use crate::panic::catch;
use crate::sync::{Mutex, const_thread_local, thread};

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
    consume(scratch.map(items.into_items(), body), ForEach(drop));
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
    source_to_vec(scratch.map(items.into_items(), map))
}

/// Identifies the calling thread, whose index in a pool may change or be absent.
fn this_thread() -> usize {
    const_thread_local! { static MARK: u8 = 0; }
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// One loop's states.
struct Scratch<S, F> {
    /// Those that are not in use, each with the thread that built it.
    idle: Mutex<Vec<(usize, S)>>,
    init: F,
}

impl<S: Send, F: Fn() -> S + Sync> Scratch<S, F> {
    /// The results of calling `call` on each item, with its thread's state.
    fn map<I: Source, U: Send>(
        &self,
        items: I,
        call: impl Fn(&mut S, I::Item) -> U + Sync,
    ) -> impl Source<Item = U> {
        let init = move || {
            let owner = this_thread();
            scopeguard::guard(self.take_or_make(owner), move |state| {
                self.idle.lock().push((owner, state));
            })
        };
        Mapped(
            items,
            CallWith::new(init, move |state, item| call(state, item)),
        )
    }

    /// A thread gets a second state only if it starts an item inside another, which a worker of an
    /// [embedded](crate::embed) pool can.
    ///
    /// While in use the state is on the stack, where it shares no cache line with another thread's.
    fn take_or_make(&self, owner: usize) -> S {
        let kept = {
            let mut idle = self.idle.lock();
            let index = idle.iter().position(|(builder, _)| *builder == owner);
            index.map(|index| idle.swap_remove(index).1)
        };
        kept.unwrap_or_else(&self.init)
    }
}

impl<S, F> Scratch<S, F> {
    fn new(init: F) -> Self {
        let idle = Mutex::new(Vec::new());
        Self { idle, init }
    }

    fn take_states(&self) -> impl Iterator<Item = S> {
        let idle = mem::take(&mut *self.idle.lock());
        idle.into_iter().map(|(_, state)| state)
    }
}

impl<S, F> Drop for Scratch<S, F> {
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
