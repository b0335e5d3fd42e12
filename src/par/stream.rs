//! An ordered, bounded parallel map over any iterator.
//!
//! Inputs and results wait in one shared [`Window`], from which the reader and its forked *helpers*
//! take the oldest input. A helper is tied to no input, so most items need no fork. The reader keeps
//! one helper queued for each waiting input, so all can start even while it is busy.
//!
//! The reader waits only once every input has been taken. It then joins the helper that has the next
//! one, which ends with that item because only the reader adds more.

use std::collections::VecDeque;
use std::{iter, mem};

use slab::Slab;

use super::timing::TIME_SLICE;
use crate::forkjoin::{RecursiveTask, as_pool_work, discard, scope};
use crate::sync::{Instant, Mutex};

/// Maps `inputs` in parallel, and lends `read` an iterator over the results, in order.
///
/// Inputs are pulled on the calling thread as results are read, and never more than `window` ahead
/// of them. So `inputs` may be endless, may borrow, and need not be `Send`. Once `read` returns,
/// nothing more is pulled or started, and the call ends when the running items have.
///
/// Each item passes through a lock, so those of under a microsecond are best mapped in batches. A few
/// times the number of threads makes a good window.
///
/// ```
/// use forkweave::par;
///
/// let squares: Vec<u64> = par::map_ordered(1.., 8, |n| n * n, |results| results.take(4).collect());
/// assert_eq!(squares, [1, 4, 9, 16]);
/// ```
///
/// # Panics
///
/// If `window` is 0, or if `map` panics, even on an input whose result is not read.
#[track_caller]
pub fn map_ordered<T: Send, U: Send, R>(
    inputs: impl IntoIterator<Item = T>,
    window: usize,
    map: impl Fn(T) -> U + Sync,
    read: impl FnOnce(&mut dyn Iterator<Item = U>) -> R,
) -> R {
    assert!(window > 0, "the window must hold at least 1 item");
    let mut inputs = inputs.into_iter().fuse();
    let (shared, map) = (&Mutex::new(Window::new()), &map);
    scope(|scope| {
        let _close = Close(shared);
        let mut helpers = Slab::new();
        let mut unread = 0;
        read(&mut iter::from_fn(|| {
            for input in inputs.by_ref().take(window - unread) {
                unread += 1;
                let (needs_helper, ended) = shared.lock().push(input);
                if let Some(id) = ended {
                    helpers.remove(id);
                }
                if needs_helper {
                    let id = helpers.vacant_key();
                    helpers.insert(Some(scope.fork(Helper { id, shared, map })));
                }
            }
            let mut action = shared.lock().next_action();
            loop {
                let mapped = match action {
                    Action::End => return None,
                    Action::Read(result) => {
                        unread -= 1;
                        return Some(result);
                    }
                    Action::Map(number, input) => Some((number, as_pool_work(|| map(input)))),
                    Action::Await(id) => {
                        let helper = id.and_then(|id| helpers[id].take());
                        helper.expect(NO_RESULT).join();
                        None
                    }
                };
                let mut window = shared.lock();
                if let Some((number, result)) = mapped {
                    window.finish(number, result);
                }
                action = window.next_action();
            }
        }))
    })
}

const NO_RESULT: &str = "this item has no result, because mapping it panicked";

/// An item that has been pulled but not read.
enum Slot<T, U> {
    Waiting(T),
    /// By this helper, or else by the reader.
    Running(Option<usize>),
    Done(U),
}

/// What the reader must do next.
enum Action<T, U> {
    Read(U),
    Map(u64, T),
    Await(Option<usize>),
    End,
}

/// No method but its destructor drops an input or a result, as they run under a lock.
struct Window<T, U> {
    slots: VecDeque<Slot<T, U>>,
    /// How many results have been read, which is the number of the first slot.
    read: u64,
    /// How many slots, at the end, are waiting.
    waiting: usize,
    /// How many helpers have been forked and have not started.
    unstarted: usize,
    /// Helpers that have ended without a panic, whose handles the reader may drop.
    ended: Vec<usize>,
}

impl<T, U> Window<T, U> {
    fn new() -> Self {
        Self {
            slots: VecDeque::new(),
            read: 0,
            waiting: 0,
            unstarted: 0,
            ended: Vec::new(),
        }
    }

    /// Returns whether the caller must fork a helper, and one that it may forget.
    fn push(&mut self, input: T) -> (bool, Option<usize>) {
        self.slots.push_back(Slot::Waiting(input));
        self.waiting += 1;
        let needs_helper = self.unstarted < self.waiting;
        self.unstarted += usize::from(needs_helper);
        (needs_helper, self.ended.pop())
    }

    /// Takes the oldest input, with its number.
    fn start(&mut self, helper: Option<usize>) -> Option<(u64, T)> {
        let index = self.slots.len() - self.waiting;
        let slot = mem::replace(self.slots.get_mut(index)?, Slot::Running(helper));
        let Slot::Waiting(input) = slot else {
            unreachable!("inputs start in order")
        };
        self.waiting -= 1;
        Some((self.read + index as u64, input))
    }

    fn finish(&mut self, number: u64, result: U) {
        self.slots[(number - self.read) as usize] = Slot::Done(result);
    }

    fn next_action(&mut self) -> Action<T, U> {
        let front = self
            .slots
            .pop_front_if(|slot| matches!(slot, Slot::Done(_)));
        if let Some(Slot::Done(result)) = front {
            self.read += 1;
            Action::Read(result)
        } else if let Some((number, input)) = self.start(None) {
            Action::Map(number, input)
        } else if let Some(&Slot::Running(helper)) = self.slots.front() {
            Action::Await(helper)
        } else {
            Action::End
        }
    }
}

struct Helper<'a, T, U, F> {
    id: usize,
    shared: &'a Mutex<Window<T, U>>,
    map: &'a F,
}

impl<T: Send, U: Send, F: Fn(T) -> U + Sync> RecursiveTask for Helper<'_, T, U, F> {
    type Output = ();

    fn compute(self) {
        let began = Instant::now();
        let mut window = self.shared.lock();
        window.unstarted -= 1;
        while let Some((number, input)) = window.start(Some(self.id)) {
            drop(window);
            let result = (self.map)(input);
            let has_run_long = began.elapsed() >= TIME_SLICE;
            window = self.shared.lock();
            window.finish(number, result);
            if has_run_long {
                break;
            }
        }
        window.ended.push(self.id);
    }
}

/// Withdraws the waiting inputs when the reader stops.
struct Close<'a, T, U>(&'a Mutex<Window<T, U>>);

impl<T, U> Drop for Close<'_, T, U> {
    fn drop(&mut self) {
        let withdrawn = {
            let mut window = self.0.lock();
            let started = window.slots.len() - mem::take(&mut window.waiting);
            window.slots.split_off(started)
        };
        withdrawn.into_iter().for_each(discard);
    }
}

impl<T, U> Drop for Window<T, U> {
    /// Results are left if the reader stopped early, perhaps by a panic.
    fn drop(&mut self) {
        self.slots.drain(..).for_each(discard);
    }
}
