//! Bulk moves, shared among threads when they are long.

use std::mem;

use crate::forkjoin::join;

/// Moving this much takes a few microseconds.
const TASK_BYTES: usize = 64 << 10;

fn is_short<T>(values: &[T]) -> bool {
    values.len() <= 1 || size_of_val(values) <= TASK_BYTES
}

/// Exchanges the contents of two slices of equal length.
pub(super) fn swap<T: Send>(a: &mut [T], b: &mut [T]) {
    if is_short(a) {
        return a.swap_with_slice(b);
    }
    let mid = a.len() / 2;
    let (a, b) = (a.split_at_mut(mid), b.split_at_mut(mid));
    join(|| swap(a.0, b.0), || swap(a.1, b.1));
}

/// Swaps the first of `front` with the last of `back`, and so on. They are equally long.
pub(super) fn swap_mirrored<T: Send>(front: &mut [T], back: &mut [T]) {
    if is_short(front) {
        let pairs = front.iter_mut().zip(back.iter_mut().rev());
        return pairs.for_each(|(a, b)| mem::swap(a, b));
    }
    let (outer_front, inner_front) = front.split_at_mut(front.len() / 2);
    let (inner_back, outer_back) = back.split_at_mut(inner_front.len());
    join(
        || swap_mirrored(outer_front, outer_back),
        || swap_mirrored(inner_front, inner_back),
    );
}

/// Two halves of equal length. An odd slice's middle element is in neither.
pub(super) fn halves<T>(values: &mut [T]) -> (&mut [T], &mut [T]) {
    let half = values.len() / 2;
    let (front, back) = values.split_at_mut(values.len() - half);
    (&mut front[..half], back)
}

pub(super) fn reverse<T: Send>(values: &mut [T]) {
    let (front, back) = halves(values);
    swap_mirrored(front, back);
}

/// Moves the first `mid` elements to the end.
pub(super) fn rotate_left<T: Send>(values: &mut [T], mid: usize) {
    if is_short(values) {
        return values.rotate_left(mid);
    }
    let (left, right) = values.split_at_mut(mid);
    if left.len() == right.len() {
        swap(left, right);
    } else if !left.is_empty() && !right.is_empty() {
        join(|| reverse(left), || reverse(right));
        reverse(values);
    }
}
