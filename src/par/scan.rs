//! The prefix scan.
//!
//! The slice is cut into chunks by its length alone. Each element becomes the *carry*, which is the
//! total of all earlier chunks, combined with the running total within its own chunk. The thread that
//! starts at the front knows each carry, and does both in one pass. The others leave the carries to a
//! second pass. Both ways make the same calls, so the result does not depend on who scanned what.

use super::engine::Grouping;
use super::iter::consumers::collect::to_vec;
use super::iter::drive::Iter;
use super::iter::indexed::IndexedParallelIterator;
use super::iter::parallel::ParallelIterator;
use super::iter::storage::{Chunks, SliceMut};
use super::loops::for_each;
use crate::forkjoin::as_pool_work;
use crate::stack;

/// Replaces each element with the combination of all up to and including it.
///
/// `combine` must be associative, but need not be commutative. It is called at most twice for each
/// element. The result is [the same every time](crate::iter#repeatable-results).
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

/// Consecutive chunks that one thread has scanned.
struct Scanned<'a, T> {
    /// How many are final, which they can be only at the front of the slice.
    finished: usize,
    /// The last element of those.
    carry: Option<&'a T>,
    /// The rest, which have only their own running totals so far.
    unfinished: Vec<&'a mut [T]>,
}

fn scan_in_two_passes<T: Clone + Send + Sync>(
    values: &mut [T],
    combine: &(impl Fn(&T, &T) -> T + Sync),
) {
    let chunk_len = Grouping::fixed::<T>().group_len(values.len());
    if values.len() <= chunk_len {
        return scan_chunk(values, combine, T::clone_from);
    }
    let chunks = Iter(Chunks::<_, false>::new(SliceMut::new(values), chunk_len));
    let start = || Scanned::<T> {
        finished: 0,
        carry: None,
        unfinished: Vec::new(),
    };
    let parts = chunks.enumerate().fold(start, |mut part, (index, chunk)| {
        let is_final = index == part.finished;
        match part.carry.filter(|_| is_final) {
            Some(carry) => {
                let carry = stack::with_room_if_large::<T, _>(|| carry.clone());
                scan_chunk(chunk, combine, |value, total| {
                    *value = combine(&carry, total)
                });
            }
            None => scan_chunk(chunk, combine, T::clone_from),
        }
        if is_final {
            (part.finished, part.carry) = (index + 1, chunk.last());
        } else {
            part.unfinished.push(chunk);
        }
        part
    });
    add_carries(to_vec(parts), combine);
}

/// Calls `store` with each element of `chunk`, and the chunk's running total up to it.
#[inline]
fn scan_chunk<T: Clone>(
    chunk: &mut [T],
    combine: &impl Fn(&T, &T) -> T,
    store: impl Fn(&mut T, &T),
) {
    stack::with_room_if_large::<T, _>(|| {
        let [first, rest @ ..] = chunk else { return };
        let mut total = first.clone();
        store(first, &total);
        for value in rest {
            total = combine(&total, value);
            store(value, &total);
        }
    });
}

/// The second pass. A chunk's last element is the next one's carry, so those are finished first.
fn add_carries<T: Clone + Send + Sync>(
    parts: Vec<Scanned<'_, T>>,
    combine: &(impl Fn(&T, &T) -> T + Sync),
) {
    let mut carry = parts[0].carry.expect("the first chunk is final");
    let mut pending = Vec::new();
    for chunk in parts.into_iter().flat_map(|part| part.unfinished) {
        let (last, others) = chunk.split_last_mut().expect("no chunk is empty");
        *last = combine(carry, last);
        pending.push((carry, others));
        carry = last;
    }
    for_each(&mut pending, |(carry, others)| {
        stack::with_room_if_large::<T, _>(|| {
            // A copy, which the compiler knows that no store changes.
            let carry = T::clone(carry);
            (others.iter_mut()).for_each(|value| *value = combine(&carry, value));
        });
    });
}
