//! The prefix scan.
//!
//! Each stretch that a thread comes to own is scanned as if nothing preceded it, and a second pass
//! adds what did. A stretch that starts where the finished prefix ends carries on from its total, so
//! a scan that nobody steals from does exactly the sequential work.

use std::mem;
use std::ops::Range;

use super::cursor::Cursor;
use super::divide::divide;
use super::items::{IntoItems, SliceMut};
use super::loops::for_each;
use crate::forkjoin::as_pool_work;
use crate::stack;
use crate::sync::Mutex;

/// Consecutive elements that have been scanned together.
struct Scanned<T> {
    indices: Range<usize>,
    total: T,
}

/// Replaces each element with the combination of all up to and including it.
///
/// `combine` must be associative, but need not be commutative. It is called at most twice for each
/// element.
///
/// ```
/// let mut offsets = [3, 1, 4, 1];
/// forkweave::par::scan(&mut offsets, |a, b| a + b);
/// assert_eq!(offsets, [3, 4, 8, 9]);
/// ```
pub fn scan<T: Clone + Send + Sync>(values: &mut [T], combine: impl Fn(&T, &T) -> T + Sync) {
    let combine = &combine;
    as_pool_work(|| stack::with_room_if_large::<T, _>(|| scan_in_two_passes(values, combine)));
}

fn scan_in_two_passes<T: Clone + Send + Sync>(
    values: &mut [T],
    combine: &(impl Fn(&T, &T) -> T + Sync),
) {
    let Some((prefix, later)) = scan_stretches(values, combine) else {
        return;
    };
    let (mut preceding, mut rest) = (prefix.total, &mut values[prefix.indices.end..]);
    let mut pending = Vec::with_capacity(later.len());
    for Scanned { indices, total } in later {
        let stretch;
        (stretch, rest) = rest.split_at_mut(indices.len());
        let next = combine(&preceding, &total);
        pending.push((mem::replace(&mut preceding, next), stretch));
    }
    for_each(&mut pending, |(preceding, stretch)| {
        let preceding = &*preceding;
        for_each(&mut **stretch, move |value| {
            *value = combine(preceding, value)
        });
    });
}

/// The first pass. Returns the finished prefix, and the stretches that follow it in order.
fn scan_stretches<T: Clone + Send>(
    values: &mut [T],
    combine: &(impl Fn(&T, &T) -> T + Sync),
) -> Option<(Scanned<T>, Vec<Scanned<T>>)> {
    // Empty while a thread is extending it.
    let prefix = Mutex::new(None::<Scanned<T>>);
    let step = move |total, value: &mut T, _: &mut bool| {
        let total = combine(&total, value);
        value.clone_from(&total);
        total
    };
    let scan = |cursor: &mut Cursor<'_, SliceMut<'_, T>>| {
        let next = cursor.position();
        let adjoining = prefix.lock().take_if(|prefix| prefix.indices.end == next);
        let (start, total) = match adjoining {
            Some(prefix) => (0, prefix.total),
            None => (next, cursor.take_first().clone()),
        };
        let total = cursor.fold(total, &step);
        let indices = start..cursor.position();
        let stretch = Scanned { indices, total };
        if start > 0 {
            return vec![stretch];
        }
        *prefix.lock() = Some(stretch);
        Vec::new()
    };
    let scan = |cursor: &mut Cursor<'_, _>| stack::with_room_if_large::<T, _>(|| scan(cursor));
    let later = divide(values.into_items(), scan, |mut earlier, later| {
        earlier.extend(later);
        earlier
    });
    prefix.lock().take().zip(later)
}
