//! Memory that elements move in and out of during a merge.

#![expect(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr;

/// Places that may or may not hold elements.
pub(super) type Cells<'a, T> = &'a mut [MaybeUninit<T>];

/// # Safety
///
/// When the borrow ends, even by a panic, the cells hold each of the elements exactly once.
pub(super) unsafe fn of<T>(values: &mut [T]) -> Cells<'_, T> {
    // SAFETY: the layouts are the same, and the caller leaves the slice whole.
    unsafe { &mut *(ptr::from_mut(values) as *mut [MaybeUninit<T>]) }
}

#[inline]
pub(super) fn move_all<T>(from: &[MaybeUninit<T>], to: Cells<'_, T>) {
    assert_eq!(from.len(), to.len());
    // SAFETY: the slices are equally long, and cannot overlap because one is mutable.
    unsafe { ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr(), to.len()) };
}
