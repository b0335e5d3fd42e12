//! Whether threads may look at a pivot together, which they can only if the elements are `Sync`.

use super::compare::Compare;
use super::distribute::distribute;
use super::partition::share;

/// The steps of a quicksort in which many elements are compared with the same few.
pub(super) trait Pivots<T> {
    /// Whether [`distribute`](Self::distribute) may be called.
    const CAN_DISTRIBUTE: bool;

    /// Has `partition` divide `values` around `pivot` into `N + 1` buckets. Both return the lengths of
    /// all but the last.
    fn partition<const N: usize>(
        values: &mut [T],
        grain: usize,
        pivot: &T,
        partition: impl Fn(&mut [T], &T) -> [usize; N] + Sync,
    ) -> [usize; N];

    fn distribute(values: &mut [T], compare: &impl Compare<T>, sort: &(impl Fn(&mut [T]) + Sync));
}

pub(super) struct SharedPivots;

impl<T: Send + Sync> Pivots<T> for SharedPivots {
    const CAN_DISTRIBUTE: bool = true;

    fn partition<const N: usize>(
        values: &mut [T],
        grain: usize,
        pivot: &T,
        partition: impl Fn(&mut [T], &T) -> [usize; N] + Sync,
    ) -> [usize; N] {
        share(values, grain, |part| partition(part, pivot))
    }

    fn distribute(values: &mut [T], compare: &impl Compare<T>, sort: &(impl Fn(&mut [T]) + Sync)) {
        distribute(values, compare, sort);
    }
}

pub(super) struct PrivatePivots;

impl<T> Pivots<T> for PrivatePivots {
    const CAN_DISTRIBUTE: bool = false;

    fn partition<const N: usize>(
        values: &mut [T],
        _grain: usize,
        pivot: &T,
        partition: impl Fn(&mut [T], &T) -> [usize; N] + Sync,
    ) -> [usize; N] {
        partition(values, pivot)
    }

    fn distribute(_: &mut [T], _: &impl Compare<T>, _: &(impl Fn(&mut [T]) + Sync)) {
        unreachable!("distributing shares its pivots");
    }
}
