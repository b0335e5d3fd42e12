//! The prefix scan.
//!
//! Each thread scans the stretches that it comes to own, as if nothing preceded them. A second pass
//! then adds what did precede. The first stretch needs no second pass, so a scan that nobody steals
//! from does exactly the sequential work.

use std::mem;
use std::ops::Range;

use super::divide::{Limit, divide};
use super::for_each;
use super::items::Zip;
use super::scratch::Scratch;

/// Consecutive elements that one thread scanned.
struct Stretch<T> {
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
    let stretches = scan_stretches(values, &combine);
    let mut pending = Vec::new();
    let mut rest = values;
    let mut preceding: Option<T> = None;
    for Stretch { indices, total } in stretches {
        let stretch;
        (stretch, rest) = rest.split_at_mut(indices.len());
        match &mut preceding {
            None => preceding = Some(total),
            Some(preceding) => {
                let next = combine(preceding, &total);
                pending.push((mem::replace(preceding, next), stretch));
            }
        }
    }
    for_each(&mut pending, |(preceding, stretch)| {
        let preceding = &*preceding;
        for_each(&mut **stretch, |value| *value = combine(preceding, value));
    });
}

/// The first pass. Returns stretches that cover `values`, in order.
fn scan_stretches<T: Clone + Send>(
    values: &mut [T],
    combine: &(impl Fn(&T, &T) -> T + Sync),
) -> Vec<Stretch<T>> {
    let mut scratch = Scratch::new(Vec::<Stretch<T>>::new);
    let block = |Zip(indices, values): Zip<Range<usize>, &mut [T]>| {
        let mut stretches = scratch.borrow();
        let (start, mut total, values) =
            match stretches.pop_if(|last| last.indices.end == indices.start) {
                Some(last) => (last.indices.start, last.total, values),
                None => (indices.start, values[0].clone(), &mut values[1..]),
            };
        for value in values {
            total = combine(&total, value);
            value.clone_from(&total);
        }
        let indices = start..indices.end;
        stretches.push(Stretch { indices, total });
    };
    let indexed = Zip(0..values.len(), values);
    divide(indexed, &Limit::none(), block, |(), ()| ());
    let mut stretches: Vec<_> = scratch.take_states().flatten().collect();
    stretches.sort_unstable_by_key(|stretch| stretch.indices.start);
    stretches
}
