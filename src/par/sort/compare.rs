//! The bound on a sort's comparator.

use std::cmp::Ordering;

/// A comparator that threads can share.
pub(super) trait Compare<T>: Fn(&T, &T) -> Ordering + Sync {}

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Compare<T> for F {}
