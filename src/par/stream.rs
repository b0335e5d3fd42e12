//! An ordered, bounded parallel map over any iterator.
//!
//! Each input waits in a slot, and a forked task offers to map it. Whoever takes the input out
//! first does so. That lets the reader map later inputs while it waits for the next result, which
//! merely joining the task would not: a waiter runs only what it waits for.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Forked, RecursiveTask, scope};

/// Maps `inputs` in parallel, and lends `read` an iterator over the results, in order.
///
/// Inputs are pulled on the calling thread as results are read, and never more than `window` ahead
/// of them. So `inputs` may be endless, may borrow, and need not be `Send`. Once `read` returns,
/// nothing more is pulled or started, and the call ends when the running items have.
///
/// Each item is a task, so cheap items are best mapped in batches. A few times the number of
/// threads makes a good window.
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
    let map = &map;
    scope(|scope| {
        let mut pending = VecDeque::new();
        // How many at the front of `pending` are known to have been taken.
        let mut taken = 0_usize;
        read(&mut iter::from_fn(|| {
            for input in inputs.by_ref().take(window - pending.len()) {
                let slot = Arc::new(Slot(Mutex::new(Some(input))));
                pending.push_back(Pending {
                    task: scope.fork(Offer(Arc::clone(&slot), map)),
                    input: Withdraw(slot),
                    result: None,
                });
            }
            while !pending.front()?.is_ready()
                && let Some(later) = pending.get_mut(taken)
            {
                taken += 1;
                later.result = later.input.0.take().map(map);
            }
            taken = taken.saturating_sub(1);
            pending.pop_front().map(Pending::into_result)
        }))
    })
}

struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// The task that maps a slot's input if nobody else has.
struct Offer<T, F>(Arc<Slot<T>>, F);

impl<T: Send, U: Send, F: FnOnce(T) -> U + Send> RecursiveTask for Offer<T, F> {
    type Output = Option<U>;

    fn compute(self) -> Option<U> {
        self.0.take().map(self.1)
    }
}

/// Empties a slot when the reader stops, so that its task has nothing to do.
struct Withdraw<T>(Arc<Slot<T>>);

impl<T> Drop for Withdraw<T> {
    fn drop(&mut self) {
        self.0.take();
    }
}

/// An item that has been pulled but not read.
struct Pending<'scope, T, U> {
    input: Withdraw<T>,
    task: Forked<'scope, Option<U>>,
    /// Set if the reader mapped the input.
    result: Option<U>,
}

impl<T, U> Pending<'_, T, U> {
    fn is_ready(&self) -> bool {
        self.result.is_some() || self.task.is_finished()
    }

    fn into_result(self) -> U {
        let result = self.task.join().or(self.result);
        result.expect("this item has no result, because mapping it panicked")
    }
}
