//! When a container gives memory back, so that its size follows the live work and not the worst
//! burst so far.

use std::collections::VecDeque;

/// Small containers are not worth shrinking.
const SLACK: usize = 64;

/// The capacity that a container should shrink to, if it is mostly empty.
///
/// It must then lose most of what is left before it shrinks again, so the cost for each element
/// is constant.
#[inline]
pub(crate) fn target(len: usize, capacity: usize) -> Option<usize> {
    (capacity > 8 * len + SLACK).then_some(2 * len)
}

#[inline]
pub(crate) fn deque<T>(deque: &mut VecDeque<T>) {
    if let Some(capacity) = target(deque.len(), deque.capacity()) {
        deque.shrink_to(capacity);
    }
}
